//! `read_work`: the events of a batch or of some work, one event in full, and the work that exists.

use quittance_engine::{
    Error, Json, Result, Seq,
    limits::PAGE_ITEMS,
    machines::SmolStr,
    read::{self, Among},
};

use super::{
    Actor, NOTICE, Post, Query, Tool,
    actor::{batch_events, denied, select},
};
use crate::{
    Id,
    event::{EventMachine, EventState},
    prompt::{self, Excerpt},
    records::encoded,
    work::{ListMessages, Message, Work, WorkSummary},
};

const PAYLOAD_BYTES: usize = 16 << 10;
const EVENTS_A_PAGE: usize = 50;
const PREVIEW_BYTES: usize = 300;
const WORKS_A_PAGE: usize = 30;
const LATEST_MESSAGES: usize = 4;

crate::messages! {
    pub struct ReadWork {
        /// The work to look at. Without it, your own batch or work.
        work_id: Option<Id>,
        /// One event to read in full.
        record_id: Option<String>,
        /// The same, by its recordId or, if only one event has that, by the source's own id.
        message_id: Option<String>,
        /// The nextOffset of the part of that event before.
        #[serde(default)]
        payload_offset: usize,
        /// The nextEventOffset of the list of events before.
        #[serde(default)]
        event_offset: usize,
        /// The nextWorkCursor of the list of work before.
        work_cursor: Option<String>,
    }

    #[derive(Default)]
    pub struct Found {
        notice: SmolStr,
        #[serde(skip_serializing_if = "Option::is_none")]
        record_id: Option<Id>,
        untrusted: Material,
        /// Null at the end of an event.
        next_offset: Option<usize>,
        #[serde(skip_serializing_if = "Option::is_none")]
        next_event_offset: Option<usize>,
        #[serde(skip_serializing_if = "Option::is_none")]
        next_work_cursor: Option<String>,
    }

    #[derive(Default)]
    pub struct Material {
        #[serde(skip_serializing_if = "Option::is_none")]
        work: Option<WorkSummary>,
        #[serde(skip_serializing_if = "Option::is_none")]
        event: Option<Json>,
        /// A part of the event's text, which its provider's data follows.
        #[serde(skip_serializing_if = "Option::is_none")]
        payload: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        events: Option<Vec<Listed>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        latest_messages: Option<Vec<Message>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        works: Option<Vec<WorkSummary>>,
    }

    pub struct Listed {
        state: EventState,
        event: Json,
    }
}

impl Tool for ReadWork {
    const NAME: &'static str = "read_work";
    const DESCRIPTION: &'static str = "With no arguments, lists your own events and the work that you may continue. With \
        workId, gives that work's events and latest messages. With recordId, gives one event in full, in parts.";
    type Output = Found;

    fn is_offered(actor: &Actor) -> bool {
        !actor.is_set_apart()
    }
}

impl Query for ReadWork {
    fn read(self, mut records: &read::Records<'_>, actor: &Actor) -> Result<Found> {
        let work = match (&self.work_id, &actor.post) {
            (Some(id), _) if *id != actor.id() => Some(actor.overseen(&mut records, id)?),
            (_, Post::Work(seq, work)) => Some((*seq, work.clone())),
            (_, Post::Batch(..)) => None,
        };
        let events = match (&work, &actor.post) {
            (None, Post::Batch(batch, _)) => batch_events(&mut records, *batch)?,
            (work, _) => work.as_ref().map_or(Ok(Vec::new()), |(seq, _)| work_events(records, *seq))?,
        };
        let found = match self.record_id.as_ref().or(self.message_id.as_ref()) {
            Some(name) => self.one_event(records, actor, select(&events, name)?)?,
            None => self.overview(records, actor, work, events)?,
        };
        Ok(Found { notice: NOTICE.into(), ..found })
    }
}

impl ReadWork {
    fn one_event(
        &self,
        mut records: &read::Records<'_>,
        actor: &Actor,
        (seq, event): &(Seq, EventMachine),
    ) -> Result<Found> {
        if !actor.may_read(event) {
            return Err(denied("the event's source is no longer connected"));
        }
        let content = event.content(&mut records, *seq)?;
        let data = content.payload.as_ref().map_or(String::new(), |data| format!("\n\n{}", data.as_str()));
        let whole = format!("{}{data}", content.text);
        let rest = whole.get(self.payload_offset..);
        let rest = rest.ok_or_else(|| Error::bad_request("payloadOffset is not a nextOffset of this event"))?;
        let part = prompt::beginning(rest, PAYLOAD_BYTES);
        let head = crate::provider::Event { text: String::new(), payload: None, ..(*content).clone() };
        Ok(Found {
            record_id: Some(Id::of::<EventMachine>(*seq)),
            untrusted: Material { event: Some(encoded(&head)?), payload: Some(part.into()), ..Material::default() },
            next_offset: (part.len() < rest.len()).then_some(self.payload_offset + part.len()),
            ..Found::default()
        })
    }

    fn overview(
        &self,
        mut records: &read::Records<'_>,
        actor: &Actor,
        work: Option<(Seq, Work)>,
        mut events: Vec<(Seq, EventMachine)>,
    ) -> Result<Found> {
        events.retain(|(_, event)| actor.may_read(event));
        let list = |(seq, event): &(Seq, EventMachine)| {
            Ok(Listed { state: event.state, event: encoded(&Excerpt::of(&mut records, *seq, PREVIEW_BYTES)?)? })
        };
        let listed = events.iter().skip(self.event_offset).take(EVENTS_A_PAGE).map(list).collect::<Result<_>>()?;
        let mut found = Found {
            next_event_offset: Some(self.event_offset.saturating_add(EVENTS_A_PAGE))
                .filter(|&next| next < events.len()),
            untrusted: Material {
                events: Some(listed),
                work: work.map(|(seq, work)| work.shown(seq)),
                ..Material::default()
            },
            ..Found::default()
        };
        if self.work_id.as_ref().is_some_and(|id| *id != actor.id()) {
            let latest =
                ListMessages { work_id: self.work_id.clone(), limit: Some(LATEST_MESSAGES), ..ListMessages::default() };
            found.untrusted.latest_messages = Some(latest.read(records)?.items);
        } else if actor.is_batch() || actor.is_conversation() {
            let show = |seq, work: Work| Ok((work.is_listed() && actor.oversees(&work)).then(|| (work.shown(seq), 0)));
            let page = records.page(Among::All, self.work_cursor.as_deref(), Some(WORKS_A_PAGE), show)?;
            (found.untrusted.works, found.next_work_cursor) = (Some(page.items), page.next_cursor);
        }
        Ok(found)
    }
}

/// Oldest first.
pub(super) fn work_events(records: &read::Records<'_>, work: Seq) -> Result<Vec<(Seq, EventMachine)>> {
    let (in_work, mut events, mut cursor) = (EventMachine::in_work(work), Vec::new(), None);
    loop {
        let keep = |seq, event| Ok(Some(((seq, event), 0)));
        let page = records.page(Among::Declaring(&in_work), cursor.as_deref(), Some(PAGE_ITEMS), keep)?;
        events.extend(page.items);
        cursor = page.next_cursor;
        if cursor.is_none() {
            events.reverse();
            return Ok(events);
        }
    }
}
