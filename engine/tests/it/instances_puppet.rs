//! A state machine that does as it is told and writes down what it hears, and a worker for its commands.

use std::{collections::BTreeMap, time::Duration};

use quittance_engine::{
    Answer, Context, Engine, Error, ErrorCode, Event, Json, NewCommand, Question, Receipt, Refusal, Result,
    StateMachine, Timestamp,
    read::MachineSummary,
    request::{ListMachines, ListQuestions, Poll, Report, Reports},
    workers::{Delivery, ReportedState},
};
use serde::{Deserialize, Serialize};

use crate::{
    disk::Disk,
    live::{abrupt, soon},
    rig::json,
};

pub const HOUR_MS: u64 = 3_600_000;

/// The parameters stand for releases of its code. Only version 2 has an upgrade, from version 1.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Puppet<const VERSION: u32 = 1, const IS_FIXED: bool = false> {
    pub heard: Vec<String>,
    plans: BTreeMap<String, Vec<Deed>>,
    is_done: bool,
}

pub type Fixed = Puppet<1, true>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Deed {
    Note(Name),
    /// To `worker:w`.
    Submit(Name),
    SubmitTo(Name, Name),
    /// For "yes" or "no".
    Ask(Name),
    Cancel(Name),
    Timer(Name, u64),
    TimerAt(Name, Timestamp),
    CancelTimer(Name),
    Start(Name),
    Tell(Name, Vec<Deed>),
    /// Does these on hearing that.
    On(Name, Vec<Deed>),
    /// Has that puppet do the same to this one.
    Echo(Name),
    /// Asks and withdraws, and does so again on hearing of that.
    Nag(u32),
    /// Panics unless the code is fixed.
    Trip,
    Refuse,
    Finish,
}

type Name = std::borrow::Cow<'static, str>;

/// A list of deeds, with plain strings for names.
macro_rules! deeds {
    ($($deed:ident $(($($argument:expr),*))?),*) => {
        vec![$($crate::instances_puppet::Deed::$deed $(($($argument.into()),*))?),*]
    };
}
pub(crate) use deeds;

impl<const VERSION: u32, const IS_FIXED: bool> StateMachine for Puppet<VERSION, IS_FIXED> {
    const KIND: &'static str = "puppet";
    const VERSION: u32 = VERSION;

    type Message = Vec<Deed>;

    fn on(&mut self, event: &Event<Vec<Deed>>, context: &mut Context) -> std::result::Result<(), Refusal> {
        let line = match event {
            Event::Started => return Ok(()),
            Event::Message(deeds) => return self.perform(deeds.clone(), context),
            Event::Timer(name) => format!("{name} rang"),
            Event::Outcome(outcome) => {
                let result = outcome.result.as_ref().map(|result| format!(" {}", result.as_str()));
                format!("{} {}{}", outcome.name, outcome.state, result.unwrap_or_default())
            }
            Event::Answered { name, value } => format!("{name} answered {}", value.as_str()),
            Event::Withdrawn { name } => format!("{name} withdrawn"),
        };
        let plan = self.plans.remove(&line).unwrap_or_default();
        self.heard.extend(Some(line).filter(|line| !line.starts_with("nag")));
        self.perform(plan, context)
    }

    fn is_finished(&self) -> bool {
        self.is_done
    }

    fn state_name(&self) -> &'static str {
        if self.is_done { "done" } else { "open" }
    }

    fn upgrade(version: u32, state: &Json) -> std::result::Result<Self, Box<dyn std::error::Error>> {
        if (version, VERSION) != (1, 2) {
            return Err(format!("nobody remembers version {version}").into());
        }
        let mut puppet: Self = state.decode()?;
        puppet.heard.push("upgraded".into());
        Ok(puppet)
    }
}

impl<const VERSION: u32, const IS_FIXED: bool> Puppet<VERSION, IS_FIXED> {
    fn perform(&mut self, deeds: Vec<Deed>, context: &mut Context) -> std::result::Result<(), Refusal> {
        for deed in deeds {
            match deed {
                Deed::Note(line) => self.heard.push(line.into()),
                Deed::Submit(name) => context.submit(&name, "worker:w", &name),
                Deed::SubmitTo(name, runtime) => context.submit(&name, &*runtime, &21),
                Deed::Ask(name) => context.ask(Question::new(name, "Go on?").options(["yes", "no"])),
                Deed::Cancel(name) => context.cancel(&name),
                Deed::Timer(name, ms) => context.set_timer(&name, Duration::from_millis(ms)),
                Deed::TimerAt(name, at) => context.set_timer_at(&name, at),
                Deed::CancelTimer(name) => context.cancel_timer(&name),
                Deed::Start(id) => context.start(&id, &Self::default()),
                Deed::Tell(id, deeds) => context.send::<Self>(&id, deeds),
                Deed::On(line, deeds) => drop(self.plans.insert(line.into(), deeds)),
                Deed::Echo(id) => context.send::<Self>(&id, vec![Deed::Echo(context.id().to_owned().into())]),
                Deed::Nag(count) => {
                    let name = format!("nag-{count}");
                    let again = deeds![On(format!("{name} withdrawn"), deeds![Nag(count + 1)])];
                    self.perform([again, deeds![Ask(name.clone()), Cancel(name)]].concat(), context)?;
                }
                Deed::Trip if IS_FIXED => {}
                Deed::Trip => panic!("it tripped"),
                Deed::Refuse => return Err(ErrorCode::BadRequest.because("it will not")),
                Deed::Finish => self.is_done = true,
            }
        }
        Ok(())
    }
}

