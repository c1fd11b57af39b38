//! Whose authority a tool call has. It is worked out afresh from the store at every call.

use std::sync::Arc;

use quittance_engine::{
    AttemptId, Error, ErrorCode, Result, Seq,
    machines::{Machine, SmolStr, command::Command},
};

use crate::{
    Id,
    assessment::{Assessment, EVENTS},
    event::EventMachine,
    memory::{self, MemoryScope},
    provider::Source,
    records::{ONLY, Records},
    settings::{PRIMARY, Settings, StandIn},
    work::{Work, WorkKind},
};

pub struct Actor {
    pub settings: Arc<Settings>,
    pub role: SmolStr,
    /// The command that began its turn.
    pub turn: Seq,
    pub post: Post,
}

/// The machine that submitted the command, with its number.
pub enum Post {
    Batch(Seq, Assessment),
    Work(Seq, Work),
}

impl Actor {
    pub fn of(records: &mut impl Records, attempt: AttemptId) -> Result<Self> {
        let (settings, command) = (records.settings()?, records.stored::<Command>(attempt.command.seq)?);
        let post = match &command.accepted.origin {
            _ if super::is_review(&command) => return Err(denied("a review has no tools")),
            Some(origin) if origin.kind == Assessment::KIND => Post::Batch(origin.seq, records.stored(origin.seq)?),
            Some(origin) if origin.kind == Work::KIND => Post::Work(origin.seq, records.stored(origin.seq)?),
            _ => return Err(denied("the command is not a stand-in's")),
        };
        let role = match &post {
            Post::Batch(_, batch) if batch.is_stale => {
                return Err(denied("the settings have changed since this batch began"));
            }
            Post::Batch(_, Assessment { role, .. }) | Post::Work(_, Work { role, .. }) => role.clone(),
        };
        if let Post::Work(_, work) = &post
            && let Some(reason) = work.lost_authority(&settings, records)?
        {
            return Err(denied(format!("this command has lost its authority: {reason}")));
        }
        Ok(Self { settings, role, turn: command.turn(attempt.command.seq), post })
    }

    pub fn stand_in(&self) -> Result<&StandIn> {
        self.settings.stand_in(&self.role)
    }

    /// The id of its batch or work.
    pub fn id(&self) -> Id {
        match self.post {
            Post::Batch(seq, _) => Id::of::<Assessment>(seq),
            Post::Work(seq, _) => Id::of::<Work>(seq),
        }
    }

    pub fn is_batch(&self) -> bool {
        matches!(self.post, Post::Batch(..))
    }

    pub fn is_conversation(&self) -> bool {
        self.is(WorkKind::Conversation)
    }

    pub fn is(&self, kind: WorkKind) -> bool {
        matches!(&self.post, Post::Work(_, work) if work.kind == kind)
    }

    /// A review and a project's leader have only the few tools that are made for them.
    pub fn is_set_apart(&self) -> bool {
        self.is(WorkKind::Review) || self.is(WorkKind::Coordinator)
    }

    /// From the widest to its own.
    pub fn memory_scopes(&self) -> Vec<MemoryScope> {
        match &self.post {
            Post::Batch(_, batch) => self.stand_in().map_or(Vec::new(), |it| memory::of_sources(it, &batch.sources)),
            Post::Work(_, work) => work.memory_scopes(&self.settings),
        }
    }

    /// Whether it may ask for something to be sent outside.
    pub fn may_send(&self) -> bool {
        matches!(&self.post, Post::Work(_, work) if matches!(work.kind, WorkKind::Conversation | WorkKind::Outside))
    }

    /// The sources that it has, of those that its stand-in is connected to now.
    pub fn sources(&self) -> Vec<Source> {
        let own = match &self.post {
            Post::Batch(_, batch) => Some(&batch.sources[..]),
            Post::Work(_, work) => work.own_sources(),
        };
        self.stand_in().map(|stand_in| stand_in.connected(own)).unwrap_or_default()
    }

    /// The source that it has named, or else its only one.
    pub fn source(&self, named: Option<Source>) -> Result<Source> {
        match (named, &self.sources()[..]) {
            (Some(source), own) if own.contains(&source) => Ok(source),
            (Some(_), _) | (None, []) => Err(denied("that is not among the sources that list_sources gives")),
            (None, [only]) => Ok(only.clone()),
            (None, _) => Err(Error::bad_request("source is missing, and you have several; see list_sources")),
        }
    }

    /// Whether `read_work` gives it some work. Outside text reaches no work that is not confined.
    pub fn oversees(&self, work: &Work) -> bool {
        let is_connected =
            self.settings.stand_in(&work.role).is_ok_and(|stand_in| stand_in.reaches(&work.group.sources));
        match &self.post {
            Post::Batch(..) => work.role == self.role && work.kind == WorkKind::Outside && is_connected,
            _ if self.is_conversation() => !work.kind.is_a_chat() && [PRIMARY, &work.role].contains(&&*self.role),
            Post::Work(..) => false,
        }
    }

    /// Another stand-in may run with a grant that whoever talks to this one lacks.
    pub fn may_continue(&self, work: &Work) -> bool {
        self.oversees(work) && work.role == self.role && work.kind != WorkKind::Review
    }

    /// The work with that id, if it oversees that. Any other is refused alike, whether or not it exists.
    pub fn overseen(&self, records: &mut impl Records, id: &Id) -> Result<(Seq, Work)> {
        match records.identified::<Work>(id) {
            Ok((seq, work)) if self.oversees(&work) => Ok((seq, work)),
            Err(error) if error.code != ErrorCode::NotFound => Err(error),
            _ => Err(denied(format!("{id} is not among the work that read_work lists"))),
        }
    }

    /// Whether an event's stand-in is still connected to its source.
    pub fn may_read(&self, event: &EventMachine) -> bool {
        self.settings.stand_in(&event.role).is_ok_and(|stand_in| stand_in.reaches(std::slice::from_ref(&event.source)))
    }
}

pub fn batch_events(records: &mut impl Records, batch: Seq) -> Result<Vec<(Seq, EventMachine)>> {
    records
        .shelved(batch, &EVENTS, &ONLY)?
        .unwrap_or_default()
        .iter()
        .map(|&seq| Ok((seq, records.stored(seq)?)))
        .collect()
}

/// The event that `name` means: that with this `recordId`, or else the only one with this `id`.
pub fn select<'e>(events: &'e [(Seq, EventMachine)], name: &str) -> Result<&'e (Seq, EventMachine)> {
    let record = Id(name.into()).seq::<EventMachine>();
    if let Some(exact) = events.iter().find(|(seq, _)| Some(*seq) == record) {
        return Ok(exact);
    }
    match events.iter().filter(|(_, event)| event.id == name).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => Err(denied(format!("\"{name:.256}\" is not one of the events here"))),
        ref several => {
            let records: Vec<_> = several.iter().take(20).map(|(seq, _)| Id::of::<EventMachine>(*seq).0).collect();
            Err(Error::bad_request(format!("the id {name:?} is ambiguous; give a recordId: {}", records.join(", "))))
        }
    }
}

pub fn denied(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::PermissionDenied, message)
}
