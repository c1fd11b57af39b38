//! What the driver adds to the core: waiting, stopping, and speaking to a runner.

use std::sync::Arc;

use futures_util::future::join;
use parking_lot::Mutex;
use quittance_engine::{
    AttemptId, Binding, Caller,
    CommandState::*,
    ErrorCode::*,
    Evidence, Execution, Launch, NewCommand, OwnerId, Payload, Permission, Result, Runner,
    request::{GetCommand, ListChanges},
};
use quittance_store::Incarnation;

use crate::{
    disk::Disk,
    errand::{Errand, change, submit},
    live::*,
    rig::{code, job, json, named, on, running, stopped, succeeded},
};

/// A runner whose work outlives the engine, and goes on until it is stopped. It panics on the input 0.
#[derive(Clone, Default)]
struct Outside {
    told: Arc<Mutex<Vec<String>>>,
    released: Calls,
}

impl Runner for Outside {
    fn check(&self, _: &Payload) -> Result<()> {
        Ok(())
    }

    async fn run(&self, execution: &Execution, launch: Launch) -> Evidence {
        self.told.lock().push("run".into());
        assert_ne!(launch.payload.input.as_str(), "0");
        assert_eq!(execution.started(Binding::default()).await, Permission::Proceed);
        self.follow(execution).await
    }

    async fn evidence(&self, execution: &Execution) -> Evidence {
        self.told.lock().push("evidence".into());
        if execution.binding().is_some() { running() } else { succeeded() }
    }

    async fn follow(&self, execution: &Execution) -> Evidence {
        execution.stop_requested().await;
        stopped()
    }

    async fn release(&self, _: AttemptId) {
        self.released.note();
    }

    async fn tidy(&self, _: Incarnation, open: &[AttemptId]) {
        self.told.lock().push(format!("tidy {}", open.len()));
    }
}

#[tokio::test]
async fn outside_work_is_reattached_after_a_restart_and_can_still_be_cancelled() {
    let (disk, runner) = (Disk::new(), Outside::default());
    let engine = abrupt().runner("job", runner.clone()).start(disk.open()).await.unwrap();
    engine.create(job("a")).await.unwrap();
    until(&engine, "a", Started).await;
    engine.close().await.unwrap();

    let engine = abrupt().runner("job", runner.clone()).start(disk.open()).await.unwrap();
    engine.cancel(named("a")).await.unwrap();
    assert_eq!(soon(engine.wait(named("a"))).await.unwrap().state, Cancelled);
    runner.released.next().await;
    assert_eq!(*runner.told.lock(), ["tidy 0", "run", "tidy 1", "evidence"]);
}

#[tokio::test]
async fn a_runner_that_panics_is_asked_for_evidence_and_not_run_again() {
    let runner = Outside::default();
    let engine = abrupt().runner("job", runner.clone()).start(Disk::new().open()).await.unwrap();
    assert_eq!(soon(engine.run(NewCommand { input: Some(json("0")), ..job("a") })).await.unwrap().state, Settled);
    assert_eq!(*runner.told.lock(), ["tidy 0", "run", "evidence"]);
}

#[tokio::test]
async fn a_wait_ends_with_the_outcome_or_at_its_limit_with_the_receipt_as_it_is() {
    let quick = quittance_engine::Function::new("quick", |n: u32, _| async move { Ok::<_, String>(n) });
    let engine = abrupt().function(&quick).function(&Calls::default().hanging());
    let engine = engine.start(Disk::new().open()).await.unwrap();
    let create = |runtime, name, ms| soon(engine.create(NewCommand { wait_ms: Some(ms), ..on(runtime, name) }));
    assert_eq!(create("function:quick", "quick", u64::MAX).await.unwrap().state, Settled);
    assert_eq!(create("function:work", "slow", 5).await.unwrap().state, Started);
    let get = |name, ms| soon(engine.receipt(GetCommand { wait_ms: Some(ms), ..named(name).into() }));
    assert_eq!(get("quick", u64::MAX).await.unwrap().state, Settled);
    assert_eq!(get("slow", 5).await.unwrap().state, Started);
    assert_eq!(code(get("nobody", u64::MAX).await), NotFound);
    assert!(
        soon(engine.changes(ListChanges { wait_ms: Some(5), ..Default::default() })).await.unwrap().items.is_empty()
    );
}

