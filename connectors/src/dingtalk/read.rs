//! Reads a source's earlier messages.

use std::time::Duration;

use quittance_engine::Timestamp;
use quittance_standins::provider::{Problem, ProviderError, ProviderResult, Read, ReadPage};
use serde::Deserialize;

use super::{
    collect::before,
    dws::{Dws, FIRST_PAGE},
    messages::{self, Scope, Wanted, Window},
};
use crate::decoding::{decode, encode};

const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Deserialize)]
struct Query {
    start: Option<Timestamp>,
    end: Option<Timestamp>,
    words: Option<String>,
}

/// The cursor holds the span, so that "now" is the same on every page.
pub(super) async fn page(dws: &Dws<'_>, read: &Read, now: Timestamp) -> ProviderResult<ReadPage> {
    let query: Query = decode("the query", &read.query, Problem::BadRequest)?;
    let bad_request = |message| ProviderError::new(Problem::BadRequest, message);
    let end = query.end.unwrap_or(now);
    let window = match &read.cursor {
        Some(cursor) => serde_json::from_str(cursor).map_err(|_| bad_request("the cursor is not one of DingTalk's"))?,
        None => Window { start: query.start.unwrap_or(before(end, WEEK)), end, cursor: FIRST_PAGE.into() },
    };
    if window.start >= window.end {
        return Err(bad_request("start must be before end"));
    }
    let found =
        messages::find(dws, Scope::of(&read.source)?, Wanted::Matching(query.words.as_deref()), &window).await?;
    Ok(ReadPage {
        items: found.events.iter().map(encode).collect::<ProviderResult<_>>()?,
        next_cursor: found.next.map(|next| encode(&next)).transpose()?.map(|cursor| cursor.as_str().into()),
    })
}
