//! An instance as the engine holds it. All that the engine needs is outside the embedder's own state, so an
//! instance can be listed and parked whatever has become of its type.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    marker::PhantomData,
    panic::{AssertUnwindSafe, catch_unwind},
};

use quittance_machines::{Concern, Diagram, Explorable, Machine, Moment, SmolStr, Step, Term, diagram};
use serde::{Deserialize, Serialize};

use super::{CommandOutcome, Context, Event, Parking, StateMachine, answers, context::Deed, parking::Parked};
use crate::{
    CommandState, Error, ErrorCode, Followed, Identity, Json, Kind, Lookup, PARKED, Refusal, Result, Scope, Seq,
    Timestamp,
    limits::{INPUT_BYTES, check_input, check_size},
    panic_text,
    questions::is_question,
};

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Stored<T> {
    pub(super) id: SmolStr,
    version: u32,
    state: Json,
    pub(super) state_name: SmolStr,
    pub(super) is_finished: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_abandoned: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_pruned: bool,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) timers: BTreeMap<SmolStr, Timestamp>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) questions: BTreeSet<SmolStr>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) parked: Option<Parked>,
    #[serde(skip)]
    kind: PhantomData<fn() -> T>,
}

pub(crate) enum Input<M> {
    /// An event from a caller, who is told if it cannot be taken.
    Offer(Event<M>),
    /// An event that nobody would repeat, so a parked instance keeps it.
    Tell(Event<M>),
    /// That command is an answer to the one of this name.
    Answering(SmolStr, Seq),
    Due,
    /// The timers that were due have been refused, for this reason.
    DueRefused(String),
    /// That timer had fallen due when the oldest event that was kept came.
    Overdue(SmolStr),
    /// Parks it for this reason, and keeps the event.
    Park(String, Option<Event<M>>),
    /// Ends a replay for this reason, at that timer or else at the oldest event that was kept.
    Stick(String, Option<SmolStr>),
    /// The engine has started, perhaps with code that can take what was kept.
    Restart,
    /// The same, at its owner's word.
    Retry,
    /// Its owner drops the event that it is stuck on.
    Skip(Parking<M>),
    Abandon,
    /// The oldest event that was kept, or `None` once there is none.
    Replay(Option<Event<M>>),
}

/// Announced after each transition.
pub(super) struct Moved(pub Json);

impl<T: StateMachine> Stored<T> {
    pub(super) fn new(id: &str, state: &T) -> Result<(Identity, Self)> {
        let instance = Self {
            id: id.into(),
            version: T::VERSION,
            state: encode(state)?,
            state_name: state.state_name().into(),
            is_finished: false,
            is_abandoned: false,
            is_pruned: false,
            timers: BTreeMap::new(),
            questions: BTreeSet::new(),
            parked: None,
            kind: PhantomData,
        };
        let fingerprint = check_input("the state", &T::KIND.into(), &instance.state)?;
        Ok((Identity { name: id.into(), fingerprint }, instance))
    }

    /// The embedder's state as a caller may have it.
    pub(super) fn current(&self) -> Result<T> {
        if self.is_abandoned {
            return Err(self.refusal("was abandoned"));
        }
        self.problem().map_or_else(|| self.read(), |why| Err(self.refusal(format_args!("is parked: {why}"))))
    }

    /// The embedder's state, upgraded if need be.
    pub(super) fn read(&self) -> Result<T> {
        if self.is_pruned {
            return Err(self.refusal(format_args!("finished as {}, and its state has been pruned", self.state_name)));
        }
        let (stored, ours) = (self.version, T::VERSION);
        let read = contained(|| {
            Ok(match stored.cmp(&ours) {
                std::cmp::Ordering::Less => T::upgrade(stored, &self.state).map_err(|error| error.to_string()),
                std::cmp::Ordering::Equal => self.state.decode().map_err(|error| error.to_string()),
                std::cmp::Ordering::Greater => {
                    Err(format!("it is of version {stored}, and this code of version {ours}"))
                }
            })
        })?;
        read.map_err(|why| Error::new(ErrorCode::Conflict, format!("its state cannot be read: {why}")))
    }

