//! What callers and runners are told must be what the disk says.

use quittance_engine::{CommandState, ErrorCode, Permission, Result, decide::Reply};

use super::{DURABLE_FIRST, FENCED, ONE_EXECUTION};
use crate::sim::{
    Checked, Simulation,
    callers::{Message, Request},
    ensure,
};

impl Simulation<'_> {
    pub(in crate::sim) fn check_reply(&mut self, message: &Message, reply: &Result<Reply>) -> Checked {
        match (message, reply) {
            (Message::Request(number, Request::SubmitOtherInput), reply) => {
                let is_conflict = matches!(reply, Err(error) if error.code == ErrorCode::CommandConflict);
                ensure!(is_conflict, ONE_EXECUTION, "other input under the id c{number} was no conflict");
            }
            (Message::Request(number, request), Ok(Reply::Command(key, told))) => {
                if self.ledger.commands[*number].receipt() != Some(told) {
                    self.compare(*number)?;
                }
                let entry = &mut self.ledger.commands[*number];
                let is_stored =
                    entry.stored.as_ref().is_some_and(|(stored_key, stored)| (stored_key, stored) == (key, told));
                ensure!(
                    is_stored,
                    DURABLE_FIRST,
                    "a caller was told that c{number} is {}, and the disk differs",
                    told.state
                );
                entry.cancel_acknowledged |= matches!(request, Request::Cancel);
            }
            (Message::Report { attempt, .. }, Ok(Reply::Report(permission))) => {
                ensure!(
                    attempt.incarnation == self.host.store.incarnation(),
                    FENCED,
                    "a report from before the restore was taken"
                );
                // Later inputs of the batch may have moved it on, but it must have reached the disk.
                let stored =
                    self.ledger.number_of(attempt.command).and_then(|number| self.ledger.commands[number].receipt());
                let is_named = stored.is_some_and(|stored| {
                    stored.state != CommandState::Dispatching
                        || self.world.jobs.keys().any(|later| later.command == attempt.command && later > attempt)
                });
                ensure!(
                    *permission == Permission::Stop || is_named,
                    DURABLE_FIRST,
                    "a runner may proceed, and the disk does not show it"
                );
            }
            _ => {}
        }
        Ok(())
    }
}
