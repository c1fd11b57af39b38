//! Who may read which tasks, and of what time.

use std::time::Duration;

use quittance_engine::{
    Result, Seq, Timestamp,
    machines::{Machine, SmolStr},
    read::{self, Provenance},
};
use quittance_workflows::arrangement::RunMachine;

use crate::{
    Id,
    records::Records,
    settings::PRIMARY,
    tools::{Actor, Post, denied},
    work::{Work, WorkKind},
};

const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

/// A task that an actor may read.
pub enum Readable {
    Work(Seq, Box<Work>),
    /// One that the owner, or a schedule of theirs, made.
    Task,
}

#[derive(Clone, Copy)]
pub struct Span {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

pub fn has_history(actor: &Actor) -> bool {
    reads_all(actor) || actor.is_batch() || actor.is(WorkKind::Outside)
}

fn reads_all(actor: &Actor) -> bool {
    actor.is_conversation() || actor.is(WorkKind::Review) || actor.is(WorkKind::Delegated) && actor.role == PRIMARY
}

impl Readable {
    /// What the runtime makes for its own ends is nobody's history: batches, approvals, alerts, steps and the like.
    pub fn of(mut records: &read::Records<'_>, actor: &Actor, found: &Provenance) -> Result<Option<Self>> {
        let (seq, work): (_, Work) = match &found.origin {
            Some(origin) if origin.kind == Work::KIND => (origin.seq, records.stored(origin.seq)?),
            Some(origin) if origin.kind != RunMachine::KIND => return Ok(None),
            _ => return Ok((reads_all(actor) && !found.is_alert).then_some(Self::Task)),
        };
        let may_read = match &actor.post {
            _ if work.kind == WorkKind::Coordinator || work.task_id.as_ref() != Some(&found.task.task_id) => false,
            _ if reads_all(actor) => true,
            Post::Batch(..) => actor.oversees(&work),
            Post::Work(_, own) => {
                let is_own_source = |source| own.group.sources.contains(source);
                (work.kind, &work.role) == (WorkKind::Outside, &actor.role)
                    && !work.group.sources.is_empty()
                    && work.group.sources.iter().all(is_own_source)
                    && actor.stand_in()?.reaches(&work.group.sources)
            }
        };
        Ok(may_read.then(|| Self::Work(seq, work.into())))
    }

    pub fn kind(&self) -> SmolStr {
        SmolStr::new_static(if let Self::Work(_, work) = self { work.kind.name() } else { "task" })
    }

    pub fn work_id(&self) -> Option<Id> {
        if let Self::Work(seq, _) = self { Some(Id::of::<Work>(*seq)) } else { None }
    }

    pub fn can_be_continued_by(&self, actor: &Actor) -> bool {
        matches!(self, Self::Work(_, work) if actor.may_continue(work))
    }
}

impl Span {
    /// A review has the seven days before its run, and may ask only for a part of those.
    pub fn within_reach(actor: &Actor, since: Option<Timestamp>, until: Option<Timestamp>) -> Result<Self> {
        let reviewed = if let Post::Work(_, work) = &actor.post { work.reviewed_until() } else { None };
        let Some(end) = reviewed else { return Ok(Self { since, until }) };
        let start = Timestamp::from_unix_ms(end.unix_ms().saturating_sub(WEEK.as_millis() as u64));
        if [since, until].into_iter().flatten().any(|bound| bound < start || bound > end) {
            return Err(denied(format!("this review reads only from {start} to {end}")));
        }
        Ok(Self { since: since.or(Some(start)), until: until.or(Some(end)) })
    }

    pub fn has(self, at: Timestamp) -> bool {
        !self.begins_after(at) && self.until.is_none_or(|until| at < until)
    }

    pub fn begins_after(self, at: Timestamp) -> bool {
        self.since.is_some_and(|since| at < since)
    }
}