    /// Runs the embedder's handler through `transition`, and takes in what comes of it.
    pub(super) fn advance(
        mut self,
        now: Timestamp,
        transition: impl FnOnce(&mut T, &mut Context) -> std::result::Result<(), Refusal>,
    ) -> Result<Step<Self>> {
        let (mut state, mut context) = (self.read()?, Context::new(&self, now));
        contained(|| {
            transition(&mut state, &mut context)?;
            (self.state, self.state_name) = (encode(&state)?, state.state_name().into());
            (self.version, self.is_finished) = (T::VERSION, state.is_finished());
            Ok(())
        })?;
        context.finish(self.is_finished)?;
        let notice = Moved(self.state.clone());
        // First, since the other deeds may move it again.
        context.deeds.insert(
            0,
            Box::new(|scope| {
                scope.announce(notice);
                Ok(())
            }),
        );
        let Context { timers, questions, deeds, .. } = context;
        Ok(Step::Moved { next: Self { timers, questions, ..self }, effects: deeds })
    }

    pub(super) fn take(mut self, event: &Event<T::Message>, now: Timestamp) -> Result<Step<Self>> {
        match event {
            Event::Answered { name, .. } | Event::Withdrawn { name } => drop(self.questions.remove(name)),
            Event::Timer(name) => drop(self.timers.remove(name)),
            _ => {}
        }
        self.advance(now, |state, context| {
            if state.is_finished() && !matches!(event, Event::Started) { Ok(()) } else { state.on(event, context) }
        })
    }

    fn fire_timers(&self, now: Timestamp) -> Result<Step<Self>> {
        self.clone().advance(now, |state, context| {
            let earliest = |context: &Context| context.timers.iter().map(|(name, at)| (*at, name.clone())).min();
            while let Some((_, name)) = earliest(context).filter(|(at, _)| *at <= now && !state.is_finished()) {
                context.cancel_timer(&name);
                state.on(&Event::Timer(name), context)?;
            }
            Ok(())
        })
    }

    pub(super) fn refusal(&self, why: impl fmt::Display) -> Error {
        Error::new(ErrorCode::Conflict, format!("{} {:?} {why}", T::KIND, self.id))
    }
}

impl<T: StateMachine> Machine for Stored<T> {
    const KIND: &'static str = T::KIND;
    const VERSION: u32 = 1;
    const TIMER: Option<Self::Event> = Some(Input::Due);

    type Event = Input<T::Message>;
    type Effect = Deed;

    fn step(&self, input: &Self::Event, moment: Moment) -> std::result::Result<Step<Self>, Refusal> {
        let now = moment.now;
        let step = match (input, self.problem()) {
            (Input::Offer(Event::Message(_)) | Input::Tell(Event::Message(_)), _) if self.is_finished => {
                Err(self.refusal("has finished"))
            }
            (Input::Tell(_) | Input::Answering(..), _) if self.is_finished => Ok(Step::Ignored),
            (Input::Answering(name, answer), _) => {
                Ok(Step::Moved { next: self.clone(), effects: vec![answers::note(name.clone(), *answer)] })
            }
            (Input::Offer(_), Some(problem)) => Err(self.refusal(format_args!("is parked: {problem}"))),
            (Input::Tell(event), Some(problem)) => self.park(&problem, Some(event), moment),
            (Input::Offer(event) | Input::Tell(event), None) => self.clone().take(event, now),
            (Input::Due, _) => self.fire_timers(now),
            (Input::DueRefused(reason), _) => Ok(self.find_refused_timer(reason, moment)),
            (Input::Overdue(name), _) => self.clone().take(&Event::Timer(name.clone()), now),
            (Input::Park(reason, event), _) => self.park(reason, event.as_ref(), moment),
            (Input::Stick(reason, timer), _) => Ok(self.park_at(reason, timer.clone(), moment)),
            (Input::Restart | Input::Retry, _) => Ok(self.restart(now)),
            (Input::Skip(seen), _) => self.skip(seen, now),
            (Input::Abandon, _) => self.abandon(now),
            (Input::Replay(event), _) => self.replay(event.as_ref(), now),
        };
        Ok(step?)
    }

    fn state_name(&self) -> &str {
        if self.parked.is_some() { PARKED } else { &self.state_name }
    }

