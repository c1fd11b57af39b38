//! Reading a task's transcript: each command's turn in order, with what is live laid over what is stored.

use quittance_machines::{
    SmolStr,
    command::Command,
    transcript::{Item, Turn},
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
}

impl Reader {
    /// The page before a cursor, ascending. `live` gives what a running attempt has seen of a turn.
    pub fn transcript(
        &self,
        owner: OwnerId,
        request: &GetTranscript,
        live: impl Fn(CommandKey) -> Option<Turn>,
    ) -> Result<Page<TranscriptItem>> {
        let limit = page_limit(request.limit)?;
        let view = self.store.view()?;
        let source = Source::in_task(self.store.secret(), owner, self.live_task(&view, owner, &request.task_id)?.0);
        let mut before = request.cursor.as_deref().map_or(Ok(u64::MAX), |cursor| {
            let seq = cursor.split_once(':').and_then(|(seq, _)| seq.parse::<u64>().ok());
            seq.map(|seq| seq.saturating_add(1))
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
            let mut items = self.items_of(&view, key, live(key))?;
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

    fn items_of(&self, view: &View<'_>, key: CommandKey, live: Option<Turn>) -> Result<Vec<TranscriptItem>> {
        let command = load(view, key)?;
        let mut turn = view.get(&TURNS, &key.payload())?.unwrap_or_default();
        let provisional = live.is_some() && !turn.has_ended();
        live.iter().for_each(|live| turn.absorb(live));
        let converses = self.catalog.profile(&command.accepted.runtime).is_some_and(|profile| profile.converses);
        let from_receipt = if converses { Vec::new() } else { receipt_items(&command) };
        let turn_id = turn.turn_id().cloned().unwrap_or_else(|| command.accepted.id.as_str().into());
        let show = |item: &Item, separator, provisional| TranscriptItem {
            id: format!("{}:{separator}{}", key.seq, item.id),
            turn_id: turn_id.clone(),
            command_id: command.accepted.id.clone(),
            position: item.position,
            kind: item.kind.clone(),
            text: item.text.clone(),
            provisional,
        };
        // The separators keep a runner's ids apart from ours.
        let observed = turn.items().into_iter().map(|item| show(item, '+', provisional));
        Ok(observed.chain(from_receipt.iter().map(|item| show(item, '=', false))).collect())
    }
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
