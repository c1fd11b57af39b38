//! Carries out subscriptions' jobs, with a task for each. It decides nothing, and reads the store only after a change.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use quittance_engine::{Engine, OwnerId, Result, Seq, machines::Machine, wall_clock};
use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::{
    Access, Job, Subscription, Verdict,
    connecting::start,
    gates::{Gate, Gates},
    subscription::Notice,
};
use crate::{
    StandIns,
    api::read,
    provider::{Provider, ProviderError},
    records::Records,
};

/// Over all accounts. It bounds the pages in memory too, since a call keeps its place until its page is stored.
const CALLS_AT_ONCE: usize = 64;
/// Between the first calls of sources that begin together.
const SPACING: Duration = Duration::from_millis(5);
/// When the engine could not take a read or a page, as when its queue is full.
const AFTER_A_REFUSAL: Duration = Duration::from_secs(5);

struct Collector {
    usual: Duration,
    calls: Semaphore,
    /// The versions of the settings that were saved since the start.
    saved: Mutex<BTreeMap<OwnerId, u64>>,
}

/// Collects every owner's sources, until it is dropped.
pub async fn collect(engine: Engine) {
    let usual = engine.provided::<StandIns>().map_or(StandIns::default().collect_every, |it| it.collect_every);
    let collector = Arc::new(Collector { usual, calls: Semaphore::new(CALLS_AT_ONCE), saved: Mutex::default() });
    if let Err(error) = collector.supervise(&engine).await
        && timeout(AFTER_A_REFUSAL, engine.stopped()).await.is_err()
    {
        tracing::error!(%error, "no source is being collected");
    }
}

impl Collector {
    async fn supervise(self: Arc<Self>, engine: &Engine) -> Result<()> {
        let mut notices = engine.listen_to_all::<Notice>()?;
        let mut changed = engine.read(|reader, _| reader.unfinished::<Subscription>()).await?;
        let (mut tasks, mut bells, mut next_start) = (JoinSet::new(), BTreeMap::new(), Instant::now());
        loop {
            for (owner, seq) in changed.drain(..) {
                let bell = bells.entry((owner, seq)).or_insert_with(|| {
                    let (bell, rung) = watch::channel(());
                    let delay = next_start.saturating_duration_since(Instant::now());
                    next_start = Instant::now() + delay + SPACING;
                    let (collector, engine) = (Arc::clone(&self), engine.for_owner(owner));
                    tasks.spawn(async move {
                        sleep(delay.min(collector.usual)).await;
                        collector.follow(&engine, seq, rung).await;
                        (owner, seq)
                    });
                    bell
                });
                bell.send_replace(());
            }
            tokio::select! {
                notice = notices.next() => match *notice? {
                    Notice::Stepped(owner, seq) => changed.push((owner, seq)),
                    Notice::Saved(owner, version) => drop(self.saved.lock().insert(owner, version)),
                },
                Some(Ok(ended)) = tasks.join_next() => drop(bells.remove(&ended)),
            }
        }
    }

    /// Does one subscription's jobs until it ends. Each of its steps drops whatever was under way.
    async fn follow(&self, engine: &Engine, seq: Seq, mut rung: watch::Receiver<()>) {
        loop {
            rung.mark_unchanged();
            tokio::select! {
                biased;
                Ok(()) = rung.changed() => {}
                outcome = self.next_job(engine, seq) => match outcome {
                    Ok(true) => {}
                    Ok(false) => return,
                    Err(error) => {
                        tracing::warn!(machine = seq.0, code = ?error.code, "collecting a source has to wait");
                        sleep(AFTER_A_REFUSAL).await;
                    }
                },
            }
        }
    }

    /// Whether there may be another.
    async fn next_job(&self, engine: &Engine, seq: Seq) -> Result<bool> {
        let stored = read(engine, move |mut records| {
            Ok((records.fetch::<Subscription>(seq)?.is_none_or(|it| it.is_finished()), Job::read(records, seq)?))
        });
        match stored.await? {
            (true, _) => Ok(false),
            (false, Some(job)) => self.work(engine, job).await.map(|()| true),
            (false, None) => std::future::pending().await,
        }
    }

    /// Returns once the job is out of date.
    async fn work(&self, engine: &Engine, mut job: Job) -> Result<()> {
        if let Some(at) = job.retry_at {
            // The clock may have been set back since.
            sleep(wall_clock().until(at).min(ProviderError::LONGEST_RETRY)).await;
        }
        let gate = Gates::of(engine, &job.access);
        while let Some(has_more) = Box::pin(self.call(engine, &gate, &mut job)).await? {
            if let (false, Some(checkpoint)) = (has_more, &job.ticket.checkpoint) {
                job.access.provider.wait(&job.access.account, &job.source, checkpoint, self.usual).await;
            }
        }
        Ok(())
    }

    /// Asks once and hands in the answer. It says whether the next page is there already, if the job goes on.
    ///
    /// Places are given in the order that they were asked for, so a source that always has more gets only its turn.
    async fn call(&self, engine: &Engine, gate: &Gate, job: &mut Job) -> Result<Option<bool>> {
        let _of_the_account = gate.collections.acquire().await;
        let Some(checkpoint) = job.ticket.checkpoint.clone() else {
            self.catch_up(engine, job);
            let outcome = start(gate, &job.access, &job.source).await;
            return engine.transact(job.ticket.clone().started(outcome)).await.map(|_| None);
        };
        gate.pace().await;
        let _of_the_host = self.calls.acquire().await;
        self.catch_up(engine, job);
        let Access { provider, account } = &job.access;
        let outcome = provider.collect(account, &job.source, &checkpoint).await;
        let has_more = match &outcome {
            Ok(page) if job.learns_nothing_from(page) => return Ok(Some(false)),
            outcome => outcome.as_ref().is_ok_and(|page| page.has_more),
        };
        let Verdict::Stored(next) = engine.transact(job.ticket.clone().collected(outcome)).await? else {
            return Ok(None);
        };
        job.ticket = next;
        Ok(Some(has_more))
    }

    /// A save from before a call is no reason to drop its answer.
    fn catch_up(&self, engine: &Engine, job: &mut Job) {
        let saved = self.saved.lock().get(&engine.owner()).copied().unwrap_or(0);
        job.ticket.settings_version = job.ticket.settings_version.max(saved);
    }
}
