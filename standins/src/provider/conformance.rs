//! Tries a provider against the parts of the contract that no single answer can show.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use quittance_engine::{Json, machines::SmolStr, wall_clock};
use serde_json::{Value, json};

use super::{
    Account, Checked, Collected, DependencyState, Event, Problem, Provider, ProviderError, ProviderResult, Read,
    ResourceQuery, Source, literal,
};

/// More pages than this count as paging that never ends.
const PAGES: usize = 1000;

/// What to try a provider on. The trial sends nothing.
pub struct Trial {
    /// An account that works.
    pub account: Account,
    /// A source in which the tester can make events.
    pub source: Source,
    /// How many to make at once. Make it more than a page.
    pub events: usize,
    /// The words of a search for resources that finds the source.
    pub search: String,
    /// A query that reads something. It is needed if the manifest declares reads.
    pub read: Option<Json>,
    /// A source that `validate` must refuse.
    pub wrong_source: Source,
    /// An account whose login must fail, if the provider has accounts.
    pub wrong_account: Option<Account>,
}

/// The first rule that a provider broke.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the provider breaks the rule {rule:?}: {detail}")]
pub struct Breach {
    /// Which.
    pub rule: Rule,
    /// What was seen.
    pub detail: String,
}

/// What a trial looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The manifest is usable, the dependencies are ready, and the account and source are accepted and listed.
    Setup,
    /// Nothing from before `initialize` is collected.
    NoHistory,
    /// Paging ends, and gives every new event, oldest first within a page.
    Paging,
    /// Collecting from a checkpoint again gives its events again.
    Repeatable,
    /// An event keeps its identity, and no other event has it.
    StableIds,
    /// Reads end, give the same ids again, and take nothing from collecting.
    Reads,
    /// A wrong login, source or checkpoint is an error that says so, and has no retry hint.
    Errors,
}

type Identity = (SmolStr, Option<SmolStr>, Option<SmolStr>);

struct Run<'a> {
    provider: Checked,
    trial: &'a Trial,
    /// In the text of each event that this run makes, before the event's number.
    mark: String,
    seen: BTreeMap<usize, Identity>,
}

impl Trial {
    /// Runs it. `make_event` makes something happen in the source whose event will have the given text in it, and
    /// returns once the service would show it.
    pub async fn run(&self, provider: Arc<dyn Provider>, mut make_event: impl AsyncFnMut(&str)) -> Result<(), Breach> {
        let provider = Checked::new(provider).map_err(|error| Rule::Setup.broken(error.message))?;
        let mark = format!("trial{}x", wall_clock().unix_ms());
        let mut make = async |number: usize| make_event(&format!("{mark}{number}x")).await;
        let mut run = Run { provider, trial: self, mark: mark.clone(), seen: BTreeMap::new() };
        run.set_up().await?;

        make(0).await;
        // A boundary in time cannot part two things in one millisecond.
        tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        let start = run.provider.initialize(&self.account, &self.source).await.map_err(Rule::Setup.failed())?;
        let (_, start) = run.drain(&start.checkpoint).await?;

        let last = self.events.max(2);
        for number in 1..=last {
            make(number).await;
        }
        let (pages, end) = run.drain(&start).await?;
        let lost = (1..=last).find(|number| !run.seen.contains_key(number));
        Rule::Paging.require(lost.is_none(), format!("event {} of {last} never came", lost.unwrap_or(0)))?;
        for (checkpoint, numbers) in &pages {
            let again: BTreeSet<_> = run.drain(checkpoint).await?.0.into_iter().flat_map(|page| page.1).collect();
            Rule::Repeatable.require(again.is_superset(numbers), "a page did not come again from its checkpoint")?;
        }

        make(last + 1).await;
        run.read().await?;
        run.drain(&end).await?;
        let rule = if self.read.is_some() { Rule::Reads } else { Rule::Paging };
        rule.require(run.seen.contains_key(&(last + 1)), "a later event never came")?;
        run.fail(&end).await
    }
}

