//! The methods of commands, workflows, schedules and upkeep.

use quittance_engine::{
    BackupReport, Engine, Json, NewCommand, NewToken, OutputPage, OwnerId, PolicySnapshot, ProgressReport, PruneReport,
    Receipt, Result, Task, Token, ToolList,
    read::{
        Attention, Audit, Changes, KindSummary, MachineDetail, MachineSummary, OpenQuestion, Page, Submitted,
        TranscriptItem, Why,
    },
    request as params,
    workers::{Acknowledgements, Deliveries},
};
use quittance_workflows::{
    api as workflows,
    arrangement::{api as arrangements, protocol as arrangement},
    protocol as workflow,
};

use super::{CAPABILITIES, Description, Method, NoParams, Visitor};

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
    /// Gives what an unfinished command was submitted with. Its secrets are left out.
    GetInput = "runtime.tasks.commands.input", |engine, command: params::CommandRef| -> Submitted { engine.submitted(command).await }
    /// Gives the rules that a receipt's `policy` names.
    GetPolicy = "runtime.policies.get", |engine, policy: params::PolicyRef| -> PolicySnapshot { engine.policy(policy).await }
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
    /// Gives a count that rises while a backup, a check or pruning is at work.
    GetProgress = "runtime.store.progress", |engine, _none: NoParams| -> ProgressReport { engine.progress().await }
    /// Lists machines of any kind, newest first.
    ListMachines = "runtime.machines.list", |engine, request: params::ListMachines| -> Page<MachineSummary> {
        engine.machines(request).await
    }
    /// Lists the kinds of machine that this host has, with their diagrams.
    ListKinds = "runtime.machines.kinds", |engine, _none: NoParams| -> Page<KindSummary> { engine.kinds().await }
    /// Lists the machines that need a person, newest first.
    ListAttention = "runtime.attention.list", |engine, request: params::ListAttention| -> Page<Attention> {
        engine.attention(request).await
    }
    /// Lists the users who have something that needs them.
    ListOwnersInNeed = "runtime.attention.users", |engine, request: params::ListOwners| -> Page<OwnerId> {
        engine.owners_in_need(request).await
    }
    /// Gives the chain of what blocks a command, and what would move it.
    ExplainCommand = "runtime.tasks.commands.why", |engine, command: params::CommandRef| -> Why { engine.why(command).await }
    /// Gives a machine and its history.
    GetMachine = "runtime.machines.get", |engine, request: params::GetMachine| -> MachineDetail {
        engine.machine(request).await
    }
    /// Gives the owner's transitions after a cursor, in order and without gaps.
    ListChanges = "runtime.changes.list", |engine, request: params::ListChanges| -> Changes { engine.changes(request).await }
}
