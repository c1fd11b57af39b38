//! The work machine: one task of a stand-in's, its events, and what has been said in it.
//!
//! A stand-in's conversation with its owner is one too. Each keeps its task, so a command that the owner sends there
//! directly is confined like the rest, has the same tools, and counts as their newer message.

mod backlog;
mod effects;
mod history;
mod lifecycle;
mod organize;
mod remit;
mod requests;
mod samples;
mod scheduled;
mod turns;
mod view;

pub(crate) use backlog::give_replies;
pub(crate) use effects::{revoke_unauthorized, said_in};
use history::Entry;
pub(crate) use history::numbered_messages;
pub use history::{ListMessages, Message, MessageKind};
pub(crate) use lifecycle::News;
pub(crate) use lifecycle::WorkEvent;
pub use organize::{Adjust, Organize, Organized, Undo};
use quittance_engine::{
    CommandState, Failure, Fingerprint, Refusal, Seq, TaskId, Timestamp,
    machines::{Machine, Moment, SmolStr, Step, command::Progress},
};
pub(crate) use requests::said;
pub use requests::{Converse, RunWork, Started, WorkRef};
pub(crate) use scheduled::begin_run;
use serde::{Deserialize, Serialize};
pub(crate) use turns::{
    Request, Sender, begin_turn, begin_unattended_turn, delegate, for_events, note, submit_to_kept_task,
};
pub use view::{GetConversation, ListWork, ListWorkEvents, WorkSummary};

use crate::{is_default, lanes::Seat, provider::Source};

/// With this many turns open, further replies wait, to share a turn later.
const OPEN_TURNS: usize = 16;

crate::words! {
    /// What sort of work it is, which decides what it may do.
    pub enum WorkKind {
        /// A stand-in's conversation with its owner.
        Conversation,
        /// Work on outside events. It is confined.
        Outside,
        /// Work that a conversation handed off.
        Delegated,
        /// Work that an arrangement began.
        Scheduled,
        /// A weekly review. It can only read that week.
        Review,
        /// The owner's conversation with the leader of a project's group.
        Coordinator,
    }
}

/// One piece of work, as the engine stores it. Field names are part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Work {
    pub(crate) role: SmolStr,
    pub(crate) kind: WorkKind,
    pub(crate) title: String,
    pub(crate) created_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    remit: Option<remit::Remit>,
    /// The assignment that it is for. It has no other event, so revoking that ends it and nothing else.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) assignment: Option<Seq>,
    /// Set by its first turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) task_id: Option<TaskId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) group: Group,
    /// Rises with each turn, question and regrouping.
    pub(crate) revision: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    turns: Vec<Turn>,
    /// The rows of the replies that wait for a turn.
    #[serde(default, skip_serializing_if = "is_default")]
    backlog: std::ops::Range<u64>,
    /// How its latest turn ended.
    #[serde(default, skip_serializing_if = "is_default")]
    ended: Option<CommandState>,
    #[serde(default, skip_serializing_if = "is_default")]
    error: Option<Failure>,
    #[serde(default, skip_serializing_if = "is_default")]
    log: history::Log,
    /// The command with the owner's latest message, unless they have cancelled it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) request: Option<Seq>,
    /// What the owner sent to its task, up to this command, was cancelled with the work.
    #[serde(default, skip_serializing_if = "is_default")]
    stopped_at: Option<Seq>,
    /// The turns that results have begun since then.
    #[serde(default, skip_serializing_if = "is_default")]
    unprompted_turns: usize,
}

/// The events that belong to some work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub(crate) events: usize,
    /// Every source whose text it has had, or was given to read. Moving an event out takes nothing back from its agent.
    pub(crate) sources: Vec<Source>,
    /// Whether it came of a batch that had events from a connection that asks before acting.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) asks_first: bool,
}

