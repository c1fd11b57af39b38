//! What has been said in some work: for its owner to read, and for an agent that has no memory of its own.

use quittance_engine::{
    CommandState, Lookup, Result, Seq, Shelf, Timestamp,
    machines::{SmolStr, Term},
    read::{self, Page, page_limit},
};
use serde::{Deserialize, Serialize};

use super::{Work, lifecycle::Effect, view::conversation_of};
use crate::{
    Id,
    event::EventMachine,
    is_default,
    prompt::{self, Excerpt},
    records::{Records, encoded},
};

pub(super) const ENTRIES: Shelf<Entry> = Shelf::new("messages");

/// A message is cut to this. Its command's receipt has the whole.
const MESSAGE_BYTES: usize = 16 << 10;
/// An agent is reminded of this many messages of its turns, and of the notes among as many of the latest.
const RECENT_MESSAGES: u64 = 20;
const RECENT_BYTES: usize = 64 << 10;
const ERASED_A_STEP: u64 = 1000;
const RECENT_EVENTS: usize = 10;
const RECENT_EVENT_BYTES: usize = 2000;

crate::messages! {
    /// One message of a conversation, or of other work.
    #[schemars(rename = "WorkMessage")]
    pub struct Message {
        /// Who it is from.
        pub kind: MessageKind,
        /// When it was said.
        pub at: Timestamp,
        /// What it says.
        pub text: String,
        /// The events that came with it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub record_ids: Vec<Id>,
        /// The work or batch that a result or a notice is from.
        #[serde(default, skip_serializing_if = "is_default")]
        pub from: Option<Id>,
        /// How the turn that a result is of ended.
        #[serde(default, skip_serializing_if = "is_default")]
        pub state: Option<CommandState>,
    }

    /// Asks for messages, newest first.
    #[derive(Default)]
    pub struct ListMessages {
        /// Those of this stand-in's conversation; the primary's by default.
        pub role_id: Option<SmolStr>,
        /// Those of this work instead.
        pub work_id: Option<Id>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }
}

crate::words! {
    /// Who a message is from.
    pub enum MessageKind {
        /// The owner.
        Owner,
        /// The agent of this work.
        Agent,
        /// The host, or the agent that handed over the work.
        Request,
        /// Other work, when a turn of it ended.
        Result,
        /// A batch or other work, through `notify`.
        Notice,
        /// The reviewer of one of its calls.
        Verdict,
    }
}

/// Field names are part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    message: Message,
    /// The turn that it began or ended. A note has none.
    #[serde(default, skip_serializing_if = "is_default")]
    turn: Option<Seq>,
    /// The entry of a turn before this one, so that no number of notes crowds those out.
    #[serde(default, skip_serializing_if = "is_default")]
    previous: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Log {
    pub length: u64,
    last_of_a_turn: Option<u64>,
    /// The agent has been given the notes before this one.
    pub told: u64,
    /// The entries that are forgotten and not yet erased. Nothing before its end is shown.
    #[serde(default, skip_serializing_if = "is_default")]
    forgotten: std::ops::Range<u64>,
}

impl Message {
    pub(crate) fn new(kind: MessageKind, text: &str, at: Timestamp) -> Self {
        let kept = prompt::beginning(text, MESSAGE_BYTES);
        let text = if kept.len() < text.len() { format!("{kept}…") } else { kept.into() };
        Self { kind, at, text, record_ids: Vec::new(), from: None, state: None }
    }

    pub(crate) fn is_cut(&self) -> bool {
        self.text.len() >= MESSAGE_BYTES && self.text.ends_with('…')
    }

    /// Only the owner's own words go unmarked, since any agent may have been repeating outside text.
    fn for_prompt(&self, records: &mut impl Records) -> Result<String> {
        let events = self.record_ids.iter().filter_map(Id::seq::<EventMachine>).take(RECENT_EVENTS);
        let events = events.map(|seq| encoded(&Excerpt::of(records, seq, RECENT_EVENT_BYTES)?));
        let own = Self { record_ids: Vec::new(), ..self.clone() };
        let (said, words) = match self.kind {
            MessageKind::Owner => (format!("Your owner said: {}\n", self.text), None),
            _ => (String::new(), Some(encoded(&own))),
        };
        let lines = words.into_iter().chain(events).collect::<Result<Vec<_>>>()?;
        Ok(if lines.is_empty() { said } else { format!("{said}{}\n", prompt::untrusted(&lines)?) })
    }
}

