//! `quittance watch`

use quittance::{limits::PAGE_ITEMS, read::Change, request::ListChanges, rpc::methods};

use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    terminal::{moment, plain, print, print_json},
};

#[derive(clap::Args)]
pub struct Args {
    /// Begin after this cursor, or at "start" for all history [default: now]
    #[arg(long, value_name = "CURSOR")]
    after: Option<String>,
    /// Only this task's commands
    #[arg(long)]
    task: Option<String>,
}

pub async fn watch(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    // The first call does not wait, so that there is a cursor to carry to the next host.
    let mut request = ListChanges { after: args.after, limit: Some(PAGE_ITEMS), wait_ms: None };
    loop {
        let changes = session.call::<methods::ListChanges>(&request).await?;
        for change in &changes.items {
            if args.task.as_ref().is_none_or(|task| change.subject.get("taskId").is_some_and(|id| id == task)) {
                if common.json { print_json(change) } else { print(&line(change)) }?;
            }
        }
        (request.after, request.wait_ms) = (Some(changes.next_cursor), Some(u64::MAX));
    }
}

fn line(change: &Change) -> String {
    let subject: Vec<_> = change.subject.iter().rev().map(|(field, value)| format!("{field}={value}")).collect();
    let step = &change.step;
    let from = step.from.as_ref().map_or(String::new(), |from| format!("{from} -> "));
    plain(&format!("{}  {} {}  {from}{} ({})", moment(step.at), change.kind, subject.join(" "), step.to, step.cause))
        + "\n"
}
