//! Evidence after a restart, and the owner's resolution when there is none.

use quittance_engine::{
    AttemptId,
    CommandState::*,
    ErrorCode::*,
    Evidence, Generation, Liveness, NativeOutcome, NewCommand, Permission, Seq,
    decide::{Effect, Input},
    request::Resolve,
};
use quittance_store::Incarnation;

use crate::rig::*;

fn unavailable() -> Evidence {
    Evidence::Unavailable { reason: "the network is down".into() }
}

/// `t/1` is `recovery_required`, and `t/2` is held behind it.
fn lost(liveness: Liveness) -> (Rig, Resolve) {
    let mut rig = Rig::new();
    rig.jobs("t/1 t/2");
    rig.report("t/1", running());
    rig.restart();
    rig.asked();
    rig.report("t/1", unknown(liveness));
    let request = Resolve::abandon(&rig.receipt("t/1"), "r1");
    (rig, request)
}

#[test]
fn a_restart_asks_about_every_open_attempt_and_launches_none_again() {
    let mut rig = Rig::new();
    rig.jobs("dispatching started unknown settled");
    rig.report("started", running());
    rig.report("unknown", unknown(Liveness::Gone));
    rig.finish("settled");
    rig.crash();
    assert_eq!(rig.core.open_attempts(), ["dispatching", "started", "unknown"].map(|name| rig.launches[name].0.id));
    rig.tick();
    let [Effect::Attend(dispatching), Effect::Attend(started), Effect::Attend(_)] = &rig.effects[..] else {
        panic!("{:?}", rig.effects)
    };
    assert!(dispatching.binding().is_none() && started.binding().is_some());
    assert_eq!(started.key().to_hex(), rig.launches["started"].0.key().to_hex());
}

#[test]
fn an_effect_that_landed_before_the_crash_is_reattached_settled_or_held_but_never_repeated() {
    for (evidence, state) in [(running(), Started), (succeeded(), Settled), (unknown(Liveness::Gone), RecoveryRequired)]
    {
        let mut rig = Rig::new();
        rig.jobs("a");
        rig.report("a", running());
        rig.restart();
        rig.report("a", evidence);
        rig.advance(86_400_000);
        assert_eq!((rig.state("a"), rig.launched().len()), (state, 0));
    }
}

#[test]
fn what_never_began_runs_again_unless_it_was_cancelled_before_the_crash() {
    let mut rig = Rig::new();
    rig.jobs("wanted unwanted");
    rig.cancel("unwanted").unwrap();
    rig.restart();
    assert_eq!(rig.asked_to_stop(), ["unwanted"]);
    for name in ["wanted", "unwanted"] {
        rig.report(name, Evidence::NeverBegan { reason: "fenced".into() });
    }
    assert_eq!(rig.launched(), ["wanted"]);
    assert_eq!((rig.launches["wanted"].0.id.generation, rig.state("unwanted")), (Generation(2), Cancelled));
}

#[test]
fn a_runner_that_cannot_be_asked_is_asked_again_until_the_grace_period_ends() {
    let mut rig = Rig::new();
    rig.submit(NewCommand { idempotent: true, ..job("a") }).unwrap();
    rig.restart();
    let mut questions = 0;
    while rig.state("a") == Dispatching {
        assert!(rig.now.monotonic.as_secs() < 35, "the grace period never ends");
        for name in rig.asked() {
            rig.report(&name, unavailable());
            questions += 1;
        }
        rig.advance(250);
    }
    assert!(rig.now.monotonic.as_secs() >= 30 && (5..40).contains(&questions), "{questions} by {:?}", rig.now);
    let evidence = rig.receipt("a").evidence.unwrap();
    assert_eq!((evidence.liveness, evidence.reason.as_str()), (Liveness::Unsure, "the network is down"));
    assert_eq!((rig.state("a"), rig.launched().len()), (RecoveryRequired, 0));
}

#[test]
fn an_unknown_outcome_is_asked_about_until_evidence_settles_it() {
    let (mut rig, _) = lost(Liveness::Alive);
    rig.advance(2_000);
    assert_eq!(rig.asked(), ["t/1"]);
    rig.report("t/1", unavailable());
    rig.finish("t/1");
    assert_eq!((rig.state("t/1"), rig.deadline), (Settled, None));
    assert_eq!(rig.launched(), ["t/2"]);
}