#[tokio::test]
async fn send_needs_a_task_and_takes_its_runtime() {
    let engine = start(&Disk::new(), &Calls::default().doubling()).await;
    let second = || NewCommand { runtime: None, ..job("t/2") };
    assert_eq!(code(engine.send(second()).await), NotFound);
    engine.create(on("function:work", "t/1")).await.unwrap();
    assert_eq!(engine.send(second()).await.unwrap().runtime.as_str(), "function:work");
}

#[tokio::test]
async fn a_user_reads_only_their_own_records() {
    let engine = start(&Disk::new(), &Calls::default().doubling()).await;
    let user = engine.as_caller(Caller::User { owner: OwnerId(7), host_grant: false });
    engine.create(on("function:work", "devices")).await.unwrap();
    user.create(on("function:work", "users")).await.unwrap();
    assert_eq!(code(user.receipt(named("devices")).await), NotFound);
    assert!(engine.for_owner(OwnerId(7)).receipt(named("users")).await.is_ok());
    let selecting = user.for_owner(OwnerId(0));
    let refusals = [
        code(selecting.receipt(named("devices")).await),
        code(selecting.tasks(Default::default()).await),
        code(selecting.machines(Default::default()).await),
        code(selecting.changes(Default::default()).await),
    ];
    assert_eq!(refusals, [PermissionDenied; 4]);
}

#[tokio::test]
async fn a_full_disk_stops_the_engine_tells_everyone_who_waits_and_loses_nothing() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let engine = start(&disk, &calls.hanging()).await;
    engine.create(on("function:work", "acknowledged")).await.unwrap();
    calls.next().await;
    disk.set_full(true);
    let waiting = join(engine.wait(named("acknowledged")), engine.create(on("function:work", "refused")));
    let (waited, created) = soon(waiting).await;
    for error in [waited.unwrap_err(), created.unwrap_err(), engine.close().await.unwrap_err()] {
        assert!(error.code == Unavailable && error.message.contains("the disk is full"), "{error}");
    }
    disk.set_full(false);
    let engine = start(&disk, &calls.hanging()).await;
    assert_eq!(soon(engine.wait(named("acknowledged"))).await.unwrap().state, RecoveryRequired);
    assert_eq!((count_commands(&engine).await, calls.count()), (1, 1));
}

#[tokio::test]
async fn closing_ends_every_wait() {
    let engine = start(&Disk::new(), &Calls::default().hanging()).await;
    engine.create(on("function:work", "a")).await.unwrap();
    let feed = engine.changes(ListChanges { wait_ms: Some(u64::MAX), ..Default::default() });
    let ((waited, fed), closed) = soon(join(join(engine.wait(named("a")), feed), engine.close())).await;
    assert_eq!((code(waited), code(fed), closed.is_ok()), (Unavailable, Unavailable, true));
}

#[tokio::test]
async fn a_machine_calls_a_function_with_its_context_and_hears_the_end() {
    let work = Calls::default().of(|_, call, _| async move { Ok(call.context().unwrap().as_str().len() as u32) });
    let engine = abrupt().function(&work).kind::<Errand>().start(Disk::new().open()).await.unwrap();
    let errand =
        engine.start_machine(Errand::default(), change(|errand| errand.tag = Some("abc".into()))).await.unwrap();
    engine.signal_machine::<Errand>(errand, submit(on("function:work", "a"))).await.unwrap();
    assert_eq!(soon(engine.wait(named("a"))).await.unwrap().result, Some(json("5")));
    let heard = engine.machine_state::<Errand>(errand).await.unwrap().heard;
    assert_eq!(heard, ["queued", "dispatching", "started", "settled"]);
}

#[tokio::test]
async fn a_machine_that_panics_gives_an_error_and_stores_nothing() {
    let disk = Disk::new();
    let engine = abrupt().kind::<Errand>().start(disk.open()).await.unwrap();
    let before = disk.rows();
    let error = soon(engine.start_machine(Errand::default(), change(|_| panic!("a bug")))).await.unwrap_err();
    assert!(error.message.contains("panicked") && disk.rows() == before, "{error}");
}

#[tokio::test]
async fn two_functions_of_one_name_are_refused_at_the_start() {
    let work = Calls::default().doubling();
    let error = abrupt().function(&work).function(&work).start(Disk::new().open()).await.err().unwrap();
    assert!(error.message.contains("function:work"), "{error}");
}

#[test]
fn an_engine_that_outlives_its_tokio_runtime_stops_and_says_why() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let store = quittance_store::Store::in_memory().unwrap();
    let engine = runtime().block_on(quittance_engine::Engine::builder().start(store)).unwrap();
    let error = runtime().block_on(engine.close()).unwrap_err();
    assert!(error.message.contains("tokio runtime"), "{error}");
}
