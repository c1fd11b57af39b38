//! Owners who pause and resume tasks, and a device owner who pauses runners and forces commands.

use std::{collections::BTreeMap, fmt};

use quittance_engine::{
    Caller, CommandState, OwnerId, Result, RuntimeName, TaskId, WaitingOn,
    decide::{Action, Input, Reply, TaskEdit},
    request::ListPauses,
};

use super::{
    Checked, Simulation,
    callers::{Message, user},
    ensure,
    invariants::PAUSE,
    ledger::{Entry, Number},
};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    Task(OwnerId, TaskId),
    Runner(RuntimeName),
}

pub(super) enum Request {
    Pause(Scope, bool),
    Force(Number),
}

#[derive(Default)]
pub(super) struct Operator {
    /// Whether each is paused, where the last request about it was acknowledged.
    pub told: BTreeMap<Scope, bool>,
    /// The commands that the batch in hand may launch past capacity.
    pub forcing: Vec<Number>,
}

impl Simulation<'_> {
    pub(super) fn operate(&mut self, command: u8, twist: u8) {
        let is_force = twist % 8 < 4;
        let is_apt = |entry: &Entry| match twist % 8 {
            0..3 => entry.waits_for_capacity(),
            _ => entry.receipt().is_some_and(|receipt| receipt.state == CommandState::Queued),
        };
        let Some(number) = self.ledger.pick(command, is_apt) else { return };
        let [task, runner] = scopes_of(&self.ledger.commands[number]);
        let scope = if twist & 8 == 0 { task } else { runner };
        let request = if is_force { Request::Force(number) } else { Request::Pause(scope, twist % 8 < 6) };
        self.inbox.push(Message::Operator(request));
    }

    pub(super) fn operator_input(&mut self, request: &Request) -> Input {
        let (caller, owner, action) = match request {
            Request::Force(number) => {
                let entry = &self.ledger.commands[*number];
                self.operator.forcing.push(*number);
                (Caller::Device, entry.owner, Action::ForceStart(entry.name.clone()))
            }
            Request::Pause(Scope::Task(owner, task), pause) => {
                let edit = if *pause { TaskEdit::Pause } else { TaskEdit::Resume };
                (user(*owner), *owner, Action::EditTask(task.clone(), edit))
            }
            Request::Pause(Scope::Runner(runtime), pause) => {
                (Caller::Device, OwnerId(0), Action::PauseRunner(runtime.clone(), *pause))
            }
        };
        if let Request::Pause(scope, _) = request {
            self.operator.told.remove(scope);
        }
        Input::Request { caller, owner, action }
    }

    pub(super) fn hear_as_operator(&mut self, request: &Request, reply: &Result<Reply>) {
        if let (Request::Pause(scope, pause), Ok(_)) = (request, reply) {
            self.operator.told.insert(scope.clone(), *pause);
        }
    }

    pub(super) fn check_is_not_paused(&self, number: Number) -> Checked {
        for scope in scopes_of(&self.ledger.commands[number]) {
            let is_paused = self.operator.told.get(&scope) == Some(&true) || self.is_stored_as_paused(&scope)?;
            ensure!(!is_paused, PAUSE, "c{number} was launched while {scope} was paused");
        }
        Ok(())
    }

    /// Ends the pauses that a command says that it waits on. One that waits on a pause that is not there stays stuck.
    pub(super) fn resume_for(&mut self, number: Number) -> Checked {
        let entry = &self.ledger.commands[number];
        if entry.receipt().is_none_or(|receipt| receipt.waiting_on != Some(WaitingOn::Paused)) {
            return Ok(());
        }
        for scope in scopes_of(entry) {
            if self.is_stored_as_paused(&scope)? {
                ensure!(self.operator.told.get(&scope) != Some(&false), PAUSE, "{scope} is paused after its resume");
                self.inbox.push(Message::Operator(Request::Pause(scope, false)));
            }
        }
        Ok(())
    }

    fn is_stored_as_paused(&self, scope: &Scope) -> Checked<bool> {
        let stored = |owner| self.host.reader.pauses(owner, &ListPauses::default());
        Ok(match scope {
            Scope::Task(owner, id) => stored(*owner)?.items.iter().any(|task| task.task_id == *id),
            Scope::Runner(runtime) => stored(OwnerId(0))?.runtimes.contains(runtime),
        })
    }
}

fn scopes_of(entry: &Entry) -> [Scope; 2] {
    [Scope::Task(entry.owner, entry.name.task_id.clone()), Scope::Runner(entry.style.runtime())]
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(owner, task) => write!(f, "task {task} of user {owner}"),
            Self::Runner(runtime) => write!(f, "the runner {runtime}"),
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pause(scope, true) => write!(f, "pause {scope}"),
            Self::Pause(scope, false) => write!(f, "resume {scope}"),
            Self::Force(number) => write!(f, "force c{number}"),
        }
    }
}
