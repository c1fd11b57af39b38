//! `quittance events`

use quittance::{
    ErrorCode,
    rpc::methods,
    standins::{
        Id,
        event::{Choose, EventRecord, EventState, EventWait, GetEvent, ListEvents},
    },
};
use serde::{Deserialize, de::value::StrDeserializer};

use super::{
    EVENTS, chat, counted, id_of, if_not_found,
    messages::indented,
    pages::{self, Paging},
    push, suggest, with_next_step,
};
use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    terminal::{name_of, notice, print, print_json, table, when},
};

const PREVIEW_LETTERS: usize = 60;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Give events to the stand-ins that are connected to a channel
    Push(push::Args),
    /// List events, newest first and one for each stand-in
    List {
        /// Only this stand-in's
        #[arg(long, value_name = "ID")]
        role: Option<String>,
        /// Only those that are pending, assessing, handled, ignored or cancelled
        #[arg(long, value_parser = |text: &str| EventState::deserialize(StrDeserializer::<serde::de::value::Error>::new(text)))]
        state: Option<EventState>,
        /// Only those of this work
        #[arg(long, value_parser = id_of("work"))]
        work: Option<Id>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show an event in full
    Show {
        /// Its record, such as event:7
        #[arg(value_parser = id_of("event"))]
        event: Id,
    },
    /// Make one piece of work of events that are pending, ignored or cancelled, and print its result
    Handle {
        #[command(flatten)]
        chosen: Chosen,
        /// Return once the work is stored
        #[arg(long)]
        no_wait: bool,
    },
    /// Mark pending events as ignored
    Ignore(Chosen),
}

#[derive(clap::Args)]
pub struct Chosen {
    /// Their records, such as event:7
    #[arg(required = true, value_parser = id_of("event"))]
    pub events: Vec<Id>,
}

pub async fn events(session: &mut Session, args: Args, common: &Common) -> Result<u8> {
    let refused = |failure: Failure| match failure.code {
        Some(ErrorCode::NotFound | ErrorCode::Conflict) => {
            with_next_step(failure, "See where each stands", EVENTS, common)
        }
        _ => failure,
    };
    match args {
        Args::Push(args) => push::push(session, args, common).await?,
        Args::List { role, state, work, paging } => {
            let role_id = role.map(Into::into);
            let request =
                |cursor, limit| ListEvents { role_id: role_id.clone(), state, work_id: work.clone(), cursor, limit };
            let page = paging.fetch::<methods::ListEvents, _>(session, request).await;
            pages::show(&page.map_err(if_not_found(super::WORK, common))?, "there are no such events", rows, common)?;
        }
        Args::Show { event } => {
            let event = find(session, event, common).await?;
            if common.json { print_json(&event) } else { print(&in_full(&event, common)) }?;
        }
        Args::Handle { chosen: Chosen { events }, no_wait } => {
            let started =
                session.call::<methods::HandleEvents>(&Choose { record_ids: events }).await.map_err(refused)?;
            notice(&format!("the work is {}", started.work_id));
            return chat::follow(session, started, no_wait, common).await;
        }
        Args::Ignore(Chosen { events }) => {
            let done = session.call::<methods::IgnoreEvents>(&Choose { record_ids: events }).await.map_err(refused)?;
            if common.json {
                print_json(&done)
            } else {
                print(&format!("Ignored {}.\n", counted(done.ignored, "event")))
            }?;
        }
    }
    Ok(0)
}

pub async fn find(session: &mut Session, record_id: Id, common: &Common) -> Result<EventRecord> {
    session.call::<methods::GetEvent>(&GetEvent { record_id }).await.map_err(if_not_found(EVENTS, common))
}

pub fn rows(events: &[EventRecord]) -> String {
    let row = |event: &EventRecord| {
        let work = event.work_id.as_ref().map_or("-".into(), Id::to_string);
        let (record, role) = (event.record_id.to_string(), event.role_id.to_string());
        [record, role, event.source.to_string(), standing(event), work, preview(&event.text)]
    };
    let heading = ["EVENT", "STAND-IN", "SOURCE", "STATE", "WORK", "TEXT"].map(String::from);
    table([heading].into_iter().chain(events.iter().map(row)))
}

pub fn preview(text: &str) -> String {
    let text = text.trim();
    let start: String = text.lines().next().unwrap_or_default().chars().take(PREVIEW_LETTERS).collect();
    if start.len() < text.len() { start + "…" } else { start }
}

fn standing(event: &EventRecord) -> String {
    let wait = event.waiting_on.map(|wait| format!(" ({})", name_of(&wait)));
    event.state.name().to_owned() + &wait.unwrap_or_default()
}

fn in_full(event: &EventRecord, common: &Common) -> String {
    fn known(value: &Option<impl ToString>) -> Option<String> {
        value.as_ref().map(ToString::to_string)
    }

    let facts = [
        ("event", Some(event.record_id.to_string())),
        ("id", Some(event.id.to_string())),
        ("stand-in", Some(event.role_id.to_string())),
        ("source", Some(event.source.to_string())),
        ("state", Some(standing(event))),
        ("at", Some(when(event.at))),
        ("received", Some(when(event.received_at))),
        ("type", known(&event.event_type)),
        ("sender", known(&event.sender_name)),
        ("sender's id", known(&event.sender_id)),
        ("object", known(&event.object_id)),
        ("version", known(&event.version)),
        ("batch", known(&event.batch_id)),
        ("work", known(&event.work_id)),
    ];
    let facts = table(facts.into_iter().filter_map(|(name, value)| Some([name.into(), value?])));
    let payload = event.payload.as_ref().map(|json| format!("\npayload\n{}", indented(json.as_str())));
    let advice = match event.waiting_on {
        Some(EventWait::Owner) => {
            let [handle, ignore] =
                ["handle", "ignore"].map(|verb| suggest(common, &format!("events {verb} {}", event.record_id)));
            format!("\nIt waits for you:\n  {handle}\n  {ignore}\n")
        }
        _ => String::new(),
    };
    let part = if event.truncated { " (not all of it is stored)" } else { "" };
    format!("{facts}\ntext{part}\n{}{}{advice}", indented(&event.text), payload.unwrap_or_default())
}
