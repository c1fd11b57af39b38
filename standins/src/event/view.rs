//! Events as their owner sees them.

use quittance_engine::{
    Json, Result, Seq, Timestamp,
    machines::SmolStr,
    read::{self, Among, Page},
};

use super::{Antecedent, EventMachine, EventState};
use crate::{
    Id,
    assessment::{self, Assessment},
    provider::Source,
    records::Records,
    settings::{RouterChoice, Settings},
    work::Work,
};

crate::messages! {
    /// One event, for one role.
    pub struct EventRecord {
        /// Names this record alone.
        pub record_id: Id,
        /// The source's id for it, which versions of an object may share.
        pub id: SmolStr,
        /// The stand-in that it is for.
        pub role_id: SmolStr,
        /// Where it came from.
        pub source: Source,
        /// What it says. It is untrusted.
        pub text: String,
        /// Whether that is only the beginning.
        pub truncated: bool,
        /// When it happened.
        pub at: Timestamp,
        /// When it was stored.
        pub received_at: Timestamp,
        /// Where it stands.
        pub state: EventState,
        /// Why it is pending.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub waiting_on: Option<EventWait>,
        /// Its provider's word for it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub event_type: Option<SmolStr>,
        /// Who sent it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub sender_id: Option<SmolStr>,
        /// What they call themselves.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub sender_name: Option<SmolStr>,
        /// What it is a version of.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub object_id: Option<SmolStr>,
        /// Which version.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub version: Option<SmolStr>,
        /// Its provider's own data. Lists leave it out.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub payload: Option<Json>,
        /// Its latest batch.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub batch_id: Option<Id>,
        /// The work that it belongs to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub work_id: Option<Id>,
    }

    /// Asks for events, newest first.
    #[derive(Default)]
    pub struct ListEvents {
        /// Only this stand-in's.
        pub role_id: Option<SmolStr>,
        /// Only those in this state.
        pub state: Option<EventState>,
        /// Only those of this work.
        pub work_id: Option<Id>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// Names one event.
    pub struct GetEvent {
        /// Its record.
        pub record_id: Id,
    }
}

crate::words! {
    /// Why an event is pending.
    pub enum EventWait {
        /// Its connection is not automatic.
        Owner,
        /// The settings leave routing to an outside Router.
        Router,
        /// Its stand-in has a batch that is not over, too many that wait for a check, or one with what it replies to.
        Batch,
        /// Its source's window is still open.
        Window,
        /// Earlier work has to begin first.
        Work,
    }
}

impl ListEvents {
    /// Answers it.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<Page<EventRecord>> {
        let in_work = self.work_id.as_ref().map(|id| records.identified::<Work>(id)).transpose()?;
        let in_work = in_work.map(|(work, _)| EventMachine::in_work(work));
        let in_state = self.state.map_or(Among::All, |state| Among::State(state.name()));
        let (among, settings) = (in_work.as_ref().map_or(in_state, Among::Declaring), records.settings()?);
        records.page(among, self.cursor.as_deref(), self.limit, |seq, event: EventMachine| {
            if self.state.is_some_and(|state| state != event.state)
                || self.role_id.as_ref().is_some_and(|role| *role != event.role)
            {
                return Ok(None);
            }
            let record = EventRecord { payload: None, ..shown(records, &settings, seq, event)? };
            let bytes = record.text.len();
            Ok(Some((record, bytes)))
        })
    }
}

impl GetEvent {
    /// Answers it.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<EventRecord> {
        let ((seq, event), settings) = (records.identified(&self.record_id)?, records.settings()?);
        shown(records, &settings, seq, event)
    }
}

fn shown(mut records: &read::Records<'_>, settings: &Settings, seq: Seq, event: EventMachine) -> Result<EventRecord> {
    let content = std::sync::Arc::unwrap_or_clone(event.content(&mut records, seq)?);
    let link =
        settings.lane_links().find(|link| event.state == EventState::Pending && link.enablement == event.enablement);
    let waiting_on = match link {
        None => None,
        Some(link) if !link.connection.policy.automatic => Some(EventWait::Owner),
        Some(_) if settings.router == RouterChoice::Outside => Some(EventWait::Router),
        Some(link) if link.is_immediate() => Some(EventWait::Work),
        Some(_) if matches!(event.follows, Some(Antecedent::Event(earlier)) if records.stored::<EventMachine>(earlier)?.state == EventState::Assessing) => {
            Some(EventWait::Batch)
        }
        Some(_) if assessment::busy_roles(&mut records)?.contains(&event.role) => Some(EventWait::Batch),
        Some(_) => Some(EventWait::Window),
    };
    Ok(EventRecord {
        record_id: Id::of::<EventMachine>(seq),
        id: event.id,
        role_id: event.role,
        source: event.source,
        text: content.text,
        truncated: content.truncated,
        at: event.at,
        received_at: event.received_at,
        state: event.state,
        waiting_on,
        event_type: content.event_type,
        sender_id: content.sender_id,
        sender_name: content.sender_name,
        object_id: content.object_id,
        version: content.version,
        payload: content.payload,
        batch_id: event.assessment.map(Id::of::<Assessment>),
        work_id: event.work.map(Id::of::<Work>),
    })
}
