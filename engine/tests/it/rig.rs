//! A core on a virtual clock, with the test as its runner. A command is named `task/command`, or by one word
//! that serves as both.

use std::{collections::BTreeMap, fmt::Debug, rc::Rc, sync::Arc, time::Duration};

use quittance_engine::{
    Attempt, Binding, Caller, Catalog, CommandState, ErrorCode, Evidence, Failure, Json, Launch, Liveness, NewCommand,
    Outcome, OwnerId, Permission, Profile, Receipt, Result, Settings, Task, Timestamp, WaitingOn,
    decide::{Action, Core, Effect, Input, Now, Reply, Submission, TaskEdit},
    read::Reader,
    request::{CommandRef, GetMachine, ListCommands, Resolve},
};
use quittance_store::{Batch, Store};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::disk::Disk;

pub const NONE: [&str; 0] = [];

pub fn json(text: &str) -> Json {
    text.parse().unwrap()
}

pub fn named(name: &str) -> CommandRef {
    let (task, command) = name.split_once('/').unwrap_or((name, name));
    CommandRef::new(task, command)
}

pub fn name_of(task: impl ToString, command: impl ToString) -> String {
    let (task, command) = (task.to_string(), command.to_string());
    if task == command { task } else { format!("{task}/{command}") }
}

pub fn on(runtime: &str, name: &str) -> NewCommand {
    let CommandRef { task_id, command_id } = named(name);
    NewCommand::new(task_id, command_id, runtime, json("1"))
}

pub fn job(name: &str) -> NewCommand {
    on("job", name)
}

pub fn running() -> Evidence {
    Evidence::Running(Binding::default())
}

pub fn succeeded() -> Evidence {
    Evidence::Ended(Outcome::Succeeded(json("42")))
}

pub fn failed() -> Evidence {
    Evidence::Ended(Outcome::Failed(Failure::new("exit", "it said no"), None))
}

pub fn stopped() -> Evidence {
    Evidence::Ended(Outcome::Stopped(None))
}

pub fn unknown(liveness: Liveness) -> Evidence {
    Evidence::unknown(liveness, "no record")
}

#[track_caller]
pub fn code<T: Debug>(result: Result<T>) -> ErrorCode {
    result.unwrap_err().code
}

/// `job` and `other` run outside, `function` inside, `host` needs the grant, and `number` takes only numbers.
fn add_runtimes(catalog: &mut Catalog) -> Result<()> {
    let outside = Profile::default();
    catalog.add_runtime("job".into(), outside, |_| Ok(()))?;
    catalog.add_runtime("other".into(), outside, |_| Ok(()))?;
    catalog.add_runtime("function".into(), Profile { in_process: true, ..outside }, |_| Ok(()))?;
    catalog.add_runtime("host".into(), Profile { needs_host_grant: true, ..outside }, |_| Ok(()))?;
    catalog.add_runtime("number".into(), outside, |payload| payload.decode::<u32>().map(drop))
}

type Setup = Rc<dyn Fn(&mut Catalog)>;

pub struct Rig {
    pub disk: Disk,
    pub store: Arc<Store>,
    pub core: Core,
    pub now: Now,
    pub deadline: Option<Duration>,
    pub caller: Caller,
    pub owner: OwnerId,
    /// The effects that no test has taken yet.
    pub effects: Vec<Effect>,
    /// Each command's latest launch. It outlives a restart, as a runner's memory would.
    pub launches: BTreeMap<String, (Attempt, Launch)>,
    catalog: Arc<Catalog>,
    setup: Setup,
    rng: StdRng,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with_settings(change: impl Fn(&mut Settings) + 'static) -> Self {
        Self::with(move |catalog| change(&mut catalog.settings))
    }

    pub fn with(setup: impl Fn(&mut Catalog) + 'static) -> Self {
        let mut rig = Self::open(Disk::new(), Rc::new(setup), Timestamp::from_unix_ms(1_700_000_000_000));
        rig.tick();
        rig
    }

