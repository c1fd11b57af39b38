//! The rules of one pass, with no clock or runtime: which operations are new, and which outcome comes next.

use std::{
    collections::{BTreeMap, VecDeque, hash_map},
    time::Duration,
};

use foldhash::HashMap;
use quittance_engine::{
    Attempt, Error, ErrorCode, Fingerprint, Json, OwnerId, QUESTION_RUNTIME, Result, Seq, Shelf,
    decide::MachineAction,
    limits::{RESULT_BYTES, check_id, check_input, check_size},
    machines::{Machine, SmolStr, command::Command},
    read::Reader,
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    journal::{Label, News, OPERATIONS, Outcome, SIGNALS, Status, Subject},
    machine::{Declaration, Event, Fence, NAMED_WAITS, PASS_TAG, PassEnd, Planned, WorkflowMachine},
    protocol::{Action, BodyEnd, Delivery, Ending, NewOperation, Sort},
};

const ROWS_A_READ: usize = 256;
const OPERATIONS_A_DECLARATION: usize = 256;
const BYTES_A_DECLARATION: usize = 4 << 20;

/// A blocked body stays in memory this long for each outcome that it has been given, which is many times what
/// replaying those would take, and longer if a step or a child is at work.
const LINGER_AN_OUTCOME: Duration = Duration::from_millis(1);
const LINGER_FOR_WORK: Duration = Duration::from_secs(1);
pub(crate) const LONGEST_LINGER: Duration = Duration::from_secs(30);

/// One pass's view of its workflow's journal. [`api::advance`](crate::api::advance) drives it, and so does the simulator.
pub struct Replay {
    workflow: Seq,
    fence: Fence,
    is_trusted: bool,
    numbers: HashMap<Label, u64>,
    /// The journal, and after it what is `unsent`.
    slots: Vec<Slot>,
    unsent: VecDeque<Planned>,
    /// What this pass has named and has not been given the outcome of, and how many of those are at work.
    awaited: BTreeMap<u64, Label>,
    working: usize,
    /// Those of them that have ended, by their place in the news.
    ready: BTreeMap<u64, u64>,
    signals: HashMap<SmolStr, VecDeque<(u64, Outcome)>>,
    seen: u64,
    /// A signal came between the launch and the listening, so only another pass can go on.
    has_missed_news: bool,
    named: u64,
    given: u32,
}

struct Slot {
    sort: Sort,
    input: Option<Fingerprint>,
    /// Its number within this pass, once the body has named it.
    named_as: Option<u64>,
    ended: Option<(u64, Source)>,
}

enum Source {
    Heard(Outcome),
    /// Results are left in the store until they are wanted, since together they may be large.
    Machine(Seq),
}

type ReadDelivery = Box<dyn FnOnce(&Reader, OwnerId) -> Result<Delivery> + Send>;

/// The outcome that a body is to be given next.
pub enum Next {
    /// Here it is.
    Ready(Delivery),
    /// This reads it.
    Stored(ReadDelivery),
}

impl Replay {
    /// The number of the workflow that `attempt` is a pass of.
    pub fn workflow_of(attempt: &Attempt) -> Result<Seq> {
        let origin = attempt.origin.as_ref().filter(|origin| origin.kind == WorkflowMachine::KIND);
        origin.map(|origin| origin.seq).ok_or_else(not_a_pass)
    }

    /// The view of a workflow whose journal was empty when the pass was launched.
    pub fn blank(attempt: &Attempt, is_trusted: bool) -> Result<Self> {
        Ok(Self {
            workflow: Self::workflow_of(attempt)?,
            fence: Fence(attempt.id.command.seq, attempt.id.generation),
            is_trusted,
            numbers: HashMap::default(),
            slots: Vec::new(),
            unsent: VecDeque::new(),
            awaited: BTreeMap::new(),
            working: 0,
            ready: BTreeMap::new(),
            signals: HashMap::default(),
            seen: 0,
            has_missed_news: false,
            named: 0,
            given: 0,
        })
    }

    /// Reads the journal. Begin to listen for [`News`] first, and give all of it to [`Self::hear`].
    pub fn load(reader: &Reader, attempt: &Attempt, is_trusted: bool) -> Result<Self> {
        let (owner, workflow) = (attempt.id.command.owner, Self::workflow_of(attempt)?);
        // Its steps have the same origin, and their workers are not to see the rest of it.
        if reader.machine_state::<Command>(owner, attempt.id.command.seq)?.accepted.tag != Some(PASS_TAG) {
            return Err(not_a_pass());
        }
        // The rows are read later than this count, and what they have beyond it is left to come as news, in order.
        let seen = reader.machine_state::<WorkflowMachine>(owner, workflow)?.news;
        let mut replay = Self { seen, ..Self::blank(attempt, is_trusted)? };
        each_row(reader, (owner, workflow), &OPERATIONS, |number, entry| {
            let entry = entry.after(seen);
            let ended = match entry.status {
                Status::Ended(order, by) if order <= seen => Some((order, Source::Machine(by))),
                _ => None,
            };
            replay.numbers.insert(entry.label, number);
            replay.slots.push(Slot { sort: entry.sort, input: entry.input, named_as: None, ended });
        })?;
        each_row(reader, (owner, workflow), &SIGNALS, |_, signal| {
            if signal.order <= seen {
                replay.file(signal.into());
            }
        })?;
        Ok(replay)
    }