pub async fn open<T: StateMachine>(disk: &Disk) -> Engine {
    soon(abrupt().machine::<T>().start(disk.open())).await.unwrap()
}

pub async fn reopen<T: StateMachine>(engine: Engine, disk: &Disk) -> Engine {
    engine.verify().await.unwrap();
    engine.close().await.unwrap();
    open::<T>(disk).await
}

/// An engine with the puppets `a` and `b`.
pub async fn stage() -> (Engine, Disk) {
    let disk = Disk::new();
    let engine = open::<Puppet>(&disk).await;
    for id in ["a", "b"] {
        engine.instance(id).start(<Puppet>::default()).await.unwrap();
    }
    (engine, disk)
}

/// Sends them under a key that is made of them.
pub async fn try_tell(engine: &Engine, id: &str, deeds: Vec<Deed>) -> Result<()> {
    let key = quittance_engine::machines::derived_id(format_args!("{deeds:?}"), None);
    soon(engine.instance::<Puppet>(id).send(&key, deeds)).await
}

pub async fn tell(engine: &Engine, id: &str, deeds: Vec<Deed>) {
    try_tell(engine, id, deeds).await.unwrap();
}

/// All that it has heard, once that is `count` lines or more.
pub async fn heard(engine: &Engine, id: &str, count: usize) -> Vec<String> {
    heard_by::<1, false>(engine, id, count).await
}

pub async fn heard_by<const VERSION: u32, const IS_FIXED: bool>(
    engine: &Engine,
    id: &str,
    count: usize,
) -> Vec<String> {
    let instance = engine.instance::<Puppet<VERSION, IS_FIXED>>(id);
    soon(instance.until(|puppet| puppet.heard.len() >= count)).await.unwrap().heard
}

/// Waits until it is parked, and gives why.
pub async fn parked(engine: &Engine, id: &str) -> Error {
    soon(engine.instance::<Puppet>(id).until(|_| false)).await.unwrap_err()
}

pub async fn listed(engine: &Engine, kind: &str, state: Option<&str>) -> Vec<MachineSummary> {
    let request = ListMachines { kind: Some(kind.into()), state: state.map(Into::into), ..ListMachines::default() };
    engine.machines(request).await.unwrap().items
}

pub async fn open_questions(engine: &Engine) -> Vec<String> {
    engine.questions(ListQuestions::default()).await.unwrap().items.into_iter().map(|question| question.id).collect()
}

/// Answers the newest open question.
pub async fn answer(engine: &Engine, id: &str, value: &str) -> Result<Receipt> {
    let question = engine.questions(ListQuestions::default()).await.unwrap().items.remove(0);
    let answer = Answer { command_id: question.command_id, question_id: question.id, value: Json::string(value) };
    engine.send(NewCommand::answer(question.task_id, id, answer)).await
}

/// Begins the next command of `worker:w`.
pub async fn take(engine: &Engine) -> Delivery {
    let poll = Poll { runtime: "worker:w".into(), max: None, wait_ms: Some(u64::MAX) };
    let delivery = soon(engine.poll(poll)).await.unwrap().commands.remove(0);
    report(engine, Report::new(delivery.attempt.clone(), ReportedState::Started)).await;
    delivery
}

pub async fn report(engine: &Engine, report: Report) {
    let acknowledgement = engine.report(Reports { reports: vec![report] }).await.unwrap().results.remove(0);
    assert!(acknowledgement.accepted, "{acknowledgement:?}");
}

pub async fn settle_next(engine: &Engine, result: &str) {
    let settled = Report::new(take(engine).await.attempt, ReportedState::Settled);
    report(engine, Report { result: Some(json(result)), ..settled }).await;
}

#[track_caller]
pub fn assert_says(error: &Error, code: ErrorCode, part: &str) {
    assert!(error.code == code && error.message.contains(part), "{error:?}");
}
