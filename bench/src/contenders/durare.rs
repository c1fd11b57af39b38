//! durare, embedded, on SQLite with a sync at every commit.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use durare::{DurableContext, DurableEngine, SqliteProvider, WorkflowOptions};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePool, SqlitePoolOptions, SqliteSynchronous};

use crate::contender::Contender;

const WORKFLOW: &str = "length";
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Durare {
    engine: DurableEngine,
    pool: SqlitePool,
}

impl Contender for Durare {
    async fn start(folder: &Path) -> Result<Self> {
        let pool = full_sync_pool(&folder.join("durare.db")).await?;
        let mut builder = DurableEngine::builder(Arc::new(SqliteProvider::from_pool(pool.clone())));
        builder.register(WORKFLOW, length);
        Ok(Self { engine: builder.build().await?, pool })
    }

    async fn operate(&self, id: String, input: String) -> Result<u64> {
        Ok(self.engine.start::<_, u64>(WORKFLOW, input, WorkflowOptions::with_id(id)).await?.await?)
    }

    async fn stop(self) -> Result<()> {
        self.engine.shutdown(PATIENCE).await?;
        // Closing the pool does not always remove the write-ahead log, which would count as stored data.
        sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(&self.pool).await?;
        self.pool.close().await;
        Ok(())
    }
}

async fn length(ctx: DurableContext, input: String) -> durare::Result<u64> {
    let length = input.len() as u64;
    ctx.step("length", || async move { Ok(length) }).await
}

/// `SqliteProvider::connect` would set `synchronous = NORMAL`, which can lose acknowledged work to a power cut.
async fn full_sync_pool(file: &Path) -> sqlx::Result<SqlitePool> {
    let options = SqliteConnectOptions::new()
        .filename(file)
        .create_if_missing(true)
        .foreign_keys(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .busy_timeout(PATIENCE);
    // Faster than durare's own five pinged connections, which contend for SQLite's one write lock.
    SqlitePoolOptions::new().max_connections(2).test_before_acquire(false).connect_with(options).await
}