    /// Takes in an operation that the body has begun. An error is a fault of the body's.
    pub fn begin(&mut self, NewOperation { name, key, action }: NewOperation) -> Result<()> {
        check_id("an operation's name", &name)?;
        key.iter().try_for_each(|key| check_id("an operation's key", key))?;
        let (label, sort) = (Label(name, key), action.sort());
        let fault = |code, why: &str| Error::new(code, format!("{:?} {why}", label.to_string()));
        let input = fingerprint(&action).map_err(|error| fault(error.code, &format!("cannot begin: {error}")))?;
        let number = match self.numbers.entry(label.clone()) {
            hash_map::Entry::Occupied(known) => *known.get(),
            hash_map::Entry::Vacant(new) => {
                self.unsent.push_back(Planned { label: label.clone(), input, action });
                self.slots.push(Slot { sort, input, named_as: None, ended: None });
                *new.insert(self.slots.len() as u64 - 1)
            }
        };
        let slot =
            self.slots.get_mut(number as usize).ok_or_else(|| Error::damaged("a workflow's journal has a gap"))?;
        if slot.named_as.is_some() {
            return Err(fault(ErrorCode::Conflict, "is used twice in the workflow; give each use its own name or key"));
        }
        if (slot.sort, slot.input) != (sort, input) {
            let why = "was begun with another runtime or input; give it the same again, or give it a new name";
            return Err(fault(ErrorCode::CommandConflict, why));
        }
        slot.named_as = Some(self.named);
        self.ready.extend(slot.ended.as_ref().map(|(order, _)| (*order, number)));
        self.awaited.insert(number, label);
        (self.named, self.working) = (self.named + 1, self.working + usize::from(is_work(sort)));
        Ok(())
    }

    /// Takes in what the workflow has announced.
    pub fn hear(&mut self, news: &News) {
        self.has_missed_news |= news.order > self.seen + 1;
        if news.order == self.seen + 1 {
            self.seen = news.order;
            self.file(news.clone());
        }
    }

    /// The earliest outcome among the operations that the body awaits and the `signals` that it waits for.
    pub fn next(&mut self, signals: &[SmolStr]) -> Option<Next> {
        let earliest = |name| Some((self.signals.get(name)?.front()?.0, name));
        let (signal, ending) = (signals.iter().filter_map(earliest).min(), self.ready.first_key_value());
        if let Some((_, name)) = signal.filter(|(order, _)| ending.is_none_or(|(ended, _)| order < ended)) {
            let (_, outcome) = self.signals.get_mut(name)?.pop_front()?;
            self.given = self.given.saturating_add(1);
            return Some(Next::Ready(Delivery { signal: Some(name.clone()), ..deliver(None, outcome) }));
        }
        let (_, number) = self.ready.pop_first()?;
        let slot = self.slots.get_mut(number as usize)?;
        let (sort, operation) = (slot.sort, slot.named_as);
        self.awaited.remove(&number);
        (self.given, self.working) = (self.given.saturating_add(1), self.working - usize::from(is_work(sort)));
        Some(match slot.ended.take()?.1 {
            Source::Heard(outcome) => Next::Ready(deliver(operation, outcome)),
            // Only the end of the workflow cuts a sleep short.
            Source::Machine(_) if sort == Sort::Sleep => {
                Next::Ready(deliver(operation, Outcome::bare(Ending::Settled)))
            }
            Source::Machine(by) => Next::Stored(Box::new(move |reader, owner| {
                let outcome = match sort {
                    Sort::Child => reader.machine_state::<WorkflowMachine>(owner, by)?.conclusion,
                    _ => Outcome::of_command(&reader.machine_state::<Command>(owner, by)?),
                };
                Ok(deliver(operation, outcome.ok_or_else(|| Error::damaged("a workflow's step has lost its outcome"))?))
            })),
        })
    }

    /// How long the blocked body is worth keeping in memory. It is an error if nothing can unblock it.
    pub fn linger(&self, signals: &[SmolStr]) -> Result<Duration> {
        if self.awaited.is_empty() && signals.is_empty() {
            return Err(foreign_wait());
        }
        if self.has_missed_news {
            return Ok(Duration::ZERO);
        }
        let for_work = if self.working > 0 { LINGER_FOR_WORK } else { Duration::ZERO };
        Ok(LONGEST_LINGER.min(for_work + LINGER_AN_OUTCOME * self.given))
    }

