//! The parameters of the engine's methods. Over RPC they are the same fields in camelCase.

use std::{collections::BTreeMap, fmt, num::NonZeroU64};

use quittance_machines::{SmolStr, present, transcript::Item};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, Caller, CommandId, CommandState, Decision, Failure, Fingerprint, Json, Labels, Native, Question, Receipt,
    Retry, RuntimeName, TaskId, Timestamp, TraceParent,
    workers::{AttemptSecret, ReportedState},
};

macro_rules! requests {
    ($($request:item)*) => {$(
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $request
    )*};
}

requests! {
    /// A command to be run at most once.
    ///
    /// ```
    /// use quittance_engine::{Json, NewCommand, Retry};
    ///
    /// let plain = NewCommand::new("report", "2030-01", "worker:pdf", Json::string("January"));
    /// let patient = NewCommand { retry: Some(Retry::attempts(5)), idempotent: true, ..plain };
    /// ```
    pub struct NewCommand {
        /// Its task.
        pub task_id: TaskId,
        /// Its id. Without one, an id is made up and a repeated request runs again.
        pub command_id: Option<CommandId>,
        /// Its runner. In a task that exists it defaults to the task's.
        pub runtime: Option<RuntimeName>,
        /// What the runner is given. Only an answer goes without.
        #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
        pub input: Option<Json>,
        /// Answers an open question of the task, in place of `input`.
        pub answer: Option<Answer>,
        /// Adds its input to the task's running turn, in place of waiting for its own.
        #[serde(default)]
        pub steer: bool,
        /// Replaces the task's latest turn, which this command began.
        pub supersedes: Option<CommandId>,
        /// A name for people. It defaults to the task's, and names a new task.
        pub title: Option<String>,
        /// The caller's own tags.
        #[serde(default)]
        pub labels: Labels,
        /// Given to the runner, left out of the fingerprint, and never returned.
        #[serde(default)]
        pub secrets: Secrets,
        /// Holds the reply this long at most, while the command is queued, dispatching or started.
        pub wait_ms: Option<u64>,
        /// The earliest launch.
        pub not_before: Option<Timestamp>,
        /// Higher goes first among its owner's tasks.
        #[serde(default)]
        pub priority: i32,
        /// How long an attempt may run before its runner is asked to stop.
        pub timeout_ms: Option<NonZeroU64>,
        /// Repeats a failure that the work itself reported.
        pub retry: Option<Retry>,
        /// Allows another attempt after one that was cut off or lost.
        #[serde(default)]
        pub idempotent: bool,
        /// No person asked for it.
        #[serde(default)]
        pub automatic: bool,
        /// The caller's W3C trace context, which the work is given. It is outside the fingerprint.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub traceparent: Option<TraceParent>,
    }

    /// Names one command.
    #[derive(PartialEq, Eq)]
    pub struct CommandRef {
        /// Its task.
        pub task_id: TaskId,
        /// Its id.
        pub command_id: CommandId,
    }

    /// Asks for a receipt.
    pub struct GetCommand {
        /// Its task.
        pub task_id: TaskId,
        /// Its id.
        pub command_id: CommandId,
        /// Holds the reply this long at most, while the command is queued, dispatching or started.
        pub wait_ms: Option<u64>,
    }

    /// Asks for a running command's output.
    pub struct GetOutput {
        /// Its task.
        pub task_id: TaskId,
        /// Its id.
        pub command_id: CommandId,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// Holds the reply this long at most, while there is nothing new.
        pub wait_ms: Option<u64>,
    }

    /// Asks for receipts, newest first.
    #[derive(Default)]
    pub struct ListCommands {
        /// Only this task's.
        pub task_id: Option<TaskId>,
        /// Only those in this state.
        pub state: Option<CommandState>,
        /// Only this runner's.
        pub runtime: Option<RuntimeName>,
        /// Only those that have all of these labels.
        #[serde(default)]
        pub labels: Labels,
        /// Only those accepted at this instant or later.
        pub since: Option<Timestamp>,
        /// Only those accepted before this instant.
        pub until: Option<Timestamp>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// An owner's decision on an unknown outcome.
    pub struct Resolve {
        /// Its task.
        pub task_id: TaskId,
        /// Its id.
        pub command_id: CommandId,
        /// The receipt's `commandFingerprint`, as the owner saw it.
        pub expected_fingerprint: Fingerprint,
        /// The receipt's `native`, as the owner saw it.
        pub expected_native: Option<Native>,
        /// What they decided.
        pub decision: Decision,
        /// Makes the request safe to repeat.
        pub request_id: String,
        /// Their own words.
        pub note: Option<String>,
    }

    /// Names one task.
    pub struct TaskRef {
        /// Its id.
        pub task_id: TaskId,
    }

    /// Names one runner.
    pub struct RunnerRef {
        /// Its runtime.
        pub runtime: RuntimeName,
    }

    /// Asks what is paused.
    #[derive(Default)]
    pub struct ListPauses {
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most tasks; 100 by default.
        pub limit: Option<usize>,
    }

    /// Gives a task a new title.
    pub struct RenameTask {
        /// Its id.
        pub task_id: TaskId,
        /// The title.
        pub title: String,
    }

    /// Asks for tasks, newest first.
    #[derive(Default)]
    pub struct ListTasks {
        /// The archived tasks in place of the others.
        #[serde(default)]
        pub archived: bool,
        /// Only those whose first command was for this runner.
        pub runtime: Option<RuntimeName>,
        /// Only those made at this instant or later.
        pub since: Option<Timestamp>,
        /// Only those made before this instant.
        pub until: Option<Timestamp>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// Asks for machines, newest first.
    #[derive(Default)]
    pub struct ListMachines {
        /// Only those of this kind.
        pub kind: Option<String>,
        /// Only those in this state.
        pub state: Option<String>,
        /// Only those made at this instant or later.
        pub since: Option<Timestamp>,
        /// Only those made before this instant.
        pub until: Option<Timestamp>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// Asks for what needs a person, newest first.
    #[derive(Default)]
    pub struct ListAttention {
        /// Only those with this concern.
        pub concern: Option<quittance_machines::Concern>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// Names a policy.
    pub struct PolicyRef {
        /// A receipt's `policy`.
        pub revision: String,
    }

    /// Asks for owners, in order.
    #[derive(Default)]
    pub struct ListOwners {
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// Asks for a machine and its history.
    pub struct GetMachine {
        /// Its kind.
        pub kind: String,
        /// Its id, as lists give it.
        pub id: String,
        /// How many of its latest steps to give; 10,000 by default, and at most.
        pub history_limit: Option<usize>,
    }

    /// Asks for open questions, newest command first.
    #[derive(Default)]
    pub struct ListQuestions {
        /// Only this task's.
        pub task_id: Option<TaskId>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most commands whose questions are given; 100 by default.
        pub limit: Option<usize>,
    }

    /// Asks for a page of a task's transcript.
    pub struct GetTranscript {
        /// The task.
        pub task_id: TaskId,
        /// The `nextCursor` of the page after. Without it, the newest page.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// A worker's offer to take commands.
    pub struct Poll {
        /// Its runtime, `worker:NAME`.
        pub runtime: RuntimeName,
        /// The most commands; 1 by default.
        pub max: Option<usize>,
        /// Holds the reply this long at most, while there are none.
        pub wait_ms: Option<u64>,
    }

    /// What a worker has to tell.
    pub struct Reports {
        /// They are taken in order.
        pub reports: Vec<Report>,
    }

    /// Asks for a running command's tools.
    pub struct ListTools {
        /// The delivery's `attempt`, or a program's `QUITTANCE_ATTEMPT`.
        pub attempt: AttemptSecret,
    }

    /// Calls one of a running command's tools.
    pub struct CallTool {
        /// The delivery's `attempt`, or a program's `QUITTANCE_ATTEMPT`.
        pub attempt: AttemptSecret,
        /// The tool.
        pub name: SmolStr,
        /// What its `inputSchema` describes; `{}` by default.
        pub arguments: Option<Json>,
    }

    /// A worker's word on one attempt.
    pub struct Report {
        /// The delivery's `attempt`.
        pub attempt: AttemptSecret,
        /// Where the attempt stands.
        pub state: ReportedState,
        /// What the work returned.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub result: Option<Json>,
        /// Why it failed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub error: Option<Failure>,
        /// What it asks, with `awaiting_user`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub questions: Vec<Question>,
        /// Items for the task's transcript.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub items: Vec<Item>,
    }

    /// Asks for a new token.
    pub struct CreateToken {
        /// What its holder may do.
        pub caller: Caller,
        /// A name for people.
        pub name: Option<String>,
    }

    /// Names one token.
    pub struct TokenRef {
        /// Its id, as lists give it.
        pub id: String,
    }

    /// Asks for tokens.
    #[derive(Default)]
    pub struct ListTokens {
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// Asks for a backup.
    pub struct Backup {
        /// Where the host writes it, as an absolute path. Only an earlier backup there is replaced.
        pub path: std::path::PathBuf,
    }

    /// Drops old results and history.
    pub struct Prune {
        /// Only of what has been finished for this long.
        pub older_than_ms: u64,
        /// Every owner's, in place of the selected one's.
        #[serde(default)]
        pub all_users: bool,
    }

    /// Asks for the owner's transitions, oldest first.
    #[derive(Default)]
    pub struct ListChanges {
        /// A change's `cursor`, or `start` for all that is kept. Without it the feed begins now.
        pub after: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
        /// Holds the reply this long at most, while there is nothing new.
        pub wait_ms: Option<u64>,
    }
}

impl NewCommand {
    /// A command with every option at its default.
    pub fn new(
        task_id: impl Into<TaskId>,
        command_id: impl Into<CommandId>,
        runtime: impl Into<RuntimeName>,
        input: Json,
    ) -> Self {
        Self {
            task_id: task_id.into(),
            command_id: Some(command_id.into()),
            runtime: Some(runtime.into()),
            input: Some(input),
            answer: None,
            steer: false,
            supersedes: None,
            title: None,
            labels: Labels::new(),
            secrets: Secrets::default(),
            wait_ms: None,
            not_before: None,
            priority: 0,
            timeout_ms: None,
            retry: None,
            idempotent: false,
            automatic: false,
            traceparent: None,
        }
    }

    /// A command that carries an answer. Give it to [`Engine::send`](crate::Engine::send).
    pub fn answer(task_id: impl Into<TaskId>, command_id: impl Into<CommandId>, answer: Answer) -> Self {
        Self { runtime: None, input: None, answer: Some(answer), ..Self::new(task_id, command_id, "", Json::null()) }
    }
}

impl CommandRef {
    /// The command `command_id` of the task `task_id`.
    pub fn new(task_id: impl Into<TaskId>, command_id: impl Into<CommandId>) -> Self {
        Self { task_id: task_id.into(), command_id: command_id.into() }
    }
}

impl From<CommandRef> for GetCommand {
    fn from(CommandRef { task_id, command_id }: CommandRef) -> Self {
        Self { task_id, command_id, wait_ms: None }
    }
}

impl Resolve {
    /// Abandons the very execution that `receipt` shows.
    pub fn abandon(receipt: &Receipt, request_id: impl Into<String>) -> Self {
        Self {
            task_id: receipt.task_id.clone(),
            command_id: receipt.command_id.clone(),
            expected_fingerprint: receipt.command_fingerprint,
            expected_native: receipt.native.clone(),
            decision: Decision::Abandon,
            request_id: request_id.into(),
            note: None,
        }
    }
}

/// Named strings that a runner needs and nobody may read back.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Secrets(pub BTreeMap<String, String>);

impl Secrets {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The size of their names and values together.
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(name, value)| name.len() + value.len()).sum()
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secrets({})", self.0.len())
    }
}

impl GetMachine {
    /// Asks for it with all of its history.
    pub fn new(kind: impl Into<String>, id: impl Into<String>) -> Self {
        Self { kind: kind.into(), id: id.into(), history_limit: None }
    }
}