impl Log {
    pub fn forget(&mut self) {
        (self.forgotten.end, self.last_of_a_turn) = (self.length, None);
    }

    pub fn is_erasing(&self) -> bool {
        !self.forgotten.is_empty()
    }

    /// When to erase more. It is long past, and differs for each step, since a timer that has fired is not set again.
    pub fn erase_at(&self) -> Option<Timestamp> {
        self.is_erasing().then(|| Timestamp::from_unix_ms(self.forgotten.start))
    }

    pub fn erase(&mut self) -> Effect {
        let first = self.forgotten.start;
        self.forgotten.start = self.forgotten.end.min(first + ERASED_A_STEP);
        Effect::Erase(first..self.forgotten.start)
    }

    pub fn append(&mut self, message: Message, turn: Option<Seq>) -> Effect {
        let (number, entry) = (self.length, Entry { message, turn, previous: turn.and(self.last_of_a_turn) });
        self.length += 1;
        self.last_of_a_turn = turn.map(|_| number).or(self.last_of_a_turn);
        Effect::Keep(number, entry)
    }
}

/// What the agent of the command `launching` should be reminded of. One that `remembers` needs only new notes.
pub(super) fn recent(store: &mut Lookup<'_, '_>, log: &Log, launching: Seq, remembers: bool) -> Result<Option<String>> {
    let (mut spoken, mut next) = (Vec::new(), log.last_of_a_turn.filter(|_| !remembers));
    for _ in 0..2 * RECENT_MESSAGES {
        let Some((number, Some(entry))) =
            next.map(|n| store.row(&ENTRIES, &Term::Number(n)).map(|row| (n, row))).transpose()?
        else {
            break;
        };
        next = entry.previous;
        // This turn's message comes anyway, and those queued behind it are not its business yet.
        if entry.turn.is_some_and(|turn| turn < launching) && (spoken.len() as u64) < RECENT_MESSAGES {
            spoken.push((number, entry));
        }
    }
    let mut notes = Vec::new();
    let first = log.length.saturating_sub(RECENT_MESSAGES).max(log.forgotten.end);
    for number in (if remembers { first.max(log.told) } else { first }..log.length).rev() {
        let note = store.row(&ENTRIES, &Term::Number(number))?.filter(|entry| entry.turn.is_none());
        notes.extend(note.map(|note| (number, note)));
    }

    let mut lines = Vec::new();
    for newest_first in [spoken, notes] {
        let mut bytes = 0;
        for (number, entry) in newest_first {
            if bytes < RECENT_BYTES {
                let line = entry.message.for_prompt(store)?;
                bytes += line.len();
                lines.push((number, line));
            }
        }
    }
    lines.sort_unstable();
    Ok((!lines.is_empty()).then(|| lines.into_iter().map(|(_, line)| line).collect()))
}

impl ListMessages {
    /// Answers it.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<Page<Message>> {
        let found = match &self.work_id {
            Some(id) => Some(records.identified::<Work>(id)?),
            None => conversation_of(&mut records, self.role_id.as_deref())?,
        };
        let Some((seq, work)) = found else { return Ok(Page { items: Vec::new(), next_cursor: None }) };
        let show = |_, message| Ok(Some((message, 0)));
        numbered_messages(records, (seq, &work), self.cursor.as_deref(), page_limit(self.limit)?, show)
    }
}

/// A page of some work's messages, newest first. `show` is given each one's number, and may leave it out.
pub fn numbered_messages<T>(
    records: &read::Records<'_>,
    (seq, work): (Seq, &Work),
    cursor: Option<&str>,
    limit: usize,
    mut show: impl FnMut(u64, Message) -> Result<Option<(T, usize)>>,
) -> Result<Page<T>> {
    let rows = (seq, &ENTRIES, work.log.forgotten.end..work.log.length);
    records.page_of_rows(rows, cursor, Some(limit), |number, entry: Entry| show(number, entry.message))
}
