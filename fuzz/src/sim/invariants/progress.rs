//! The last phase of every run: with the faults off, everything must end.

use std::time::Duration;

use quittance_engine::Liveness;

use super::PROGRESS;
use crate::sim::{
    Checked, Simulation,
    callers::{Message, Request},
    ensure,
    errand::Gate,
    ledger::{Entry, Number},
};

const ROUNDS: usize = 300;
/// The least that an idle round waits, so that long backoffs take few rounds.
const STRIDE: Duration = Duration::from_secs(10);

impl Simulation<'_> {
    pub(in crate::sim) fn finish_without_faults(&mut self) -> Checked {
        self.narrator.say(format_args!("the faults stop"));
        self.world.outage = false;
        self.clock.set(self.clock.latest);
        for _ in 0..ROUNDS {
            if self.inbox.is_empty() && !self.ledger.commands.iter().any(Entry::is_open) {
                break;
            }
            let movable = self.world.movable();
            movable.iter().for_each(|&attempt| self.move_job(attempt, 0));
            (0..self.ledger.commands.len()).for_each(|number| self.help(number));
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
            let standing = entry.receipt().map(|receipt| (receipt.state, receipt.waiting_on));
            ensure!(!entry.is_open(), PROGRESS, "c{number} is stuck at {standing:?}");
        }
        self.host.reader.audit()?;
        self.check_feeds_end_at_the_receipts()
    }

    /// An owner steps in only where no evidence can ever come. All else must end by itself.
    fn help(&mut self, number: Number) {
        let entry = &self.ledger.commands[number];
        let gate = entry.errand.as_ref().and_then(|errand| errand.stored).filter(|(_, gate)| *gate == Gate::Shut);
        let is_hopeless = entry.receipt().is_some_and(|receipt| {
            receipt.restored || receipt.evidence.as_ref().is_some_and(|evidence| evidence.liveness == Liveness::Gone)
        });
        let request = match gate {
            Some((seq, _)) if entry.is_open() => Some(Request::SetGate(seq, Gate::Open)),
            _ if is_hopeless => self.resolution(number, if number.is_multiple_of(2) { 0 } else { 3 }),
            _ => None,
        };
        self.inbox.extend(request.map(|request| Message::Request(number, request)));
    }
}
