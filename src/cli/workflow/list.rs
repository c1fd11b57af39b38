//! `quittance workflow list`

use std::num::NonZeroUsize;

use quittance::{
    limits::PAGE_ITEMS,
    read::Page,
    rpc::methods,
    workflows::protocol::{ListWorkflows, WorkflowReceipt, WorkflowState},
};
use serde::{Deserialize, de::value::StrDeserializer};

use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    terminal::{distance, notice, print, print_json, table},
};

#[derive(clap::Args)]
pub struct Args {
    /// Only workflows in this state, such as stalled
    #[arg(long, value_parser = state)]
    state: Option<WorkflowState>,
    /// The most workflows to show
    #[arg(long, value_name = "N", default_value = "50")]
    limit: NonZeroUsize,
    /// Go on from where an earlier list ended
    #[arg(long)]
    cursor: Option<String>,
}

pub async fn list(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    let page = fetch(session, args).await?;
    if common.json {
        return print_json(&page);
    }
    if page.items.is_empty() {
        notice("there are no such workflows");
        return Ok(());
    }
    let heading = ["ID", "STATE", "RUNTIME", "ACCEPTED", "WAITING ON"].map(String::from);
    print(&table([heading].into_iter().chain(page.items.iter().map(row))))?;
    page.next_cursor.iter().for_each(|cursor| notice(&format!("there are more; add --cursor {cursor}")));
    Ok(())
}

async fn fetch(session: &mut Session, Args { state, limit, cursor }: Args) -> Result<Page<WorkflowReceipt>> {
    let mut all = Page { items: Vec::new(), next_cursor: cursor };
    loop {
        let room = PAGE_ITEMS.min(limit.get() - all.items.len());
        let request = ListWorkflows { state, cursor: all.next_cursor, limit: Some(room), ..ListWorkflows::default() };
        let page = session.call::<methods::ListWorkflows>(&request).await?;
        all.items.extend(page.items);
        all.next_cursor = page.next_cursor;
        if all.next_cursor.is_none() || all.items.len() >= limit.get() {
            return Ok(all);
        }
    }
}

fn row(receipt: &WorkflowReceipt) -> [String; 5] {
    let waits = match receipt.waiting_on.as_slice() {
        [] => String::new(),
        [only] => only.clone(),
        [first, ..] => format!("{first}, and more"),
    };
    let (id, state) = (receipt.workflow_id.to_string(), receipt.state.name().into());
    [id, state, receipt.runtime.to_string(), distance(receipt.accepted_at), waits]
}

fn state(text: &str) -> std::result::Result<WorkflowState, serde::de::value::Error> {
    WorkflowState::deserialize(StrDeserializer::new(text))
}
