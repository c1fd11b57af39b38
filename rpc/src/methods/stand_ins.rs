//! The methods of stand-ins.

use quittance_engine::{Engine, Result, read::Page};
use quittance_standins::{
    api, continuation, coordination::protocol as coordination, delivery, event, intake, settings, work,
};

use super::{Method, NoParams, Visitor};

methods! {
    /// Gives the settings of the stand-ins.
    GetStandIns = "runtime.stand_in.personal.get", |engine, _none: NoParams| -> settings::Settings {
        api::settings(&engine).await
    }
    /// Saves settings that were made from the latest version.
    SaveStandIns = "runtime.stand_in.personal.save", |engine, request: settings::Save| -> settings::Settings {
        api::save(&engine, request.settings).await
    }
    /// Stores a page of events for each stand-in that is connected to its channel.
    PushEvents = "runtime.events.push", |engine, page: intake::Push| -> intake::Intake {
        api::push(&engine, page).await
    }
    /// Lists events, newest first and one for each stand-in.
    ListEvents = "runtime.events.list", |engine, request: event::ListEvents| -> Page<event::EventRecord> {
        api::events(&engine, request).await
    }
    /// Gives one event.
    GetEvent = "runtime.events.get", |engine, request: event::GetEvent| -> event::EventRecord {
        api::event(&engine, request).await
    }
    /// Makes one piece of work of events that are pending, ignored or cancelled.
    HandleEvents = "runtime.events.handle", |engine, events: event::Choose| -> work::Started {
        api::handle_events(&engine, events).await
    }
    /// Marks pending events as ignored.
    IgnoreEvents = "runtime.events.ignore", |engine, events: event::Choose| -> event::Ignored {
        api::ignore_events(&engine, events).await
    }
    /// Lists the contexts that a Router plans for.
    ListContexts = "runtime.coordination.contexts", |engine, _none: NoParams| -> coordination::Contexts {
        api::contexts(&engine).await
    }
    /// Takes the snapshot that a Router plans from.
    TakeSnapshot = "runtime.coordination.snapshot", |engine, request: coordination::TakeSnapshot| -> coordination::Snapshotted {
        api::snapshot(&engine, request).await
    }
    /// Carries out a plan, in one transaction. A replay gets the same receipt.
    CommitPlan = "runtime.coordination.commit", |engine, plan: coordination::Commit| -> coordination::CommitReceipt {
        api::commit(&engine, plan).await
    }
    /// Ends a context's open windows, and voids its open snapshot.
    WakeContext = "runtime.coordination.wake", |engine, context: coordination::ContextRef| -> coordination::Accepted {
        api::wake(&engine, context).await
    }
    /// Says how a context's events are getting on.
    ContextStatus = "runtime.coordination.status", |engine, context: coordination::ContextRef| -> coordination::Status {
        api::status(&engine.for_owner(context.context_id.personal()?)).await
    }
    /// Says how a user's events are getting on.
    ProcessingStatus = "runtime.stand_in.processing.status", |engine, _none: NoParams| -> coordination::Status {
        api::status(&engine).await
    }
    /// Assesses now what is pending, and again what failed, cancelled and stale batches hold.
    CheckProcessing = "runtime.stand_in.processing.check", |engine, _none: NoParams| -> coordination::Status {
        api::check(&engine).await
    }
    /// Gives a stand-in a message from its owner.
    Converse = "runtime.stand_in.conversation", |engine, request: work::Converse| -> work::Started {
        api::converse(&engine, request).await
    }
    /// Gives a stand-in's conversation, or null if nothing has been said in it.
    GetConversation = "runtime.stand_in.conversation.get", |engine, request: work::GetConversation| -> Option<work::WorkSummary> {
        api::conversation(&engine, request).await
    }
    /// Lists the messages of a conversation or of other work, newest first.
    ListMessages = "runtime.stand_in.conversation.messages", |engine, request: work::ListMessages| -> Page<work::Message> {
        api::messages(&engine, request).await
    }
    /// Gives a stand-in's open proposal.
    GetProposal = "runtime.stand_in.proposal.get", |engine, request: continuation::GetProposal| -> continuation::OpenProposal {
        api::proposal(&engine, request).await
    }
    /// Confirms or declines a proposal.
    ResolveProposal = "runtime.stand_in.proposal.resolve", |engine, request: continuation::ResolveProposal| -> continuation::Proposal {
        api::resolve_proposal(&engine, request).await
    }
    /// Lists work, newest first.
    ListWork = "runtime.stand_in.work.list", |engine, request: work::ListWork| -> Page<work::WorkSummary> {
        api::works(&engine, request).await
    }
    /// Gives one piece of work.
    GetWork = "runtime.stand_in.work.get", |engine, work: work::WorkRef| -> work::WorkSummary {
        api::work(&engine, work).await
    }
    /// Lists the events of some work, newest first.
    ListWorkEvents = "runtime.stand_in.work.messages", |engine, request: work::ListWorkEvents| -> Page<event::EventRecord> {
        api::events(&engine, request.into()).await
    }
    /// Gives some work another turn.
    RunWork = "runtime.stand_in.work.run", |engine, request: work::RunWork| -> work::Started {
        api::run_work(&engine, request).await
    }
    /// Cancels the turns of some work, or of a conversation.
    CancelWork = "runtime.stand_in.work.cancel", |engine, work: work::WorkRef| -> work::WorkSummary {
        api::cancel_work(&engine, work).await
    }
    /// Merges, splits or moves events between pieces of work. Nothing runs again.
    OrganizeWork = "runtime.stand_in.work.organize", |engine, request: work::Organize| -> work::Organized {
        api::organize(&engine, request).await
    }
    /// Moves one event to other work, or to new work.
    AdjustWork = "runtime.stand_in.work.adjust", |engine, request: work::Adjust| -> work::Organized {
        api::organize(&engine, request.into()).await
    }
    /// Takes back the latest merge, split or move.
    UndoMove = "runtime.stand_in.work.undo", |engine, request: work::Undo| -> work::Organized {
        api::undo(&engine, request).await
    }
    /// Lists what stand-ins have asked to send, newest first.
    ListDeliveries = "runtime.stand_in.deliveries.list", |engine, request: delivery::ListDeliveries| -> Page<delivery::DeliverySummary> {
        api::deliveries(&engine, request).await
    }
    /// Gives one delivery.
    GetDelivery = "runtime.stand_in.deliveries.get", |engine, delivery: delivery::DeliveryRef| -> delivery::DeliverySummary {
        api::delivery(&engine, delivery).await
    }
}
