//! Helpers for tests of a whole engine on tokio.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use quittance_engine::{
    Builder, Call, CommandState, Engine, Function, Receipt,
    request::{ListChanges, ListCommands},
};
use tokio::sync::Notify;

use crate::{disk::Disk, rig::named};

pub type Work = Function<u32, u32, String>;

/// Counts the calls of a function, and lets a test wait for one.
#[derive(Clone, Default)]
pub struct Calls(Arc<(AtomicU32, Notify)>);

impl Calls {
    /// A function named `work` that is counted here. Its body also gets the number of the call, from 1.
    pub fn of<F>(&self, body: impl Fn(u32, Call, u32) -> F + Send + Sync + 'static) -> Work
    where
        F: Future<Output = Result<u32, String>> + Send + 'static,
    {
        let calls = self.clone();
        Function::new("work", move |input, call| body(input, call, calls.note()))
    }

    pub fn doubling(&self) -> Work {
        self.of(|input, _, _| async move { Ok(input * 2) })
    }

    pub fn hanging(&self) -> Work {
        self.of(|_, _, _| std::future::pending())
    }

    pub fn note(&self) -> u32 {
        let count = self.0.0.fetch_add(1, Ordering::SeqCst) + 1;
        self.0.1.notify_one();
        count
    }

    pub fn count(&self) -> u32 {
        self.0.0.load(Ordering::SeqCst)
    }

    pub async fn next(&self) {
        soon(self.0.1.notified()).await;
    }
}

/// Turns a hang into a failure.
pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("it hangs")
}

/// Closing an engine from here cuts off its functions, as a crash would.
pub fn abrupt() -> Builder {
    Engine::builder().settings(|settings| settings.close_grace = Duration::ZERO)
}

pub async fn start(disk: &Disk, work: &Work) -> Engine {
    abrupt().function(work).start(disk.open()).await.unwrap()
}

/// Follows the feed until the command is in `state`.
pub async fn until(engine: &Engine, name: &str, state: CommandState) -> Receipt {
    loop {
        let after = Some(engine.changes(ListChanges::default()).await.unwrap().next_cursor);
        let receipt = engine.receipt(named(name)).await.unwrap();
        if receipt.state == state {
            return receipt;
        }
        soon(engine.changes(ListChanges { after, limit: None, wait_ms: Some(u64::MAX) })).await.unwrap();
    }
}

pub async fn count_commands(engine: &Engine) -> usize {
    engine.commands(ListCommands::default()).await.unwrap().items.len()
}
