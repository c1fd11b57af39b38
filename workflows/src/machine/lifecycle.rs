//! The workflow machine's transitions.

use quittance_engine::{
    ErrorCode, Failure, Refusal, Timestamp,
    limits::clip,
    machines::{Machine, Step},
    request::CommandRef,
};

use super::{Declaration, Effect, Event, NAMED_WAITS, PassEnd, PassState, Phase, Planned, WorkflowMachine};
use crate::{
    journal::{Entry, News, Outcome, Signal, Status, Subject},
    protocol::{Action, BodyEnd, Ending, UndoError},
};

/// The most operations that one workflow has open. Each queued step takes memory.
const OPEN_OPERATIONS: u64 = 100_000;
const OPERATIONS_A_TICK: u64 = 256;
const UNDO_ERRORS: usize = 100;

struct Turn {
    machine: WorkflowMachine,
    effects: Vec<Effect>,
    now: Timestamp,
}

pub(super) fn step(before: &WorkflowMachine, event: &Event, now: Timestamp) -> Result<Step<WorkflowMachine>, Refusal> {
    let mut turn = Turn { machine: before.clone(), effects: Vec::new(), now };
    let has_body = before.conclusion.is_none();
    match (event, &before.phase) {
        (Event::Begin(input), _) if before.passes == 0 => {
            turn.machine.at = now;
            turn.effects.push(Effect::KeepInput(input.clone()));
            turn.begin_pass();
        }
        (Event::Pass(state), Phase::Running(known)) if state != known => turn.machine.phase = Phase::Running(*state),
        (Event::Stall(fault), Phase::Running(_)) => turn.machine.phase = Phase::Stalled(clipped(fault)),
        // It may have gone on to its end since the backup, so nothing may be undone.
        (Event::Abandon, Phase::Running(_)) => turn.conclude(Outcome::bare(Ending::Abandoned), true),
        (Event::Declare(declaration), Phase::Running(PassState::Live(fence))) if declaration.fence == *fence => {
            turn.declare(declaration)?;
        }
        (Event::Declare(_), _) => return Err(ErrorCode::StaleAttempt.because("that pass of the workflow is over")),
        (Event::Progress { operation, entry, was_unknown, ended }, _) => {
            turn.count_unknown(*operation, entry, *was_unknown);
            turn.machine.expected.take_if(|expected| expected == operation);
            let mut entry = entry.clone();
            ended.iter().for_each(|(by, _)| entry.status = Status::Ended(before.news + 1, *by));
            turn.effects.push(Effect::Record(*operation, entry));
            ended.iter().for_each(|(_, outcome)| turn.end_operation(*operation, outcome));
        }
        (Event::EndedAsExpected(outcome), _) => {
            let Some(operation) = turn.machine.expected.take() else { return Ok(Step::Ignored) };
            turn.end_operation(operation, outcome);
        }
        (Event::Signal(name, value), _) if has_body => {
            let signal = Signal { order: before.news + 1, name: name.clone(), value: value.clone() };
            turn.effects.push(Effect::KeepSignal(before.signals, signal));
            turn.machine.signals += 1;
            turn.take_news();
        }
        (Event::Signal(..), _) => {
            let message = format!("workflow {:?} is {}, and takes no more signals", before.id, before.state_name());
            return Err(ErrorCode::Conflict.because(message));
        }
        (
            Event::Cancel,
            Phase::Running(_) | Phase::Waiting(_) | Phase::Stalled(_) | Phase::Ending { stops_work: false, .. },
        ) => {
            turn.effects.extend(matches!(before.phase, Phase::Running(_)).then(|| Effect::CancelPass(before.pass())));
            let failure = before.conclusion.clone().filter(|conclusion| conclusion.state == Ending::Failed);
            turn.conclude(failure.unwrap_or(Outcome::bare(Ending::Cancelled)), true);
        }
        (Event::Resume, Phase::Stalled(_)) => turn.begin_pass(),
        (Event::Tick, _) if before.tick_at.is_some() => turn.tick(),
        (Event::Searched(below, current), Phase::Undoing { .. }) => {
            turn.machine.phase = Phase::Undoing { below: *below, current: current.clone() };
            if current.is_none() {
                turn.tick_soon();
            }
        }
        (Event::UndoUnknown(unknown), Phase::Undoing { below, current: Some(undo) }) if undo.unknown != *unknown => {
            let current = Some(super::CurrentUndo { unknown: unknown.clone(), ..undo.clone() });
            turn.machine.phase = Phase::Undoing { below: *below, current };
        }
        (Event::Undone(error), Phase::Undoing { below, current: Some(undo) }) => {
            let error = error.as_ref().filter(|_| before.undo_errors.len() < UNDO_ERRORS);
            turn.machine
                .undo_errors
                .extend(error.map(|error| UndoError { step: undo.step.clone(), error: clipped(error) }));
            turn.machine.phase = Phase::Undoing { below: *below, current: None };
            turn.tick_soon();
        }
        // A repeated wish, or word of a pass or an undo that no longer matters.
        _ => return Ok(Step::Ignored),
    }
    let Turn { machine: next, mut effects, .. } = turn;
    if next.state() != before.state() && !next.state().is_pending() {
        effects.push(Effect::Announce(Box::new(next.clone())));
    }
    Ok(Step::Moved { next, effects })
}

impl Turn {
    fn begin_pass(&mut self) {
        let machine = &mut self.machine;
        (machine.phase, machine.passes) = (Phase::Running(PassState::Due), machine.passes + 1);
        let (ids, runtime) = (machine.pass(), machine.runtime.clone());
        self.effects.push(Effect::SubmitPass { ids, runtime, is_first: machine.passes == 1 });
    }

