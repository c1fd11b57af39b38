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
    /// List the stand-ins' calendar entries instead
    #[arg(long)]
    calendar: bool,
    /// Only this stand-in's
    #[arg(long, value_name = "ID")]
    role: Option<String>,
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
        let request =
            ListAutomations { calendar: args.calendar, role_id: args.role.as_deref().map(Into::into), cursor, limit };
        let page = session.call::<methods::ListAutomations>(&request).await?;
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
        notice(if args.calendar { "there are no calendar entries" } else { "there are no schedules" });
        return Ok(());
    }
    let heading = ["NAME", "STATE", "SCHEDULE", "NEXT", "LAST RUN"].map(String::from);
    let rows = [heading].into_iter().chain(items.iter().map(row));
    print(&if items.iter().any(|automation| automation.role_id.is_some()) {
        let roles = ["STAND-IN"].into_iter().chain(items.iter().map(|it| it.role_id.as_deref().unwrap_or("-")));
        table(
            rows.zip(roles).map(|([name, state, when, next, last], role)| [name, role.into(), state, when, next, last]),
        )
    } else {
        table(rows)
    })?;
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
