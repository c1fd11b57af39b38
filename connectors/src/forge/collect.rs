//! Collecting: list the threads that have changed, read what happened in each, and then look for failed checks.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use quittance_engine::{Json, Timestamp};
use quittance_standins::provider::{Collected, Event, Problem, ProviderError, ProviderResult, Source, Start};

use super::{
    api::Api,
    checkpoint::{Checkpoint, Sweep, earlier},
    events::{Activity, position},
    failure::{CLOSED, encode, may_be_local, unless},
    resources::repository_of,
    service::{Details, Listed, Repository, Service, Thread},
};

const THREADS_A_PAGE: usize = 10;
const EVENTS_A_PAGE: usize = 100;
const CHECKS_AT_ONCE: usize = 4;
/// The checks of so many heads, the most recently changed, are asked after in every round.
const HEADS_EVERY_ROUND: usize = 10;
const QUIET_HEADS_EVERY: Duration = Duration::from_secs(300);
/// How far back a personal source looks, on connecting, for change requests to watch.
const RECENT_MS: u64 = 7 * 24 * 3_600_000;

pub async fn start<S: Service>(api: &Api<'_>, source: &Source) -> ProviderResult<Start> {
    let repository = repository_of::<S>(api, source).await?;
    let owner = api.owner().await?;
    let (instance, began) = (api.instance(), api.now());
    let id = repository.as_ref().map(|repository| repository.id);
    let checkpoint = Checkpoint::new(instance, id, began);
    let mut collector = Collector { api, repository, owner: Some(owner), checkpoint, events: Vec::new() };
    for details in collector.recent::<S>().await? {
        collector.checkpoint.remember(&details);
    }
    // The present second is partly past. Collecting it now, for nobody, tells that part from the rest.
    while collector.page::<S>().await? {
        collector.events.clear();
    }
    let position = position(&api.instance(), began.unix_ms().saturating_sub(1));
    Ok(Start { checkpoint: encode(&collector.checkpoint)?, position: Some(position) })
}

pub async fn page<S: Service>(api: &Api<'_>, source: &Source, checkpoint: &Json) -> ProviderResult<Collected> {
    let lost = |why: &str| ProviderError::new(Problem::CheckpointLost, format!("{why}; connect the source afresh"));
    let checkpoint: Checkpoint = checkpoint.decode().map_err(|_| lost("the checkpoint cannot be read"))?;
    if checkpoint.instance != api.instance() {
        return Err(lost("the account's baseUrl has changed"));
    }
    let repository = repository_of::<S>(api, source).await?;
    if checkpoint.repository != repository.as_ref().map(|repository| repository.id) {
        return Err(lost(&format!("{} is now the name of another repository", source.id)));
    }
    let mut collector = Collector { api, repository, owner: None, checkpoint, events: Vec::new() };
    let has_more = collector.page::<S>().await?;
    collector.events.sort_by_key(|event| event.at);
    Ok(Collected { events: collector.events, next_checkpoint: encode(&collector.checkpoint)?, has_more })
}

struct Collector<'a> {
    api: &'a Api<'a>,
    /// `None` for a personal source.
    repository: Option<Repository>,
    owner: Option<u64>,
    checkpoint: Checkpoint,
    events: Vec<Event>,
}

