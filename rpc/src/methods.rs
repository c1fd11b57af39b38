//! Every method, once. The server, the client and the OpenRPC document are all made from this list.

use quittance_engine::{
    BackupReport, Engine, Json, NewCommand, NewToken, OutputPage, PruneReport, Receipt, Result, Task, Token, ToolList,
    read::{Audit, Changes, MachineDetail, MachineSummary, OpenQuestion, Page, TranscriptItem},
    request as params,
    workers::{Acknowledgements, Deliveries},
};
use quittance_workflows::{
    api as workflows,
    arrangement::{api as arrangements, protocol as arrangement},
    protocol as workflow,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Subscribes to the owner's changes, over WebSocket.
pub const SUBSCRIBE: &str = "runtime.changes.subscribe";
/// Carries one change to a subscriber.
pub const CHANGE: &str = "runtime.changes.change";
/// Ends a subscription.
pub const UNSUBSCRIBE: &str = "runtime.changes.unsubscribe";
/// Subscribes to a task's transcript, over WebSocket.
pub const SUBSCRIBE_TRANSCRIPT: &str = "runtime.tasks.transcript.subscribe";
/// Carries one new or changed item to a subscriber.
pub const TRANSCRIPT_ITEM: &str = "runtime.tasks.transcript.item";
/// Ends a subscription to a transcript.
pub const UNSUBSCRIBE_TRANSCRIPT: &str = "runtime.tasks.transcript.unsubscribe";
/// Returns the OpenRPC document.
pub const DISCOVER: &str = "rpc.discover";
/// Asks a host that stands in for a server to give up the data folder.
pub const YIELD: &str = "executor.host.yield";

const CAPABILITIES: [&str; 3] =
    ["runtime.command-receipts-v1", "runtime.coordination-arrangements-v1", "runtime.workflows-v1"];

/// One method: its name, its types and the engine call behind it.
pub trait Method: 'static {
    /// Its name on the wire.
    const NAME: &'static str;
    /// What it does, in a line.
    const SUMMARY: &'static str;
    /// Its parameters, besides `userId`.
    type Params: Serialize + DeserializeOwned + JsonSchema + Send + Sync;
    /// Its result.
    type Output: Serialize + DeserializeOwned + JsonSchema + Clone + Send;

    /// Answers it.
    fn call(engine: Engine, params: Self::Params) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// Something to be done for each method.
pub(crate) trait Visitor {
    fn visit<M: Method>(&mut self);
}

macro_rules! methods {
    ($(
        #[doc = $summary:literal]
        $method:ident = $name:literal, |$engine:pat_param, $params:ident: $input:ty| -> $output:ty $body:block
    )*) => {
        $(
            #[doc = $summary]
            pub struct $method;

            impl Method for $method {
                const NAME: &'static str = $name;
                const SUMMARY: &'static str = $summary.trim_ascii();
                type Params = $input;
                type Output = $output;

                async fn call($engine: Engine, $params: $input) -> Result<$output> $body
            }
        )*

        pub(crate) fn visit_all(visitor: &mut impl Visitor) {
            $(visitor.visit::<$method>();)*
        }
    };
}

methods! {
    /// Says what this server can do.
    Describe = "executor.protocol.describe", |_, _none: NoParams| -> Description {
        Ok(Description { capabilities: CAPABILITIES.map(Into::into).into(), version: env!("CARGO_PKG_VERSION").into() })
    }
    /// Accepts a command, and makes its task if that is new.
    Create = "runtime.tasks.create", |engine, command: NewCommand| -> Receipt { engine.create(command).await }
    /// Accepts a command for a task that exists.
    SendCommand = "runtime.tasks.send", |engine, command: NewCommand| -> Receipt { engine.send(command).await }
    /// Gives a command's receipt.
    GetCommand = "runtime.tasks.commands.get", |engine, request: params::GetCommand| -> Receipt {
        engine.receipt(request).await
    }
    /// Lists receipts, newest first.
    ListCommands = "runtime.tasks.commands.list", |engine, request: params::ListCommands| -> Page<Receipt> {
        engine.commands(request).await
    }
    /// Gives a command's live output after a cursor. The last page carries the receipt.
    GetOutput = "runtime.tasks.commands.output", |engine, request: params::GetOutput| -> OutputPage {
        engine.output(request).await
    }
    /// Asks that a command stop. It is cancelled once its runner confirms.
    Cancel = "runtime.tasks.commands.cancel", |engine, command: params::CommandRef| -> Receipt {
        engine.cancel(command).await
    }
    /// Abandons a command whose outcome is unknown, or releases one that a restore made unknown.
    Resolve = "runtime.tasks.commands.resolve", |engine, request: params::Resolve| -> Receipt {
        engine.resolve(request).await
    }
    /// Gives a page of a task's transcript, ascending. The first is the newest, and its cursor goes back.
    Transcript = "runtime.tasks.transcript", |engine, request: params::GetTranscript| -> Page<TranscriptItem> {
        engine.transcript(request).await
    }
    /// Lists the questions that wait for a person.
    ListQuestions = "runtime.questions.list", |engine, request: params::ListQuestions| -> Page<OpenQuestion> {
        engine.questions(request).await
    }
    /// Takes commands for a worker.
    Poll = "runtime.workers.poll", |engine, request: params::Poll| -> Deliveries { engine.poll(request).await }
    /// Takes a worker's reports.
    Report = "runtime.workers.report", |engine, request: params::Reports| -> Acknowledgements { engine.report(request).await }
    /// Lists the tools of an attempt that is at work.
    ListTools = "runtime.tools.list", |engine, request: params::ListTools| -> ToolList { engine.tools(request).await }
    /// Calls a tool of an attempt that is at work, and gives what it returns.
    CallTool = "runtime.tools.call", |engine, request: params::CallTool| -> Json { engine.call_tool(request).await }
    /// Starts a workflow, unless that id has been started with the same input.
    StartWorkflow = "runtime.workflows.start", |engine, request: workflow::StartWorkflow| -> workflow::WorkflowReceipt {
        workflows::start(&engine, request).await
    }
    /// Gives a workflow's receipt.
    GetWorkflow = "runtime.workflows.get", |engine, request: workflow::GetWorkflow| -> workflow::WorkflowReceipt {
        workflows::get(&engine, request).await
    }
    /// Lists workflows, newest first.
    ListWorkflows = "runtime.workflows.list", |engine, request: workflow::ListWorkflows| -> Page<workflow::WorkflowReceipt> {
        workflows::list(&engine, request).await
    }
    /// Lists what a workflow has begun, oldest first.
    ListSteps = "runtime.workflows.steps", |engine, request: workflow::ListSteps| -> Page<workflow::StepSummary> {
        workflows::steps(&engine, request).await
    }
    /// Gives a workflow a signal, which is kept until it is waited for.
    SignalWorkflow = "runtime.workflows.signal", |engine, request: workflow::SignalWorkflow| -> workflow::WorkflowReceipt {
        workflows::signal(&engine, request).await
    }
    /// Stops a workflow's steps and children, and then undoes those that settled.
    CancelWorkflow = "runtime.workflows.cancel", |engine, request: workflow::WorkflowRef| -> workflow::WorkflowReceipt {
        workflows::cancel(&engine, request).await
    }
    /// Runs a stalled workflow's body again.
    ResumeWorkflow = "runtime.workflows.resume", |engine, request: workflow::WorkflowRef| -> workflow::WorkflowReceipt {
        workflows::resume(&engine, request).await
    }
    /// Takes what a workflow's body in a worker has begun, and gives the next outcome that it waits for.
    AdvanceWorkflow = "runtime.workflows.advance", |engine, request: workflow::Advance| -> workflow::Advanced {
        workflows::advance(&engine, request).await
    }
    /// Puts a command on a schedule, unless that id has the same definition already.
    CreateAutomation = "runtime.automations.create", |engine, request: arrangement::OneAutomation| -> arrangement::OneAutomation {
        arrangements::create(&engine, request.automation).await.map(Into::into)
    }
    /// Replaces an automation's definition, and cancels its runs that have not begun.
    UpdateAutomation = "runtime.automations.update", |engine, request: arrangement::OneAutomation| -> arrangement::OneAutomation {
        arrangements::update(&engine, request.automation).await.map(Into::into)
    }
    /// Gives one automation.
    GetAutomation = "runtime.automations.get", |engine, request: arrangement::AutomationRef| -> arrangement::OneAutomation {
        arrangements::get(&engine, request).await.map(Into::into)
    }
    /// Lists automations, newest first.
    ListAutomations = "runtime.automations.list", |engine, request: arrangement::ListAutomations| -> Page<arrangement::Automation> {
        arrangements::list(&engine, request).await
    }
    /// Pauses or resumes an automation.
    ToggleAutomation = "runtime.automations.toggle", |engine, request: arrangement::Toggle| -> arrangement::OneAutomation {
        arrangements::toggle(&engine, request).await.map(Into::into)
    }
    /// Deletes an automation. Its runs that have begun go on.
    DeleteAutomation = "runtime.automations.delete", |engine, request: arrangement::DeleteAutomation| -> arrangement::Deleted {
        arrangements::delete(&engine, request).await
    }
    /// Makes a run outside an automation's schedule.
    RunAutomation = "runtime.automations.run_now", |engine, request: arrangement::RunNow| -> arrangement::OneRun {
        Ok(arrangement::OneRun { run: arrangements::run_now(&engine, request).await? })
    }
    /// Makes a run for each past slot of a range that has not run.
    BackfillAutomation = "runtime.automations.backfill", |engine, request: arrangement::Backfill| -> arrangement::Backfilled {
        arrangements::backfill(&engine, request).await
    }
    /// Says when a schedule would run.
    PreviewSchedule = "runtime.automations.preview", |engine, request: arrangement::Preview| -> arrangement::Times {
        engine.read(move |_, _| arrangements::preview(request)).await
    }
    /// Lists an automation's runs, newest first.
    ListRuns = "runtime.automation_runs.list", |engine, request: arrangement::ListRuns| -> Page<arrangement::Run> {
        arrangements::runs(&engine, request).await
    }
    /// Makes a token for a user or a worker.
    CreateToken = "runtime.tokens.create", |engine, request: params::CreateToken| -> NewToken {
        engine.create_token(request).await
    }
    /// Lists the valid tokens.
    ListTokens = "runtime.tokens.list", |engine, request: params::ListTokens| -> Page<Token> { engine.tokens(request).await }
    /// Revokes a token.
    RevokeToken = "runtime.tokens.revoke", |engine, token: params::TokenRef| -> Token { engine.revoke_token(token.id).await }
    /// Lists tasks, newest first.
    ListTasks = "runtime.tasks.list", |engine, request: params::ListTasks| -> Page<Task> { engine.tasks(request).await }
    /// Gives one task.
    GetTask = "runtime.tasks.get", |engine, task: params::TaskRef| -> Task { engine.task(task.task_id).await }
    /// Gives a task a new title.
    RenameTask = "runtime.tasks.rename", |engine, request: params::RenameTask| -> Task {
        engine.rename_task(request.task_id, request.title).await
    }
    /// Moves a task to the archived list.
    ArchiveTask = "runtime.tasks.archive", |engine, task: params::TaskRef| -> Task { engine.archive_task(task.task_id).await }
    /// Brings a task back from the archived list.
    RestoreTask = "runtime.tasks.restore", |engine, task: params::TaskRef| -> Task { engine.restore_task(task.task_id).await }
    /// Deletes a task with no unfinished command. Its results go, and its ids stay spent.
    DeleteTask = "runtime.tasks.delete", |engine, task: params::TaskRef| -> Task { engine.delete_task(task.task_id).await }
    /// Writes a consistent, encrypted backup to a file on the host.
    Backup = "runtime.store.backup", |engine, request: params::Backup| -> BackupReport { engine.backup(request).await }
    /// Reads the whole store, and fails if it is damaged.
    Verify = "runtime.store.verify", |engine, _none: NoParams| -> Audit { engine.verify().await }
    /// Drops old results and history. Their ids stay spent.
    Prune = "runtime.store.prune", |engine, request: params::Prune| -> PruneReport { engine.prune(request).await }
    /// Lists machines of any kind, newest first.
    ListMachines = "runtime.machines.list", |engine, request: params::ListMachines| -> Page<MachineSummary> {
        engine.machines(request).await
    }
    /// Gives a machine and its history.
    GetMachine = "runtime.machines.get", |engine, request: params::GetMachine| -> MachineDetail {
        engine.machine(request).await
    }
    /// Gives the owner's transitions after a cursor, in order and without gaps.
    ListChanges = "runtime.changes.list", |engine, request: params::ListChanges| -> Changes { engine.changes(request).await }
}

/// The parameters of a method that has none.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoParams {}

/// The parameters of [`SUBSCRIBE`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Subscribe {
    /// A change's `cursor`, or `start` for all that is kept. Without it the feed begins now.
    pub after: Option<String>,
}

/// What a server can do.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Description {
    /// The parts of the protocol that it speaks.
    pub capabilities: Vec<String>,
    /// Its version.
    pub version: String,
}
