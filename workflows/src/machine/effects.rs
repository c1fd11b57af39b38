//! Carries out a workflow's effects.

use std::num::NonZeroU32;

use quittance_engine::{
    Clearance, Error, ErrorCode, Failure, Followed, Json, Kind, Lookup, Made, NewCommand, Question, Result, Retry,
    RuntimeName, Scope, Seq, Ties, Timestamp, TraceParent,
    machines::{Diagram, Machine, MachineRef, Term, diagram},
    request::CommandRef,
};

use super::{
    Declaration, Effect, Event, Parent, Planned, WorkflowMachine,
    following::PASS_TAG,
    timer::{TimerEvent, TimerMachine},
    unwinding,
};
use crate::{
    journal::{ASK, Entry, INPUT, News, OPERATIONS, Outcome, SIGNALS, STEP, Status},
    protocol::{Action, NewQuestion, NewStep, Sort},
};

/// A body only replays, so a pass that is cut off is repeated for as long as it takes.
const PASS_RETRY: Retry = Retry { max_attempts: NonZeroU32::MAX, initial_delay_ms: 50, max_delay_ms: 10_000 };

impl Kind for WorkflowMachine {
    const HELD_AFTER_RESTORE: bool = true;
    const EVENTS_ARE_DATA: bool = true;

    fn perform(effect: Effect, scope: &mut Scope<'_, '_>) -> Result<()> {
        match effect {
            Effect::KeepInput(input) => scope.put(&INPUT, &Term::Number(0), input),
            Effect::SubmitPass { ids, runtime, is_first } => submit_pass(scope, ids, runtime, is_first)?,
            Effect::CancelPass(ids) => scope.cancel(&ids)?,
            Effect::Begin { workflow, now, declaration: Declaration { first, operations, is_trusted, .. }, status } => {
                for (number, planned) in (first..).zip(operations.iter()) {
                    let begun = begin(&mut scope.on_behalf(is_trusted), &workflow, number, planned, is_trusted, now);
                    let entry = begun.map_err(|mut error| {
                        error.message = format!("{:?}: {}", planned.label.to_string(), error.message);
                        error
                    })?;
                    record(scope, number, Entry { status: status.clone(), ..entry });
                }
            }
            Effect::Record(number, entry) => scope.put(&OPERATIONS, &Term::Number(number), *entry),
            Effect::StopExpecting(number) => {
                let workflow = scope.machine();
                let entry = read_entry(scope, workflow, number)?;
                record(scope, number, Entry { status: Status::Open, ..entry });
            }
            Effect::Tell(news) => scope.announce(news),
            Effect::KeepSignal(number, signal) => {
                scope.announce(News::from(signal.clone()));
                scope.put(&SIGNALS, &Term::Number(number), signal);
            }
            Effect::Sweep { operations, stops_work } => unwinding::sweep(scope, operations, stops_work)?,
            Effect::Undo { workflow, operations } => unwinding::undo_last(scope, &workflow, operations)?,
            Effect::Report(parent, outcome) => report(scope, &parent, outcome)?,
            Effect::Announce(machine) => scope.announce(machine.receipt(scope.machine())),
        }
        Ok(())
    }