/// A command that is not over, with the answers that carry it on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    command: Seq,
    progress: Progress,
    cause: Cause,
    #[serde(default, skip_serializing_if = "is_default")]
    events: Vec<Seq>,
    #[serde(default, skip_serializing_if = "is_default")]
    seat: Option<Seat>,
    /// How many messages there were at its launch.
    #[serde(default, skip_serializing_if = "is_default")]
    heard: u64,
    /// The configuration of the leader that it was sent to.
    #[serde(default, skip_serializing_if = "is_default")]
    leader: Option<Fingerprint>,
    /// The wait that its owner was last told of, with the answer that had come to it.
    #[serde(default, skip_serializing_if = "is_default")]
    told: Option<(CommandState, Option<Seq>)>,
}

/// On whose word a turn runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Cause {
    Owner,
    /// That of its events' connections.
    Events,
    /// That of a conversation, or of a caller's own automation.
    Agent,
    Result,
    /// That of this run of an arrangement.
    Run(Seq),
    Continuation {
        machine: Seq,
        request: Seq,
    },
}

impl Work {
    fn new(role: SmolStr, kind: WorkKind, title: String, created_at: Timestamp) -> Self {
        Self {
            role,
            kind,
            title,
            created_at,
            remit: None,
            assignment: None,
            task_id: None,
            group: Group::default(),
            revision: 0,
            turns: Vec::new(),
            backlog: 0..0,
            ended: None,
            error: None,
            log: history::Log::default(),
            request: None,
            stopped_at: None,
            unprompted_turns: 0,
        }
    }

    pub(crate) fn is_asking(&self) -> bool {
        self.has_turn(CommandState::AwaitingUser)
    }

    fn is_full(&self) -> bool {
        self.turns.len() >= OPEN_TURNS
    }

    /// The owner's latest request, if that is what the turn which this command began is serving.
    pub(crate) fn request_of(&self, command: Seq) -> Option<Seq> {
        self.request.filter(|&request| request <= command)
    }

    /// The sources that it is limited to. A conversation has all of its stand-in's.
    pub(crate) fn own_sources(&self) -> Option<&[Source]> {
        (self.kind != WorkKind::Conversation).then_some(&self.group.sources)
    }

    fn has_turn(&self, state: CommandState) -> bool {
        self.turns.iter().any(|turn| turn.progress.state == state)
    }

    fn turn(&self, command: Seq) -> Option<&Turn> {
        self.turns.iter().find(|turn| turn.command == command)
    }
}

impl Group {
    /// With these events' sources as well.
    fn with(&self, sources: &[Source], events: usize, asks_first: bool) -> Self {
        let all = self.sources.iter().chain(sources).cloned().collect::<std::collections::BTreeSet<_>>();
        Self {
            events: self.events + events,
            sources: all.into_iter().collect(),
            asks_first: self.asks_first || asks_first,
        }
    }

    fn without(&self, events: usize) -> Self {
        Self { events: self.events.saturating_sub(events), ..self.clone() }
    }
}

/// The states of open turns, the one that most needs a person first.
const OPEN_STATES: [CommandState; 5] = {
    use CommandState::*;
    [RecoveryRequired, AwaitingUser, Started, Dispatching, Queued]
};

impl Machine for Work {
    const KIND: &'static str = "work";
    const VERSION: u32 = 1;
    const TIMER: Option<WorkEvent> = Some(WorkEvent::Erase);

    type Event = WorkEvent;
    type Effect = lifecycle::Effect;

    fn step(&self, event: &WorkEvent, _: Moment) -> Result<Step<Self>, Refusal> {
        self.take(event)
    }

    fn state_name(&self) -> &str {
        OPEN_STATES.into_iter().find(|&state| self.has_turn(state)).or(self.ended).map_or("new", CommandState::name)
    }

    fn is_busy(&self) -> bool {
        self.kind == WorkKind::Conversation || self.turns.iter().any(|turn| turn.progress.state.is_pending())
    }

    fn cause(event: &WorkEvent) -> &'static str {
        event.name()
    }

    fn is_finished(&self) -> bool {
        !self.kind.is_a_chat() && self.turns.is_empty()
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.log.erase_at()
    }

    fn subject(&self) -> Vec<(&'static str, SmolStr)> {
        let task = self.task_id.as_ref().map(|id| ("taskId", id.as_str().into()));
        [("roleId", self.role.clone())].into_iter().chain(task).collect()
    }
}
