//! The requests about sources: as the core takes them, and in words.

use std::{collections::BTreeMap, fmt};

use quittance_engine::{
    Json,
    decide::{Action, Input},
};
use quittance_standins::{
    connections::{DeleteAccount, RetrySource, SaveAccount, Ticket},
    provider::{
        Account, Collected, Manifest, Problem, Provider, ProviderError, ProviderResult, ResourcePage, ResourceQuery,
        Secret, Source, Start, async_trait,
    },
    settings::{Save, Settings, StandIn},
};

use super::{FEEDS, Posts, read_by, source};
use crate::sim::{Checked, Simulation, callers::user, standins::OWNER};

pub(in crate::sim) const PROVIDER: &str = "board";

#[derive(Clone)]
pub(in crate::sim) enum Request {
    Save { settings: Box<Settings>, starts: BTreeMap<Source, Start>, posts: Posts },
    SignIn,
    SignOut,
    Retry(usize),
    Answer(Box<Answer>),
}

#[derive(Clone)]
pub(in crate::sim) struct Answer {
    pub feed: usize,
    pub ticket: Ticket,
    pub outcome: Outcome,
    /// The version of the settings then, and how often the account had changed.
    pub asked_in: (u64, u64),
}

#[derive(Clone)]
pub(in crate::sim) enum Outcome {
    Start(Start),
    Page(Collected),
    Failure(ProviderError),
}

impl Simulation<'_> {
    pub(in crate::sim) fn sources_input(&mut self, request: &Request) -> Checked<Input> {
        let (provider_id, profile, mut is_good) = (PROVIDER.into(), "me".into(), false);
        let action = match request.clone() {
            Request::Save { settings, starts, .. } => Save { settings: *settings }.transaction(starts)?.action,
            Request::SignIn => {
                let (config, secret) = (Json::empty_object(), Secret::default());
                SaveAccount { provider_id, profile, config, secret }.transaction(true).action
            }
            Request::SignOut => DeleteAccount { provider_id, profile, force: true }.transaction()?.action,
            Request::Retry(feed) => RetrySource { source: source(feed) }.transaction().action,
            Request::Answer(answer) => {
                is_good = self.job_of(answer.feed)?.is_some_and(|job| job.ticket == answer.ticket);
                match answer.outcome {
                    Outcome::Start(start) => answer.ticket.started(Ok(start)).action,
                    Outcome::Page(page) => answer.ticket.collected(Ok(page)).action,
                    Outcome::Failure(error) => answer.ticket.collected(Err(error)).action,
                }
            }
        };
        let sources = &mut self.machines.sources;
        sources.began_in = (sources.past.version, sources.past.account_changes);
        sources.was_enabled = self.host.code.is_mended;
        sources.deciding.push((request.clone(), is_good));
        Ok(Input::Request { caller: user(OWNER), owner: OWNER, action: Action::Machine(action) })
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Save { settings, starts, .. } => {
                let feeds = |it: &StandIn| it.connections.iter().map(|to| format!(" {}", to.id)).collect::<String>();
                let enabled = settings.stand_ins().filter(|stand_in| stand_in.enabled);
                let links: Vec<_> = enabled.map(|stand_in| format!("{}:{}", stand_in.id, feeds(stand_in))).collect();
                let how = if starts.is_empty() { "as a proposal" } else { "with the feeds' present" };
                write!(f, "save from version {} {how}, {}", settings.version, links.join(", "))
            }
            Self::SignIn => write!(f, "save the account"),
            Self::SignOut => write!(f, "delete the account"),
            Self::Retry(feed) => write!(f, "retry {}", FEEDS[*feed]),
            Self::Answer(answer) => {
                write!(f, "{}, asked in version {}, ", FEEDS[answer.feed], answer.asked_in.0)?;
                match &answer.outcome {
                    Outcome::Start(start) => write!(f, "starts at {}", read_by(&start.checkpoint)),
                    Outcome::Page(page) => {
                        write!(f, "gives {} to {}", page.events.len(), read_by(&page.next_checkpoint))
                    }
                    Outcome::Failure(error) => write!(f, "fails: {error}"),
                }
            }
        }
    }
}

/// The core reads only a provider's manifest. The simulation gives the answers itself.
pub(in crate::sim) struct Board;

fn unasked<T>() -> ProviderResult<T> {
    Err(ProviderError::new(Problem::Unsupported, "the simulator calls no provider"))
}

#[async_trait]
impl Provider for Board {
    fn manifest(&self) -> Manifest {
        Manifest {
            id: PROVIDER.into(),
            display_name: "Board".into(),
            resource_kinds: vec!["feed".into()],
            config_schema: Some(Json::empty_object()),
            ..Manifest::default()
        }
    }

    async fn check(&self, _: &Account) -> ProviderResult<()> {
        unasked()
    }

    async fn list_resources(&self, _: &Account, _: &ResourceQuery) -> ProviderResult<ResourcePage> {
        unasked()
    }

    async fn validate(&self, _: &Account, _: &Source) -> ProviderResult<()> {
        unasked()
    }

    async fn initialize(&self, _: &Account, _: &Source) -> ProviderResult<Start> {
        unasked()
    }

    async fn collect(&self, _: &Account, _: &Source, _: &Json) -> ProviderResult<Collected> {
        unasked()
    }
}
