//! Commits a batch on a second thread, so that a busy writer can decide the next meanwhile.

use std::{
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError, Sender, channel},
    },
    thread::{self, Scope},
    time::{Duration, Instant},
};

use quittance_store::{Batch, Store};

use super::{courier::Courier, inbox::ReplyTo, writer::cannot_start};
use crate::{Error, ErrorCode, Result, decide::Held};

const GLANCE: Duration = Duration::from_micros(100);

pub(super) struct Committer {
    jobs: Sender<Job>,
    outcomes: Receiver<Result<Duration>>,
    is_busy: bool,
    took: Option<Duration>,
}

pub(super) struct Job {
    pub batch: Batch,
    pub held: Held,
    pub reply_to: Vec<ReplyTo>,
}

impl Committer {
    /// The thread ends with `scope`, once this is dropped.
    pub fn start<'s>(scope: &'s Scope<'s, '_>, store: Arc<Store>, courier: &'s Courier) -> Result<Self> {
        let ((jobs, queued), (report, outcomes)) = (channel::<Job>(), channel());
        let commit = move |Job { batch, held, reply_to }| {
            let (began, has_writes) = (Instant::now(), !batch.writes.is_empty());
            let output = held.committed(&store, store.commit(batch))?;
            courier.carry(output, reply_to, has_writes.then(|| began.elapsed()))?;
            Ok(began.elapsed())
        };
        let serve = move || queued.into_iter().map(commit).try_for_each(|outcome| report.send(outcome));
        thread::Builder::new().name("quittance-commit".into()).spawn_scoped(scope, serve).map_err(cannot_start)?;
        Ok(Self { jobs, outcomes, is_busy: false, took: None })
    }

    pub fn begin(&mut self, job: Job) -> Result<()> {
        self.is_busy = true;
        self.jobs.send(job).map_err(gone)
    }

    /// Waits for the batch that is on its way, if there is one, and says how long the last took to commit.
    pub fn finish(&mut self) -> Result<Option<Duration>> {
        self.wait_for(Duration::MAX).map(|()| self.took.take())
    }

    /// Waits for the batch that is on its way, until there is something better to do.
    pub fn wait_unless(&mut self, mut has_work: impl FnMut() -> bool) -> Result<()> {
        while self.is_busy && !has_work() {
            self.wait_for(GLANCE)?;
        }
        Ok(())
    }

    fn wait_for(&mut self, timeout: Duration) -> Result<()> {
        if std::mem::take(&mut self.is_busy) {
            match self.outcomes.recv_timeout(timeout) {
                Err(RecvTimeoutError::Timeout) => self.is_busy = true,
                outcome => self.took = Some(outcome.map_err(gone)??),
            }
        }
        Ok(())
    }
}

fn gone<E>(_: E) -> Error {
    Error::new(ErrorCode::Unavailable, "the runtime stopped because its committing thread ended")
}
