//! Reading a task's transcript: each command's turn in order, with what is live laid over what is stored.

use quittance_machines::{
    SmolStr,
    command::Command,
    transcript::{Item, Turns},
};
use quittance_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Page, Reader, Source, commands::load, page_limit};
use crate::{CommandId, CommandKey, Error, OwnerId, Result, request::GetTranscript, tables::TURNS};

/// A page ends early once it has this much text, or has looked at this many commands.
const PAGE_BYTES: usize = 16 << 20;
const PAGE_COMMANDS: usize = 2000;

/// One item of a task's transcript.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TranscriptItem {
    /// Its identity within the task.
    pub id: String,
    /// Its turn: the runner's name for it, or else the id of the command that began it.
    pub turn_id: SmolStr,
    /// The command that began its turn.
    pub command_id: CommandId,
    /// Its place in the runner's own history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<u64>,
    /// What it is.
    pub kind: SmolStr,
    /// What it says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Whether its turn is live and not stored yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub provisional: bool,
    /// Tells a subscriber that an item it was given is gone, as when its turn is superseded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
}

impl TranscriptItem {
    /// A cursor whose page ends with the turn that has the item with this id.
    pub fn cursor_after_turn_of(id: &str) -> Option<String> {
        seq_in(id).map(|seq| format!("{seq}:"))
    }

    /// The number of the command that it is filed under, which never falls along a transcript.
    pub fn command_seq(&self) -> u64 {
        seq_in(&self.id).unwrap_or(0)
    }
}

impl Reader {
    /// The page before a cursor, ascending. `live` is what running attempts have seen, by the command that it is
    /// filed under. Taken before this call, it misses nothing that is being stored meanwhile.
    pub fn transcript(
        &self,
        owner: OwnerId,
        request: &GetTranscript,
        live: &[(CommandKey, Turns)],
    ) -> Result<Page<TranscriptItem>> {
        let limit = page_limit(request.limit)?;
        let view = self.store.view()?;
        let source = Source::in_task(self.store.secret(), owner, self.live_task(&view, owner, &request.task_id)?.0);
        let mut before = request.cursor.as_deref().map_or(Ok(u64::MAX), |cursor| {
            seq_in(cursor)
                .map(|seq| seq.saturating_add(1))
                .ok_or_else(|| Error::bad_request("cursor is not a nextCursor of this transcript"))
        })?;
        let (mut newest_first, mut bytes) = (Vec::<TranscriptItem>::new(), 0);
        let mut next_cursor = None;
        'commands: for looked_at in 0.. {
            let Some(seq) = source.newest(&view, before, 1)?.pop() else { break };
            if looked_at == PAGE_COMMANDS {
                next_cursor = Some(format!("{seq}:"));
                break;
            }
            let key = CommandKey { owner, seq };
            let mut items = self.items_of(&view, key, live)?;
            items.truncate(
                items.iter().position(|item| Some(&item.id) == request.cursor.as_ref()).unwrap_or(usize::MAX),
            );
            while let Some(item) = items.pop() {
                if newest_first.len() == limit || bytes > PAGE_BYTES {
                    next_cursor = newest_first.last().map(|oldest| oldest.id.clone());
                    break 'commands;
                }
                bytes += item.text.as_ref().map_or(0, String::len);
                newest_first.push(item);
            }
            before = seq.0;
        }
        newest_first.reverse();
        Ok(Page { items: newest_first, next_cursor })
    }

    fn items_of(&self, view: &View<'_>, key: CommandKey, live: &[(CommandKey, Turns)]) -> Result<Vec<TranscriptItem>> {
        let command = load(view, key)?;
        let mut turns = view.get(&TURNS, &key.payload())?.unwrap_or_default();
        let live: Vec<_> = live.iter().filter(|(filed_under, _)| *filed_under == key).collect();
        live.iter().for_each(|(_, seen)| turns.absorb(seen));
        // The prefixes keep each attempt's ids apart, and a runner's apart from ours.
        let show = |item: &Item, prefix: &str, turn_id: Option<&SmolStr>, provisional| TranscriptItem {
            id: format!("{}:{prefix}{}", key.seq, item.id),
            turn_id: turn_id.cloned().unwrap_or_else(|| command.accepted.id.as_str().into()),
            command_id: command.accepted.id.clone(),
            position: item.position,
            kind: item.kind.clone(),
            text: item.text.clone(),
            provisional,
            removed: false,
        };
        let mut items = Vec::new();
        for (place, turn) in turns.iter().enumerate() {
            let provisional = !live.is_empty() && place + 1 == turns.iter().len() && !turn.has_ended();
            let prefix = format!("{place}+");
            items.extend(turn.items().into_iter().map(|item| show(item, &prefix, turn.turn_id(), provisional)));
        }
        if !self.catalog.profile(&command.accepted.runtime).is_some_and(|profile| profile.converses) {
            let turn_id = turns.latest().and_then(|turn| turn.turn_id());
            items.extend(receipt_items(&command).iter().map(|item| show(item, "=", turn_id, false)));
        }
        Ok(items)
    }
}

fn seq_in(item_id: &str) -> Option<u64> {
    item_id.split_once(':')?.0.parse().ok()
}

/// How a finished command ended. It is read from the record, so it costs nothing to store.
fn receipt_items(command: &Command) -> Vec<Item> {
    if !command.state.is_finished() || command.pruned || command.erased {
        return Vec::new();
    }
    let item = |id: &str, kind: &'static str, text| Item {
        id: format!("{kind}{id}").into(),
        position: None,
        kind: SmolStr::new_static(kind),
        text,
    };
    let questions = command.questions.iter().filter(|question| question.asked_by.is_none());
    let questions =
        questions.map(|question| item(&format!(":{}", question.id), "question", Some(question.prompt.clone())));
    let text = |result: &crate::Json| result.decode::<String>().unwrap_or_else(|_| result.as_str().into());
    let result = command.result.iter().map(|result| item("", "result", Some(text(result))));
    let error = command.error.iter().map(|error| item("", "error", Some(error.message.clone())));
    questions.chain(result).chain(error).collect()
}
