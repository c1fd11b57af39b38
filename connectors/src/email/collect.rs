//! A folder's new mail: where it begins, a page of it, and waiting for it.

use std::time::Duration;

use quittance_engine::{Json, Timestamp, wall_clock};
use quittance_standins::provider::{Collected, Problem, ProviderError, ProviderResult, Start};
use serde::{Deserialize, Serialize};

use super::{
    PAGE, encode,
    imap::Folder,
    mail::{Mail, MailId},
    passing,
};

/// How long a mail that the server does not give is waited for, while it gives no later one either.
const GRACE: Duration = Duration::from_secs(10 * 60);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Checkpoint {
    /// Two mailboxes may have the same UIDVALIDITY.
    owner: String,
    uid_validity: u32,
    last_uid: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    withheld: Option<Withheld>,
}

/// The next mail, which the server lists and does not give.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Withheld {
    uid: u32,
    since: Timestamp,
}

pub(super) async fn start(mut folder: Folder<'_>) -> ProviderResult<Start> {
    let last = MailId { validity: folder.validity, uid: folder.last_uid().await? };
    let first = Checkpoint { owner: folder.owner(), uid_validity: last.validity, last_uid: last.uid, withheld: None };
    Ok(Start { checkpoint: encode(&first), position: Some(last.position()) })
}

pub(super) async fn page(mut folder: Folder<'_>, checkpoint: &Json) -> ProviderResult<Collected> {
    let (before, now) = (resume(&folder, checkpoint)?, wall_clock());
    let (uids, has_more) = folder.after(before.last_uid, PAGE).await?;
    let overdue = before.withheld.filter(|it| it.since.until(now) >= GRACE).map(|it| it.uid);
    let (mails, withheld) = folder.mails_until_withheld(&uids, |uid| Some(uid) != overdue).await?;
    // An error moves no checkpoint, so a page first notes when the wait began.
    if let Some(Withheld { uid, .. }) = before.withheld.filter(|it| Some(it.uid) == withheld) {
        let id = MailId { validity: folder.validity, uid };
        return Err(passing(format!("the IMAP server cannot give the mail {id} just now")));
    }
    let done = uids.into_iter().take_while(|&uid| Some(uid) != withheld).last();
    let next = Checkpoint {
        last_uid: done.unwrap_or(before.last_uid),
        withheld: withheld.map(|uid| Withheld { uid, since: now }),
        ..before
    };
    let events = mails.into_iter().map(Mail::into_event).collect();
    Ok(Collected { events, next_checkpoint: encode(&next), has_more: has_more || withheld.is_some() })
}

/// Returns when there may be mail after `checkpoint`, or after `longest`; with nothing, if it cannot watch.
pub(super) async fn watch(mut folder: Folder<'_>, checkpoint: &Json, longest: Duration) -> Option<()> {
    if !folder.can_idle() {
        return None;
    }
    // IDLE tells only of what came since the folder was opened, and the search of what came before.
    let (waiting, _) = folder.after(resume(&folder, checkpoint).ok()?.last_uid, 1).await.ok()?;
    if waiting.is_empty() { folder.idle(longest).await.ok() } else { Some(()) }
}

fn resume(folder: &Folder<'_>, checkpoint: &Json) -> ProviderResult<Checkpoint> {
    let reconnect = "to reconnect, remove the connection, save, add it again and save";
    let (cause, advice) = match checkpoint.decode::<Checkpoint>() {
        // Under the same profile, the host would take the new mailbox's ids for ones that it has seen.
        Ok(saved) if saved.owner != folder.owner() => (
            "the account's username has changed".into(),
            "put the username back, and save and connect the other mailbox under a new profile name",
        ),
        Ok(saved) if saved.uid_validity == folder.validity => return Ok(saved),
        Ok(saved) => {
            let (old, new) = (saved.uid_validity, folder.validity);
            (format!("the server renumbered the folder (its UIDVALIDITY went from {old} to {new})"), reconnect)
        }
        Err(_) => ("the checkpoint is not an email folder's".into(), reconnect),
    };
    Err(ProviderError::new(Problem::CheckpointLost, format!("{cause}, so new mail cannot be told from old; {advice}")))
}