    fn declare(&mut self, declaration: &Declaration) -> Result<(), Refusal> {
        let (machine, count) = (&mut self.machine, declaration.operations.len() as u64);
        if count > 0 {
            if declaration.first != machine.operations {
                return Err(ErrorCode::StaleAttempt.because("another body has spoken for this pass"));
            }
            if machine.open + count > OPEN_OPERATIONS {
                return Err(ErrorCode::TooLarge
                    .because(format!("a workflow may have {OPEN_OPERATIONS} operations open at most")));
            }
            let mut status = Status::Open;
            if let ([Planned { action: Action::Step(_), .. }], 0) = (&*declaration.operations, machine.open) {
                (machine.expected, status) = (Some(declaration.first), Status::Expected(machine.news + 1));
            }
            (machine.operations, machine.open) = (machine.operations + count, machine.open + count);
            machine.has_undo |= declaration.operations.iter().any(|planned| planned.action.undo().is_some());
            self.effects.push(Effect::Begin {
                workflow: machine.id.clone(),
                now: self.now,
                declaration: declaration.clone(),
                status,
            });
        }
        match &declaration.end {
            None => {}
            Some(PassEnd::Suspended { seen, .. }) if *seen < machine.news => self.begin_pass(),
            Some(PassEnd::Suspended { waiting_on, .. }) => machine.phase = Phase::Waiting(waiting_on.clone()),
            Some(PassEnd::Body(BodyEnd::Stalled(fault))) => machine.phase = Phase::Stalled(clipped(fault)),
            Some(PassEnd::Body(BodyEnd::Returned(result))) => self.conclude(Outcome::settled(result.clone()), false),
            Some(PassEnd::Body(BodyEnd::Failed(failure))) => {
                self.conclude(Outcome { error: Some(clipped(failure)), ..Outcome::bare(Ending::Failed) }, false);
            }
        }
        Ok(())
    }

    fn count_unknown(&mut self, operation: u64, entry: &Entry, was_unknown: bool) {
        let (machine, is_unknown) = (&mut self.machine, matches!(entry.status, Status::Unknown(..)));
        machine.unknown = (machine.unknown + u64::from(is_unknown)).saturating_sub(was_unknown.into());
        machine.unknown_commands.remove(&operation);
        if let Status::Unknown(_, command_id) = &entry.status
            && machine.unknown_commands.len() < NAMED_WAITS
        {
            machine
                .unknown_commands
                .insert(operation, CommandRef::new(entry.label.task_id(&machine.id), command_id.clone()));
        }
    }

    fn end_operation(&mut self, operation: u64, outcome: &Outcome) {
        let (order, about) = (self.machine.news + 1, Subject::Operation(operation));
        self.effects.push(Effect::Tell(News { order, about, outcome: outcome.clone() }));
        self.machine.open = self.machine.open.saturating_sub(1);
        self.take_news();
    }

    fn take_news(&mut self) {
        self.effects.extend(self.machine.expected.take().map(Effect::StopExpecting));
        self.machine.news += 1;
        match self.machine.phase {
            Phase::Waiting(_) => self.begin_pass(),
            Phase::Ending { .. } if self.machine.open == 0 => self.tick_soon(),
            _ => {}
        }
    }

    /// Work that a body left running is let finish unless `stops_work`, since cutting it off would leave it half done.
    fn conclude(&mut self, conclusion: Outcome, stops_work: bool) {
        self.machine.conclusion = Some(conclusion);
        if self.machine.open == 0 {
            return self.undo_or_finish();
        }
        self.machine.phase = Phase::Ending { swept: 0, stops_work };
        self.tick_soon();
    }

    fn undo_or_finish(&mut self) {
        let ending = self.machine.conclusion.as_ref().map(|conclusion| conclusion.state);
        if self.machine.has_undo && matches!(ending, Some(Ending::Failed | Ending::Cancelled)) {
            self.machine.phase = Phase::Undoing { below: self.machine.operations, current: None };
            self.tick_soon();
        } else {
            self.finish();
        }
    }

    fn finish(&mut self) {
        (self.machine.phase, self.machine.tick_at) = (Phase::Over, None);
        let report = self.machine.parent.clone().zip(self.machine.conclusion.clone());
        self.effects.extend(report.map(|(parent, conclusion)| Effect::Report(parent, conclusion)));
    }

    fn tick(&mut self) {
        self.machine.tick_at = None;
        match self.machine.phase {
            Phase::Ending { .. } if self.machine.open == 0 => self.undo_or_finish(),
            Phase::Ending { swept, stops_work } => {
                let next = self.machine.operations.min(swept + OPERATIONS_A_TICK);
                self.effects.push(Effect::Sweep { operations: swept..next, stops_work });
                self.machine.phase = Phase::Ending { swept: next, stops_work };
                if next < self.machine.operations {
                    self.tick_soon();
                }
            }
            Phase::Undoing { below: 0, current: None } => self.finish(),
            Phase::Undoing { below, current: None } => {
                let operations = below.saturating_sub(OPERATIONS_A_TICK)..below;
                self.effects.push(Effect::Undo { workflow: self.machine.id.clone(), operations });
            }
            _ => {}
        }
    }

    /// Never the instant of a tick that is firing, which is spent.
    fn tick_soon(&mut self) {
        self.machine.tick_at.get_or_insert(self.now.plus_ms(1));
    }
}

fn clipped(failure: &Failure) -> Failure {
    let mut failure = failure.clone();
    clip(&mut failure.message);
    failure
}