    fn cause(input: &Self::Event) -> &'static str {
        match input {
            Input::Offer(event) | Input::Tell(event) | Input::Replay(Some(event)) => event.cause(),
            Input::Due | Input::Overdue(_) => "timer",
            Input::Answering(..) => "answering",
            Input::Park(..) | Input::Stick(..) | Input::DueRefused(_) => "park",
            Input::Restart => "restart",
            Input::Retry => "retry",
            Input::Skip(seen) => seen.cause_of_skip(),
            Input::Abandon => "abandon",
            Input::Replay(None) => "resume",
        }
    }

    fn is_finished(&self) -> bool {
        self.is_finished && self.parked.is_none()
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.timers.values().copied().min().filter(|_| self.parked.is_none())
    }

    fn pruned(&self) -> Option<Self> {
        Some(Self { state: Json::null(), is_pruned: true, ..self.clone() })
    }

    fn concern(&self) -> Option<Concern> {
        let is_parked = self.parked.as_ref().is_some_and(|parked| !parked.is_resuming);
        (is_parked && !self.is_finished()).then_some(Concern::Stuck)
    }

    fn problem(&self) -> Option<String> {
        if self.is_abandoned || self.is_pruned {
            return None;
        }
        let unreadable = || self.read().err().map(|error| error.message);
        self.parked
            .as_ref()
            .filter(|parked| !parked.is_resuming)
            .map(|parked| parked.reason.clone())
            .or_else(unreadable)
    }

    fn subject(&self) -> Vec<(&'static str, SmolStr)> {
        vec![("name", self.id.clone())]
    }
}

impl<T: StateMachine> Kind for Stored<T> {
    const RESTART: Option<Self::Event> = Some(Input::Restart);
    const HELD_AFTER_RESTORE: bool = true;
    const EVENTS_ARE_DATA: bool = true;

    fn perform(deed: Deed, scope: &mut Scope<'_, '_>) -> Result<()> {
        deed(scope)
    }

    fn on_receipt(&self, command: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Option<Self::Event>> {
        let Some(Term::Text(name)) = command.accepted.tag.clone() else { return Ok(None) };
        if answers::is_new(command, &name, store)? {
            return Ok(Some(Input::Answering(name, command.seq)));
        }
        let (result, error) = (command.result.clone(), command.error.clone());
        let event = match command.state {
            _ if command.withdrawn => Event::Withdrawn { name },
            state if state.is_pending() || !command.has_moved => return Ok(None),
            state if !is_question(&command.accepted.runtime) => {
                Event::Outcome(CommandOutcome { name, state, result, error })
            }
            CommandState::Settled => Event::Answered { name, value: result.unwrap_or_else(Json::null) },
            _ => return Ok(None),
        };
        Ok(Some(Input::Tell(event)))
    }

    fn on_refusal(refused: Self::Event, why: &Error) -> Option<Self::Event> {
        let reason = why.message.clone();
        Some(match refused {
            Input::Due => Input::DueRefused(reason),
            Input::Tell(event) => Input::Park(reason, Some(event)),
            _ => Input::Park(reason, None),
        })
    }

    fn diagram() -> Diagram {
        diagram::<Self>()
    }
}

impl<T: StateMachine> Explorable for Stored<T> {
    fn samples() -> Vec<Self> {
        T::samples().0.iter().filter_map(|state| Self::new("sample", state).ok()).map(|(_, new)| new).collect()
    }

    fn sample_events(&self) -> Vec<Self::Event> {
        T::samples().1.into_iter().map(Input::Offer).collect()
    }
}

/// Only the state's name, so that a state with a counter in it is explored once.
impl<T> fmt::Debug for Stored<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.state_name)
    }
}

impl<T> Clone for Stored<T> {
    fn clone(&self) -> Self {
        Self {
            id: self.id.clone(),
            state: self.state.clone(),
            state_name: self.state_name.clone(),
            timers: self.timers.clone(),
            questions: self.questions.clone(),
            parked: self.parked.clone(),
            ..*self
        }
    }
}

/// Refuses a state that would not be read back, such as one with a NaN in it, while the one before is still there.
fn encode<T: StateMachine>(state: &T) -> Result<Json> {
    let stored = Json::encode(state).and_then(|stored| stored.decode::<T>().map(|_| stored.clone()));
    let stored = stored.map_err(|error| Error::bad_request(format!("the state cannot be stored as JSON: {error}")))?;
    check_size("the state", stored.as_str().len(), INPUT_BYTES, "bytes").map(|()| stored)
}

/// An embedder's panic must not stop the writer.
fn contained<R>(code: impl FnOnce() -> Result<R>) -> Result<R> {
    catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|panic| {
        Err(Error::new(ErrorCode::Conflict, format!("its code panicked: {}", panic_text(&*panic))))
    })
}
