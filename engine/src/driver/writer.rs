//! The one writer: it drains the inbox, decides, syncs once, and only then lets replies and effects out.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant, SystemTime},
};

use parking_lot::{Mutex, RwLock};
use quittance_store::Store;
use tokio::sync::{SetOnce, watch};

use super::{
    Attendants, Inbox, Listeners, Live, Polls, Runners, Shared, Waiters,
    courier::Courier,
    inbox::{Envelope, Message, ReplyTo},
};
use crate::{
    Catalog, Error, ErrorCode, Result, Timestamp,
    decide::{Core, Input, Now},
};

/// A batch takes what is waiting, up to these.
const BATCH_INPUTS: usize = 4096;
const BATCH_BYTES: usize = 16 << 20;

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
        catalog,
        secret: store.secret().clone(),
        inbox: Inbox::new(sender),
        waiters: Waiters::new(),
        listeners: Listeners::new(),
        extensions: Mutex::default(),
        closing: SetOnce::new(),
        attendants: Attendants::new(runners, open_attempts),
        commits: watch::Sender::new(store.commits()),
        live: Live::default(),
        polls: Polls::default(),
        revoked: watch::Sender::default(),
        ended: SetOnce::new(),
        reader: RwLock::new(Some(core.reader())),
    });
    let writer = Writer { shared: Arc::clone(&shared), core, store, inbox, opened: Instant::now() };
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
    inbox: Receiver<Message>,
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
        let mut rng = rand::rng();
        let mut deadline = Some(Duration::ZERO);
        loop {
            let (envelopes, is_last) = self.collect(deadline);
            let (inputs, reply_to): (_, Vec<_>) = envelopes.into_iter().map(|sent| (sent.input, sent.reply_to)).unzip();
            let batch = self.core.decide(inputs, self.now(), &mut rng)?;
            let output = self.core.committed(self.store.commit(batch))?;

            deadline = output.deadline;
            courier.carry(output, reply_to, self.store.commits());
            if is_last {
                return Ok(());
            }
        }
    }

    /// Waits for one message or the deadline, then takes what else is waiting. It never waits to fill a batch.
    fn collect(&self, deadline: Option<Duration>) -> (Vec<Envelope>, bool) {
        let first = match deadline {
            Some(deadline) => self.inbox.recv_timeout(deadline.saturating_sub(self.opened.elapsed())),
            None => self.inbox.recv().map_err(RecvTimeoutError::from),
        };
        let (mut envelopes, mut bytes, mut is_last) = (Vec::new(), 0, false);
        for message in first.into_iter().chain(self.inbox.try_iter()) {
            let Message::Input(envelope) = message else {
                let drain = Envelope { input: Input::Drain, reply_to: ReplyTo::default(), bytes: 0 };
                envelopes.push(drain);
                is_last = true;
                break;
            };
            bytes += envelope.bytes;
            envelopes.push(envelope);
            if envelopes.len() == BATCH_INPUTS || bytes > BATCH_BYTES {
                break;
            }
        }
        self.shared.inbox.refund(bytes);
        (envelopes, is_last)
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
