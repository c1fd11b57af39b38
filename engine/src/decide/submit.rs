//! Accepting a command: one id maps to one receipt for ever.

use std::sync::Arc;

use quittance_machines::{
    MachineRef, Term,
    command::{Acceptance, Command, Event, Relation},
};
use rand::RngExt;

use super::{Submission, Txn, scheduler::Scheduler};
use crate::{
    CommandKey, CommandState, Error, ErrorCode, Made, NewCommand, Outcome, OwnerId, Receipt, Result, Seq, TaskStatus,
    questions::is_question,
    read::no_such_task,
    tables::{Authority, COMMAND_IDS, Record, TASK_IDS, TaskPointer, tasks},
    task::TaskRecord,
};

/// Who stands behind a submission.
pub(crate) struct Sponsor<'s> {
    pub origin: Option<MachineRef>,
    pub tag: Option<Term>,
    pub host_grant: bool,
    /// The store that this one is a backup of may have had the same command.
    pub is_from_backup: bool,
    /// `None` for a machine, which is never refused for overload and never answers, steers or supersedes.
    pub scheduler: Option<&'s Scheduler>,
}

impl Txn<'_> {
    /// Checks a command that a machine submits.
    pub fn admit(&mut self, owner: OwnerId, command: NewCommand) -> Result<Submission> {
        self.nested(|txn| Submission::new(txn.catalog, txn.store.secret(), owner, command, txn.rng.random()))
    }

    pub fn submit_for_machine(&mut self, owner: OwnerId, new: Submission, sponsor: Sponsor<'_>) -> Result<Made> {
        let next = self.next_seq(owner)?;
        self.submit(owner, new, sponsor).map(|(key, _)| Made { seq: key.seq, is_new: key.seq == next })
    }

    /// Accepts a new command, or finds the one that already has its id and input.
    pub fn submit(
        &mut self,
        owner: OwnerId,
        mut new: Submission,
        sponsor: Sponsor<'_>,
    ) -> Result<(CommandKey, Arc<Record<Command>>)> {
        self.catalog.check_grant(&new.runtime, sponsor.host_grant)?;
        let pointer = self.rows.get(&TASK_IDS, &new.task_digest)?.map(|pointer| *pointer);
        if let Some(seq) = self.find_in_task(pointer.as_ref(), new.command_digest)? {
            return self.replay(CommandKey { owner, seq }, &new, sponsor.origin);
        }
        if let Some(objection) = new.objection.take() {
            return Err(objection);
        }
        if let Some(scheduler) = sponsor.scheduler.filter(|_| new.payload.answer.is_none()) {
            scheduler.check_room(owner)?;
        }

        let claim = sponsor.origin.as_ref().filter(|_| new.keeps_task);
        let (task, task_title, keeper) = self.task_for(owner, pointer, &new, claim)?;
        // It would escape the terms on which the keeper launches that task's commands.
        if let (Some(keeper), Some(_), None) = (&keeper, &sponsor.origin, claim) {
            let message = format!(
                "task {:?} is kept by a {}, so no other machine may add to it",
                new.task_id.as_str(),
                keeper.kind
            );
            return Err(Error::new(ErrorCode::Conflict, message));
        }
        if let Some(keeper) = keeper.as_ref().filter(|_| !sponsor.host_grant && claim.is_none())
            && self.catalog.kind(&keeper.kind)?.guards_task(self, owner, keeper.seq)?
        {
            let message = "what is sent to this task reaches programs on this host, which needs the host grant";
            return Err(Error::new(ErrorCode::PermissionDenied, message));
        }
        let sequel = self.tie_to_earlier(owner, task, &new, sponsor.scheduler)?;
        let (origin, tag) = match sequel.filter(|sequel| sequel.relation == Relation::Answers) {
            Some(sequel) => {
                let asker = &self.command(CommandKey { owner, seq: sequel.target })?.machine.accepted;
                (asker.origin.clone(), asker.tag.clone())
            }
            None => (sponsor.origin.or(keeper), sponsor.tag),
        };
        let is_question = is_question(&new.runtime);
        let accepted = Acceptance {
            sequel,
            task,
            joined: pointer.is_some(),
            task_id: new.task_id,
            id: new.command_id,
            runtime: new.runtime,
            at: self.now,
            fingerprint: new.fingerprint,
            title: new.title.or(task_title),
            labels: new.labels,
            policy: new.policy,
            origin,
            tag,
            token: new.token,
            traceparent: new.traceparent,
        };
        let key = CommandKey {
            owner,
            seq: self.create(
                owner,
                Command::new(accepted, new.not_before.filter(|_| !is_question)),
                Authority::default(),
                "accepted",
            )?,
        };
        if pointer.is_some() {
            self.rows.put_new(&COMMAND_IDS, &new.command_digest, key.seq);
        }
        self.store_payload(key, Arc::clone(&new.payload));
        let record = match &new.payload.answer {
            Some(answer) if is_question => self.end_at_once(key, Outcome::Succeeded(answer.value.clone())),
            _ if !is_question && sponsor.is_from_backup => self.step_command(key, &Event::Restore),
            _ => self.command(key),
        };
        Ok((key, record?))
    }

    fn replay(
        &mut self,
        key: CommandKey,
        new: &Submission,
        origin: Option<MachineRef>,
    ) -> Result<(CommandKey, Arc<Record<Command>>)> {
        let record = self.command(key)?;
        let accepted = &record.machine.accepted;
        let difference = if accepted.fingerprint != new.fingerprint {
            "with another runtime or input"
        } else if origin.is_some() && origin != accepted.origin {
            // This machine would wait for receipts that go elsewhere.
            "by someone else"
        } else {
            return Ok((key, record));
        };
        let (command, task) = (new.command_id.as_str(), new.task_id.as_str());
        let message = format!("command {command:?} of task {task:?} was submitted {difference}; use a new id");
        Err(Error::new(ErrorCode::CommandConflict, message))
    }

    /// The number, title and keeper of the command's task, which is made if it is new.
    fn task_for(
        &mut self,
        owner: OwnerId,
        pointer: Option<TaskPointer>,
        new: &Submission,
        claim: Option<&MachineRef>,
    ) -> Result<(Seq, Option<String>, Option<MachineRef>)> {
        match pointer {
            None | Some(TaskPointer(_, TaskStatus::Deleted, _)) if new.needs_task => Err(no_such_task(&new.task_id)),
            Some(TaskPointer(_, TaskStatus::Deleted, _)) => {
                let message =
                    format!("task {:?} was deleted and its id stays spent; use a new one", new.task_id.as_str());
                Err(Error::new(ErrorCode::Conflict, message))
            }
            Some(pointer @ TaskPointer(seq, ..)) => {
                let task = self.task(owner, pointer)?;
                if is_question(&task.runtime) && new.payload.answer.is_none() {
                    let message =
                        format!("task {:?} is a machine's question, and takes only its answer", task.id.as_str());
                    return Err(Error::new(ErrorCode::Conflict, message));
                }
                if claim.is_some() && claim != task.keeper.as_ref() {
                    let message = format!("task {:?} was made by someone else", task.id.as_str());
                    return Err(Error::new(ErrorCode::Conflict, message));
                }
                Ok((seq, task.title, task.keeper))
            }
            None => {
                let seq = self.next_seq(owner)?;
                if !new.is_unlisted {
                    let (id, runtime, title) = (new.task_id.clone(), new.runtime.clone(), new.title.clone());
                    let task = TaskRecord {
                        id,
                        runtime,
                        at: self.now,
                        title,
                        thread_id: None,
                        keeper: claim.cloned(),
                        paused: false,
                    };
                    self.rows.put_new(&tasks(TaskStatus::Active), &(owner.0, seq.0), task);
                }
                self.rows.put_new(
                    &TASK_IDS,
                    &new.task_digest,
                    TaskPointer(seq, TaskStatus::Active, new.command_digest),
                );
                Ok((seq, None, None))
            }
        }
    }
}

/// A caller who repeats a command with an unknown outcome must not take the reply for an acceptance.
pub(super) fn check_replayable(key: CommandKey, command: &Command) -> Result<()> {
    let (code, message) = match command.state {
        CommandState::RecoveryRequired => (
            ErrorCode::CommandRecoveryRequired,
            "the command may or may not have run, so it is not run again; check its effects, then resolve it",
        ),
        CommandState::Abandoned => (
            ErrorCode::CommandAbandoned,
            "the command was abandoned with its outcome unknown, and its id never runs again; use a new id",
        ),
        _ => return Ok(()),
    };
    Err(Error::new(code, message).with_receipt(Receipt::new(key.seq, command, None)))
}
