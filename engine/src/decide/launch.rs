//! Fills free slots with the commands whose turn it is, and launches those that are forced.

use std::sync::Arc;

use quittance_machines::command::{Command, Event, Relation};

use super::{Effect, Now, State, Txn, scheduler::Scheduler};
use crate::{
    Attempt, Binding, Briefing, Clearance, CommandKey, CommandState, Error, ErrorCode, Evidence, Followed, Launch,
    Result, WaitingOn,
    tables::{Record, machines},
    tokens::is_revoked,
    workers::is_worker,
};

/// An origin that resubmits whatever it revokes would otherwise keep one batch open for ever.
const LAUNCHES_A_BATCH: usize = 4096;

impl State {
    pub(super) fn fill_slots(&mut self, txn: &mut Txn<'_>, now: Now) -> Result<()> {
        for _ in 0..LAUNCHES_A_BATCH {
            let Some(key) = self.scheduler.next(now.monotonic) else {
                self.has_more_to_launch = false;
                return Ok(());
            };
            // A command that cannot be launched here, for want of its origin's code, waits for a host that can.
            let waits_on = self
                .settle(txn, |state, txn| txn.launch(key, &mut state.scheduler))?
                .unwrap_or(Some(WaitingOn::Paused));
            if let Some(reason) = waits_on {
                self.scheduler.park(key, &txn.command(key)?.machine, reason);
            }
        }
        self.has_more_to_launch = true;
        Ok(())
    }

    /// It comes after the batch's inputs and [`Self::fill_slots`], as every launch does, so a pause or a cancel in the
    /// same batch holds.
    pub(super) fn force_start(&mut self, txn: &mut Txn<'_>, key: CommandKey) -> Result<()> {
        let command = &txn.command(key)?.machine;
        if command.state != CommandState::Queued {
            return Ok(());
        }
        self.scheduler.clear_past_capacity(key, command).map_err(cannot_force)?;
        txn.note::<Command>(key.owner, key.seq, "force_start")?;
        txn.launch(key, &mut self.scheduler)?.map_or(Ok(()), |reason| Err(cannot_force(reason)))
    }
}

fn cannot_force(reason: WaitingOn) -> Error {
    let obstacle = match reason {
        WaitingOn::Task => "earlier work; let that end, or cancel it",
        WaitingOn::Question => "the answer to a question; answer or cancel that",
        WaitingOn::Recovery => "an unknown outcome; resolve that",
        WaitingOn::Capacity => "the machine that submitted it",
        WaitingOn::Rate => "its runner's rate limit; try again in a moment",
        WaitingOn::Time => "its time",
        WaitingOn::Worker => "a worker that is polling, or a host that has its runner; start one",
        WaitingOn::Paused => "a pause to end, or a server that launches it; resume its task and runner, or start one",
    };
    Error::new(ErrorCode::Conflict, format!("forcing passes only max_running, and the command waits for {obstacle}"))
}

impl Txn<'_> {
    /// Launches or cancels the command, or says why it must wait.
    fn launch(&mut self, key: CommandKey, scheduler: &mut Scheduler) -> Result<Option<WaitingOn>> {
        let queued = &self.command(key)?.machine;
        let is_steer = queued.relation() == Some(Relation::Steers);
        let clearance = match &queued.accepted.origin {
            _ if is_revoked(&mut self.rows, queued.accepted.token.as_deref())? => {
                Clearance::Cancel("the token that it came with has been revoked".into())
            }
            _ if is_steer && !scheduler.asking((key.owner, queued.accepted.task)).is_empty() => {
                Clearance::Cancel("the turn that it was to steer has stopped to ask a person".into())
            }
            None => Clearance::Go(None),
            Some(origin) => {
                let command = Followed { seq: key.seq, command: queued, has_moved: false };
                self.catalog.kind(&origin.kind)?.clear(self, key.owner, origin.seq, command)?
            }
        };
        let (context, Briefing { input, confinement, policy, oversight }) = match clearance {
            Clearance::Go(context) => (context, Briefing::default()),
            Clearance::Brief(briefing) => (None, briefing),
            Clearance::Wait(reason) => return Ok(Some(reason)),
            Clearance::Cancel(reason) => return self.step_command(key, &Event::Revoke(reason)).map(|_| None),
        };
        let (runtime, profile) = (&queued.accepted.runtime, self.catalog.profile(&queued.accepted.runtime));
        if confinement.is_some() && profile.is_some_and(|profile| profile.needs_host_grant && !profile.confines) {
            let reason = format!("the work must be confined, which the runtime {runtime} cannot do");
            return self.step_command(key, &Event::Revoke(reason)).map(|_| None);
        }
        let earlier = self.take_up_earlier(key, queued)?;
        if let Some(policy) = &policy {
            self.publish(key.owner, policy)?;
            let mut record = Record::clone(&*self.command(key)?);
            record.machine.policy_revision = Some(policy.revision.clone());
            self.rows.keep(&machines::<Command>(), &key.record(), record, false);
        }
        let mut record = self.step_command(key, &Event::Dispatch)?;
        if profile.is_some_and(|profile| profile.in_process) {
            let running = Event::Report(record.machine.generation, Evidence::Running(Binding::default()));
            record = self.step_command(key, &running)?;
        }
        let mut payload = self.payload(key)?;
        if let Some(input) = input {
            Arc::make_mut(&mut payload).input = input;
        }
        let polls = is_worker(runtime).then(|| scheduler.lanes.polls(runtime)).flatten();
        let bytes = payload.bytes() + context.as_ref().map_or(0, |context| context.as_str().len());
        let poll = polls.and_then(|polls| polls.give(key.owner, bytes));
        let (attempt, launch) = (
            Attempt::latest(self.store, key, &record.machine),
            Launch { payload, context, confinement, policy, oversight, earlier },
        );
        self.effects.push(match poll {
            Some(poll) => Effect::Deliver(poll, attempt, launch),
            None => Effect::Run(attempt, launch),
        });
        Ok(None)
    }
}
