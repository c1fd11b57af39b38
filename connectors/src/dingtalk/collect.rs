//! Collects by searching one span of time after another.

use std::time::Duration;

use quittance_engine::{Json, Timestamp};
use quittance_standins::provider::{Collected, Problem, ProviderResult, Start};
use serde::{Deserialize, Serialize};

use super::{
    dws::{Dws, FIRST_PAGE},
    messages::{self, Scope, Wanted, Window},
};
use crate::decoding::{decode, encode};

/// A search may not find a message at once, so each span goes over the end of the one before.
const OVERLAP: Duration = Duration::from_secs(120);
/// A quiet source keeps its checkpoint for this long, which spares the host a commit.
const QUIET_SPAN: Duration = Duration::from_secs(3600);
const LONGEST_SPAN: Duration = Duration::from_secs(24 * 3600);
/// The service does not say how long a cursor lasts. After a pause, its span is begun again.
const CURSOR_LIFE: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Checkpoint {
    /// All that came before this has been collected.
    after: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    unfinished: Option<Unfinished>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Unfinished {
    window: Window,
    asked_at: Timestamp,
}

pub(super) fn start(now: Timestamp) -> ProviderResult<Start> {
    Ok(Start { checkpoint: encode(&Checkpoint { after: now, unfinished: None })?, position: None })
}

/// Makes the search that collecting would.
pub(super) async fn try_out(dws: &Dws<'_>, scope: Scope<'_>, now: Timestamp) -> ProviderResult<()> {
    messages::find(dws, scope, Wanted::ForTheOwner, &span(before(now, OVERLAP), now)).await.map(drop)
}

pub(super) async fn page(
    dws: &Dws<'_>,
    scope: Scope<'_>,
    own_id: &str,
    checkpoint: &Json,
    now: Timestamp,
) -> ProviderResult<Collected> {
    let Checkpoint { after, unfinished } = decode("the checkpoint", checkpoint, Problem::CheckpointLost)?;
    let was_unfinished = unfinished.is_some();
    let window = unfinished.filter(|it| it.asked_at.until(now) < CURSOR_LIFE).map_or(span(after, now), |it| it.window);
    let mut found = messages::find(dws, scope, Wanted::ForTheOwner, &window).await?;
    found.events.retain(|event| event.sender_id.as_deref() != Some(own_id));

    let length = window.start.until(window.end);
    let has_more = found.next.is_some() || length == LONGEST_SPAN;
    let next = match found.next {
        Some(window) => Checkpoint { after, unfinished: Some(Unfinished { window, asked_at: now }) },
        None if found.was_empty && !was_unfinished && length < QUIET_SPAN => Checkpoint { after, unfinished: None },
        None => Checkpoint { after: after.max(before(window.end, OVERLAP)), unfinished: None },
    };
    Ok(Collected { events: found.events, next_checkpoint: encode(&next)?, has_more })
}

/// `dws` refuses a span that is empty, as it would be if the clock were set back.
fn span(start: Timestamp, now: Timestamp) -> Window {
    Window { start, end: now.min(start.plus(LONGEST_SPAN)).max(start.plus_ms(1)), cursor: FIRST_PAGE.into() }
}

pub(super) fn before(instant: Timestamp, time: Duration) -> Timestamp {
    Timestamp::from_unix_ms(instant.unix_ms().saturating_sub(time.as_secs() * 1000))
}
