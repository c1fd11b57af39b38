//! What passes between the host and a Router.

use std::fmt;

use quittance_engine::{CommandId, Error, OwnerId, TaskId, Timestamp, machines::SmolStr};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Id;

/// What one Router plans for: `personal:<user>` or `arrangements:<user>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum ContextId {
    /// The events from a user's connections.
    Personal(OwnerId),
    /// The due runs of their stand-ins' arrangements.
    Arrangements(OwnerId),
}

crate::messages! {
    /// Names a context.
    pub struct ContextRef {
        /// Its id.
        pub context_id: ContextId,
    }

    /// A user's contexts.
    pub struct Contexts {
        /// Each of them.
        pub contexts: Vec<ContextSummary>,
        /// What keeps any from going on.
        pub errors: Vec<ContextError>,
    }

    /// A context in a list.
    pub struct ContextSummary {
        /// Its id.
        pub id: ContextId,
        /// Changes with the settings, and with each wake.
        pub revision: String,
        /// Whether any stand-in is enabled.
        pub enabled: bool,
        /// Whether events wait for a plan.
        pub needs_processing: bool,
    }

    /// What keeps a context from going on.
    pub struct ContextError {
        /// Which one.
        pub context_id: ContextId,
        /// For programs.
        pub code: Hindrance,
        /// For people.
        pub message: String,
    }

    /// Asks for a snapshot, which replaces the one before.
    pub struct TakeSnapshot {
        /// Of which context.
        pub context_id: ContextId,
        /// The revision that `contexts` gave. With any other the reply is `skip`.
        pub revision: Option<String>,
    }

    /// All that a plan may use. It holds no event's text.
    pub struct Snapshot {
        /// Names it in a commit.
        pub id: SmolStr,
        /// Its context.
        pub context: Context,
        /// When it was taken.
        pub now: Timestamp,
        /// Whether the owner has asked that no window be waited for.
        pub force: bool,
        /// The oldest that can be routed now, with a fair share from each source.
        pub events: Vec<Fact>,
    }

    /// A context as a snapshot saw it.
    #[schemars(rename = "SnapshotContext")]
    pub struct Context {
        /// Its id.
        pub id: ContextId,
        /// Its revision.
        pub revision: String,
        /// Whether any stand-in is enabled.
        pub enabled: bool,
    }

    /// What a Router knows of an event.
    #[schemars(rename = "SnapshotEvent")]
    pub struct Fact {
        /// Its record.
        pub id: Id,
        /// What sort it is.
        pub kind: FactKind,
        /// The same for all events of one source and role. For a run, its automation's id.
        pub source_key: SmolStr,
        /// When it was stored.
        pub received_at: Timestamp,
        /// It may not be routed before this.
        pub not_before: Timestamp,
        /// Whether its connection waits for a window.
        pub processing_mode: ProcessingMode,
        /// Whether it stays pending until a plan takes it.
        pub requires_action: bool,
        /// The work that it is a verified reply to.
        pub binding: Option<Binding>,
        /// Set if it may become work with no assessment.
        pub dispatch: Option<Dispatch>,
        /// Whether it is a due run, which only `dispatch_arrangement` takes.
        #[serde(default, skip_serializing_if = "crate::is_default")]
        pub arrangement: bool,
    }

    /// Work that an event replies to.
    #[schemars(rename = "WorkBinding")]
    pub struct Binding {
        /// Which work.
        pub work_id: Id,
        /// Changes with each of its turns and questions.
        pub revision: String,
        /// Whether it has a question open.
        pub awaiting_user: bool,
    }

    /// Who may have an event directly.
    pub struct Dispatch {
        /// That stand-in.
        pub role_id: SmolStr,
    }

    /// A plan for one snapshot.
    pub struct Commit {
        /// The snapshot's context.
        pub context_id: ContextId,
        /// The snapshot.
        pub snapshot_id: SmolStr,
        /// What to do, with each event in one at most.
        pub actions: Vec<Action>,
        /// When the Router means to look again.
        pub next_wake_at: Option<Timestamp>,
        /// Added to the prompt of the assessments that it begins.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub assessment_instructions: Option<String>,
    }

    /// What a commit did. A replay gets the same.
    pub struct CommitReceipt {
        /// Always true.
        pub accepted: bool,
        /// Its snapshot.
        pub snapshot_id: SmolStr,
        /// For each action, the work or the first batch that it went to, or the run that it was for.
        pub action_ids: Vec<Id>,
    }

    /// The request is stored.
    pub struct Accepted {
        /// Always true.
        pub accepted: bool,
    }

    /// How a user's events are getting on. The fields about one batch are those of the one that most needs a person.
    #[schemars(rename = "ProcessingStatus")]
    pub struct Status {
        /// The events that wait to be routed.
        pub pending_count: usize,
        /// How many of those wait for the owner, since their connection is not automatic.
        pub manual_count: usize,
        /// Whether a batch is queued or running.
        pub running: bool,
        /// Whether a batch has a question open.
        pub awaiting_user: bool,
        /// That batch's task.
        pub task_id: Option<TaskId>,
        /// That batch.
        pub batch_id: Option<Id>,
        /// What keeps events from going on.
        pub error: Option<StatusError>,
        /// When a plan was last carried out.
        pub last_check_at: Option<Timestamp>,
        /// When the next is wanted.
        pub next_check_at: Option<Timestamp>,
        /// Every batch that is not finished.
        pub batches: Vec<Batch>,
    }

    /// What keeps events from going on.
    pub struct StatusError {
        /// For programs.
        pub code: Hindrance,
        /// The cause and the next step.
        pub message: String,
        /// The task of the command that it is about.
        pub task_id: Option<TaskId>,
        /// That command.
        pub command_id: Option<CommandId>,
    }

    /// A batch that is not finished.
    pub struct Batch {
        /// Its id.
        pub batch_id: Id,
        /// The stand-in that assesses it.
        pub role_id: SmolStr,
        /// Its machine's state.
        pub state: SmolStr,
        /// How many events it began with.
        pub event_count: usize,
        /// Its command's task.
        pub task_id: TaskId,
        /// Its command.
        pub command_id: CommandId,
    }
}

