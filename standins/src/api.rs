//! The calls on stand-ins. Each of their RPC methods is one of these.

use quittance_engine::{
    Engine, Result,
    read::{self, Page},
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
    settings::{Save, Settings},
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

pub(crate) async fn read<T: Send + 'static>(
    engine: &Engine,
    read: impl FnOnce(&read::Records<'_>) -> Result<T> + Send + 'static,
) -> Result<T> {
    engine.read(move |reader, owner| read(&reader.records(owner)?)).await
}