impl Collector<'_> {
    /// Adds a page of events, and says whether there is more.
    async fn page<S: Service>(&mut self) -> ProviderResult<bool> {
        let mut sweep = match self.checkpoint.sweep.take() {
            Some(sweep) => Sweep { moves: true, ..sweep },
            None => self.begin::<S>().await?,
        };
        let finished = self.advance::<S>(&mut sweep).await?;
        if finished {
            sweep.moves |= !self.events.is_empty();
            self.checkpoint.finish(&sweep);
        } else {
            self.checkpoint.sweep = Some(sweep);
        }
        Ok(!finished)
    }

    async fn begin<S: Service>(&mut self) -> ProviderResult<Sweep> {
        // A sweep must not seem to begin after its listing did, so the time comes from an earlier reply.
        if self.repository.is_none() {
            self.owner().await?;
        }
        let mut sweep = Sweep { began: self.api.now(), ..Sweep::default() };
        sweep.fill(self.list::<S>(self.checkpoint.after).await?, self.checkpoint.after);
        let is_unlisted = |thread: &&Thread| sweep.queue.iter().all(|listed| listed.key() != thread.key());
        let aside: Vec<_> =
            self.checkpoint.aside.iter().map(|(thread, _)| thread).filter(is_unlisted).cloned().collect();
        sweep.queue.extend(aside);
        self.checkpoint.poll_seconds = self.api.poll_seconds().unwrap_or(self.checkpoint.poll_seconds);
        Ok(sweep)
    }

    /// Does a page's worth of the sweep, and says whether that finished it.
    async fn advance<S: Service>(&mut self, sweep: &mut Sweep) -> ProviderResult<bool> {
        if let Some(rest) = sweep.rest.filter(|_| sweep.queue.is_empty()) {
            sweep.fill(self.list::<S>(rest).await?, rest);
        }
        for _ in 0..THREADS_A_PAGE {
            let Some(thread) = sweep.queue.front().map(|thread| self.renamed(thread)) else { break };
            match unless(self.examine::<S>(&thread).await, self.skipped()) {
                Err(error) => {
                    if !self.is_local(&error).await || !self.checkpoint.set_aside(&thread) {
                        return Err(error);
                    }
                    // It may have taken long to fail, so the page ends here.
                    sweep.within = None;
                    sweep.queue.pop_front();
                    return Ok(false);
                }
                Ok(Some((details, events))) => {
                    if !self.add(events, sweep) {
                        return Ok(false);
                    }
                    self.checkpoint.remember(&details);
                }
                Ok(None) => {
                    self.checkpoint.forget(&thread);
                    sweep.within = None;
                }
            }
            sweep.queue.pop_front();
        }
        if !sweep.queue.is_empty() || sweep.rest.is_some() {
            return Ok(false);
        }
        let failures = self.failures::<S>().await?;
        Ok(self.add(failures, sweep))
    }

    async fn list<S: Service>(&self, since: Timestamp) -> ProviderResult<Vec<Listed>> {
        match &self.repository {
            Some(repository) => S::changed(self.api, repository, since).await,
            None => S::inbox(self.api, None, since).await,
        }
    }

    async fn recent<S: Service>(&self) -> ProviderResult<Vec<Details>> {
        if let Some(repository) = &self.repository {
            return S::recent(self.api, repository).await;
        }
        let mut listed = self.list::<S>(earlier(self.checkpoint.began, RECENT_MS)).await?;
        listed.sort_by_key(|listed| listed.at);
        let mut recent = Vec::new();
        for listed in listed.iter().rev().take(2 * THREADS_A_PAGE) {
            recent.extend(unless(S::details(self.api, &listed.thread).await, CLOSED)?);
        }
        Ok(recent)
    }

    async fn examine<S: Service>(&mut self, thread: &Thread) -> ProviderResult<(Details, Vec<Event>)> {
        let owner = self.owner().await?;
        let details = S::details(self.api, thread).await?;
        let mut activities = vec![Activity::opening(&details)];
        let floor = self.checkpoint.floor_of(thread);
        activities.extend(S::history(self.api, &details, self.checkpoint.recall(thread), floor).await?);
        activities.retain(|activity| !activity.is_written_by(owner) && self.is_new(thread, activity));
        let events = self.to_events(&details, activities)?;
        Ok((details, events))
    }

    /// A check's result changes nothing in its change request, so each watched head is asked after.
    async fn failures<S: Service>(&self) -> ProviderResult<Vec<Event>> {
        let mut asks = Vec::new();
        let watched = self.checkpoint.known.iter().filter_map(|known| Some((&known.thread, known.watched()?)));
        for (rank, (thread, head)) in watched.enumerate() {
            if rank < HEADS_EVERY_ROUND
                || self.api.is_due(self.repository.as_ref().map(|own| own.id), head, QUIET_HEADS_EVERY)
            {
                asks.push(self.failures_of::<S>(self.renamed(thread), head));
            }
        }
        stream::iter(asks).buffered(CHECKS_AT_ONCE).try_concat().await
    }

    async fn failures_of<S: Service>(&self, thread: Thread, head: &str) -> ProviderResult<Vec<Event>> {
        // The owner's own pushes do not reach their inbox, so there the remembered head may be out of date.
        let head = self.repository.is_some().then_some(head);
        let failures = S::failures(self.api, &thread, head, self.checkpoint.floor()).await;
        let mut failures = match unless(failures, CLOSED) {
            // It is asked after again, and a failed check may be an hour late.
            Err(error) if self.is_local(&error).await => Vec::new(),
            failures => failures?.unwrap_or_default(),
        };
        failures.retain(|failure| self.is_new(&thread, failure));
        if failures.is_empty() {
            return Ok(Vec::new());
        }
        let details = unless(S::details(self.api, &thread).await, CLOSED)?;
        details.map_or(Ok(Vec::new()), |details| self.to_events(&details, failures))
    }

    /// Whether a failure is one thread's own, as the service answers otherwise.
    async fn is_local(&self, error: &ProviderError) -> bool {
        may_be_local(error) && self.api.owner().await.is_ok()
    }

    /// Adds as many of `events` as the page has room for, and says whether that was all.
    fn add(&mut self, mut events: Vec<Event>, sweep: &mut Sweep) -> bool {
        let order = |event: &Event| Some((event.at, event.id.clone()));
        events.retain(|event| order(event) > sweep.within);
        events.sort_by_key(order);
        events.dedup_by(|one, other| one.id == other.id);
        let room = EVENTS_A_PAGE.saturating_sub(self.events.len());
        let all = events.len() <= room;
        for event in events.into_iter().take(room) {
            if let (Some(object_id), Some(version)) = (&event.object_id, &event.version) {
                self.checkpoint.give(event.at, object_id, version);
            }
            sweep.within = order(&event);
            self.events.push(event);
        }
        if all {
            sweep.within = None;
        }
        all
    }

    fn is_new(&self, thread: &Thread, activity: &Activity) -> bool {
        activity.at >= self.checkpoint.floor_of(thread)
            && !self.checkpoint.has_given(&activity.object_id(&self.checkpoint.instance, thread), &activity.version)
    }

    fn to_events(&self, details: &Details, activities: Vec<Activity>) -> ProviderResult<Vec<Event>> {
        activities.into_iter().map(|activity| activity.into_event(&self.checkpoint.instance, details)).collect()
    }

    /// A thread may be deleted at any time, and an inbox may name repositories that are closed to the token.
    fn skipped(&self) -> &'static [Problem] {
        if self.repository.is_some() { &[Problem::NotFound] } else { CLOSED }
    }

    fn renamed(&self, thread: &Thread) -> Thread {
        Thread { repository: self.repository.as_ref().unwrap_or(&thread.repository).clone(), ..*thread }
    }

    async fn owner(&mut self) -> ProviderResult<u64> {
        let owner = match self.owner {
            Some(owner) => owner,
            None => self.api.owner().await?,
        };
        Ok(*self.owner.insert(owner))
    }
}
