//! Commands that take part in an earlier one's turn: answers, steers and replacements.

use quittance_machines::{
    SmolStr,
    command::{Command, Event, Relation, Sequel},
    transcript::Turn,
};

use super::{Submission, Txn, scheduler::Scheduler};
use crate::{
    Answer, Binding, CommandId, CommandKey, CommandState, Error, ErrorCode, Liveness, OwnerId, Result, Seq,
    questions::check_answer,
    read::Source,
    request::CommandRef,
    tables::{TASK_IDS, TURNS, TaskPointer, required, task_digest, tasks},
    task::TaskRecord,
};

impl Txn<'_> {
    /// Finds and checks the command that `new` refers to. An answer spends its question here, in the very
    /// transaction that accepts it.
    pub(super) fn tie_to_earlier(
        &mut self,
        owner: OwnerId,
        task: Seq,
        new: &Submission,
        scheduler: Option<&Scheduler>,
    ) -> Result<Option<Sequel>> {
        let payload = &new.payload;
        if payload.answer.is_none() && !payload.steer && payload.supersedes.is_none() {
            return Ok(None);
        }
        let scheduler = scheduler.ok_or_else(|| Error::bad_request("a machine cannot answer, steer or supersede"))?;
        let (relation, key) = match (&payload.answer, &payload.supersedes) {
            (Some(answer), _) => (Relation::Answers, self.spend_question(owner, new, answer)?),
            (None, Some(replaced)) => {
                (Relation::Supersedes, self.latest_turn((owner, task), new, replaced, scheduler)?)
            }
            (None, None) => {
                let running = scheduler.running((owner, task)).filter(|_| scheduler.asking((owner, task)).is_empty());
                (Relation::Steers, CommandKey { owner, seq: running.ok_or_else(nothing_to_steer)? })
            }
        };
        let target = &self.command(key)?.machine;
        if target.accepted.runtime != new.runtime {
            return Err(Error::bad_request(format!(
                "runtime must be {}, as that of the earlier command",
                target.accepted.runtime
            )));
        }
        if relation == Relation::Steers && (target.state != CommandState::Started || target.binding.turn_id.is_none()) {
            return Err(nothing_to_steer());
        }
        Ok(Some(Sequel { relation, target: key.seq, turn: target.turn(key.seq) }))
    }

    /// What a command's runner is to carry on from.
    pub(super) fn take_up_earlier(&mut self, key: CommandKey, command: &Command) -> Result<Binding> {
        let Some(sequel) = command.accepted.sequel else {
            if !self.converses(command) {
                return Ok(Binding::default());
            }
            return Ok(Binding { thread_id: self.task_of(key.owner, command)?.1.thread_id, turn_id: None });
        };
        Ok(self.command(CommandKey { seq: sequel.target, ..key })?.machine.binding.clone())
    }

    /// For a command that has just named its thread, which shows that its runner no longer has the turn that it
    /// replaces. Until then the replacement may fail and leave that turn as it was.
    pub(super) fn drop_superseded_turn(&mut self, key: CommandKey, command: &Command) -> Result<()> {
        let Some(sequel) = command.accepted.sequel.filter(|sequel| sequel.relation == Relation::Supersedes) else {
            return Ok(());
        };
        let replaced = self.command(CommandKey { seq: sequel.target, ..key })?;
        let turn_id = replaced.machine.binding.turn_id.as_ref();
        self.change_turns(CommandKey { seq: sequel.turn, ..key }, |turns| turns.change(None, turn_id, Turn::supersede))
    }

    /// Once an answer has seen its turn end or die, nothing waits on the turn's other questions, which would only
    /// hold the task.
    pub(super) fn withdraw_stranded_questions(&mut self, key: CommandKey, scheduler: &Scheduler) -> Result<()> {
        let Some(record) = self.load::<Command>(key.owner, key.seq)? else { return Ok(()) };
        let answer = &record.machine;
        if answer.relation() != Some(Relation::Answers) || !self.converses(answer) {
            return Ok(());
        }
        let turn = CommandKey { seq: answer.turn(key.seq), ..key };
        let has_died = answer.uncertainty.as_ref().is_some_and(|uncertainty| uncertainty.liveness == Liveness::Gone);
        for seq in scheduler.asking((key.owner, answer.accepted.task)) {
            let asker = CommandKey { seq, ..key };
            if self.command(asker)?.machine.turn(seq) == turn.seq && (has_died || self.has_ended(turn)?) {
                self.step_command(asker, &Event::Cancel)?;
            }
        }
        Ok(())
    }

    fn has_ended(&mut self, turn: CommandKey) -> Result<bool> {
        Ok(self.rows.get(&TURNS, &turn.payload())?.is_some_and(|turns| turns.latest().is_some_and(Turn::has_ended)))
    }

    fn converses(&self, command: &Command) -> bool {
        self.catalog.profile(&command.accepted.runtime).is_some_and(|profile| profile.converses)
    }

    pub(super) fn set_thread(&mut self, owner: OwnerId, command: &Command, thread_id: Option<SmolStr>) -> Result<()> {
        let (TaskPointer(seq, status, _), task) = self.task_of(owner, command)?;
        if task.thread_id != thread_id {
            self.rows.put(&tasks(status), &(owner.0, seq.0), TaskRecord { thread_id, ..task });
        }
        Ok(())
    }

    fn task_of(&mut self, owner: OwnerId, command: &Command) -> Result<(TaskPointer, TaskRecord)> {
        let digest = task_digest(self.store.secret(), owner, &command.accepted.task_id);
        let pointer = *required(self.rows.get(&TASK_IDS, &digest)?, "a command's task")?;
        Ok((pointer, self.task(owner, pointer)?))
    }

    fn spend_question(&mut self, owner: OwnerId, new: &Submission, answer: &Answer) -> Result<CommandKey> {
        let mut key = self.find_command(owner, &CommandRef::new(new.task_id.clone(), answer.command_id.clone()))?;
        let asker = &self.command(key)?.machine;
        let question = asker.questions.iter().find(|question| question.id == answer.question_id);
        if question.is_none() && !asker.pruned {
            let (question, command) = (&answer.question_id, answer.command_id.as_str());
            return Err(Error::not_found(format_args!("question {question:?} of command {command:?}")));
        }
        if let Some(first_asker) = question.and_then(|question| question.asked_by.clone()) {
            key = self.find_command(owner, &CommandRef::new(new.task_id.clone(), first_asker))?;
        }
        self.step_command(key, &Event::Answered(answer.question_id.clone()))?;
        question.iter().try_for_each(|question| check_answer(question, &answer.value))?;
        Ok(key)
    }

    fn latest_turn(
        &mut self,
        (owner, task): (OwnerId, Seq),
        new: &Submission,
        replaced: &CommandId,
        scheduler: &Scheduler,
    ) -> Result<CommandKey> {
        let key = self.find_command(owner, &CommandRef::new(new.task_id.clone(), replaced.clone()))?;
        let conflict = |why: &str| Err(Error::new(ErrorCode::Conflict, format!("supersedes cannot be used: {why}")));
        if scheduler.is_busy((owner, task)) {
            return conflict("the task has unfinished commands or open questions; cancel them first");
        }
        let command = &self.command(key)?.machine;
        if command.binding.turn_id.is_none() {
            return conflict("that command had no turn");
        }
        // With the task idle, only what ended in this very batch can be missing from the index.
        let (source, mut before) = (Source::in_task(self.store.secret(), owner, task), u64::MAX);
        while let Some(seq) = source.newest(self.rows.before()?, before, 1)?.pop().filter(|&seq| seq > key.seq) {
            let later = CommandKey { owner, seq };
            if self.command(later)?.machine.turn(seq) != command.turn(key.seq) && self.may_have_had_a_turn(later)? {
                return conflict("only the task's latest turn can be replaced");
            }
            before = seq.0;
        }
        Ok(key)
    }

    fn may_have_had_a_turn(&mut self, key: CommandKey) -> Result<bool> {
        let command = &self.command(key)?.machine;
        if command.generation.0 == command.false_starts {
            return Ok(false);
        }
        let ended_without_one = self.converses(command)
            && matches!(command.state, CommandState::Failed | CommandState::Cancelled)
            && command.binding.turn_id.is_none();
        // A turn of an earlier attempt, or one that was found only after it ended, shows only in the transcript.
        Ok(!ended_without_one || command.pruned || self.rows.get(&TURNS, &key.payload())?.is_some())
    }
}

fn nothing_to_steer() -> Error {
    Error::new(
        ErrorCode::Conflict,
        "steer needs a running turn with no open question; send an ordinary command instead",
    )
}
