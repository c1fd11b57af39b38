//! What is to be asked of a provider next, and the transactions that take its answer.

use std::sync::Arc;

use quittance_engine::{Json, Result, Scope, Seq, Timestamp, decide::Transact, machines::Machine, read};

use super::{
    Access,
    connecting::{VERSION, begin},
    subscription::{CHECKPOINT, Phase, Subscription, SubscriptionEvent},
};
use crate::{
    Desk, intake,
    provider::{Collected, Position, Problem, ProviderError, ProviderResult, Source, Start},
    records::{ONLY, Records},
    settings::SETTINGS,
};

const RESTORED: &str = "the store is a restored backup, and the original may have handled events that it lacks; \
    retry the source to collect those again, or disconnect it and connect it afresh to skip them";

/// What a subscription wants done.
#[derive(Clone)]
pub struct Job {
    /// Goes back with the answer.
    pub ticket: Ticket,
    /// What to ask about.
    pub source: Source,
    /// Whom to ask, and as who.
    pub access: Access,
    /// After a failure, when to try again.
    pub retry_at: Option<Timestamp>,
}

/// How things stood when a provider was asked. If any of it has changed, the answer is dropped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ticket {
    /// Where to collect from. Without it, the source is to be validated and initialized.
    pub checkpoint: Option<Json>,
    subscription: Seq,
    revision: u64,
    pub(super) settings_version: u64,
}

/// What became of an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The page is stored, and this is the ticket for the next.
    Stored(Ticket),
    /// It is taken, and the subscription has another job now, or none.
    Stepped,
    /// It came too late, and changed nothing.
    Dropped,
}

impl Job {
    /// A subscription's job. It has none while it is paused, or once it has ended.
    pub fn read(mut records: &read::Records<'_>, subscription: Seq) -> Result<Option<Self>> {
        Self::of(&mut records, subscription)
    }

    fn of(records: &mut impl Records, seq: Seq) -> Result<Option<Self>> {
        let Some(machine) = records.fetch::<Subscription>(seq)?.filter(|it| !it.is_finished()) else { return Ok(None) };
        let Ok(access) = clearance(records, &machine)? else { return Ok(None) };
        let checkpoint = records.shelved(seq, &CHECKPOINT, &ONLY)?.filter(|_| machine.phase == Phase::Collecting);
        let ticket = Ticket {
            checkpoint: checkpoint.map(Arc::unwrap_or_clone),
            subscription: seq,
            revision: machine.revision,
            settings_version: *records.desk_row(&VERSION, &ONLY)?,
        };
        let retry_at = machine.trouble.and_then(|trouble| trouble.retry_at);
        Ok(Some(Self { ticket, source: machine.source, access, retry_at }))
    }

    /// Whether a page has nothing to commit.
    pub fn learns_nothing_from(&self, page: &Collected) -> bool {
        let has_stayed = self.ticket.checkpoint.as_ref() == Some(&page.next_checkpoint);
        has_stayed && page.events.is_empty() && self.retry_at.is_none()
    }
}

/// What a subscription collects with, or why it is paused. What the host lacks is not stored as its fault, so it goes on
/// by itself once that is back.
pub(super) fn clearance(records: &mut impl Records, machine: &Subscription) -> Result<ProviderResult<Access>> {
    let access = Access::find(records, &machine.source.provider_id, machine.source.profile.as_deref())?;
    let is_restored = machine.incarnation != records.life();
    Ok(access.map_err(|error| ProviderError { code: Problem::SetupRequired, ..error }).and_then(|access| {
        let restored = is_restored.then(|| ProviderError::new(Problem::CheckpointLost, RESTORED));
        restored.or(machine.pause().cloned()).map_or(Ok(access), Err)
    }))
}

impl Ticket {
    /// Takes what came of validating and initializing the source.
    pub fn started(self, outcome: ProviderResult<Start>) -> Transact<Verdict> {
        self.take(outcome, |desk, job, start| {
            if job.ticket.checkpoint.is_some() {
                return Ok(Verdict::Dropped);
            }
            start.position.iter().try_for_each(|position| set_boundaries(desk, &job.source, position))?;
            begin(desk, job.ticket.subscription, &start).map(|()| Verdict::Stepped)
        })
    }

    /// Takes what came of collecting. A page's events and its checkpoint are stored together, or neither is.
    pub fn collected(self, outcome: ProviderResult<Collected>) -> Transact<Verdict> {
        let bytes = outcome.iter().flat_map(|page| &page.events).map(intake::weight).sum();
        let store = |desk: &mut Scope<'_, '_>, Job { ticket, source, retry_at, .. }, page: Collected| {
            let Some(checkpoint) = &ticket.checkpoint else { return Ok(Verdict::Dropped) };
            intake::store(desk, &source, &page.events)?;
            if page.next_checkpoint != *checkpoint {
                let mut subscription = desk.as_machine::<Subscription>(ticket.subscription);
                subscription.put(&CHECKPOINT, &ONLY, page.next_checkpoint.clone());
            }
            desk.send::<Subscription>(ticket.subscription, &SubscriptionEvent::Collected)?;
            let next = Ticket { checkpoint: Some(page.next_checkpoint), ..ticket };
            Ok(if retry_at.is_some() { Verdict::Stepped } else { Verdict::Stored(next) })
        };
        self.take(outcome, store).weighing(bytes)
    }

    fn take<T: Send + 'static>(
        self,
        outcome: ProviderResult<T>,
        store: impl FnOnce(&mut Scope<'_, '_>, Job, T) -> Result<Verdict> + Send + 'static,
    ) -> Transact<Verdict> {
        Transact::new::<Desk>(move |desk| {
            let job = Job::of(desk, self.subscription)?.filter(|job| job.ticket == self);
            let error = match (job, outcome) {
                (None, _) => return Ok(Verdict::Dropped),
                (Some(_), Err(error)) => error,
                (Some(job), Ok(answer)) => match desk.try_part(|desk| store(desk, job, answer))? {
                    Ok(verdict) => return Ok(verdict),
                    Err(why) => ProviderError::new(Problem::BadData, format!("the answer cannot be stored: {why}")),
                },
            };
            desk.send::<Subscription>(self.subscription, &SubscriptionEvent::Failed(error)).map(|()| Verdict::Stepped)
        })
    }
}

/// It finishes an earlier save, so the version stays. A caller's copy of a boundary is never read.
fn set_boundaries(desk: &mut Scope<'_, '_>, source: &Source, position: &Position) -> Result<()> {
    let mut settings = Arc::unwrap_or_clone(desk.settings()?);
    let connections = settings.stand_ins_mut().flat_map(|stand_in| &mut stand_in.connections);
    for connection in connections.filter(|connection| connection.enablement.is_some() && connection.is_to(source)) {
        connection.boundary.get_or_insert_with(|| position.clone());
    }
    desk.keep(&SETTINGS, &ONLY, settings);
    Ok(())
}