    pub(crate) fn has_one_step_to_declare(&self) -> bool {
        self.unsent.len() == 1 && self.unsent.iter().all(|planned| planned.action.sort() == Sort::Step)
    }

    /// The request that stores some of the new operations, until none is left.
    pub fn declare(&mut self) -> Option<MachineAction> {
        let first = (self.slots.len() - self.unsent.len()) as u64;
        let (mut operations, mut bytes) = (Vec::new(), 0);
        while operations.len() < OPERATIONS_A_DECLARATION
            && bytes < BYTES_A_DECLARATION
            && let Some(planned) = self.unsent.pop_front()
        {
            bytes += planned.action.bytes();
            operations.push(planned);
        }
        (!operations.is_empty()).then(|| self.action(first, operations, None).weighing(bytes))
    }

    /// The request that ends the pass with the body blocked. Everything must have been declared.
    pub fn suspend(&self, signals: &[SmolStr]) -> MachineAction {
        let word = |number: u64| match self.slots.get(number as usize).map(|slot| slot.sort) {
            Some(Sort::Sleep) => "sleep",
            Some(Sort::Ask) => "question",
            Some(Sort::Child) => "child",
            _ => "step",
        };
        let operations = self.awaited.iter().rev().map(|(number, label)| format!("{} {label}", word(*number)));
        let waiting_on =
            signals.iter().map(|name| format!("signal {name}")).chain(operations).take(NAMED_WAITS).collect();
        self.action(0, Vec::new(), Some(PassEnd::Suspended { seen: self.seen, waiting_on }))
    }

    /// The request that ends the pass with the body's end. Unless it stalled, everything must have been declared.
    pub fn end(&self, end: BodyEnd) -> Result<MachineAction> {
        let bytes = match &end {
            BodyEnd::Returned(result) => result.as_str().len(),
            BodyEnd::Failed(failure) | BodyEnd::Stalled(failure) => {
                failure.code.iter().try_for_each(|code| check_id("a failure's code", code))?;
                0
            }
        };
        check_size("the workflow's result", bytes, RESULT_BYTES, "bytes")?;
        Ok(self.action(0, Vec::new(), Some(PassEnd::Body(end))).weighing(bytes))
    }

    fn action(&self, first: u64, operations: Vec<Planned>, end: Option<PassEnd>) -> MachineAction {
        let declaration =
            Declaration { fence: self.fence, is_trusted: self.is_trusted, first, operations: operations.into(), end };
        MachineAction::signal::<WorkflowMachine>(self.workflow, Event::Declare(declaration))
    }

    fn file(&mut self, News { order, about, outcome }: News) {
        match about {
            Subject::Signal(name) => self.signals.entry(name).or_default().push_back((order, outcome)),
            Subject::Operation(number) => {
                let Some(slot) = self.slots.get_mut(number as usize) else { return };
                slot.ended = Some((order, Source::Heard(outcome)));
                self.ready.extend(slot.named_as.map(|_| (order, number)));
            }
        }
    }
}

pub(crate) fn foreign_wait() -> Error {
    Error::new(ErrorCode::Conflict, "the body waits for something that is not the workflow's; do such work in a step")
}

fn not_a_pass() -> Error {
    Error::bad_request("the attempt is not a pass of a workflow")
}

fn is_work(sort: Sort) -> bool {
    matches!(sort, Sort::Step | Sort::Child)
}

fn deliver(operation: Option<u64>, Outcome { state, result, error }: Outcome) -> Delivery {
    Delivery { operation, signal: None, state, result, error }
}

/// A question's schema is left out, since a new version of whatever generates it may word it otherwise.
fn fingerprint(action: &Action) -> Result<Option<Fingerprint>> {
    match action {
        Action::Step(step) => check_input("input", &step.runtime, &step.input).map(Some),
        Action::Child(child) => check_input("input", &child.runtime, &child.input).map(Some),
        Action::Sleep(_) => Ok(None),
        Action::Ask(question) => {
            let asked = Json::encode(&(&question.prompt, &question.options));
            let asked = asked.map_err(|error| Error::bad_request(error.to_string()))?;
            check_input("the question", &QUESTION_RUNTIME.into(), &asked).map(Some)
        }
    }
}

fn each_row<V: Serialize + DeserializeOwned + Send + Sync + 'static>(
    reader: &Reader,
    machine: (OwnerId, Seq),
    shelf: &Shelf<V>,
    mut visit: impl FnMut(u64, V),
) -> Result<()> {
    for first in (0..).step_by(ROWS_A_READ) {
        let rows = reader.rows(machine, shelf, first, ROWS_A_READ)?;
        let is_last = rows.len() < ROWS_A_READ;
        rows.into_iter().for_each(|(number, row)| visit(number, row));
        if is_last {
            break;
        }
    }
    Ok(())
}