impl Run<'_> {
    async fn set_up(&self) -> Result<(), Breach> {
        let Trial { account, source, search, .. } = self.trial;
        for status in self.provider.dependencies().await {
            Rule::Setup.require(status.state == DependencyState::Ready, format!("{status:?}"))?;
        }
        self.provider.check(account).await.map_err(Rule::Setup.failed())?;
        self.provider.validate(account, source).await.map_err(Rule::Setup.failed())?;
        let mut query = ResourceQuery { kind: source.kind.clone(), query: search.clone(), cursor: None };
        for _ in 0..PAGES {
            let page = self.provider.list_resources(account, &query).await.map_err(Rule::Setup.failed())?;
            if page.items.iter().any(|resource| resource.id == source.id) {
                return Ok(());
            }
            query.cursor = page.next_cursor;
            Rule::Setup.require(query.cursor.is_some(), "the search does not find the source")?;
        }
        Err(Rule::Setup.broken("the pages of resources never end"))
    }

    /// Gives each page's checkpoint with the numbers of its events, and the checkpoint after the last.
    async fn drain(&mut self, checkpoint: &Json) -> Result<(Vec<(Json, BTreeSet<usize>)>, Json), Breach> {
        let (mut pages, mut checkpoint) = (Vec::new(), checkpoint.clone());
        while pages.len() < PAGES {
            let page = self.collect(&self.trial.account, &checkpoint).await.map_err(Rule::Paging.failed())?;
            Rule::Paging.require(page.events.is_sorted_by_key(|event| event.at), "a page is not oldest first")?;
            let numbers =
                page.events.iter().filter_map(|event| self.note(event).transpose()).collect::<Result<_, _>>()?;
            pages.push((std::mem::replace(&mut checkpoint, page.next_checkpoint), numbers));
            if !page.has_more {
                return Ok((pages, checkpoint));
            }
        }
        Err(Rule::Paging.broken("the pages of events never end"))
    }

    async fn collect(&self, account: &Account, checkpoint: &Json) -> ProviderResult<Collected> {
        self.provider.collect(account, &self.trial.source, checkpoint).await
    }

    /// Gives an event's number, if it is one of this run's.
    fn note(&mut self, event: &Event) -> Result<Option<usize>, Breach> {
        let number = event.text.split_once(&self.mark).and_then(|(_, rest)| rest.split_once('x')?.0.parse().ok());
        let Some(number) = number else { return Ok(None) };
        Rule::NoHistory.require(number > 0, "an event from before initialize was collected")?;
        let identity = (event.id.clone(), event.object_id.clone(), event.version.clone());
        let is_alike = |other: &Identity| {
            other.0 == identity.0 || other.1.is_some() && (&other.1, &other.2) == (&identity.1, &identity.2)
        };
        let is_shared = self.seen.iter().any(|(other, known)| *other != number && is_alike(known));
        Rule::StableIds.require(!is_shared, format!("two events have the identity {identity:?}"))?;
        let first = self.seen.entry(number).or_insert_with(|| identity.clone());
        Rule::StableIds.require(*first == identity, format!("one event was {first:?}, and then {identity:?}"))?;
        Ok(Some(number))
    }

    async fn read(&self) -> Result<(), Breach> {
        let Some(query) = &self.trial.read else {
            return Rule::Reads.require(self.provider.declared().read.is_none(), "the trial has no query to read with");
        };
        let ids = self.read_ids(query).await?;
        Rule::Reads.require(!ids.is_empty(), "the trial's query reads nothing")?;
        Rule::Reads.require(ids == self.read_ids(query).await?, "the same read gave other ids the second time")
    }

    async fn read_ids(&self, query: &Json) -> Result<Vec<Value>, Breach> {
        let mut read = Read { source: self.trial.source.clone(), query: query.clone(), cursor: None };
        let mut ids = Vec::new();
        for _ in 0..PAGES {
            let page = self.provider.read(&self.trial.account, &read).await.map_err(Rule::Reads.failed())?;
            ids.extend(page.items.iter().filter_map(|item| item.decode::<Value>().ok()?.get("id").cloned()));
            read.cursor = page.next_cursor;
            if read.cursor.is_none() {
                return Ok(ids);
            }
        }
        Err(Rule::Reads.broken("the pages of a read never end"))
    }

    async fn fail(&self, checkpoint: &Json) -> Result<(), Breach> {
        use Problem::{AuthRequired, BadRequest, CheckpointLost, Denied, NotFound, SetupRequired};
        let expect = |what: &str, error: Option<ProviderError>, codes: &[Problem]| {
            let fits = error.as_ref().is_some_and(|error| codes.contains(&error.code));
            Rule::Errors.require(fits, format!("{what} must fail as one of {codes:?}, and gave {error:?}"))
        };
        let Trial { account, wrong_source, wrong_account, .. } = self.trial;
        let refusal = self.provider.validate(account, wrong_source).await.err();
        expect("the wrong source", refusal, &[NotFound, Denied, BadRequest])?;
        let refusal = self.collect(account, &literal(json!({"notACheckpoint": true}))).await.err();
        expect("a checkpoint that it never gave", refusal, &[CheckpointLost, BadRequest])?;
        if let Some(wrong) = wrong_account {
            let codes = [AuthRequired, SetupRequired, Denied];
            expect("a check of the wrong account", self.provider.check(wrong).await.err(), &codes)?;
            expect("collecting with the wrong account", self.collect(wrong, checkpoint).await.err(), &codes)?;
        }
        Ok(())
    }
}

impl Rule {
    fn broken(self, detail: impl Into<String>) -> Breach {
        Breach { rule: self, detail: detail.into() }
    }

    fn require(self, holds: bool, detail: impl Into<String>) -> Result<(), Breach> {
        if holds { Ok(()) } else { Err(self.broken(detail)) }
    }

    fn failed(self) -> impl FnOnce(ProviderError) -> Breach {
        move |error| self.broken(error.message)
    }
}
