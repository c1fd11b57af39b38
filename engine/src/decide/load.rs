//! Whether a new command would have to wait, for a machine that would rather not submit it then.

use quittance_machines::{Machine, MachineRef, command::Relation};

use super::scheduler::slots_of;
use crate::{
    CommandKey, Lookup, Result, RuntimeName, Seq, TaskId, TaskStatus,
    read::Source,
    tables::{TASK_IDS, TaskPointer, task_digest},
};

/// A task, as a machine that might submit to it sees it.
#[derive(Clone, Debug)]
pub struct TaskStanding {
    /// The machine that [keeps](crate::Ties::keeps_task) it.
    pub keeper: Option<MachineRef>,
    /// Whether it has an unfinished command or an open question.
    pub is_busy: bool,
    /// Whether it is in the archived list.
    pub is_archived: bool,
}

/// The slots that were taken when the batch began.
#[derive(Default)]
pub(crate) struct Load {
    pub running: usize,
    pub by_runtime: Vec<(RuntimeName, usize)>,
}

impl Lookup<'_, '_> {
    /// The task with that id, unless there is none or it was deleted. It may wait for the last commit.
    pub fn task(&mut self, id: &TaskId) -> Result<Option<TaskStanding>> {
        let pointer = self.txn.rows.get(&TASK_IDS, &task_digest(self.txn.secret(), self.owner, id))?;
        match pointer.as_deref() {
            None | Some(TaskPointer(_, TaskStatus::Deleted, _)) => Ok(None),
            Some(&pointer @ TaskPointer(task, status, _)) => {
                let keeper = self.txn.task(self.owner, pointer)?.keeper;
                Ok(Some(TaskStanding {
                    keeper,
                    is_busy: self.is_busy(task)?,
                    is_archived: status == TaskStatus::Archived,
                }))
            }
        }
    }

    /// Whether the host and that runner have a slot for one more command, besides those that this batch has accepted.
    pub fn has_capacity(&self, runtime: &RuntimeName) -> bool {
        let Load { running, by_runtime } = &self.txn.load;
        let mut of_all = *running;
        let mut of_runner = by_runtime.iter().find(|(name, _)| name == runtime).map_or(0, |(_, running)| *running);
        for new in self.txn.changed().iter().filter(|change| change.record.latest == change.key.seq) {
            of_all += 1;
            of_runner += usize::from(new.record.machine.accepted.runtime == *runtime);
        }
        of_all < self.txn.catalog.settings.max_running
            && slots_of(self.txn.catalog, runtime).is_none_or(|slots| of_runner < slots)
    }

    fn is_busy(&mut self, task: Seq) -> Result<bool> {
        let owner = self.owner;
        // The index lacks what this batch has accepted.
        let in_batch =
            self.txn.changed().iter().filter(|it| it.key.owner == owner && it.record.machine.accepted.task == task);
        for key in in_batch.map(|change| change.key).collect::<Vec<_>>() {
            if !self.txn.command(key)?.machine.is_finished() {
                return Ok(true);
            }
        }
        let (source, mut before) = (Source::in_task(self.txn.secret(), owner, task), u64::MAX);
        while let Some(seq) = source.newest(self.txn.rows.before()?, before, 1)?.pop() {
            let command = &self.txn.command(CommandKey { owner, seq })?.machine;
            // A task's commands go in order, so all before one that had its turn were over by then.
            let had_its_turn =
                command.generation.0 > 0 && !matches!(command.relation(), Some(Relation::Answers | Relation::Steers));
            if !command.is_finished() || had_its_turn {
                return Ok(!command.is_finished());
            }
            before = seq.0;
        }
        Ok(false)
    }
}
