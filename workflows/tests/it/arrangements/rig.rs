//! A core on a virtual clock, with the test as its runner. The arrangement under test is `a`, and a run is named by
//! its slot's seconds from the start.

use std::{collections::BTreeMap, fmt::Debug, num::NonZeroU64, sync::Arc, time::Duration};

use quittance_engine::{
    Attempt, Binding, Caller, Catalog, Decision, Error, ErrorCode, Evidence, Failure, Json, Launch, NewCommand,
    Outcome, OwnerId, Profile, Receipt, Result, Timestamp,
    decide::{Action, Core, Effect, Input, MachineAction, Now, Reply, Submission},
    request::Resolve,
};
use quittance_store::{Incarnation, SecretKey, Store, backend::Memory};
use quittance_workflows::arrangement::{
    ArrangementMachine, RunMachine,
    protocol::{Automation, Backfill, CommandTemplate, DeleteAutomation, ListRuns, Run, RunNow, Schedule, Toggle},
    view::View,
};
use rand::{SeedableRng, rngs::StdRng};

pub const NONE: [i64; 0] = [];
/// A midnight in UTC.
const START_MS: u64 = 1_893_456_000_000;
const OWNER: OwnerId = OwnerId(0);

pub fn at(seconds: i64) -> Timestamp {
    Timestamp::from_unix_ms(START_MS.saturating_add_signed(seconds * 1000))
}

fn seconds_of(instant: Timestamp) -> i64 {
    (instant.unix_ms().cast_signed() - START_MS.cast_signed()) / 1000
}

pub fn ms(seconds: u64) -> Option<NonZeroU64> {
    NonZeroU64::new(seconds * 1000)
}

pub fn on(schedule: Schedule) -> Automation {
    Automation::new("a", schedule, CommandTemplate::new("job", Json::null()))
}

pub fn every(seconds: u64) -> Automation {
    on(Schedule::every_seconds(seconds))
}

pub fn once(seconds: i64) -> Automation {
    on(Schedule::OneTime { execute_at: at(seconds) })
}

pub fn succeeded() -> Evidence {
    Evidence::Ended(Outcome::Succeeded(Json::null()))
}

pub fn failed() -> Evidence {
    Evidence::Ended(Outcome::Failed(Failure::new("exit", "it said no"), None))
}

#[track_caller]
pub fn refused<T: Debug>(result: Result<T>, code: ErrorCode, part: &str) {
    let Error { code: given, message, .. } = result.unwrap_err();
    assert!(given == code && message.contains(part), "{given:?}: {message}");
}

/// How the host is set up at its next start.
#[derive(Clone, Copy, Default)]
pub struct Setup {
    pub has_no_slots: bool,
    pub is_stand_in: bool,
}

pub struct Rig {
    pub caller: Caller,
    pub now: Now,
    pub setup: Setup,
    /// Each run's latest launch. It outlives a restart, as a runner's memory would.
    pub launches: BTreeMap<i64, (Attempt, Launch)>,
    pub asked_to_stop: Vec<i64>,
    launched: Vec<i64>,
    deadline: Option<Duration>,
    disk: Memory,
    host: Host,
    rng: StdRng,
}

struct Host {
    store: Arc<Store>,
    catalog: Arc<Catalog>,
    core: Core,
}

impl Host {
    /// `job` runs outside, and `host` needs the grant and takes only numbers.
    fn open(disk: &Memory, setup: Setup) -> Self {
        let mut catalog = Catalog::default();
        catalog.settings.only_submitted_tasks = setup.is_stand_in;
        catalog.settings.max_running = if setup.has_no_slots { 0 } else { 1024 };
        catalog.add_runtime("job".into(), Profile::default(), |_| Ok(())).unwrap();
        let on_host = Profile { needs_host_grant: true, ..Profile::default() };
        catalog.add_runtime("host".into(), on_host, |payload| payload.decode::<u32>().map(drop)).unwrap();
        catalog.add_kind::<ArrangementMachine>().unwrap();
        catalog.add_kind::<RunMachine>().unwrap();
        let (store, catalog) = (Arc::new(Store::open(Box::new(disk.clone()), secret()).unwrap()), Arc::new(catalog));
        Self { core: Core::open(Arc::clone(&store), Arc::clone(&catalog)).unwrap(), store, catalog }
    }
}

