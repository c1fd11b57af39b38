//! A folder's new mail: where it begins, a page of it, and waiting for it.

use std::time::Duration;

use quittance_engine::Json;
use quittance_standins::provider::{Collected, Problem, ProviderError, ProviderResult, Start};
use serde::{Deserialize, Serialize};

use super::{PAGE, encode, imap::Folder, mail::MailId};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Checkpoint {
    uid_validity: u32,
    last_uid: u32,
}

pub(super) async fn start(mut folder: Folder<'_>) -> ProviderResult<Start> {
    let last = MailId { validity: folder.validity, uid: folder.last_uid().await? };
    Ok(Start { checkpoint: checkpoint_at(last), position: Some(last.position()) })
}

pub(super) async fn page(mut folder: Folder<'_>, checkpoint: &Json) -> ProviderResult<Collected> {
    let (uids, has_more) = folder.after(last_uid(&folder, checkpoint)?, PAGE).await?;
    let events = folder.mails(&uids).await?.into_iter().map(|mail| mail.into_event()).collect();
    let next = uids.last().map(|&uid| checkpoint_at(MailId { validity: folder.validity, uid }));
    Ok(Collected { events, next_checkpoint: next.unwrap_or_else(|| checkpoint.clone()), has_more })
}

/// Returns when there may be mail after `checkpoint`, or after `longest`; with nothing, if it cannot watch.
pub(super) async fn watch(mut folder: Folder<'_>, checkpoint: &Json, longest: Duration) -> Option<()> {
    if !folder.can_idle() {
        return None;
    }
    // IDLE tells only of what came since the folder was opened, and the search of what came before.
    let (waiting, _) = folder.after(last_uid(&folder, checkpoint).ok()?, 1).await.ok()?;
    if waiting.is_empty() { folder.idle(longest).await.ok() } else { Some(()) }
}

fn checkpoint_at(last: MailId) -> Json {
    encode(&Checkpoint { uid_validity: last.validity, last_uid: last.uid })
}

fn last_uid(folder: &Folder<'_>, checkpoint: &Json) -> ProviderResult<u32> {
    let cause = match checkpoint.decode() {
        Ok(Checkpoint { uid_validity, last_uid }) if uid_validity == folder.validity => return Ok(last_uid),
        Ok(Checkpoint { uid_validity, .. }) => {
            format!(
                "the server renumbered the folder (its UIDVALIDITY went from {uid_validity} to {})",
                folder.validity
            )
        }
        Err(_) => "the checkpoint is not an email folder's".into(),
    };
    let advice = "to reconnect, remove the connection, save, add it again and save";
    Err(ProviderError::new(Problem::CheckpointLost, format!("{cause}, so new mail cannot be told from old; {advice}")))
}
