//! The calls on stand-ins. Each of their RPC methods is one of these.

use quittance_engine::{
    Engine, ErrorCode, Receipt, Result,
    read::{self, Page},
    wall_clock,
};

use crate::{
    connections,
    continuation::{GetProposal, OpenProposal, Proposal, ResolveProposal},
    coordination::{
        self,
        protocol::{Accepted, Commit, CommitReceipt, ContextRef, Contexts, Snapshotted, Status, TakeSnapshot},
    },
    delivery::{DeliveryRef, DeliverySummary, ListDeliveries},
    event::{Choose, EventRecord, GetEvent, Ignored, ListEvents},
    intake::{Intake, Push},
    memory::{DeleteMemory, ListMemories, Memory, MemoryRef, SaveMemory},
    notifications::{ListNotifications, MarkRead, Marked, Notification},
    onboarding::{CompleteOnboarding, Onboarding},
    projects::{
        AssignmentTasks, DelegateIssue, Delegated, FindAssignmentTasks, GroupRef, ListProjects, ProjectRef,
        ProjectView, Publish, PushIssues, SaveProject, SwitchProject, TellLeader,
    },
    settings::{Save, Settings},
    transfer::{ImportRole, Imported, PauseExported, RoleBundle, RoleRef},
    work::{
        Converse, GetConversation, ListMessages, ListWork, Message, Organize, Organized, RunWork, Started, Undo,
        WorkRef, WorkSummary,
    },
};

/// The owner's settings. They begin at version 0.
pub async fn settings(engine: &Engine) -> Result<Settings> {
    read(engine, Settings::read).await
}

/// Saves settings that were made from the latest version. From then on, stand-ins' commands have this caller's authority.
///
/// Each source that they newly connect is first asked for its present, and if one cannot say, nothing is saved.
pub async fn save(engine: &Engine, settings: Settings) -> Result<Settings> {
    let starts = connections::start_new(engine, &settings).await?;
    engine.transact(Save { settings }.transaction(starts)?).await
}

/// Stores a page of events for each stand-in that is connected to its channel.
pub async fn push(engine: &Engine, page: Push) -> Result<Intake> {
    engine.transact(page.transaction()?).await
}

/// A page of events, newest first.
pub async fn events(engine: &Engine, request: ListEvents) -> Result<Page<EventRecord>> {
    read(engine, move |records| request.read(records)).await
}

/// One event.
pub async fn event(engine: &Engine, request: GetEvent) -> Result<EventRecord> {
    read(engine, move |records| request.read(records)).await
}

/// Makes one piece of work of events that are pending, ignored or cancelled.
pub async fn handle_events(engine: &Engine, events: Choose) -> Result<Started> {
    engine.transact(events.handle(engine.caller())).await
}

/// Marks pending events as ignored.
pub async fn ignore_events(engine: &Engine, events: Choose) -> Result<Ignored> {
    engine.transact(events.ignore()).await
}

/// The owner's contexts.
pub async fn contexts(engine: &Engine) -> Result<Contexts> {
    read(engine, coordination::contexts).await
}

/// Takes a snapshot for an outside Router.
pub async fn snapshot(engine: &Engine, request: TakeSnapshot) -> Result<Snapshotted> {
    engine.for_owner(request.context_id.owner()).transact(request.transaction()).await
}

/// Carries out a plan. The same plan again gets the same receipt.
pub async fn commit(engine: &Engine, plan: Commit) -> Result<CommitReceipt> {
    engine.for_owner(plan.context_id.owner()).transact(plan.transaction(engine.caller().has_host_grant())?).await
}

/// Ends a context's open windows, and voids its open snapshot.
pub async fn wake(engine: &Engine, context: ContextRef) -> Result<Accepted> {
    engine.for_owner(context.context_id.personal()?).transact(coordination::wake()).await
}

/// How the owner's events are getting on.
pub async fn status(engine: &Engine) -> Result<Status> {
    read(engine, coordination::status).await
}

/// Assesses now what is pending, and again what failed, cancelled and stale batches hold.
pub async fn check(engine: &Engine) -> Result<Status> {
    engine.transact(coordination::check()).await?;
    status(engine).await
}

/// Gives a stand-in a message from its owner.
pub async fn converse(engine: &Engine, request: Converse) -> Result<Started> {
    engine.transact(request.transaction(engine.caller())?).await
}

