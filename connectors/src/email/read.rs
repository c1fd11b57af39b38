//! Looking without collecting: an account's folders, a search of one, and one mail.

use quittance_engine::{Json, Timestamp};
use quittance_standins::provider::{
    Problem, ProviderError, ProviderResult, ReadPage, Resource, ResourcePage, ResourceQuery,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    FOLDER, NAME_BYTES, PAGE, bad_request, encode,
    imap::{Command, Folder, Session},
    mail::{Mail, MailId},
    one_line,
};

const FOLDERS_A_PAGE: usize = 500;
const PREVIEW_BYTES: usize = 500;
const DAY_MS: u64 = 24 * 3600 * 1000;

/// With `id` alone, one mail and its text. Otherwise the mail that meets every field, newest first, 20 a page.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Query {
    /// The id of an event or of a listed mail.
    id: Option<String>,
    /// Received at or after this instant.
    since: Option<Timestamp>,
    /// Received before this instant.
    before: Option<Timestamp>,
    /// Part of the sender's name or address.
    #[schemars(length(max = 500))]
    from: Option<String>,
    /// Part of the subject.
    #[schemars(length(max = 500))]
    subject: Option<String>,
    /// Part of the headers or the body.
    #[schemars(length(max = 500))]
    text: Option<String>,
}

/// One mail.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Item {
    id: String,
    /// When it was received.
    at: Timestamp,
    from: Option<String>,
    from_name: Option<String>,
    to: Vec<String>,
    cc: Vec<String>,
    subject: String,
    /// Its body as plain text. A listing has only the beginning.
    text: String,
    /// Whether there is more than `text`.
    truncated: bool,
    /// The names of its attachments.
    attachments: Vec<String>,
}

pub(super) async fn folders(mut session: Session<'_>, query: &ResourceQuery) -> ProviderResult<ResourcePage> {
    let words = query.query.to_lowercase();
    let wanted = |name: &String| {
        let lower = name.to_lowercase();
        name.len() <= NAME_BYTES
            && query.cursor.as_ref().is_none_or(|cursor| name > cursor)
            && words.split_whitespace().all(|word| lower.contains(word))
    };
    let mut names = session.folders().await?.into_iter().filter(wanted);
    let resource = |name: String| Resource { kind: FOLDER.into(), name: one_line(&name, NAME_BYTES), id: name.into() };
    let items: Vec<_> = names.by_ref().take(FOLDERS_A_PAGE).map(resource).collect();
    let next_cursor = names.next().and(items.last()).map(|last| last.id.to_string());
    Ok(ResourcePage { items, next_cursor })
}

pub(super) async fn page(mut folder: Folder<'_>, mut query: Query, cursor: Option<&str>) -> ProviderResult<ReadPage> {
    if let Some(id) = query.id.take() {
        if query != Query::default() {
            return Err(bad_request("ask for an id, or search by the other fields, and not both"));
        }
        let uid = pinned(&folder, &id)?;
        let gone = || ProviderError::new(Problem::NotFound, format!("the mail {id} is no longer in this folder"));
        let mail = folder.mails(&[uid]).await?.pop().ok_or_else(gone)?;
        return Ok(ReadPage { items: vec![item(mail, usize::MAX)], next_cursor: None });
    }
    let top = match cursor {
        Some(cursor) => pinned(&folder, cursor)?,
        None => folder.last_uid().await?,
    };
    let mut uids = newest(&mut folder, &query, top).await?;
    let next_cursor = uids.get(PAGE).map(|&uid| MailId { validity: folder.validity, uid }.to_string());
    uids.truncate(PAGE);
    let items = folder.mails(&uids).await?.into_iter().rev().map(|mail| item(mail, PREVIEW_BYTES)).collect();
    Ok(ReadPage { items, next_cursor })
}

/// The UID in an id or a cursor, if it still means the same mail.
fn pinned(folder: &Folder<'_>, id: &str) -> ProviderResult<u32> {
    let id: MailId = id.parse()?;
    let message = "the server has renumbered the folder since, or that is another folder's mail; search again";
    if id.validity == folder.validity { Ok(id.uid) } else { Err(ProviderError::new(Problem::NotFound, message)) }
}

/// The matches from `top` down: more than a page of them, or all. It searches no further back than that takes.
async fn newest(folder: &mut Folder<'_>, query: &Query, mut top: u32) -> ProviderResult<Vec<u32>> {
    let criteria = query.criteria();
    let (mut found, mut span) = (Vec::new(), 200_u32);
    while top > 0 {
        let below = top.saturating_sub(span);
        for uids in folder.search(below + 1..=top, &criteria).await?.rchunks(200) {
            let dates = folder.dates(uids).await?;
            found.extend(dates.into_iter().rev().filter(|&(_, at)| query.covers(at)).map(|(uid, _)| uid));
            if found.len() > PAGE {
                return Ok(found);
            }
        }
        (top, span) = (below, span.saturating_mul(8));
    }
    Ok(found)
}

impl Query {
    /// IMAP searches by whole days in the server's own zone, so this asks for more, and `covers` decides.
    fn criteria(&self) -> Command {
        let day = |ms: u64| {
            let instant = jiff::Timestamp::from_millisecond(ms.cast_signed()).unwrap_or(jiff::Timestamp::MAX);
            instant.strftime("%d-%b-%Y").to_string()
        };
        let mut criteria = Command::default();
        if let Some(since) = self.since {
            criteria = criteria.raw(&format!(" SINCE {}", day(since.unix_ms().saturating_sub(DAY_MS))));
        }
        if let Some(before) = self.before {
            criteria = criteria.raw(&format!(" BEFORE {}", day(before.plus_ms(2 * DAY_MS).unix_ms())));
        }
        for (key, value) in [(" FROM", &self.from), (" SUBJECT", &self.subject), (" TEXT", &self.text)] {
            if let Some(value) = value {
                criteria = criteria.raw(key).string(&one_line(value, 2000));
            }
        }
        criteria
    }

    fn covers(&self, at: Timestamp) -> bool {
        self.since.is_none_or(|since| since <= at) && self.before.is_none_or(|before| at < before)
    }
}

fn item(Mail { id, at, head, mut body }: Mail, text_bytes: usize) -> Json {
    body.cut(text_bytes);
    encode(&Item {
        id: id.to_string(),
        at,
        from: head.from.into_iter().next(),
        from_name: head.from_name,
        to: head.to,
        cc: head.cc,
        subject: head.subject,
        text: body.text,
        truncated: body.truncated,
        attachments: body.attachments,
    })
}
