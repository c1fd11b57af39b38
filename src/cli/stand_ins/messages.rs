//! `quittance stand-in messages`

use quittance::{
    rpc::methods,
    standins::{
        Id,
        work::{ListMessages, Message},
    },
};

use super::{
    WORK, id_of, if_not_found,
    pages::{self, Paging},
};
use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    terminal::{local, name_of, prose},
};

#[derive(clap::Args)]
pub struct Args {
    /// Which stand-in [default: primary]
    #[arg(long, value_name = "ID")]
    role: Option<String>,
    /// Those of one piece of work instead
    #[arg(long, value_parser = id_of("work"), conflicts_with = "role")]
    work: Option<Id>,
    #[command(flatten)]
    paging: Paging,
}

pub async fn messages(session: &mut Session, Args { role, work, paging }: Args, common: &Common) -> Result<()> {
    let (list, role_id) = (if work.is_some() { WORK } else { super::ROLES }, role.map(Into::into));
    let request = |cursor, limit| ListMessages { role_id: role_id.clone(), work_id: work.clone(), cursor, limit };
    let page = paging.fetch::<methods::ListMessages, _>(session, request).await.map_err(if_not_found(list, common))?;
    pages::show(&page, "there are no messages", oldest_first, common)
}

pub fn oldest_first(messages: &[Message]) -> String {
    let one = |message: &Message| {
        let from = message.from.as_ref().map(|from| format!(" from {from}")).unwrap_or_default();
        let state = message.state.map(|state| format!(", {state}")).unwrap_or_default();
        let events: Vec<_> = message.record_ids.iter().map(Id::to_string).collect();
        let events = if events.is_empty() { String::new() } else { format!(" with {}", events.join(", ")) };
        format!("{}  {}{from}{state}{events}\n{}", local(message.at), name_of(&message.kind), indented(&message.text))
    };
    messages.iter().rev().map(one).collect()
}

/// No line of it can pass for one of ours.
pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  | {}", prose(line)).trim_end().to_owned() + "\n").collect()
}