/// A stand-in's conversation, unless nothing has been said in it.
pub async fn conversation(engine: &Engine, request: GetConversation) -> Result<Option<WorkSummary>> {
    read(engine, move |records| request.read(records)).await
}

/// A page of the messages of a conversation or of other work, newest first.
pub async fn messages(engine: &Engine, request: ListMessages) -> Result<Page<Message>> {
    read(engine, move |records| request.read(records)).await
}

/// A stand-in's open proposal.
pub async fn proposal(engine: &Engine, request: GetProposal) -> Result<OpenProposal> {
    read(engine, move |records| request.read(records)).await
}

/// Confirms or declines a proposal.
pub async fn resolve_proposal(engine: &Engine, request: ResolveProposal) -> Result<Proposal> {
    engine.send(request.answer()?).await?;
    connections::start_waiting(engine).await?;
    read(engine, move |records| request.read(records)).await
}

/// A page of work, newest first.
pub async fn works(engine: &Engine, request: ListWork) -> Result<Page<WorkSummary>> {
    read(engine, move |records| request.read(records)).await
}

/// One piece of work.
pub async fn work(engine: &Engine, work: WorkRef) -> Result<WorkSummary> {
    read(engine, move |records| work.read(records)).await
}

/// Gives some work another turn.
pub async fn run_work(engine: &Engine, request: RunWork) -> Result<Started> {
    let asked = request.clone();
    let cancelled = read(engine, move |records| asked.cancelled_events(records)).await?;
    engine.transact(request.transaction(engine.caller(), cancelled)?).await
}

/// Cancels the turns of some work, or of a conversation.
pub async fn cancel_work(engine: &Engine, request: WorkRef) -> Result<WorkSummary> {
    engine.transact(request.clone().cancel()).await?;
    work(engine, request).await
}

/// Merges, splits or moves.
pub async fn organize(engine: &Engine, request: Organize) -> Result<Organized> {
    let asked = request.clone();
    let all = match request.message_ids {
        Some(_) => Vec::new(),
        None => read(engine, move |records| asked.all_events(records)).await?,
    };
    engine.transact(request.transaction(all)).await
}

/// Takes back the latest merge, split or move.
pub async fn undo(engine: &Engine, request: Undo) -> Result<Organized> {
    engine.transact(request.transaction()).await
}

/// A page of deliveries, newest first.
pub async fn deliveries(engine: &Engine, request: ListDeliveries) -> Result<Page<DeliverySummary>> {
    read(engine, move |records| request.read(records)).await
}

/// One delivery.
pub async fn delivery(engine: &Engine, delivery: DeliveryRef) -> Result<DeliverySummary> {
    read(engine, move |records| delivery.read(records)).await
}

/// A page of memories.
pub async fn memories(engine: &Engine, request: ListMemories) -> Result<Page<Memory>> {
    read(engine, move |records| request.read(records)).await
}

/// One memory.
pub async fn memory(engine: &Engine, request: MemoryRef) -> Result<Memory> {
    read(engine, move |records| request.read(records)).await
}

/// Adds or changes a memory.
pub async fn save_memory(engine: &Engine, request: SaveMemory) -> Result<Memory> {
    engine.transact(request.transaction(engine.caller())?).await
}

/// Forgets a memory, and gives what it was.
pub async fn delete_memory(engine: &Engine, request: DeleteMemory) -> Result<Memory> {
    engine.transact(request.transaction()).await
}

/// A page of notifications, newest first.
pub async fn notifications(engine: &Engine, request: ListNotifications) -> Result<Page<Notification>> {
    read(engine, move |records| request.read(records, wall_clock())).await
}

/// Marks notifications as read.
pub async fn mark_read(engine: &Engine, request: MarkRead) -> Result<Marked> {
    engine.transact(request.transaction()?).await
}

/// Stores the owner's view of a project. It is for the host.
pub async fn save_project(engine: &Engine, request: SaveProject) -> Result<ProjectView> {
    engine.transact(request.transaction(engine.caller())?).await
}

/// Stores a page of a project's Issues, and takes in their assignments. It is for the host.
pub async fn push_issues(engine: &Engine, request: PushIssues) -> Result<Intake> {
    engine.transact(request.transaction(engine.caller())?).await
}

/// A page of the projects that the owner may read.
pub async fn projects(engine: &Engine, request: ListProjects) -> Result<Page<ProjectView>> {
    read(engine, move |records| request.read(records)).await
}

