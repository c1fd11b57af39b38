//! `quittance work`

use quittance::{
    CommandState, ErrorCode,
    read::Page,
    rpc::methods,
    standins::{
        Id,
        event::EventRecord,
        work::{
            ListMessages, ListWork, ListWorkEvents, Message, Organize, Organized, RunWork, Undo, WorkRef, WorkSummary,
        },
    },
};
use serde::Serialize;

use super::{
    WORK, chat, counted,
    events::{self, Chosen, preview},
    id_of, messages, next_steps,
    pages::{self, Paging},
    suggest, with_next_step,
};
use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    send::fresh_id,
    terminal::{name_of, print, print_json, table, when},
};

#[derive(clap::Subcommand)]
pub enum Args {
    /// List work, newest first
    List {
        /// Only this stand-in's
        #[arg(long, value_name = "ID")]
        role: Option<String>,
        /// Only that in this state, such as awaiting_user
        #[arg(long, value_parser = state)]
        state: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show some work, its events, its messages, and what it needs from you
    Show(Target),
    /// Give some work another turn, and print its result
    Run {
        #[command(flatten)]
        target: Target,
        /// What to say to it
        message: Option<String>,
        /// Makes this command line safe to repeat
        #[arg(long, value_name = "ID")]
        request_id: Option<String>,
        /// Return once the turn is stored
        #[arg(long)]
        no_wait: bool,
    },
    /// Stop its turns
    Cancel(Target),
    /// Move all of its events to other work. Nothing runs
    Merge {
        #[command(flatten)]
        target: Target,
        /// The work that is to have them
        #[arg(long, value_name = "WORK", value_parser = id_of("work"))]
        into: Id,
    },
    /// Move some events of one work to new work. Nothing runs
    Split(Chosen),
    /// Move some events of one work to another. Nothing runs
    Move {
        #[command(flatten)]
        chosen: Chosen,
        /// The work that is to have them
        #[arg(long, value_name = "WORK", value_parser = id_of("work"))]
        to: Id,
    },
    /// Take back the latest merge, split or move
    Undo {
        /// The id that it printed
        id: String,
    },
}

#[derive(clap::Args)]
pub struct Target {
    /// The work, such as work:7
    #[arg(value_parser = id_of("work"))]
    work: Id,
}

#[derive(Serialize)]
struct Shown {
    #[serde(flatten)]
    work: WorkSummary,
    events: Page<EventRecord>,
    messages: Page<Message>,
}

pub async fn work(session: &mut Session, args: Args, common: &Common) -> Result<u8> {
    let refused = |failure: Failure| match failure.code {
        Some(ErrorCode::NotFound | ErrorCode::Conflict | ErrorCode::WorkBusy) if !failure.message.contains('\n') => {
            with_next_step(failure, "See where the work stands", WORK, common)
        }
        _ => failure,
    };
    dispatch(session, args, common).await.map_err(refused)
}

async fn dispatch(session: &mut Session, args: Args, common: &Common) -> Result<u8> {
    match args {
        Args::List { role, state, paging } => {
            let (role_id, state) = (role.map(Into::into), state.map(Into::into));
            let request = |cursor, limit| ListWork { role_id: role_id.clone(), state: state.clone(), cursor, limit };
            let page = paging.fetch::<methods::ListWork, _>(session, request).await?;
            pages::show(&page, "there is no such work", rows, common)?;
        }
        Args::Show(Target { work }) => show(session, work, common).await?,
        Args::Run { target, message, request_id, no_wait } => {
            let request_id = Some(request_id.unwrap_or_else(|| fresh_id("turn")));
            let started =
                session.call::<methods::RunWork>(&RunWork { work_id: target.work, message, request_id }).await?;
            return chat::follow(session, started, no_wait, common).await;
        }
        Args::Cancel(Target { work }) => {
            let work = session.call::<methods::CancelWork>(&WorkRef { work_id: work }).await?;
            if common.json {
                print_json(&work)
            } else {
                print(&format!("The cancel is stored. It is {}.\n", work.state))
            }?;
        }
        Args::Merge { target, into } => {
            let request = Organize { work_id: target.work, message_ids: None, target_work_id: Some(into) };
            report(&session.call::<methods::OrganizeWork>(&request).await?, true, common)?;
        }
        Args::Split(Chosen { events }) => shift(session, events, None, common).await?,
        Args::Move { chosen: Chosen { events }, to } => shift(session, events, Some(to), common).await?,
        Args::Undo { id } => {
            report(&session.call::<methods::UndoMove>(&Undo { undo_id: id.into() }).await?, false, common)?
        }
    }
    Ok(0)
}

pub fn is_under_way(work: &WorkSummary) -> bool {
    crate::list::state(&work.state).is_ok_and(CommandState::is_pending)
}

fn state(text: &str) -> std::result::Result<String, String> {
    match crate::list::state(text) {
        Err(error) if text != "new" => Err(format!("{error}, `new`")),
        _ => Ok(text.into()),
    }
}

fn rows(works: &[WorkSummary]) -> String {
    let row = |work: &WorkSummary| {
        let (id, role) = (work.work_id.to_string(), work.role_id.to_string());
        [id, role, work.state.to_string(), work.event_count.to_string(), preview(&work.title)]
    };
    table([["WORK", "STAND-IN", "STATE", "EVENTS", "TITLE"].map(String::from)].into_iter().chain(works.iter().map(row)))
}

async fn show(session: &mut Session, id: Id, common: &Common) -> Result<()> {
    let work = session.call::<methods::GetWork>(&WorkRef { work_id: id.clone() }).await?;
    let request = |cursor, limit| ListWorkEvents { work_id: id.clone(), cursor, limit };
    let events = Paging::latest().fetch::<methods::ListWorkEvents, _>(session, request).await?;
    let request = |cursor, limit| ListMessages { role_id: None, work_id: Some(id.clone()), cursor, limit };
    let messages = Paging::latest().fetch::<methods::ListMessages, _>(session, request).await?;
    if common.json {
        return print_json(&Shown { work, events, messages });
    }
    let facts = [
        ("work", Some(id.to_string())),
        ("title", Some(work.title.clone())),
        ("stand-in", Some(work.role_id.to_string())),
        ("kind", Some(name_of(&work.kind))),
        ("state", Some(work.state.to_string())),
        ("created", Some(when(work.created_at))),
        ("task", work.task_id.as_ref().map(ToString::to_string)),
        ("error", work.error.as_ref().map(|error| error.message.clone())),
    ];
    let mut text = table(facts.into_iter().filter_map(|(name, value)| Some([name.into(), value?])));
    let mut add = |part: String, has_more: bool, list: &str| {
        let more = format!("The earlier ones are in:\n  {}\n", suggest(common, &format!("{list} --work={id}")));
        text += &format!("\n{part}{}", if has_more { &more } else { "" });
    };
    if !events.items.is_empty() {
        add(events::rows(&events.items), events.next_cursor.is_some(), "events list");
    }
    if !messages.items.is_empty() {
        add(messages::oldest_first(&messages.items), messages.next_cursor.is_some(), "stand-in messages");
    }
    match (crate::list::state(&work.state), &work.task_id) {
        (Ok(CommandState::AwaitingUser | CommandState::RecoveryRequired), Some(task)) => {
            text += &next_steps::for_task(session, task, common).await?;
        }
        (Ok(state), _) if state.is_pending() || state == CommandState::Settled => {}
        _ => text += &format!("\nTo give it a turn:\n  {}\n", suggest(common, &format!("work run {id}"))),
    }
    print(&(text + &next_steps::for_deliveries(session, Some(&id), common).await?))?;
    if is_under_way(&work) { next_steps::warn_if_unserved("this work does not go on", common) } else { Ok(()) }
}

async fn shift(session: &mut Session, events: Vec<Id>, to: Option<Id>, common: &Common) -> Result<()> {
    let Some(first) = events.first() else { return Ok(()) };
    let Some(work_id) = events::find(session, first.clone(), common).await?.work_id else {
        let failure = Failure::new(format!("{first} belongs to no work"));
        return Err(with_next_step(failure, "Make work of it", &format!("events handle {first}"), common));
    };
    let request = Organize { work_id, message_ids: Some(events), target_work_id: to };
    report(&session.call::<methods::OrganizeWork>(&request).await?, true, common)
}

fn report(done: &Organized, can_undo: bool, common: &Common) -> Result<()> {
    if common.json {
        return print_json(done);
    }
    let undo = format!(" To take that back:\n  {}", suggest(common, &format!("work undo {}", done.undo_id)));
    let (events, undo) = (counted(done.moved, "event"), if can_undo { &undo } else { "" });
    print(&format!("Moved {events} from {} to {}.{undo}\n", done.source_work_id, done.work_id))
}
