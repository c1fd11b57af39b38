//! How each source stands, and its owner's way out of a pause.

use std::collections::BTreeMap;

use quittance_engine::{
    Engine, Error, Result, Timestamp,
    decide::Transact,
    machines::SmolStr,
    read::{self, Among, Page},
};

use super::{
    connecting::subscription_to,
    job::clearance,
    subscription::{OPEN, Phase, Subscription, SubscriptionEvent},
};
use crate::{
    Desk,
    api::read,
    is_default,
    provider::{ProviderError, Source},
    records::Records,
    settings::Settings,
};

crate::messages! {
    /// Asks for a page of the sources that are collected.
    #[derive(Default)]
    pub struct ListSources {
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items.
        pub limit: Option<usize>,
    }

    /// Asks that a source be collected again now, from where it had got to.
    pub struct RetrySource {
        /// Which one.
        pub source: Source,
    }

    /// How one source stands.
    pub struct SourceStatus {
        /// The source.
        pub source: Source,
        /// Whether events are coming in.
        pub state: SourceState,
        /// The enabled stand-ins that are connected to it.
        pub stand_ins: Vec<SmolStr>,
        /// Whether a connection to it has no boundary yet.
        #[serde(default, skip_serializing_if = "is_default")]
        pub starting: bool,
        /// Why it is retrying or paused.
        #[serde(default, skip_serializing_if = "is_default")]
        pub error: Option<ProviderError>,
        /// How many tries in a row have failed.
        #[serde(default, skip_serializing_if = "is_default")]
        pub failures: u32,
        /// When it tries again.
        #[serde(default, skip_serializing_if = "is_default")]
        pub retry_at: Option<Timestamp>,
    }
}

crate::words! {
    /// Whether a source's events are coming in.
    pub enum SourceState {
        /// They are.
        Collecting,
        /// The last try failed, and another will follow.
        Retrying,
        /// Not until someone does what its error says.
        Paused,
    }
}

/// A page of the owner's collected sources, newest first.
pub async fn status(engine: &Engine, request: ListSources) -> Result<Page<SourceStatus>> {
    read(engine, move |records| request.read(records)).await
}

/// Ends a source's pause or backoff. The settings stay as they are.
pub async fn retry(engine: &Engine, request: RetrySource) -> Result<SourceStatus> {
    engine.transact(request.transaction()).await
}

impl ListSources {
    /// Answers it.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<Page<SourceStatus>> {
        let users = users(&*records.settings()?);
        records.page(Among::Declaring(&OPEN), self.cursor.as_deref(), self.limit, |_, machine| {
            Ok(Some((shown(&mut records, machine, &users)?, 0)))
        })
    }
}

impl RetrySource {
    /// The request as the core takes it.
    pub fn transaction(self) -> Transact<SourceStatus> {
        Transact::new::<Desk>(move |desk| {
            let missing = || Error::not_found(format_args!("collected source \"{:.512}\"", self.source.to_string()));
            let (seq, life) = (subscription_to(desk, &self.source)?.ok_or_else(missing)?, desk.life());
            desk.send::<Subscription>(seq, &SubscriptionEvent::Retry(life))?;
            let (machine, users) = (desk.stored(seq)?, users(&*desk.settings()?));
            shown(desk, machine, &users)
        })
    }
}

type Users = BTreeMap<Source, Vec<SmolStr>>;

fn users(settings: &Settings) -> Users {
    let mut users = Users::new();
    settings.links().for_each(|link| users.entry(link.connection.source()).or_default().push(link.stand_in.id.clone()));
    users
}

fn shown(records: &mut impl Records, machine: Subscription, users: &Users) -> Result<SourceStatus> {
    let (state, error, retry_at) = match (clearance(records, &machine)?, &machine.trouble) {
        (Err(error), _) => (SourceState::Paused, Some(error), None),
        (Ok(_), Some(trouble)) => (SourceState::Retrying, Some(trouble.error.clone()), trouble.retry_at),
        (Ok(_), None) => (SourceState::Collecting, None, None),
    };
    Ok(SourceStatus {
        stand_ins: users.get(&machine.source).cloned().unwrap_or_default(),
        starting: machine.phase == Phase::Starting,
        failures: machine.trouble.map_or(0, |trouble| trouble.failures),
        source: machine.source,
        state,
        error,
        retry_at,
    })
}
