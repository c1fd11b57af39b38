//! The parameters and results of the [`api`](crate::api). Over RPC they are the same fields in camelCase.

use std::num::NonZeroU64;

use quittance_engine::{
    CommandId, Failure, Json, Retry, RuntimeName, Secrets, TaskId, Timestamp, machines::SmolStr, workers::AttemptSecret,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! requests {
    ($($request:item)*) => {$(
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $request
    )*};
}

macro_rules! results {
    ($($result:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        #[non_exhaustive]
        $result
    )*};
}

macro_rules! states {
    ($($state:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "snake_case")]
        $state
    )*};
}

requests! {
    /// A workflow to be run once.
    pub struct StartWorkflow {
        /// Its id among its owner's workflows, for ever.
        pub workflow_id: SmolStr,
        /// Where its body is: `workflow:NAME` in the host itself, or `worker:NAME`.
        pub runtime: RuntimeName,
        /// What its body is given.
        pub input: Json,
        /// Holds the reply this long at most, while it goes on by itself.
        pub wait_ms: Option<u64>,
        /// The caller's W3C trace context, for its body, steps, undos and children. A repeat keeps the first.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub traceparent: Option<quittance_engine::TraceParent>,
    }

    /// Names one workflow.
    pub struct WorkflowRef {
        /// Its id.
        pub workflow_id: SmolStr,
    }

    /// Asks for a workflow's receipt.
    pub struct GetWorkflow {
        /// Its id.
        pub workflow_id: SmolStr,
        /// Holds the reply this long at most, while it goes on by itself.
        pub wait_ms: Option<u64>,
    }

    /// Asks for workflows, newest first.
    #[derive(Default)]
    pub struct ListWorkflows {
        /// Only those in this state.
        pub state: Option<WorkflowState>,
        /// Only those started at this time or later.
        pub since: Option<Timestamp>,
        /// Only those started before this time.
        pub until: Option<Timestamp>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// Asks for what a workflow has begun, oldest first.
    pub struct ListSteps {
        /// Its id.
        pub workflow_id: SmolStr,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// A signal for a workflow.
    pub struct SignalWorkflow {
        /// Its id.
        pub workflow_id: SmolStr,
        /// What the body waits for it by. Signals of one name are taken in the order that they came.
        pub name: SmolStr,
        /// What it carries; `null` by default.
        pub value: Option<Json>,
        /// Makes the request safe to repeat.
        pub request_id: Option<SmolStr>,
    }

    /// What a body has done since it was last given an outcome. It is not safe to repeat.
    pub struct Advance {
        /// The `attempt` of the delivery that began this pass.
        pub attempt: AttemptSecret,
        /// Counts the calls of this pass from 0.
        pub round: u64,
        /// What it has begun. They are numbered from 0 through the whole pass.
        #[serde(default)]
        pub operations: Vec<NewOperation>,
        /// The names of the signals that it waits for now.
        #[serde(default)]
        pub signals: Vec<SmolStr>,
        /// How it ended, if it has.
        pub end: Option<BodyEnd>,
    }

    /// Something that a body begins. It happens once for each workflow, name and key.
    pub struct NewOperation {
        /// Its name.
        pub name: SmolStr,
        /// Tells apart those of one name.
        pub key: Option<SmolStr>,
        /// What it is.
        pub action: Action,
    }

    /// The things that a body can begin.
    pub enum Action {
        /// Run a command.
        Step(Box<NewStep>),
        /// Let time pass.
        Sleep(NewSleep),
        /// Ask a person.
        Ask(NewQuestion),
        /// Run another workflow.
        Child(NewChild),
    }

    /// A command of a workflow's. The options are those of any command.
    pub struct NewStep {
        /// Its runner.
        pub runtime: RuntimeName,
        /// What the runner is given.
        pub input: Json,
        /// Given to the runner, and never returned.
        #[serde(default)]
        pub secrets: Secrets,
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
        /// What makes up for it.
        pub undo: Option<Undo>,
    }

    /// A pause. Its end is fixed when it is first begun.
    pub struct NewSleep {
        /// How long.
        pub ms: u64,
    }

    /// A question of a workflow's. Its id is the operation's name.
    pub struct NewQuestion {
        /// What is asked.
        pub prompt: String,
        /// The only answers that it takes.
        pub options: Option<Vec<String>>,
        /// A JSON Schema that the answer must meet.
        pub schema: Option<Json>,
    }

    /// A workflow of a workflow's.
    pub struct NewChild {
        /// Where its body is.
        pub runtime: RuntimeName,
        /// What its body is given.
        pub input: Json,
        /// What makes up for it.
        pub undo: Option<Undo>,
    }

    /// A command that runs if its step has settled and the workflow then fails or is cancelled. Its input is
    /// the step's result.
    pub struct Undo {
        /// Its runner.
        pub runtime: RuntimeName,
        /// Repeats a failure that the work itself reported.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub retry: Option<Retry>,
        /// Allows another attempt after one that was cut off or lost.
        #[serde(default)]
        pub idempotent: bool,
    }

    /// How a body ended.
    pub enum BodyEnd {
        /// With this result.
        Returned(Json),
        /// With this failure, so its steps are undone.
        Failed(Failure),
        /// On a fault in its code, so the workflow waits as it is to be resumed.
        Stalled(Failure),
    }
}

results! {
    /// The durable account of one workflow.
    pub struct WorkflowReceipt {
        /// Its id.
        pub workflow_id: SmolStr,
        /// Its id among the machines of kind `workflow`.
        pub machine_id: String,
        /// Where its body is.
        pub runtime: RuntimeName,
        /// Where it stands.
        pub state: WorkflowState,
        /// When it was started.
        pub accepted_at: Timestamp,
        /// What its body returned.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub result: Option<Json>,
        /// Why it failed or stalled.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub error: Option<Failure>,
        /// The first few things that it waits for, in words.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub waiting_on: Vec<String>,
        /// The first steps that could not be undone.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub undo_errors: Vec<UndoError>,
        /// Whether retention has dropped its result and steps.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub erased: bool,
    }

    /// A step that could not be undone.
    pub struct UndoError {
        /// Its name, and its key after a `#`.
        pub step: SmolStr,
        /// What went wrong.
        pub error: Failure,
    }

    /// Something that a workflow has begun.
    pub struct StepSummary {
        /// Its name.
        pub name: SmolStr,
        /// Its key.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub key: Option<SmolStr>,
        /// What it is.
        #[serde(rename = "type")]
        pub sort: Sort,
        /// Where it stands.
        pub state: StepState,
        /// The task of a step or a question.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub task_id: Option<TaskId>,
        /// Its first command there.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub command_id: Option<CommandId>,
        /// A child's id.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub workflow_id: Option<SmolStr>,
    }

    /// The answer to an [`Advance`].
    pub struct Advanced {
        /// Give it to the body, and advance again. Without one the pass is over: drop the body, and report `settled`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub outcome: Option<Delivery>,
    }

    /// One thing that a body waited for.
    #[schemars(rename = "WorkflowOutcome")]
    pub struct Delivery {
        /// The number of the operation that has ended.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub operation: Option<u64>,
        /// Or the name of the signal that has come.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub signal: Option<SmolStr>,
        /// How it ended.
        pub state: Ending,
        /// The result, the answer or the signal's value.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub result: Option<Json>,
        /// Why it failed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub error: Option<Failure>,
    }

    /// The `context` of the delivery that begins a pass.
    pub struct PassContext {
        /// The workflow's id.
        pub workflow_id: SmolStr,
        /// What it was started with.
        pub input: Json,
        /// Whether it has neither begun nor heard anything yet.
        pub is_blank: bool,
    }
}

states! {
    /// Where a workflow stands.
    #[non_exhaustive]
    pub enum WorkflowState {
        /// Its body is running, or is due to.
        Running,
        /// Its body is out of memory until there is news.
        Waiting,
        /// The outcome of one of its commands is unknown. Only evidence or its owner moves that on.
        RecoveryRequired,
        /// Its body has a fault. It can be resumed or cancelled.
        Stalled,
        /// Its body is done with, and it waits for what that began.
        Ending,
        /// It is undoing its steps.
        Undoing,
        /// Its body returned.
        Settled,
        /// Its body failed.
        Failed,
        /// It was cancelled.
        Cancelled,
        /// Its owner gave it up after a restore, and nothing was undone.
        Abandoned,
    }

    /// How an operation or a workflow ended.
    pub enum Ending {
        /// It succeeded.
        Settled,
        /// It did not.
        Failed,
        /// It was stopped, or its question withdrawn.
        Cancelled,
        /// Its owner gave it up with the outcome unknown.
        Abandoned,
    }

    /// The sorts of operation.
    pub enum Sort {
        /// A command.
        Step,
        /// A pause.
        Sleep,
        /// A question.
        Ask,
        /// A workflow.
        Child,
    }

    /// Where an operation stands.
    pub enum StepState {
        /// It has not ended.
        Open,
        /// Its outcome is unknown.
        RecoveryRequired,
        /// It has ended.
        Ended,
    }
}

impl WorkflowState {
    /// The name in receipts, history and the store.
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::RecoveryRequired => "recovery_required",
            Self::Stalled => "stalled",
            Self::Ending => "ending",
            Self::Undoing => "undoing",
            Self::Settled => "settled",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Abandoned => "abandoned",
        }
    }

    /// Whether it goes on with no word from its owner, so that waiting for it makes sense.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Running | Self::Waiting | Self::Ending | Self::Undoing)
    }
}

impl NewStep {
    /// A step with every option at its default.
    pub fn new(runtime: RuntimeName, input: Json) -> Self {
        let secrets = Secrets::default();
        Self { runtime, input, secrets, priority: 0, timeout_ms: None, retry: None, idempotent: false, undo: None }
    }
}
