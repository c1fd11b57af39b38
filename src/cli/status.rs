//! `quittance status`: what needs a person, each with the command line that goes on from there.

use quittance::{
    CommandState, Concern, OwnerId,
    read::{Attention, Page, Pauses},
    request::{CommandRef, ListAttention, ListCommands, ListOwners, ListPauses},
    rpc::{Endpoint, methods},
};
use serde::Serialize;

use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    list, pause,
    terminal::{distance, name_of, plain, print, print_json, shell_word},
    upkeep::folder_with_store,
};

const SHOWN: usize = 20;
/// Commands are counted up to this many.
const COUNTED: usize = 1000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    /// Null if this subcommand had to open the store itself.
    server: Option<Serving>,
    running: Count,
    queued: Count,
    paused: Pauses,
    attention: Page<Attention>,
    /// Some of those who have something that needs them, unless one user was asked for.
    other_users: Vec<OwnerId>,
}

#[derive(Serialize)]
struct Serving {
    url: String,
    pid: u32,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Count {
    count: usize,
    or_more: bool,
}

pub async fn status(session: &mut Session, common: &Common) -> Result<()> {
    folder_with_store(common)?;
    let attention =
        session.call::<methods::ListAttention>(&ListAttention { limit: Some(SHOWN), ..Default::default() }).await?;
    let paused = session.call::<methods::ListPauses>(&ListPauses { cursor: None, limit: Some(SHOWN) }).await?;
    let mut other_users =
        session.call::<methods::ListOwnersInNeed>(&ListOwners { cursor: None, limit: Some(SHOWN) }).await?.items;
    other_users.retain(|user| common.user.is_none() && user.0 != 0);
    let (running, queued) = (count(session, CommandState::Started).await?, count(session, CommandState::Queued).await?);
    let endpoint = Endpoint::published_in(&common.data_folder()?).filter(|_| !session.is_own_host());
    let server = endpoint.map(|Endpoint { url, pid, .. }| Serving { url, pid });
    let status = Status { server, running, queued, paused, attention, other_users };
    if common.json {
        return print_json(&status);
    }

    let mut text = match &status.server {
        Some(Serving { url, pid }) => format!("Process {pid} serves {url}.\n"),
        None => format!(
            "No server is running, so nothing queued or scheduled starts:\n  {}\n",
            common.suggest_for("serve", None)
        ),
    };
    text += &format!("Commands: {} running, {} queued.\n", status.running, status.queued);
    for (sort, name) in pause::names(&status.paused) {
        text += &format!(
            "The {sort} {} is paused:\n  {}\n",
            plain(&format!("{name:?}")),
            pause::resume_line(sort, name, common)
        );
    }
    text.push('\n');
    if status.attention.items.is_empty() && status.other_users.is_empty() {
        text += "Nothing needs you.\n";
    }
    for item in &status.attention.items {
        let (heading, first_line) = (plain(&heading(item)), plain(item.message.lines().next().unwrap_or_default()));
        text += &format!(
            "{heading}, {}\n  {first_line}\n  {}\n",
            distance(item.since),
            next_step(item, common.user, common)
        );
    }
    if status.attention.next_cursor.is_some() {
        text += &format!("\nThere are more:\n  {}\n", common.suggest_for("open", common.user));
    }
    for &user in &status.other_users {
        text += &format!(
            "User {user} has something that needs a person:\n  {}\n",
            common.suggest_for("status", Some(user))
        );
    }
    print(&text)
}

async fn count(session: &mut Session, state: CommandState) -> Result<Count> {
    let page = list::fetch(session, ListCommands { state: Some(state), ..ListCommands::default() }, COUNTED).await?;
    Ok(Count { count: page.items.len(), or_more: page.next_cursor.is_some() })
}

/// `unknown outcome: command taskId="deploy" commandId="migrate"`.
pub fn heading(item: &Attention) -> String {
    let subject: String = item.subject.iter().map(|(field, value)| format!(" {field}={value:?}")).collect();
    format!("{}: {}{subject}", name_of(&item.concern).replace('_', " "), item.kind)
}

/// The command line that shows more, or that decides it.
pub fn next_step(item: &Attention, user: Option<OwnerId>, common: &Common) -> String {
    let field = |name: &str| item.subject.get(name).map(|value| value.as_str());
    let words = match (item.concern, field("taskId").zip(field("commandId")), field("workflowId")) {
        (Concern::PausedSource, ..) => "connect".into(),
        (Concern::FailedAssessment, ..) => "stand-in check".into(),
        _ if item.kind == "arrangement_run" => {
            format!("schedule show {}", shell_word(field("automationId").unwrap_or_default()))
        }
        (Concern::Failure, Some((task, id)), _) => format!("show {}", crate::args::naming(&CommandRef::new(task, id))),
        (_, Some((task, id)), _) => format!("why {}", crate::args::naming(&CommandRef::new(task, id))),
        (.., Some(workflow)) if item.kind == "workflow" => format!("workflow show {}", shell_word(workflow)),
        _ => "open".into(),
    };
    common.suggest_for(&words, user)
}

impl std::fmt::Display for Count {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.count, if self.or_more { " or more" } else { "" })
    }
}
