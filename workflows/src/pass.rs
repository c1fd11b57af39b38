//! Drives one pass of a body, wherever that body is.

use std::{
    pin::{Pin, pin},
    task::{Context, Poll, Waker},
    time::Duration,
};

use quittance_engine::{Attempt, Engine, Error, ErrorCode, Listener, Result, limits::check_id, machines::SmolStr};
use tokio::time::{Instant, Sleep};

use crate::{
    journal::News,
    protocol::{BodyEnd, Delivery, NewOperation},
    replay::{LONGEST_LINGER, Next, Replay},
};

/// How late a pass may learn that a step was refused.
const QUICK_STEP: Duration = Duration::from_millis(40);

pub(crate) struct Pass {
    engine: Engine,
    news: Listener<News>,
    replay: Replay,
    /// These two are kept from round to round, since setting either up takes a lock that all passes share.
    linger: Pin<Box<Sleep>>,
    closing: Pin<Box<dyn Future<Output = ()> + Send>>,
}

/// What a body did between two outcomes.
#[derive(Default)]
pub(crate) struct Round {
    pub operations: Vec<NewOperation>,
    pub signals: Vec<SmolStr>,
    pub end: Option<BodyEnd>,
}

impl Pass {
    /// `engine` acts for the workflow's owner, with the authority of the body.
    pub async fn open(engine: Engine, attempt: Attempt, is_blank: bool) -> Result<Self> {
        let news = engine.listen(Replay::workflow_of(&attempt)?)?;
        let is_trusted = engine.caller().has_host_grant();
        let replay = match is_blank {
            true => Replay::blank(&attempt, is_trusted)?,
            false => engine.read(move |reader, _| Replay::load(reader, &attempt, is_trusted)).await?,
        };
        let watched = engine.clone();
        let closing = Box::pin(async move { watched.closing().await });
        Ok(Self { engine, news, replay, linger: Box::pin(tokio::time::sleep(Duration::MAX)), closing })
    }

    /// The next outcome for the body, or `None` if the pass is over. After an error it must begin again.
    pub async fn advance(&mut self, round: Round) -> Result<Option<Delivery>> {
        let advanced = match self.try_advance(round).await {
            Err(fault) if is_the_bodys(&fault) => {
                self.engine.act_on_machine(self.replay.end(BodyEnd::Stalled(fault.into()))?).await.map(|_| None)
            }
            advanced => advanced,
        };
        advanced.or_else(|error| if error.code == ErrorCode::StaleAttempt { Ok(None) } else { Err(error) })
    }

    async fn try_advance(&mut self, Round { operations, signals, end }: Round) -> Result<Option<Delivery>> {
        signals.iter().try_for_each(|name| check_id("a signal's name", name))?;
        // What faulty code asked for on its way down is not to be trusted.
        if let Some(stalled @ BodyEnd::Stalled(_)) = end {
            return self.engine.act_on_machine(self.replay.end(stalled)?).await.map(|_| None);
        }
        operations.into_iter().try_for_each(|operation| self.replay.begin(operation))?;
        if let Some(end) = end {
            let end = self.replay.end(end)?;
            self.declare().await?;
            return self.engine.act_on_machine(end).await.map(|_| None);
        }
        let mut leave_at = Instant::now() + LONGEST_LINGER;
        loop {
            while let Some(news) = self.news.arrived() {
                self.replay.hear(&news);
            }
            // New operations can wait for these, whose outcomes come before theirs in any case.
            match self.replay.next(&signals) {
                Some(Next::Ready(delivery)) => return Ok(Some(delivery)),
                Some(Next::Stored(read)) => return self.engine.read(read).await.map(Some),
                None if self.replay.has_one_step_to_declare() => {
                    self.declare_step().await?;
                    continue;
                }
                None if self.declare().await? => continue,
                None => {}
            }
            let latest = Instant::now() + self.replay.linger(&signals)?;
            leave_at = leave_at.min(latest);
            self.linger.as_mut().reset(leave_at);
            tokio::select! {
                biased;
                news = self.news.next() => self.replay.hear(&*news?),
                () = &mut self.linger => break,
                () = &mut self.closing => break,
            }
        }
        self.engine.act_on_machine(self.replay.suspend(&signals)).await.map(|_| None)
    }

    /// Like [`Self::declare`], but sleeps through the reply, so that a quick step wakes the pass once and not twice.
    async fn declare_step(&mut self) -> Result<()> {
        let Some(action) = self.replay.declare() else { return Ok(()) };
        let mut stored = pin!(self.engine.act_on_machine(action));
        // This sends it, and leaves no waker.
        if let Poll::Ready(stored) = stored.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return stored.map(drop);
        }
        self.linger.as_mut().reset(Instant::now() + QUICK_STEP);
        tokio::select! {
            biased;
            news = self.news.next() => self.replay.hear(&*news?),
            () = &mut self.linger => {}
        }
        stored.await.map(drop)
    }

    /// Whether there was anything new to store.
    async fn declare(&mut self) -> Result<bool> {
        let mut has_declared = false;
        while let Some(action) = self.replay.declare() {
            self.engine.act_on_machine(action).await?;
            has_declared = true;
        }
        Ok(has_declared)
    }
}

/// Whether the same body would meet the same error again.
fn is_the_bodys(error: &Error) -> bool {
    !matches!(error.code, ErrorCode::StaleAttempt | ErrorCode::Unavailable | ErrorCode::Overloaded | ErrorCode::Damaged)
}