/// One project, with the stand-ins that cover it.
pub async fn project(engine: &Engine, request: ProjectRef) -> Result<ProjectView> {
    read(engine, move |records| request.read(records)).await
}

/// Enables a stand-in, and connects it to a project.
pub async fn enable_project(engine: &Engine, request: SwitchProject) -> Result<ProjectView> {
    switch_project(engine, request, SwitchProject::enable).await
}

/// Disconnects stand-ins from a project.
pub async fn disable_project(engine: &Engine, request: SwitchProject) -> Result<ProjectView> {
    switch_project(engine, request, SwitchProject::disable).await
}

/// Has a stand-in handle an Issue's assignment, or retries or restores the work that does.
pub async fn delegate(engine: &Engine, request: DelegateIssue) -> Result<Delegated> {
    engine.transact(request.transaction(engine.caller())?).await
}

/// The tasks that handle some assignments.
pub async fn assignment_tasks(engine: &Engine, request: FindAssignmentTasks) -> Result<AssignmentTasks> {
    read(engine, move |records| request.read(records)).await
}

/// Gives the leader of a project's group a message.
pub async fn tell_leader(engine: &Engine, request: TellLeader) -> Result<Started> {
    engine.transact(request.transaction(engine.caller())?).await
}

/// The conversation with a group's leader, unless nothing has been said in it.
pub async fn leader_conversation(engine: &Engine, request: GroupRef) -> Result<Option<WorkSummary>> {
    read(engine, move |records| request.read(records)).await
}

/// Has the project's publisher write the owner's text to an Issue, at most once.
pub async fn publish(engine: &Engine, request: Publish) -> Result<Receipt> {
    engine.receipt(engine.transact(request.transaction()?).await?).await
}

/// A stand-in as a bundle for another Quittance.
pub async fn export_role(engine: &Engine, request: RoleRef) -> Result<RoleBundle> {
    read(engine, move |records| request.export(records)).await
}

/// Takes in a stand-in from another Quittance, as a role that is not enabled.
pub async fn import_role(engine: &Engine, request: ImportRole) -> Result<Imported> {
    engine.transact(request.transaction()?).await
}

/// Pauses a stand-in that has arrived elsewhere, unless it has changed since its export.
pub async fn pause_exported(engine: &Engine, request: PauseExported) -> Result<Settings> {
    save_if_changed(engine, read(engine, move |records| request.settings(records)).await?).await
}

/// Whether the owner has finished setting up.
pub async fn onboarding(engine: &Engine) -> Result<Onboarding> {
    read(engine, Onboarding::read).await
}

/// Saves the settings with the primary enabled, and records that. Once it is recorded, this changes nothing.
pub async fn complete_onboarding(engine: &Engine, request: CompleteOnboarding) -> Result<Onboarding> {
    engine.check_may_change()?;
    let completed = async || onboarding(engine).await.map(|it| it.completed_at.is_some().then_some(it));
    if let Some(earlier) = completed().await? {
        return Ok(earlier);
    }
    let stored = settings(engine).await?;
    let mut wanted = request.settings.unwrap_or_else(|| stored.clone());
    wanted.primary.enabled = true;
    let starts = connections::start_new(engine, &wanted).await?;
    let request = CompleteOnboarding { settings: (wanted != stored).then_some(wanted), ..request };
    match engine.transact(request.transaction(starts)?).await {
        Err(error) if error.code == ErrorCode::Conflict => completed().await?.ok_or(error),
        outcome => outcome,
    }
}

async fn switch_project(
    engine: &Engine,
    request: SwitchProject,
    switch: fn(&SwitchProject, &mut Settings) -> Result<()>,
) -> Result<ProjectView> {
    let named = ProjectRef { project_id: request.project_id.clone() };
    project(engine, named.clone()).await?;
    let mut wanted = settings(engine).await?;
    switch(&request, &mut wanted)?;
    save_if_changed(engine, wanted).await?;
    project(engine, named).await
}

/// A save outdates proposals, so a repeated request makes none.
async fn save_if_changed(engine: &Engine, wanted: Settings) -> Result<Settings> {
    engine.check_may_change()?;
    if wanted == settings(engine).await? { Ok(wanted) } else { save(engine, wanted).await }
}

pub(crate) async fn read<T: Send + 'static>(
    engine: &Engine,
    read: impl FnOnce(&read::Records<'_>) -> Result<T> + Send + 'static,
) -> Result<T> {
    engine.read(move |reader, owner| read(&reader.records(owner)?)).await
}
