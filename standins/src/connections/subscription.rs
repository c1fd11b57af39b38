//! The subscription machine: one for each owner and source, however many stand-ins are connected to it.
//!
//! Its checkpoint is a row beside it, so a page that goes well adds nothing to its history.

use std::time::Duration;

use quittance_engine::{
    Json, Kind, OwnerId, Refusal, Result, Scope, Seq, Shelf, Timestamp,
    machines::{Concern, Diagram, Explorable, IndexEntry, Machine, Moment, SmolStr, Step, Term, diagram},
};
use quittance_store::Incarnation;
use serde::{Deserialize, Serialize};

use crate::{
    is_default,
    provider::{Problem, ProviderError, Source},
    records::ONLY,
};

/// The wait doubles from the provider's hint up to this, unless the hint itself is longer.
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

pub(super) const CHECKPOINT: Shelf<Json> = Shelf::new("checkpoint");
/// Finds those that have not ended.
pub(super) const OPEN: IndexEntry = IndexEntry { index: "open", term: Term::Number(0) };
pub(super) const STARTING: &str = "starting";

/// One source's collection, as the engine stores it. Field names are part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Subscription {
    pub(super) source: Source,
    pub(super) phase: Phase,
    /// Counts its steps. Whatever was asked of the provider before the latest is void.
    pub(super) revision: u64,
    /// The life of the store in which its owner last wanted it. In any other, it came from a backup.
    pub(super) incarnation: Incarnation,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) trouble: Option<Trouble>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    /// A connection to it has no boundary yet.
    Starting,
    Collecting,
    Ended,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Trouble {
    pub error: ProviderError,
    /// In a row.
    pub failures: u32,
    /// Without it, the subscription is paused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_at: Option<Timestamp>,
}

/// What can happen to a subscription.
#[derive(Clone, Debug)]
pub enum SubscriptionEvent {
    /// A stand-in was connected, and the source has not been asked for its present.
    Join,
    /// Every connection to it has its boundary.
    Started,
    /// A page has been stored.
    Collected,
    /// The provider has failed.
    Failed(ProviderError),
    /// Its owner says to go on, in this life of the store.
    Retry(Incarnation),
    /// Its account was saved or deleted.
    AccountChanged,
    /// Its last connection is gone.
    End,
}

/// What the collector listens for.
pub(super) enum Notice {
    /// This subscription has taken a step.
    Stepped(OwnerId, Seq),
    /// The owner's settings have this version now.
    Saved(OwnerId, u64),
}

/// What a subscription asks for.
#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Have the collector look at it again.
    Announce,
    /// Drop its checkpoint.
    Forget,
}

impl Subscription {
    /// One that has no checkpoint yet.
    pub(super) fn new(source: Source, incarnation: Incarnation) -> Self {
        Self { source, phase: Phase::Starting, revision: 0, incarnation, trouble: None }
    }

    /// What it collects.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The error that it is paused for.
    pub(super) fn pause(&self) -> Option<&ProviderError> {
        self.trouble.as_ref().filter(|trouble| trouble.retry_at.is_none()).map(|trouble| &trouble.error)
    }

    fn after(&self, error: &ProviderError, Moment { now, random }: Moment) -> Trouble {
        let before = self.trouble.as_ref().map_or(0, |trouble| trouble.failures);
        let retry_at = error.retry_after_ms.map(Duration::from_millis).map(|hint| {
            let wait = hint.saturating_mul(2_u32.saturating_pow(before)).min(LONGEST_BACKOFF).max(hint);
            // Up to a quarter more, so that sources which failed together do not return together.
            let jitter = wait / 1024 * u32::from(random as u8);
            now.plus(wait.saturating_add(jitter).min(ProviderError::LONGEST_RETRY))
        });
        Trouble { error: error.clone(), failures: before.saturating_add(1), retry_at }
    }
}

/// Whether another login, or another address, could put it right.
fn depends_on_account(trouble: &Trouble) -> bool {
    use Problem::*;
    matches!(trouble.error.code, AuthRequired | SetupRequired | Certificate | Denied | NotFound | Unavailable)
}