    fn open(disk: Disk, setup: Setup, wall: Timestamp) -> Self {
        let mut catalog = Catalog::default();
        add_runtimes(&mut catalog).unwrap();
        setup(&mut catalog);
        let (store, catalog) = (Arc::new(disk.open()), Arc::new(catalog));
        Self {
            core: Core::open(Arc::clone(&store), Arc::clone(&catalog)).unwrap(),
            now: Now { wall, monotonic: Duration::ZERO },
            deadline: Some(Duration::ZERO),
            caller: Caller::Device,
            owner: OwnerId(0),
            effects: Vec::new(),
            launches: BTreeMap::new(),
            rng: StdRng::seed_from_u64(store.commits()),
            disk,
            store,
            catalog,
            setup,
        }
    }

    /// Loses all but the disk, and opens a core that has decided nothing yet.
    pub fn crash(&mut self) {
        let launches = std::mem::take(&mut self.launches);
        *self = Self { launches, ..Self::open(self.disk.clone(), Rc::clone(&self.setup), self.now.wall) };
    }

    pub fn restart(&mut self) {
        self.crash();
        self.tick();
    }

    pub fn restart_with(&mut self, setup: impl Fn(&mut Catalog) + 'static) {
        self.setup = Rc::new(setup);
        self.restart();
    }

    pub fn decide(&mut self, inputs: Vec<Input>) -> Result<Batch> {
        self.core.decide(inputs, self.now, &mut self.rng)
    }

    pub fn commit(&mut self, batch: Batch) -> Result<Vec<Result<Reply>>> {
        let output = self.core.committed(self.store.commit(batch))?;
        for effect in output.effects {
            if let Effect::Run(attempt, launch) = &effect {
                self.launches.insert(name_of(&attempt.task_id, &attempt.command_id), (attempt.clone(), launch.clone()));
            }
            self.effects.push(effect);
        }
        self.deadline = output.deadline;
        Ok(output.replies)
    }

    pub fn batch(&mut self, inputs: Vec<Input>) -> Vec<Result<Reply>> {
        let batch = self.decide(inputs).expect("the core stopped");
        self.commit(batch).unwrap()
    }

    pub fn tick(&mut self) {
        self.batch(Vec::new());
    }

    /// Lets time pass. The core decides only at the deadlines that it named, as under the driver.
    pub fn advance(&mut self, ms: u64) {
        let end = self.now.monotonic + Duration::from_millis(ms);
        for _ in 0..100_000 {
            let Some(deadline) = self.deadline.filter(|deadline| *deadline <= end) else { return self.wind_to(end) };
            self.wind_to(deadline);
            self.tick();
        }
        panic!("the core spins");
    }

    pub fn wind_to(&mut self, monotonic: Duration) {
        let passed = monotonic.saturating_sub(self.now.monotonic);
        self.now = Now { wall: self.in_ms(passed.as_millis() as u64), monotonic: self.now.monotonic + passed };
    }

    pub fn in_ms(&self, ms: u64) -> Timestamp {
        self.now.wall.plus_ms(ms)
    }

    pub fn request(&self, action: Action) -> Input {
        Input::Request { caller: self.caller.clone(), owner: self.owner, action }
    }

    pub fn act(&mut self, action: Action) -> Result<Reply> {
        self.batch(vec![self.request(action)]).remove(0)
    }

    pub fn check(&mut self, command: NewCommand) -> Result<Submission> {
        Submission::new(&self.catalog, self.store.secret(), self.owner, command, self.rng.random())
    }

    pub fn submission(&mut self, command: NewCommand) -> Input {
        let action = Action::Submit(Box::new(self.check(command).unwrap()));
        self.request(action)
    }

    pub fn submit(&mut self, command: NewCommand) -> Result<Receipt> {
        let action = Action::Submit(Box::new(self.check(command)?));
        self.act(action).map(receipt_of)
    }

    /// Submits them in one batch.
    pub fn submit_all(&mut self, commands: impl IntoIterator<Item = NewCommand>) {
        let inputs = commands.into_iter().map(|command| self.submission(command)).collect();
        self.batch(inputs).into_iter().for_each(|reply| drop(reply.unwrap()));
    }

    pub fn jobs(&mut self, names: &str) {
        self.submit_all(names.split(' ').map(job));
    }

    pub fn cancel(&mut self, name: &str) -> Result<Receipt> {
        self.act(Action::Cancel(named(name))).map(receipt_of)
    }

