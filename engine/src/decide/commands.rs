//! The command machine as a kind: its effects, and how its origin hears of each change.

use std::sync::Arc;

use quittance_machines::{
    Diagram,
    command::{self, Command, Event, Ruling},
    diagram,
};

use super::{Effect, Txn, txn::Changed};
use crate::{
    Attempt, AttemptId, CommandKey, Decision, Error, ErrorCode, Followed, Kind, Liveness, OwnerId, Result, Scope, Seq,
    limits::{check_id, check_text},
    read::{Link, Records, no_such_command},
    request::{CommandRef, Resolve},
    tables::{COMMAND_IDS, Digest, Record, TASK_IDS, TaskPointer, command_digest, required, task_digest},
    workers::is_worker,
};

impl Kind for Command {
    fn diagram() -> Diagram {
        diagram::<Self>()
    }

    fn links(&self, own: Seq, records: &Records<'_>) -> Result<Vec<Link>> {
        let earlier = self.accepted.sequel.map(|sequel| Link::to::<Self>("follows", sequel.target));
        let origin = self.accepted.origin.as_ref();
        let made = origin.map_or(Ok(Vec::new()), |origin| records.links_of_command(origin, self.turn(own)))?;
        Ok(earlier.into_iter().chain(made).collect())
    }

    fn perform(effect: command::Effect, scope: &mut Scope<'_, '_>) -> Result<()> {
        let key = CommandKey { owner: scope.owner, seq: scope.machine.seq };
        let txn = &mut *scope.txn;
        let command = &txn.command(key)?.machine;
        let runtime = &command.accepted.runtime;
        match effect {
            // A worker hears of both in the reply to its next report.
            command::Effect::Stop | command::Effect::Withdraw if is_worker(runtime) => {}
            command::Effect::Withdraw => txn.effects.push(Effect::Withdraw(Attempt::latest(txn.store, key, command))),
            command::Effect::Stop => txn.effects.push(Effect::Attend(Attempt::latest(txn.store, key, command))),
            command::Effect::Release if txn.catalog.profile(runtime).is_none_or(|profile| profile.in_process) => {}
            command::Effect::Release => {
                let attempt =
                    AttemptId { incarnation: txn.store.incarnation(), command: key, generation: command.generation };
                txn.effects.push(Effect::Release(runtime.clone(), attempt));
            }
            command::Effect::DropInput => txn.drop_payload(key)?,
        }
        Ok(())
    }
}

impl Txn<'_> {
    pub fn find_command(&mut self, owner: OwnerId, command: &CommandRef) -> Result<CommandKey> {
        let digest = command_digest(self.store.secret(), owner, &command.task_id, &command.command_id);
        let task = self.rows.get(&TASK_IDS, &task_digest(self.store.secret(), owner, &command.task_id))?;
        let seq = self.find_in_task(task.as_deref(), digest)?.ok_or_else(|| no_such_command(command))?;
        Ok(CommandKey { owner, seq })
    }

    pub(super) fn find_in_task(&mut self, task: Option<&TaskPointer>, command: Digest) -> Result<Option<Seq>> {
        Ok(match task {
            Some(&TaskPointer(seq, _, first)) if first == command => Some(seq),
            Some(_) => self.rows.get(&COMMAND_IDS, &command)?.map(|seq| *seq),
            None => None,
        })
    }

    /// A command that an index or a pointer names.
    pub fn command(&mut self, key: CommandKey) -> Result<Arc<Record<Command>>> {
        Ok(required(self.load(key.owner, key.seq)?, "a command")?)
    }

    pub fn step_command(&mut self, key: CommandKey, event: &Event) -> Result<Arc<Record<Command>>> {
        self.step(key.owner, key.seq, event)
    }

    /// A command may only repeat a question that an earlier one has open, and cancelling it withdraws that too.
    pub(super) fn cancel(&mut self, key: CommandKey) -> Result<Arc<Record<Command>>> {
        let record = self.step_command(key, &Event::Cancel)?;
        for question in &record.machine.questions {
            let Some(asker) = question.asked_by.clone() else { continue };
            let asker =
                self.find_command(key.owner, &CommandRef::new(record.machine.accepted.task_id.clone(), asker))?;
            self.step_command(asker, &Event::Cancel)?;
        }
        Ok(record)
    }

    pub(super) fn resolve(
        &mut self,
        owner: OwnerId,
        request: Resolve,
        liveness: Option<Liveness>,
        has_host_grant: bool,
    ) -> Result<(CommandKey, Arc<Record<Command>>)> {
        check_id("requestId", &request.request_id)?;
        check_text("note", request.note.as_deref())?;
        let key = self.find_command(owner, &CommandRef::new(request.task_id, request.command_id))?;
        if request.decision == Decision::Release {
            self.catalog.check_grant(&self.command(key)?.machine.accepted.runtime, has_host_grant)?;
        }
        let Resolve { expected_fingerprint: fingerprint, expected_native: native, request_id, note, .. } = request;
        let event = if request.decision == Decision::Release { Event::Release } else { Event::Abandon };
        let ruling = Box::new(Ruling { fingerprint, native, request_id, note, liveness });
        Ok((key, self.step_command(key, &event(ruling))?))
    }

    /// Hands each change from `first` on to its command's origin, and so too the changes that those cause.
    pub(super) fn tell_origins(&mut self, first: usize) -> Result<()> {
        let mut next = first;
        while let Some(change) = self.changed().get(next) {
            next += 1;
            // An erasure is no news to an origin, which has had the final receipt.
            let command = &change.record.machine;
            let Some(origin) = command.accepted.origin.clone().filter(|_| !command.erased) else { continue };
            let Changed { key, record, has_moved } = change.clone();
            // Without the origin's code the change could not reach it, so it must not happen here.
            let kind = self.catalog.kind(&origin.kind).map_err(|_| {
                let message = format!("the command belongs to a {}; use the program that has that kind", origin.kind);
                Error::new(ErrorCode::Conflict, message)
            })?;
            kind.deliver(self, key.owner, origin.seq, Followed { seq: key.seq, command: &record.machine, has_moved })?;
        }
        Ok(())
    }
}