impl Machine for Subscription {
    const KIND: &'static str = "subscription";
    const VERSION: u32 = 1;

    type Event = SubscriptionEvent;
    type Effect = Effect;

    fn step(&self, event: &SubscriptionEvent, moment: Moment) -> std::result::Result<Step<Self>, Refusal> {
        use SubscriptionEvent::*;
        let (mut next, mut effects) = (Self { revision: self.revision + 1, ..self.clone() }, vec![Effect::Announce]);
        let (is_paused, is_troubled) = (self.pause().is_some(), self.trouble.is_some());
        match (self.phase, event) {
            (Phase::Ended, _) => return Ok(Step::Ignored),
            (_, Join) => next.phase = Phase::Starting,
            (phase, Started) if phase == Phase::Starting || is_paused => {
                (next.phase, next.trouble) = (Phase::Collecting, None);
            }
            (Phase::Collecting, Collected) if is_troubled && !is_paused => next.trouble = None,
            (_, Failed(error)) if !is_paused => next.trouble = Some(self.after(error, moment)),
            (_, Retry(incarnation)) if is_troubled || *incarnation != self.incarnation => {
                (next.incarnation, next.trouble) = (*incarnation, None);
            }
            (_, AccountChanged) => next.trouble = next.trouble.filter(|trouble| !depends_on_account(trouble)),
            (_, End) => {
                (next.phase, next.trouble) = (Phase::Ended, None);
                effects.push(Effect::Forget);
            }
            (_, Started | Collected | Failed(_) | Retry(_)) => return Ok(Step::Ignored),
        }
        Ok(Step::Moved { next, effects })
    }

    fn state_name(&self) -> &str {
        match (self.phase, &self.trouble) {
            (_, Some(Trouble { retry_at: Some(_), .. })) => "retrying",
            (_, Some(_)) => "paused",
            (Phase::Starting, None) => STARTING,
            (Phase::Collecting, None) => "collecting",
            (Phase::Ended, None) => "ended",
        }
    }

    fn cause(event: &SubscriptionEvent) -> &'static str {
        match event {
            SubscriptionEvent::Join => "connect",
            SubscriptionEvent::Started => "start",
            SubscriptionEvent::Collected => "page",
            SubscriptionEvent::Failed(_) => "failure",
            SubscriptionEvent::Retry(_) => "retry",
            SubscriptionEvent::AccountChanged => "account",
            SubscriptionEvent::End => "disconnect",
        }
    }

    fn is_finished(&self) -> bool {
        self.phase == Phase::Ended
    }

    fn index_entries(&self) -> Vec<IndexEntry> {
        if self.is_finished() { Vec::new() } else { vec![OPEN] }
    }

    fn concern(&self) -> Option<Concern> {
        self.pause().map(|_| Concern::PausedSource)
    }

    fn problem(&self) -> Option<String> {
        self.pause().map(|error| error.message.clone())
    }

    fn subject(&self) -> Vec<(&'static str, SmolStr)> {
        vec![("source", self.source.to_string().into())]
    }
}

impl Kind for Subscription {
    const EVENTS_ARE_DATA: bool = true;

    fn perform(effect: Effect, scope: &mut Scope<'_, '_>) -> Result<()> {
        let notice = Notice::Stepped(scope.lookup().owner(), scope.machine());
        match effect {
            Effect::Announce => scope.announce(notice),
            Effect::Forget => scope.remove(&CHECKPOINT, &ONLY),
        }
        Ok(())
    }

    fn diagram() -> Diagram {
        diagram::<Self>()
    }
}

impl Explorable for Subscription {
    fn samples() -> Vec<Self> {
        vec![Self::new(Source::default(), Incarnation::default())]
    }

    fn sample_events(&self) -> Vec<SubscriptionEvent> {
        use SubscriptionEvent::*;
        let passing = ProviderError::passing("sample", Duration::from_secs(1));
        let [login, data] =
            [Problem::AuthRequired, Problem::BadData].map(|code| Failed(ProviderError::new(code, "sample")));
        vec![Join, Started, Collected, Failed(passing), login, data, Retry(Incarnation(1)), AccountChanged, End]
    }
}
