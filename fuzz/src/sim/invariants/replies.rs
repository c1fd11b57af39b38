//! What callers and runners are told must be what the disk says.

use quittance_engine::{CommandState, ErrorCode, Permission, Result, decide::Reply};

use super::{CALLER, CANCEL, DURABLE_FIRST, FENCED, ONE_EXECUTION, arrangements::check_arrangement_reply};
use crate::{
    CommitFault,
    sim::{
        Checked, Simulation,
        callers::{Message, Request},
        ensure,
    },
};

impl Simulation<'_> {
    /// After a failed commit nobody knows what the disk holds, so there may be no reply, effect or read.
    pub(in crate::sim) fn check_nothing_is_revealed(&self, fault: CommitFault, has_output: bool) -> Checked {
        ensure!(!has_output, DURABLE_FIRST, "a commit {fault}, and its replies and effects were let out");
        ensure!(self.host.store.view().is_err(), DURABLE_FIRST, "a commit {fault}, and the store is still read");
        Ok(())
    }

    pub(in crate::sim) fn check_reply(&mut self, message: &Message, reply: &Result<Reply>) -> Checked {
        match (message, reply) {
            (Message::Workflow(workflow, request), reply) => self.check_workflow_reply(*workflow, request, reply)?,
            (Message::Arrangement(arrangement, request), reply) => {
                check_arrangement_reply(*arrangement, *request, reply)?
            }
            (Message::StandIns(request), reply) => self.hear_from_stand_ins(request, reply)?,
            (Message::Sources(request), reply) => self.check_sources_reply(request, reply)?,
            (Message::Instance(instance, request), reply) => self.check_instance_reply(*instance, request, reply)?,
            (Message::Operator(request), reply) => self.hear_as_operator(request, reply),
            (Message::Request(number, Request::SubmitOtherInput), reply) => {
                let is_conflict = matches!(reply, Err(error) if error.code == ErrorCode::CommandConflict);
                ensure!(is_conflict, ONE_EXECUTION, "other input under the id c{number} was no conflict");
            }
            (Message::Request(number, Request::Trespass), reply) => {
                let is_denied = matches!(reply, Err(error) if error.code == ErrorCode::PermissionDenied);
                ensure!(is_denied, CALLER, "another user's cancel of c{number} was not denied");
            }
            (Message::Request(number, Request::Submit), Err(error)) => {
                let is_conflict = error.code == ErrorCode::CommandConflict;
                ensure!(!is_conflict, ONE_EXECUTION, "the same input under the id c{number} was a conflict");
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
                let entry = self.ledger.number_of(attempt.command).map(|number| &self.ledger.commands[number]);
                let is_named = entry.and_then(|entry| entry.receipt()).is_some_and(|stored| {
                    stored.state != CommandState::Dispatching
                        || self.world.jobs.keys().any(|later| later.command == attempt.command && later > attempt)
                });
                ensure!(
                    *permission == Permission::Stop || is_named,
                    DURABLE_FIRST,
                    "a runner may proceed, and the disk does not show it"
                );
                ensure!(
                    *permission == Permission::Stop || entry.is_none_or(|entry| !entry.cancel_acknowledged),
                    CANCEL,
                    "a runner may proceed after the cancel was acknowledged"
                );
            }
            _ => {}
        }
        Ok(())
    }
}