crate::words! {
    /// The sorts of event.
    pub enum FactKind {
        /// An Issue was assigned to the user.
        Assignment,
        /// It came from a connection.
        Connection,
        /// A calendar entry fell due.
        Calendar,
        /// It is a run of an arrangement.
        ScheduleDue,
    }

    /// How a connection's events are timed.
    pub enum ProcessingMode {
        /// At once.
        Immediate,
        /// When the window ends.
        Silent,
    }

    /// The sorts of thing that keep events from going on, the gravest first.
    #[derive(PartialOrd, Ord)]
    pub enum Hindrance {
        /// A batch's outcome is unknown.
        CoordinationRecoveryRequired,
        /// A batch has failed, or a plan could not be carried out.
        CoordinationFailed,
        /// A batch was cancelled.
        CoordinationStopped,
        /// The settings changed while a batch ran.
        StaleContext,
    }
}

/// A snapshot, or the word that there is none to take.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Snapshotted {
    /// The context is disabled, or at another revision.
    Skipped {
        /// Always true.
        skip: bool,
    },
    /// The snapshot.
    Taken(Snapshot),
}

/// One step of a plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", rename_all_fields = "camelCase", deny_unknown_fields)]
#[schemars(rename = "PlanAction")]
pub enum Action {
    /// Makes work of one event that has `dispatch`.
    DispatchWork {
        /// That event.
        event_ids: Vec<Id>,
        /// The stand-in that its `dispatch` names.
        role_id: SmolStr,
    },
    /// Gives replies to their work.
    ContinueWork {
        /// The replies.
        event_ids: Vec<Id>,
        /// The work that their `binding` names.
        work_id: Id,
        /// The revision that it names.
        work_revision: String,
    },
    /// Queues replies for their work, behind its open question.
    WaitForWork {
        /// The replies.
        event_ids: Vec<Id>,
        /// The work that their `binding` names.
        work_id: Id,
    },
    /// Starts one due run or, if that would have to wait, marks it as needing attention.
    DispatchArrangement {
        /// That run.
        event_ids: Vec<Id>,
    },
    /// Makes a batch for each stand-in that has any of these events. A plan has one at most.
    Assess {
        /// The events.
        event_ids: Vec<Id>,
    },
}

impl Action {
    /// The events that it takes.
    pub fn event_ids(&self) -> &[Id] {
        let (Self::DispatchWork { event_ids, .. }
        | Self::ContinueWork { event_ids, .. }
        | Self::WaitForWork { event_ids, .. }
        | Self::DispatchArrangement { event_ids }
        | Self::Assess { event_ids }) = self;
        event_ids
    }
}

impl ContextId {
    /// Whose it is.
    pub fn owner(self) -> OwnerId {
        let (Self::Personal(owner) | Self::Arrangements(owner)) = self;
        owner
    }

    /// Whose it is, if it is a personal one. The others have no windows or batches.
    pub fn personal(self) -> Result<OwnerId, Error> {
        match self {
            Self::Personal(owner) => Ok(owner),
            Self::Arrangements(_) => {
                Err(Error::bad_request(format!("contextId {self} takes only snapshot and commit")))
            }
        }
    }
}

impl fmt::Display for ContextId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Personal(owner) => write!(f, "personal:{owner}"),
            Self::Arrangements(owner) => write!(f, "arrangements:{owner}"),
        }
    }
}

impl From<ContextId> for String {
    fn from(id: ContextId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for ContextId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        match text.split_once(':').map(|(sort, user)| (sort, user.parse().map(OwnerId))) {
            Some(("personal", Ok(owner))) => Ok(Self::Personal(owner)),
            Some(("arrangements", Ok(owner))) => Ok(Self::Arrangements(owner)),
            _ => Err(Error::bad_request("expected personal:USER or arrangements:USER")),
        }
    }
}
