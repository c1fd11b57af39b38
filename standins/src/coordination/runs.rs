//! The context `arrangements:<user>`: due runs, which wait for no window and no batch.

use quittance_engine::{Error, Result, Scope};
use quittance_workflows::arrangement::{RunMachine, delegation::DueRun};

use super::{
    commit::stale,
    protocol::{Context, ContextId, Fact, FactKind, ProcessingMode, Snapshot},
    snapshot,
};
use crate::{Id, arrangements, records::Records};

pub(super) fn context(records: &mut impl Records) -> Result<Context> {
    let settings = records.settings()?;
    Ok(Context {
        id: ContextId::Arrangements(records.owner_id()),
        revision: settings.version.to_string(),
        enabled: settings.stand_ins().any(|stand_in| stand_in.enabled),
    })
}

pub(super) fn take(desk: &mut Scope<'_, '_>) -> Result<Snapshot> {
    let now = desk.lookup().now();
    let fact = |run: DueRun| Fact {
        id: Id::of::<RunMachine>(run.seq),
        kind: FactKind::ScheduleDue,
        source_key: run.automation_id,
        received_at: run.scheduled_for.min(now),
        not_before: run.scheduled_for.min(now),
        processing_mode: ProcessingMode::Immediate,
        requires_action: true,
        binding: None,
        dispatch: None,
        arrangement: true,
    };
    let events = arrangements::front(desk)?.into_iter().map(fact).collect();
    Ok(Snapshot { id: snapshot::new_id(desk), context: context(desk)?, now, force: false, events })
}

/// Refuses a run of the snapshot that is no longer due.
pub(super) fn check(desk: &mut Scope<'_, '_>, id: &Id) -> Result<()> {
    let (seq, run) = desk.identified::<RunMachine>(id)?;
    match arrangements::objection(desk, seq)? {
        Some(refusal) => Err(refusal.code.because(format!("{id}: {}; take another snapshot", refusal.message)).into()),
        None => run.due(seq).map(drop).ok_or_else(|| stale(&format!("{id} is no longer due"))),
    }
}

/// An earlier action of the plan may have ended it, by a failure that paused their arrangement.
pub(super) fn dispatch(desk: &mut Scope<'_, '_>, ids: &[Id]) -> Result<Id> {
    let id = ids.first().ok_or_else(|| Error::bad_request("dispatch_arrangement needs eventIds"))?;
    let (seq, run) = desk.identified::<RunMachine>(id)?;
    run.due(seq).map_or(Ok(()), |run| arrangements::dispatch(desk, &run)).map(|()| id.clone())
}