    pub fn resolve(&mut self, request: Resolve) -> Result<Receipt> {
        self.act(Action::Resolve(Box::new(request), None)).map(receipt_of)
    }

    pub fn edit(&mut self, task: &str, edit: TaskEdit) -> Result<Task> {
        let Reply::Task(task) = self.act(Action::EditTask(task.into(), edit))? else { panic!("not a task") };
        Ok(task)
    }

    /// A report about the command's latest launch.
    pub fn word(&self, name: &str, evidence: Evidence) -> Input {
        let (attempt, _) = self.launches.get(name).unwrap_or_else(|| panic!("{name} was never launched"));
        Input::Report { attempt: attempt.id, evidence }
    }

    pub fn try_report(&mut self, name: &str, evidence: Evidence) -> Result<Permission> {
        let Reply::Report(permission) = self.batch(vec![self.word(name, evidence)]).remove(0)? else {
            panic!("not a permission")
        };
        Ok(permission)
    }

    pub fn report(&mut self, name: &str, evidence: Evidence) -> Permission {
        self.try_report(name, evidence).unwrap()
    }

    pub fn finish(&mut self, name: &str) {
        self.report(name, succeeded());
    }

    /// The commands launched since the last call, in order.
    pub fn launched(&mut self) -> Vec<String> {
        self.take(|effect| if let Effect::Run(attempt, _) = effect { Some(attempt) } else { None })
    }

    /// The commands whose runner was asked about them since the last call.
    pub fn asked(&mut self) -> Vec<String> {
        self.take(|effect| if let Effect::Attend(attempt) = effect { Some(attempt) } else { None })
    }

    pub fn asked_to_stop(&mut self) -> Vec<String> {
        self.take(|effect| match effect {
            Effect::Attend(attempt) if attempt.stop_wanted => Some(attempt),
            _ => None,
        })
    }

    fn take(&mut self, pick: fn(&Effect) -> Option<&Attempt>) -> Vec<String> {
        let taken: Vec<_> = self.effects.extract_if(.., |effect| pick(effect).is_some()).collect();
        taken.iter().filter_map(pick).map(|attempt| name_of(&attempt.task_id, &attempt.command_id)).collect()
    }

    /// Lets each launch succeed until there are none, and gives their order.
    pub fn run_all(&mut self) -> String {
        let (mut order, mut ended) = (self.launched(), 0);
        while let Some(name) = order.get(ended) {
            self.finish(name);
            order.extend(self.launched());
            ended += 1;
        }
        order.join(" ")
    }

    pub fn reader(&self) -> Reader {
        self.core.reader()
    }

    pub fn find(&self, name: &str) -> Result<Receipt> {
        self.reader().receipt(self.reader().find(self.owner, &named(name))?)
    }

    pub fn receipt(&self, name: &str) -> Receipt {
        self.find(name).unwrap()
    }

    pub fn state(&self, name: &str) -> CommandState {
        self.receipt(name).state
    }

    pub fn waits_on(&self, name: &str) -> Option<WaitingOn> {
        self.receipt(name).waiting_on
    }

    /// The names on one page of commands.
    pub fn list(&self, request: ListCommands) -> Vec<String> {
        let page = self.reader().commands(self.owner, &request).unwrap();
        page.items.iter().map(|receipt| name_of(&receipt.task_id, &receipt.command_id)).collect()
    }

    /// The causes in a machine's history.
    pub fn causes(&self, kind: &str, id: impl ToString) -> String {
        let detail = self.reader().machine(self.owner, &GetMachine::new(kind, id.to_string())).unwrap();
        detail.history.iter().map(|step| step.cause.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// Checks that `refused` is an error that leaves no trace, and gives it.
    #[track_caller]
    pub fn refusal<T: Debug>(&mut self, refused: impl FnOnce(&mut Self) -> Result<T>) -> quittance_engine::Error {
        let before = (self.disk.rows(), self.effects.len());
        let error = refused(self).unwrap_err();
        assert!((self.disk.rows(), self.effects.len()) == before, "something changed, though: {error}");
        error
    }
}

pub fn receipt_of(reply: Reply) -> Receipt {
    let Reply::Command(_, receipt) = reply else { panic!("not a receipt: {reply:?}") };
    receipt
}
