//! The one writer: it drains the inbox, decides, syncs once, and only then lets replies and effects out.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, mpsc},
    time::{Duration, Instant, SystemTime},
};

use parking_lot::{Mutex, RwLock};
use quittance_store::Store;
use tokio::sync::{Semaphore, SetOnce, watch};

use super::{
    Attendants, Inbox, Listeners, Live, Polls, READS_AT_ONCE, Runners, Shared, Waiters,
    committer::{Committer, Job},
    courier::Courier,
    intake::Intake,
};
use crate::{
    Catalog, Error, ErrorCode, Result, Timestamp,
    decide::{Core, Input, Now},
    metrics::Meter,
};

/// How long opening waits for the first evidence, so that the first read is not stale.
const FIRST_EVIDENCE: Duration = Duration::from_secs(2);

/// Recovers from `store` and starts the writer.
pub(crate) async fn start(store: Store, catalog: Catalog, runners: Runners) -> Result<Arc<Shared>> {
    let (store, catalog) = (Arc::new(store), Arc::new(catalog));
    let opening = (Arc::clone(&store), Arc::clone(&catalog));
    let core = tokio::task::spawn_blocking(|| Core::open(opening.0, opening.1)).await.map_err(cannot_start)??;
    let open_attempts = core.open_attempts();
    runners.tidy(store.incarnation(), &open_attempts).await;

    let (sender, inbox) = mpsc::channel();
    let shared = Arc::new(Shared {
        meter: Meter::new(&catalog),
        catalog,
        secret: store.secret().clone(),
        inbox: Inbox::new(sender),
        waiters: Waiters::new(),
        listeners: Listeners::new(),
        extensions: Mutex::default(),
        closing: SetOnce::new(),
        attendants: Attendants::new(runners, open_attempts),
        commits: Default::default(),
        live: Live::default(),
        polls: Polls::default(),
        revoked: watch::Sender::default(),
        ended: SetOnce::new(),
        read_turns: Arc::new(Semaphore::new(READS_AT_ONCE)),
        reader: RwLock::new(Some(core.reader())),
    });
    let writer =
        Writer { shared: Arc::clone(&shared), core, store, intake: Intake::new(inbox), opened: Instant::now() };
    let courier = Courier::start(Arc::clone(&shared));
    std::thread::Builder::new().name("quittance-writer".into()).spawn(|| writer.run(courier)).map_err(cannot_start)?;
    Ok(shared)
}

impl Shared {
    /// Waits for the first batch and, briefly, until what the runners say of the open attempts is committed.
    pub async fn recovered(&self) -> Result<()> {
        self.ask(Input::Wake, None).await?;
        tokio::time::timeout(FIRST_EVIDENCE, self.attendants.first_answers()).await.ok();
        Ok(())
    }
}

pub(crate) fn cannot_start(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Unavailable, format!("the runtime cannot start: {error}"))
}

struct Writer {
    shared: Arc<Shared>,
    core: Core,
    store: Arc<Store>,
    intake: Intake,
    opened: Instant,
}

impl Writer {
    fn run(mut self, courier: Courier) {
        let panicked = |_| Err(Error::new(ErrorCode::Unavailable, "the runtime stopped because a machine panicked"));
        let failure = catch_unwind(AssertUnwindSafe(|| self.serve(&courier))).unwrap_or_else(panicked).err();
        if let Some(error) = &failure {
            tracing::error!(%error, "the runtime has stopped, and acknowledges nothing more");
        }
        let shared = Arc::clone(&self.shared);
        shared.attendants.dismiss();
        shared.reader.write().take();
        drop(self);
        courier.end(shared, failure);
    }

    fn serve(&mut self, courier: &Courier) -> Result<()> {
        std::thread::scope(|scope| {
            let mut committer = Committer::start(scope, Arc::clone(&self.store), courier)?;
            let served = self.take_batches(&mut committer, courier);
            // A failed commit is the cause of whatever was refused after it.
            committer.finish().and(served)
        })
    }

    fn take_batches(&mut self, committer: &mut Committer, courier: &Courier) -> Result<()> {
        let (mut rng, mut deadline) = (rand::rng(), Some(Duration::ZERO));
        while !self.intake.is_spent() {
            committer.wait_unless(|| self.intake.is_crowded())?;
            let envelopes =
                self.intake.next_batch(deadline.map(|deadline| deadline.saturating_sub(self.opened.elapsed())));
            self.shared.inbox.refund(envelopes.iter().map(|sent| sent.bytes).sum());
            let (inputs, reply_to): (_, Vec<_>) = envelopes.into_iter().map(|sent| (sent.input, sent.reply_to)).unzip();
            let began = Instant::now();
            let batch = self.core.decide(inputs, self.now(), &mut rng)?;
            let (deciding, is_empty) =
                (began.elapsed().saturating_sub(self.store.take_time_waited()), batch.writes.is_empty());
            let mut committing = committer.finish()?;
            if self.intake.expects_crowd(reply_to.len()) {
                let held = self.core.hand_over()?;
                deadline = held.deadline;
                committer.begin(Job { batch, held, reply_to })?;
            } else {
                // With nothing to do meanwhile, another thread would only add its latency.
                let began = Instant::now();
                let output = self.core.committed(self.store.commit(batch))?;
                (deadline, committing) = (output.deadline, Some(began.elapsed()));
                courier.carry(output, reply_to, committing.filter(|_| !is_empty))?;
            }
            committing.into_iter().filter(|_| !is_empty).for_each(|committing| self.intake.adapt(deciding, committing));
        }
        Ok(())
    }

    fn now(&self) -> Now {
        Now { wall: wall_clock(), monotonic: self.opened.elapsed() }
    }
}

/// The system's time.
pub fn wall_clock() -> Timestamp {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Timestamp::from_unix_ms(since_1970.as_millis().try_into().unwrap_or(u64::MAX))
}