    fn on_receipt(&self, command: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Option<Event>> {
        self.follow(command, store)
    }

    fn before_launch(&self, command: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Clearance> {
        self.clear(command, store)
    }

    fn diagram() -> Diagram {
        diagram::<Self>()
    }
}

/// Tells a workflow that the timer or child which is acting has ended.
pub(super) fn report(scope: &mut Scope<'_, '_>, parent: &Parent, outcome: Outcome) -> Result<()> {
    let (workflow, operation) = (parent.workflow.seq, parent.operation);
    let entry = Box::new(read_entry(scope, workflow, operation)?);
    let ended = Some((scope.machine(), outcome));
    scope.send::<WorkflowMachine>(workflow, &Event::Progress { operation, entry, was_unknown: false, ended })
}

/// Only the first pass can be refused. A later one is set off by news, which must be stored whatever comes of it.
fn submit_pass(scope: &mut Scope<'_, '_>, ids: CommandRef, runtime: RuntimeName, is_first: bool) -> Result<()> {
    let command = NewCommand::new(ids.task_id, ids.command_id, runtime, Json::null());
    let command = NewCommand { idempotent: true, automatic: true, retry: Some(PASS_RETRY), ..command };
    let ties =
        Ties { tag: Some(PASS_TAG), directs: true, awaits_runner: !is_first, is_unlisted: true, ..Ties::default() };
    match submit(scope, command, ties) {
        Err(error) if !is_first && error.store_error().is_none() => {
            scope.send::<WorkflowMachine>(scope.machine(), &Event::Stall(Failure::from(error)))
        }
        submitted => submitted.map(drop),
    }
}

fn begin(
    scope: &mut Scope<'_, '_>,
    workflow: &str,
    number: u64,
    planned: &Planned,
    is_trusted: bool,
    now: Timestamp,
) -> Result<Entry> {
    let Planned { label, input, action } = planned.clone();
    let (sort, undo, tag) = (action.sort(), action.undo().cloned(), Some(Term::Number(number)));
    undo.iter().try_for_each(|undo| scope.check_runtime(&undo.runtime))?;
    let parent =
        Parent { workflow: MachineRef { kind: WorkflowMachine::KIND.into(), seq: scope.machine() }, operation: number };
    let made = match action {
        Action::Step(step) => {
            let NewStep { runtime, input, secrets, priority, timeout_ms, retry, idempotent, undo: _ } = *step;
            let command = NewCommand::new(label.task_id(workflow), STEP, runtime, input);
            let command = NewCommand { secrets, priority, timeout_ms, retry, idempotent, automatic: true, ..command };
            submit(scope, command, Ties { tag, is_unlisted: true, ..Ties::default() })?
        }
        Action::Ask(NewQuestion { prompt, options, schema }) => {
            let question = Question { options, schema, ..Question::new(label.0.as_str(), prompt) };
            scope.ask(label.task_id(workflow).into(), ASK.into(), question, tag)?
        }
        Action::Sleep(sleep) => {
            scope.start(None, TimerMachine::new(parent, now.plus_ms(sleep.ms)), &TimerEvent::Set)?
        }
        Action::Child(child) => {
            let (identity, mut machine) =
                WorkflowMachine::new(label.child_id(workflow), child.runtime, &child.input, Some(parent))?;
            machine.traceparent = trace_of(scope)?;
            scope.start(Some(&identity), machine, &Event::Begin(child.input))?
        }
    };
    let is_trusted = is_trusted && undo.is_some();
    Ok(Entry { label, sort, input, machines: vec![newly(made)?], undo, is_trusted, status: Status::Open })
}

/// Submits a command within the workflow's trace.
pub(super) fn submit(scope: &mut Scope<'_, '_>, command: NewCommand, ties: Ties) -> Result<Made> {
    let traceparent = trace_of(scope)?;
    scope.submit_with(NewCommand { traceparent, ..command }, ties)
}

fn trace_of(scope: &mut Scope<'_, '_>) -> Result<Option<TraceParent>> {
    let workflow = scope.machine();
    Ok(scope.lookup().machine::<WorkflowMachine>(workflow)?.and_then(|machine| machine.traceparent))
}

/// The entry of an open step is kept at hand, since its end will soon rewrite it.
fn record(scope: &mut Scope<'_, '_>, number: u64, entry: Entry) {
    if entry.sort == Sort::Step && entry.status == Status::Open {
        scope.keep(&OPERATIONS, &Term::Number(number), entry)
    } else {
        scope.put(&OPERATIONS, &Term::Number(number), entry)
    }
}

pub(super) fn read_entry(scope: &mut Scope<'_, '_>, workflow: Seq, number: u64) -> Result<Entry> {
    let machine = scope.lookup().machine::<WorkflowMachine>(workflow)?;
    let news = machine.ok_or_else(|| Error::damaged("a workflow is missing"))?.news;
    Entry::read(&mut scope.lookup(), workflow, number, news)
}

/// What someone else made under the same id would never report to this workflow.
fn newly(made: Made) -> Result<Seq> {
    made.is_new.then_some(made.seq).ok_or_else(|| Error::new(ErrorCode::Conflict, "its id is taken by something else"))
}
