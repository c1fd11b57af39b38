//! Backing up, verifying and pruning the store.

use std::time::Duration;

use quittance_store::{BackupSummary, StoreError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Engine, mismatched_reply};
use crate::{
    Error, ErrorCode, Result, Timestamp,
    decide::{Action, PrunePass, Reply},
    read::Audit,
    request::{Backup, Prune},
    wall_clock,
};

/// What a backup holds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackupReport {
    /// When it was taken. It has everything that was acknowledged before then.
    pub taken_at: Timestamp,
    /// Rows of every table.
    pub rows: u64,
}

impl From<BackupSummary> for BackupReport {
    fn from(summary: BackupSummary) -> Self {
        Self { taken_at: Timestamp::from_unix_ms(summary.taken_at_ms), rows: summary.rows }
    }
}

/// What pruning did.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PruneReport {
    /// How many machines lost their history and results.
    pub pruned: u64,
}

/// How far long operations have come.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ProgressReport {
    /// The rows that backups, checks and pruning have gone through since this host started.
    pub rows: u64,
}

impl Engine {
    /// A count that rises while [`Self::backup`], [`Self::verify`] or [`Self::prune`] is at work.
    pub async fn progress(&self) -> Result<ProgressReport> {
        self.caller.check_is_device()?;
        self.read(|reader, _| Ok(ProgressReport { rows: reader.store().progress().rows() })).await
    }

    /// Writes one consistent, encrypted snapshot to a file while work goes on. The key is not in it.
    /// [`Folder::restore`](quittance_store::Folder::restore) reads it.
    pub async fn backup(&self, Backup { path }: Backup) -> Result<BackupReport> {
        self.caller.check_is_device()?;
        if !path.is_absolute() {
            return Err(Error::bad_request("path must be absolute"));
        }
        let written =
            self.read(move |reader, _| Ok(reader.store().back_up_to_file(&path, wall_clock().unix_ms()))).await?;
        written.map(Into::into).map_err(|error| match error {
            StoreError::Damaged(_) | StoreError::Stopped(_) => error.into(),
            StoreError::DiskFull => {
                Error::new(ErrorCode::Conflict, "the disk has no room for the backup, and nothing was written")
            }
            other => Error::bad_request(format!("path: {other}")),
        })
    }

    /// Reads the whole store while work goes on, and fails with `damaged` if it is not whole.
    pub async fn verify(&self) -> Result<Audit> {
        self.caller.check_is_device()?;
        self.read(|reader, _| reader.audit()).await
    }

    /// Drops the results and history of what finished long ago. Receipts keep their identity and state, so a
    /// pruned id never runs again, and nothing that an unfinished machine refers to is touched.
    pub async fn prune(&self, request: Prune) -> Result<PruneReport> {
        let only = (!request.all_users).then_some(self.owner);
        let mut pass = PrunePass::new(wall_clock(), Duration::from_millis(request.older_than_ms), only);
        loop {
            let Reply::Pruned(advanced) = self.act(Action::Prune(pass)).await? else { return Err(mismatched_reply()) };
            match advanced.outcome() {
                Some(pruned) => return Ok(PruneReport { pruned }),
                None => pass = advanced,
            }
        }
    }
}
