//! Gives each command a span of its own, on a host that exports them.
//!
//! A span's ids follow from its command's, so they need no storing and are the same after a restart.

use super::Shared;
use crate::{
    Attempt, CommandId, CommandState, Generation, OwnerId, RuntimeName, TaskId, Timestamp, TraceParent, decide::Output,
    tables::command_digest, wall_clock,
};

/// A finished command, as a span of a trace.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CommandSpan {
    /// Its own place in the trace, which its work was given.
    pub context: TraceParent,
    /// Its caller's place. Without one it is the root of its trace.
    pub parent: Option<TraceParent>,
    /// Its owner.
    pub owner: OwnerId,
    /// Its task.
    pub task_id: TaskId,
    /// Its id.
    pub command_id: CommandId,
    /// Its runner.
    pub runtime: RuntimeName,
    /// How it finished.
    pub state: CommandState,
    /// Its last attempt, or 0 if it had none.
    pub generation: Generation,
    /// When it was stored.
    pub accepted_at: Timestamp,
    /// When its end was synced.
    pub finished_at: Timestamp,
}

pub(crate) type SpanSink = Box<dyn Fn(CommandSpan) + Send + Sync>;

impl Shared {
    /// With no span of ours to name, the work goes on from the caller's.
    pub fn trace_within(&self, attempt: &Attempt) -> Option<TraceParent> {
        let Attempt { id, task_id, command_id, traceparent, .. } = attempt;
        self.own_span(id.command.owner, task_id, command_id, *traceparent).or(*traceparent)
    }

    pub(super) fn export_spans(&self, output: &Output) {
        let Some(sink) = &self.catalog.spans else { return };
        for change in
            output.changed.iter().filter(|change| change.has_moved && change.record.machine.state.is_finished())
        {
            let (owner, command) = (change.key.owner, &change.record.machine);
            let accepted = &command.accepted;
            let Some(context) = self.own_span(owner, &accepted.task_id, &accepted.id, accepted.traceparent) else {
                continue;
            };
            sink(CommandSpan {
                context,
                parent: accepted.traceparent,
                owner,
                task_id: accepted.task_id.clone(),
                command_id: accepted.id.clone(),
                runtime: accepted.runtime.clone(),
                state: command.state,
                generation: command.generation,
                accepted_at: accepted.at,
                finished_at: wall_clock().max(accepted.at),
            });
        }
    }

    fn own_span(
        &self,
        owner: OwnerId,
        task: &TaskId,
        command: &CommandId,
        caller: Option<TraceParent>,
    ) -> Option<TraceParent> {
        self.catalog.spans.as_ref()?;
        let command = command_digest(&self.secret, owner, task, command);
        let span_id = *self.secret.digest("span", &[&command]).first_chunk()?;
        let root =
            || TraceParent { trace_id: self.secret.digest("trace", &[&command]), span_id, flags: TraceParent::SAMPLED };
        Some(TraceParent { span_id, ..caller.unwrap_or_else(root) }).filter(|own| own.flags & TraceParent::SAMPLED != 0)
    }
}