#[test]
fn a_report_from_another_store_or_about_no_command_is_stale() {
    let mut rig = Rig::new();
    rig.jobs("a");
    let own = rig.launches["a"].0.id;
    let mut nobodys = own;
    nobodys.command.seq = Seq(99);
    for attempt in [AttemptId { incarnation: Incarnation(2), ..own }, nobodys] {
        let report = Input::Report { attempt, evidence: succeeded() };
        assert_eq!(rig.refusal(|rig| rig.batch(vec![report]).remove(0)).code, StaleAttempt);
    }
}

#[test]
fn repeating_or_cancelling_an_unknown_outcome_leaves_it_unknown() {
    let (mut rig, _) = lost(Liveness::Gone);
    let error = rig.refusal(|rig| rig.submit(job("t/1")));
    assert_eq!((error.code, *error.receipt.unwrap()), (CommandRecoveryRequired, rig.receipt("t/1")));
    assert_eq!(rig.cancel("t/1").unwrap().state, RecoveryRequired);
    assert_eq!(rig.launched(), NONE);
}

#[test]
fn abandoning_frees_the_task_and_the_id_never_runs_again() {
    let (mut rig, request) = lost(Liveness::Gone);
    let receipt = rig.resolve(request.clone()).unwrap();
    assert_eq!((receipt.state, receipt.native_outcome), (Abandoned, Some(NativeOutcome::Unknown)));
    assert_eq!(rig.run_all(), "t/2");
    rig.advance(1_000);
    rig.restart();
    let error = rig.refusal(|rig| rig.submit(job("t/1")));
    assert_eq!((error.code, &*error.receipt.unwrap()), (CommandAbandoned, &receipt));
    assert_eq!(rig.resolve(request.clone()).unwrap(), receipt);
    let other = Resolve { request_id: "r2".into(), ..request };
    assert_eq!(rig.refusal(|rig| rig.resolve(other)).code, CommandResolutionConflict);
    assert!(rig.effects.is_empty());
}

#[test]
fn a_resolution_that_does_not_fit_changes_nothing() {
    let (mut rig, request) = lost(Liveness::Gone);
    let other = rig.submit(on("other", "x")).unwrap();
    for (wrong, expected) in [
        (Resolve { expected_fingerprint: other.command_fingerprint, ..request.clone() }, CommandResolutionConflict),
        (Resolve { expected_native: None, ..request.clone() }, CommandResolutionConflict),
        (Resolve::abandon(&other, "r1"), CommandResolutionConflict),
        (Resolve { command_id: "9".into(), ..request.clone() }, NotFound),
        (Resolve { request_id: String::new(), ..request.clone() }, BadRequest),
        (Resolve { note: Some("x".repeat(5_000)), ..request }, TooLarge),
    ] {
        assert_eq!(rig.refusal(|rig| rig.resolve(wrong)).code, expected);
    }
}

#[test]
fn what_is_known_to_be_alive_cannot_be_abandoned_until_it_is_gone() {
    let (mut rig, request) = lost(Liveness::Alive);
    assert_eq!(rig.refusal(|rig| rig.resolve(request.clone())).code, CommandResolutionActive);
    rig.report("t/1", unknown(Liveness::Gone));
    assert_eq!(rig.resolve(request).unwrap().state, Abandoned);
}

#[test]
fn an_end_after_the_abandonment_goes_only_into_the_history() {
    let (mut rig, request) = lost(Liveness::Unsure);
    let receipt = rig.resolve(request).unwrap();
    assert_eq!(code(rig.try_report("t/1", running())), StaleAttempt);
    assert_eq!([rig.report("t/1", succeeded()), rig.report("t/1", succeeded())], [Permission::Stop; 2]);
    assert_eq!(rig.receipt("t/1"), receipt);
    assert_eq!(rig.causes("command", receipt.machine_id), "accepted dispatch running unknown abandon succeeded");
}
