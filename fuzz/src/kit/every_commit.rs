//! Crashes an application at every commit.

use std::fmt;

use quittance_store::{Incarnation, Store, StoreError};

use crate::{CommitFault, disk::Disk};

/// Gives one [`Trial`] for each commit that an application makes, and each way in which a commit can fail.
///
/// ```
/// use quittance_engine::{Engine, Json, NewCommand};
/// use quittance_fuzz::kit::EveryCommit;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let mut crashes = EveryCommit::default();
/// while let Some(mut trial) = crashes.next_trial() {
///     let application = async |store| {
///         let engine = Engine::builder().start(store).await?;
///         engine.create(NewCommand::new("deploy", "v42", "worker:deployer", Json::null())).await?;
///         engine.commands(Default::default()).await
///     };
///     assert_eq!(trial.run(application).await??.items.len(), 1);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Default)]
pub struct EveryCommit {
    trials: usize,
    is_past_the_end: bool,
}

/// One run of an application, with one crash. The last has none, since the application ends first.
#[derive(Debug)]
pub struct Trial<'a> {
    commit: usize,
    fault: CommitFault,
    has_missed_its_crash: bool,
    is_past_the_end: &'a mut bool,
}

impl EveryCommit {
    /// The next trial, until one has run to its end without meeting its crash.
    pub fn next_trial(&mut self) -> Option<Trial<'_>> {
        let (commit, fault) = (self.trials / 2, [CommitFault::Lost, CommitFault::Landed][self.trials % 2]);
        self.trials += 1;
        // A trial that is not run ends the series, so that a loop over them always ends.
        let was_past_the_end = std::mem::replace(&mut self.is_past_the_end, true);
        (!was_past_the_end).then_some(Trial {
            commit,
            fault,
            has_missed_its_crash: false,
            is_past_the_end: &mut self.is_past_the_end,
        })
    }
}

impl Trial<'_> {
    /// Runs `application` on a new store until the crash, where its future is dropped. Then it runs it again on
    /// what the crash left, and gives what that returns. Tasks that the application spawned are not ended.
    pub async fn run<T>(&mut self, mut application: impl AsyncFnMut(Store) -> T) -> Result<T, StoreError> {
        let disk = Disk::formatted(Incarnation(rand::random()))?;
        let (store, life) = disk.open()?;
        disk.plan(Some((self.commit, self.fault)));
        let returned = tokio::select! {
            biased;
            _ = life.failed.wait() => None,
            returned = application(store) => Some(returned),
        };
        if let Some(returned) = returned.filter(|_| !life.failed.initialized()) {
            self.has_missed_its_crash = true;
            return Ok(returned);
        }
        *self.is_past_the_end = false;
        life.closed.wait().await;
        Ok(application(disk.open()?.0).await)
    }
}

impl fmt::Display for Trial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.has_missed_its_crash {
            return f.write_str("no crash");
        }
        write!(f, "a crash where commit {} {}", self.commit + 1, self.fault)
    }
}
