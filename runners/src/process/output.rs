//! Serves a program's live output from its spool.

use std::{
    collections::HashMap,
    io,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use quittance_engine::{Attempt, AttemptId, Error, ErrorCode, OutputChunk, OutputPage, Result};
use quittance_store::SecretKey;
use tokio::sync::Notify;

use super::blocking;
use crate::{
    attempt_folder::AttemptFolder,
    spool::{self, Cursor},
};

/// Passes each supervisor's bell on to the readers of its output.
#[derive(Default)]
pub(super) struct Bells(Mutex<HashMap<AttemptId, Weak<Notify>>>);

impl Bells {
    pub fn of(&self, attempt: AttemptId) -> Arc<Notify> {
        let mut bells = self.0.lock();
        bells.get(&attempt).and_then(Weak::upgrade).unwrap_or_else(|| {
            bells.retain(|_, bell| bell.strong_count() > 0);
            let bell = Arc::default();
            bells.insert(attempt, Arc::downgrade(&bell));
            bell
        })
    }
}

pub(super) async fn page(
    folder: AttemptFolder,
    bell: &Notify,
    attempt: &Attempt,
    cursor: Option<&str>,
    wait: Duration,
) -> Result<OutputPage> {
    let bad_cursor = |()| Error::new(ErrorCode::BadRequest, "cursor is not a nextCursor of this command's output");
    let known = cursor.map(str::parse::<Cursor>).transpose().map_err(bad_cursor)?;
    let known = known.filter(|cursor| cursor.generation == attempt.id.generation);
    let cursor = known.unwrap_or_else(|| Cursor::new(attempt.id.generation));

    let rung = bell.notified();
    let key = attempt.key();
    let (items, cursor) = blocking(move || read(&folder, &key, cursor, known.is_some()))
        .await
        .map_err(|error| Error::new(ErrorCode::Unavailable, format!("the output cannot be read: {error}")))?;
    if items.is_empty() && known.is_some() && !wait.is_zero() {
        tokio::time::timeout(wait, rung).await.ok();
    }
    Ok(OutputPage { items, next_cursor: Some(cursor.to_string()), receipt: None })
}

/// Only a reader who has come back with a cursor gets a mark. One that was never handed over would hold the
/// program for nobody.
fn read(
    folder: &AttemptFolder,
    key: &SecretKey,
    from: Cursor,
    is_known: bool,
) -> io::Result<(Vec<OutputChunk>, Cursor)> {
    let is_whole = folder.has_exit();
    let mut next = from;
    let items = spool::read(&folder.0, key, &mut next)?;
    let is_done = is_whole && items.is_empty();
    if is_known {
        from.mark(&folder.0, is_done);
    }
    if is_done && folder.is_released() && !spool::is_wanted(&folder.0) {
        folder.remove().ok();
    }
    Ok((items, next))
}