impl Rig {
    pub fn empty(setup: Setup) -> Self {
        let disk = Memory::default();
        Store::create(Box::new(disk.clone()), secret(), Incarnation(1)).unwrap();
        Self {
            caller: Caller::Device,
            now: Now { wall: at(0), monotonic: Duration::ZERO },
            setup,
            launches: BTreeMap::new(),
            asked_to_stop: Vec::new(),
            launched: Vec::new(),
            deadline: Some(Duration::ZERO),
            host: Host::open(&disk, setup),
            disk,
            rng: StdRng::seed_from_u64(1),
        }
    }

    pub fn new(automation: Automation) -> Self {
        Self::with(Setup::default(), automation)
    }

    pub fn with(setup: Setup, automation: Automation) -> Self {
        let mut rig = Self::empty(setup);
        rig.create(automation).unwrap();
        rig
    }

    /// Crashes, and starts again when the wall clock shows `seconds`.
    pub fn restart_at(&mut self, seconds: i64) {
        self.host = Host::open(&self.disk, self.setup);
        self.now.monotonic = Duration::ZERO;
        self.deadline = Some(Duration::ZERO);
        self.jump_to(seconds);
    }

    pub fn back_up(&self) -> Vec<u8> {
        let mut backup = Vec::new();
        self.host.store.back_up(&mut backup, self.now.wall.unix_ms()).unwrap();
        backup
    }

    /// Nothing is decided until the next restart.
    pub fn restore(&mut self, backup: &[u8], seconds: i64) {
        self.disk = Memory::default();
        Store::restore(
            backup,
            Box::new(self.disk.clone()),
            secret(),
            Incarnation(2),
            at(seconds).unix_ms(),
            &Default::default(),
        )
        .unwrap();
    }

    /// Sets the wall clock alone, and lets the core reach its next deadline, as after a sleep.
    pub fn jump_to(&mut self, seconds: i64) {
        self.now = Now { wall: at(seconds), monotonic: self.now.monotonic.max(self.deadline.unwrap_or_default()) };
        self.run_until(seconds);
    }

    /// Lets time pass. The core decides only at the deadlines that it named, as under the driver.
    pub fn run_until(&mut self, seconds: i64) {
        let end = self.now.monotonic + self.now.wall.until(at(seconds));
        for _ in 0..100_000 {
            let deadline = self.deadline.filter(|deadline| *deadline <= end);
            let passed = deadline.unwrap_or(end).saturating_sub(self.now.monotonic);
            self.now = Now { wall: self.now.wall.plus(passed), monotonic: self.now.monotonic + passed };
            if deadline.is_none() {
                return;
            }
            self.batch(Vec::new());
        }
        panic!("the core spins");
    }

    /// Lets time pass, with each run succeeding within a second. It gives the runs that were launched.
    pub fn succeed_until(&mut self, seconds: i64) -> Vec<i64> {
        let mut all = Vec::new();
        for second in seconds_of(self.now.wall)..=seconds {
            self.run_until(second);
            while let launched @ [_, ..] = self.launched().as_slice() {
                launched.iter().for_each(|run| self.report(*run, succeeded()));
                all.extend(launched);
            }
        }
        all
    }

    fn batch(&mut self, inputs: Vec<Input>) -> Vec<Result<Reply>> {
        let batch = self.host.core.decide(inputs, self.now, &mut self.rng).unwrap();
        let output = self.host.core.committed(self.host.store.commit(batch)).unwrap();
        for effect in output.effects {
            match effect {
                Effect::Run(attempt, launch) => {
                    let run = self.name_of(&attempt);
                    self.launched.push(run);
                    self.launches.insert(run, (attempt, launch));
                }
                Effect::Attend(attempt) if attempt.stop_wanted => self.asked_to_stop.push(self.name_of(&attempt)),
                _ => {}
            }
        }
        self.deadline = output.deadline;
        output.replies
    }

