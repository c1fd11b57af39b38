//! Why queued commands wait. The scheduler posts here after each commit, so that readers need not ask it.
//!
//! Reasons are not stored: one slot coming free would otherwise rewrite every waiting command.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};
use quittance_machines::command::{Command, Relation};

use crate::{CommandKey, CommandState, OwnerId, Receipt, RuntimeName, Seq, WaitingOn};

/// An owner and a task's number.
pub(crate) type TaskKey = (OwnerId, Seq);

/// The line that a command waits in: its task's, or for a steer one of its own.
pub(crate) fn queue_of(key: CommandKey, command: &Command) -> TaskKey {
    (key.owner, if command.relation() == Some(Relation::Steers) { key.seq } else { command.accepted.task })
}

/// The first unfinished command of a task that has something queued.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Head {
    pub seq: Seq,
    /// Its own reason, or `None` if it waits only for its runner.
    pub waits_on: Option<WaitingOn>,
    /// The reason of every command behind it.
    pub holds_on: WaitingOn,
    pub is_paused: bool,
}

/// What one commit changed.
#[derive(Default)]
pub(crate) struct Posting {
    pub heads: Vec<(TaskKey, Option<Head>)>,
    pub runners: Vec<(RuntimeName, WaitingOn)>,
    pub paused_runners: Arc<BTreeSet<RuntimeName>>,
}

#[derive(Default)]
pub(crate) struct Board {
    posted: Mutex<Posted>,
    updated: Condvar,
}

#[derive(Default)]
struct Posted {
    commits: u64,
    heads: HashMap<TaskKey, Head>,
    runners: Vec<(RuntimeName, WaitingOn)>,
    paused_runners: Arc<BTreeSet<RuntimeName>>,
}

impl Board {
    pub fn post(&self, commits: u64, posting: Posting) {
        let mut posted = self.posted.lock();
        for (task, head) in posting.heads {
            match head {
                Some(head) => posted.heads.insert(task, head),
                None => posted.heads.remove(&task),
            };
        }
        (posted.commits, posted.runners, posted.paused_runners) = (commits, posting.runners, posting.paused_runners);
        self.updated.notify_all();
    }

    /// Covers the moment between a commit showing in the store and its posting.
    pub fn catch_up(&self, commits: u64) {
        self.updated.wait_while_for(&mut self.posted.lock(), |posted| posted.commits < commits, Duration::from_secs(1));
    }

    pub fn receipt(&self, key: CommandKey, command: &Command) -> Receipt {
        let waiting_on = (command.state == CommandState::Queued).then(|| self.waiting_on(key, command));
        Receipt::new(key.seq, command, waiting_on)
    }

    /// The first unfinished command of its task, if that is another.
    pub fn head_before(&self, key: CommandKey, command: &Command) -> Option<CommandKey> {
        let head = self.posted.lock().heads.get(&queue_of(key, command))?.seq;
        (head != key.seq).then_some(CommandKey { seq: head, ..key })
    }

    pub fn waiting_on(&self, key: CommandKey, command: &Command) -> WaitingOn {
        let posted = self.posted.lock();
        let head = posted.heads.get(&queue_of(key, command));
        let reason = match head {
            Some(head) if head.seq != key.seq && command.relation() == Some(Relation::Answers) => {
                Some(if head.holds_on == WaitingOn::Question { WaitingOn::Task } else { head.holds_on })
            }
            Some(head) if head.seq != key.seq => Some(head.holds_on),
            Some(head) => head.waits_on,
            None => None,
        };
        let is_paused =
            head.is_some_and(|head| head.is_paused) || posted.paused_runners.contains(&command.accepted.runtime);
        // A pause hides every reason that passes by itself.
        if is_paused && !matches!(reason, Some(WaitingOn::Question | WaitingOn::Recovery)) {
            return WaitingOn::Paused;
        }
        let runner = || posted.runners.iter().find(|(name, _)| *name == command.accepted.runtime).map(|(_, why)| *why);
        reason.or_else(runner).unwrap_or(WaitingOn::Capacity)
    }
}
