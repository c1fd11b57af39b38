//! `quittance list`

use quittance::{
    CommandState, Receipt, Timestamp, limits::PAGE_ITEMS, read::Page, request::ListCommands, rpc::methods, wall_clock,
};
use serde::{Deserialize, de::value::StrDeserializer};

use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    labels,
    schedule::clock::{parse_ms, parse_time, zone_or_local},
    terminal::{distance, name_of, notice, print, print_json, table},
};

#[derive(clap::Args)]
pub struct Args {
    /// Only this task's commands
    #[arg(long)]
    task: Option<String>,
    /// Only commands in this state, such as recovery_required
    #[arg(long, value_parser = state)]
    state: Option<CommandState>,
    /// Only this runner's commands, such as process or worker:NAME
    #[arg(long)]
    runtime: Option<String>,
    /// Only commands with this label; repeat it to ask for several at once
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = labels::parse)]
    labels: Vec<labels::Label>,
    /// Only commands accepted from then on: a time such as '2030-01-31 09:00', or an age such as 2h
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only commands accepted before then
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// The most commands to show
    #[arg(long, value_name = "N", default_value = "50")]
    limit: std::num::NonZeroUsize,
    /// Go on from where an earlier list ended
    #[arg(long)]
    cursor: Option<String>,
}

pub async fn list(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    let request = ListCommands {
        task_id: args.task.map(Into::into),
        state: args.state,
        runtime: args.runtime.map(Into::into),
        labels: labels::gather(args.labels)?,
        since: args.since.map(|text| instant("--since", &text)).transpose()?,
        until: args.until.map(|text| instant("--until", &text)).transpose()?,
        cursor: args.cursor,
        limit: None,
    };
    let page = fetch(session, request, args.limit.get()).await?;
    if common.json {
        return print_json(&page);
    }
    if page.items.is_empty() {
        notice("there are no such commands");
        return Ok(());
    }
    print(&rows(&page.items))?;
    page.next_cursor.iter().for_each(|cursor| notice(&format!("there are more; add --cursor {cursor}")));
    Ok(())
}

/// Up to `limit` receipts, from as many pages as that takes.
pub async fn fetch(session: &mut Session, mut request: ListCommands, limit: usize) -> Result<Page<Receipt>> {
    let mut items = Vec::new();
    loop {
        request.limit = Some(PAGE_ITEMS.min(limit - items.len()));
        let page = session.call::<methods::ListCommands>(&request).await?;
        items.extend(page.items);
        request.cursor = page.next_cursor;
        if request.cursor.is_none() || items.len() >= limit {
            return Ok(Page { items, next_cursor: request.cursor });
        }
    }
}

pub fn rows(receipts: &[Receipt]) -> String {
    let row = |receipt: &Receipt| {
        let (task, id) = (receipt.task_id.to_string(), receipt.command_id.to_string());
        [task, id, standing(receipt), receipt.runtime.to_string(), distance(receipt.accepted_at)]
    };
    table(
        [["TASK", "ID", "STATE", "RUNTIME", "ACCEPTED"].map(String::from)].into_iter().chain(receipts.iter().map(row)),
    )
}

/// The state, and what it waits on.
pub fn standing(receipt: &Receipt) -> String {
    match (receipt.waiting_on, receipt.stop_requested) {
        (Some(reason), _) => format!("{} ({})", receipt.state, name_of(&reason)),
        (_, Some(reason)) => format!("{} ({} asked)", receipt.state, name_of(&reason)),
        _ => receipt.state.to_string(),
    }
}

pub fn state(text: &str) -> std::result::Result<CommandState, serde::de::value::Error> {
    CommandState::deserialize(StrDeserializer::new(text))
}

fn instant(option: &str, text: &str) -> Result<Timestamp> {
    match (parse_ms(text), text.parse()) {
        (Ok(age), _) => Ok(Timestamp::from_unix_ms(wall_clock().unix_ms().saturating_sub(age.get()))),
        (_, Ok(instant)) => Ok(instant),
        _ => parse_time(option, text, &zone_or_local(None)?),
    }
}