    fn name_of(&self, attempt: &Attempt) -> i64 {
        let is_its =
            |run: &Run| run.command_id == attempt.command_id || run.command_id.as_str() == attempt.task_id.as_str();
        seconds_of(self.runs().into_iter().find(is_its).unwrap().scheduled_for)
    }

    pub fn act(&mut self, action: Action) -> Result<Reply> {
        self.batch(vec![Input::Request { caller: self.caller.clone(), owner: OWNER, action }]).remove(0)
    }

    pub fn ask(&mut self, action: Result<MachineAction>) -> Result<()> {
        self.act(Action::Machine(action?)).map(drop)
    }

    pub fn submit(&mut self, command: NewCommand) {
        let submission = Submission::new(&self.host.catalog, self.host.store.secret(), OWNER, command, 0).unwrap();
        self.act(Action::Submit(Box::new(submission))).unwrap();
    }

    pub fn create(&mut self, automation: Automation) -> Result<()> {
        self.ask(automation.create())
    }

    pub fn update(&mut self, automation: Automation) -> Result<()> {
        self.ask(automation.update())
    }

    pub fn toggle(&mut self, enabled: bool) -> Result<()> {
        self.ask(Toggle { automation_id: "a".into(), enabled, expected_version: None }.action(&self.caller))
    }

    pub fn delete(&mut self, expected_version: Option<u64>) -> Result<()> {
        self.ask(DeleteAutomation { automation_id: "a".into(), expected_version }.action())
    }

    pub fn run_now(&mut self, request_id: &str) -> Result<()> {
        self.ask(
            RunNow { automation_id: "a".into(), request_id: request_id.into(), overlap: None }.action(&self.caller),
        )
    }

    pub fn backfill(&mut self, from: i64, to: i64) -> Result<()> {
        self.ask(
            Backfill { automation_id: "a".into(), from: at(from), to: at(to), request_id: None }.action(&self.caller),
        )
    }

    pub fn report(&mut self, run: i64, evidence: Evidence) {
        let attempt = self.launches.get(&run).unwrap_or_else(|| panic!("{run} was never launched")).0.id;
        self.batch(vec![Input::Report { attempt, evidence }]).remove(0).unwrap();
    }

    pub fn begin(&mut self, run: i64) {
        self.report(run, Evidence::Running(Binding::default()));
    }

    pub fn resolve(&mut self, run: i64, decision: Decision) {
        let request = Resolve { decision, ..Resolve::abandon(&self.receipt(run), "ruling") };
        self.act(Action::Resolve(Box::new(request), None)).unwrap();
    }

    /// The runs launched since the last call, in order.
    pub fn launched(&mut self) -> Vec<i64> {
        std::mem::take(&mut self.launched)
    }

    pub fn view<T>(&self, read: impl FnOnce(View<'_>) -> T) -> T {
        read(View { reader: &self.host.core.reader(), owner: OWNER, now: self.now.wall })
    }

    pub fn get(&self) -> Automation {
        self.view(|view| view.automation("a")).unwrap()
    }

    /// Oldest first.
    pub fn runs(&self) -> Vec<Run> {
        let request = ListRuns { automation_id: "a".into(), cursor: None, limit: Some(1000) };
        self.view(|view| view.runs(request)).unwrap().items.into_iter().rev().collect()
    }

    pub fn run(&self, run: i64) -> Run {
        self.runs().into_iter().rfind(|known| known.scheduled_for == at(run)).unwrap()
    }

    pub fn receipt(&self, run: i64) -> Receipt {
        let reader = self.host.core.reader();
        reader.receipt(reader.find(OWNER, &self.run(run).command()).unwrap()).unwrap()
    }

    /// Each run and its state, oldest first.
    pub fn history(&self) -> String {
        let line = |run: &Run| format!("{} {}", seconds_of(run.scheduled_for), run.state);
        self.runs().iter().map(line).collect::<Vec<_>>().join(", ")
    }

    pub fn commits(&self) -> u64 {
        self.host.store.commits()
    }
}

fn secret() -> SecretKey {
    SecretKey::from_bytes([1; 32])
}
