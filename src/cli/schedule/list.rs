//! `quittance schedule list`

use std::num::NonZeroUsize;

use quittance::{
    arrangement::protocol::{Automation, ListAutomations},
    limits::PAGE_ITEMS,
    read::Page,
    rpc::methods,
};

use super::{
    clock::upcoming,
    show::{standing, terse_schedule},
    warn_if_unserved,
};
use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    terminal::{name_of, notice, print, print_json, table},
};

#[derive(clap::Args)]
pub struct Args {
    /// The most schedules to show
    #[arg(long, value_name = "N", default_value = "200")]
    limit: NonZeroUsize,
    /// Go on from where an earlier list ended
    #[arg(long)]
    cursor: Option<String>,
}

pub async fn list(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    let (mut items, mut cursor) = (Vec::new(), args.cursor);
    loop {
        let limit = Some(PAGE_ITEMS.min(args.limit.get() - items.len()));
        let page = session.call::<methods::ListAutomations>(&ListAutomations { cursor, limit }).await?;
        items.extend(page.items);
        cursor = page.next_cursor;
        if cursor.is_none() || items.len() >= args.limit.get() {
            break;
        }
    }
    if common.json {
        return print_json(&Page { items, next_cursor: cursor });
    }
    if items.is_empty() {
        notice("there are no schedules");
        return Ok(());
    }
    let heading = ["NAME", "STATE", "SCHEDULE", "NEXT", "LAST RUN"].map(String::from);
    print(&table([heading].into_iter().chain(items.iter().map(row))))?;
    for Automation { id, held, .. } in &items {
        held.iter().for_each(|hold| notice(&format!("{id:?} is held: {}", hold.message)));
    }
    cursor.iter().for_each(|cursor| notice(&format!("there are more; add --cursor {cursor}")));
    warn_if_unserved(common)
}

fn row(automation: &Automation) -> [String; 5] {
    [
        automation.id.to_string(),
        standing(automation).into(),
        terse_schedule(automation),
        automation.next_run_at.map_or("-".into(), upcoming),
        automation.last_run.as_ref().map_or("-".into(), |run| name_of(&run.status)),
    ]
}
