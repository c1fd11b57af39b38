//! The last phase of every run: with the faults off, everything must end.

use std::time::Duration;

use quittance_engine::{AttemptId, Liveness};

use super::PROGRESS;
use crate::sim::{
    Checked, Simulation,
    callers::{Message, Request},
    ensure,
    errand::Gate,
    ledger::{Entry, Number},
    machines::Origin,
    world::{Job, Phase, Style},
};

const ROUNDS: usize = 300;
/// The least that an idle round waits, so that long backoffs take few rounds.
const STRIDE: Duration = Duration::from_secs(10);

impl Simulation<'_> {
    pub(in crate::sim) fn finish_without_faults(&mut self) -> Checked {
        self.narrator.say(format_args!("the faults stop"));
        self.narrator.stop_repeating();
        self.world.outage = false;
        self.clock.set(self.clock.latest);
        self.mend_machines()?;
        for _ in 0..ROUNDS {
            let is_at_rest = self.inbox.is_empty() && !self.world.jobs.values().any(Job::is_silent);
            if is_at_rest && !self.ledger.commands.iter().any(Entry::is_open) && self.machines.unfinished().is_none() {
                break;
            }
            let mut movable = self.world.movable();
            movable.retain(|attempt| !self.hangs(attempt));
            for number in 0..self.ledger.commands.len() {
                // What a command waits on can change with no commit.
                if self.ledger.commands[number].receipt().is_some_and(|receipt| receipt.waiting_on.is_some()) {
                    self.compare(number)?;
                }
                self.resume_for(number)?;
                self.help(number);
            }
            self.help_machines()?;
            movable.iter().for_each(|&attempt| self.move_job(attempt, self.last_twist(attempt)));
            // The core decides only when the real driver would wake it.
            match (self.inbox.is_empty(), movable.is_empty(), self.host.deadline) {
                (true, false, _) => continue,
                (true, true, None) => break,
                (true, true, Some(deadline)) => {
                    self.clock.pass(deadline.saturating_sub(self.clock.monotonic).max(STRIDE))
                }
                (false, ..) => {}
            }
            self.commit(0, None)?;
        }
        for number in 0..self.ledger.commands.len() {
            self.compare(number)?;
            let entry = &self.ledger.commands[number];
            ensure!(!entry.is_open(), PROGRESS, "c{number} {}", standing(entry));
        }
        let stuck = self.machines.unfinished();
        ensure!(stuck.is_none(), PROGRESS, "{}", stuck.unwrap_or_default());
        self.host.reader.audit()?;
        self.check_feeds_end_at_the_receipts()
    }

    /// Work that is owed a stop, by a cancel or a timeout, runs until it is told, so a lost wish leaves it stuck.
    fn hangs(&self, attempt: &AttemptId) -> bool {
        let job = &self.world.jobs[attempt];
        let entry = &self.ledger.commands[job.command];
        let is_owed_a_stop = entry.is_unfinished() && (entry.cancel_acknowledged || entry.request.timeout_ms.is_some());
        is_owed_a_stop && job.runs_unbidden() || self.awaits_abandonment(job) && !job.is_attended()
    }

    /// Half of the work that is out of touch stays so until its owner gives up, and only then ends.
    fn awaits_abandonment(&self, job: &Job) -> bool {
        job.is_silent() && job.command.is_multiple_of(2) && self.ledger.commands[job.command].is_unfinished()
    }

    /// Work succeeds, except that what is out of touch ends in every way and some undos vanish, since those are seldom met.
    fn last_twist(&self, attempt: AttemptId) -> u8 {
        let job = &self.world.jobs[&attempt];
        let is_undo = matches!(self.ledger.commands[job.command].origin, Some(Origin::Undo(_)));
        if job.is_silent() && !self.awaits_abandonment(job) {
            [128, 130, 132, 136, 138][job.command / 2 % 5]
        } else if is_undo && job.phase == Phase::Running && job.command.is_multiple_of(4) {
            14
        } else {
            0
        }
    }

    /// An owner steps in only where no evidence can ever come. All else must end by itself.
    pub(in crate::sim) fn help(&mut self, number: Number) {
        let entry = &self.ledger.commands[number];
        let gate = entry.errand.as_ref().and_then(|errand| errand.stored).filter(|(_, gate)| *gate == Gate::Shut);
        let is_hopeless = entry.receipt().is_some_and(|receipt| {
            receipt.restored || receipt.evidence.as_ref().is_some_and(|evidence| evidence.liveness == Liveness::Gone)
        });
        let is_silent = entry.receipt().is_some_and(|receipt| receipt.evidence.is_some())
            && self.world.jobs.values().any(|job| job.command == number && self.awaits_abandonment(job));
        // A worker that has left reports nothing more, and nobody can be asked about it.
        let is_deserted = entry.style == Style::Worker
            && entry.receipt().is_some_and(|receipt| receipt.evidence.is_some())
            && !self.world.jobs.values().any(|job| job.command == number && job.is_attended());
        if entry.waits_for_a_worker() && gate.is_none() {
            return self.poll(Style::Worker.runtime());
        }
        if entry.is_asking {
            let answer = self.invent_answer(number);
            return self.inbox.push(Message::Request(answer, Request::Submit));
        }
        let request = match gate {
            Some((seq, _)) if entry.is_open() => Some(Request::SetGate(seq, Gate::Open)),
            _ if is_hopeless || is_silent || is_deserted => {
                self.resolution(number, if number.is_multiple_of(2) { 0 } else { 3 })
            }
            _ => None,
        };
        self.inbox.extend(request.map(|request| Message::Request(number, request)));
    }
}

fn standing(entry: &Entry) -> String {
    match entry.receipt().map(|receipt| (receipt.state, receipt.waiting_on)) {
        None => "is never submitted by its errand".into(),
        Some((state, None)) => format!("is stuck as {state}"),
        Some((state, Some(reason))) => format!("is stuck as {state}, waiting on {reason:?}"),
    }
}
