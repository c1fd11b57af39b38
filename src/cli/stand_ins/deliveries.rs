//! `quittance deliveries`

use quittance::{
    rpc::methods,
    standins::{
        Id,
        delivery::{DeliveryRef, DeliverySummary, ListDeliveries, quoted},
    },
};

use super::{
    WORK,
    events::preview,
    id_of, if_not_found,
    next_steps::{for_task, warn_if_unserved},
    pages::{self, Paging},
};
use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    terminal::{print, print_json, table},
};

const STATES: [&str; 9] = [
    "awaiting_user",
    "queued",
    "started",
    "settled",
    "declined",
    "cancelled",
    "recovery_required",
    "abandoned",
    "lapsed",
];

#[derive(clap::Subcommand)]
pub enum Args {
    /// List what stand-ins have asked to send, newest first
    List {
        /// Only those in this state
        #[arg(long, value_parser = STATES)]
        state: Option<String>,
        /// Only those of this work
        #[arg(long, value_parser = id_of("work"))]
        work: Option<Id>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show a delivery in full, and what it needs from you
    Show {
        /// Its id, such as delivery:7
        #[arg(value_parser = id_of("delivery"))]
        delivery: Id,
    },
}

pub async fn deliveries(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    match args {
        Args::List { state, work, paging } => {
            let state = state.map(Into::into);
            let request = |cursor, limit| ListDeliveries { work_id: work.clone(), state: state.clone(), cursor, limit };
            let page = paging.fetch::<methods::ListDeliveries, _>(session, request).await;
            pages::show(&page.map_err(if_not_found(WORK, common))?, "there are no such deliveries", rows, common)
        }
        Args::Show { delivery } => {
            let found = session.call::<methods::GetDelivery>(&DeliveryRef { delivery_id: delivery }).await;
            let delivery = found.map_err(if_not_found("deliveries list", common))?;
            if common.json { print_json(&delivery) } else { show(session, &delivery, common).await }
        }
    }
}

fn rows(deliveries: &[DeliverySummary]) -> String {
    let row = |it: &DeliverySummary| {
        let (id, work, to) = (it.delivery_id.to_string(), it.work_id.to_string(), preview(&it.recipients.join(", ")));
        [id, it.state.to_string(), it.role_id.to_string(), work, it.action.to_string(), to]
    };
    let heading = ["DELIVERY", "STATE", "STAND-IN", "WORK", "ACTION", "TO"].map(String::from);
    table([heading].into_iter().chain(deliveries.iter().map(row)))
}

async fn show(session: &mut Session, delivery: &DeliverySummary, common: &Common) -> Result<()> {
    let facts = [
        ("delivery", Some(delivery.delivery_id.to_string())),
        ("state", Some(delivery.state.to_string())),
        ("error", delivery.error.as_ref().map(|error| error.message.clone())),
        ("stand-in", Some(delivery.role_id.to_string())),
        ("work", Some(delivery.work_id.to_string())),
        ("answers", delivery.record_id.as_ref().map(Id::to_string)),
        ("source", Some(delivery.source.to_string())),
        ("action", Some(delivery.action.to_string())),
        ("allowed by", delivery.granted.then(|| "the standing grant".into())),
    ];
    let recipients = delivery.recipients.iter().map(|recipient| ("to", Some(recipient.clone())));
    let facts = table(facts.into_iter().chain(recipients).filter_map(|(name, value)| Some([name.into(), value?])));
    let content = match delivery.state.as_str() {
        // Its question shows it.
        "awaiting_user" => String::new(),
        _ if delivery.recipients.is_empty() => "\nIts recipients and content are no longer stored.\n".into(),
        _ => format!("\n{}\n", quoted(&delivery.content)),
    };
    let advice = match delivery.state.as_str() {
        "awaiting_user" | "recovery_required" => for_task(session, &delivery.task_id, common).await?,
        "lapsed" => "\nIt was waiting for approval in the backup, and may have been sent since.\n".into(),
        _ => String::new(),
    };
    print(&(facts + &content + &advice))?;
    if delivery.state == "queued" { warn_if_unserved("it is not sent", common) } else { Ok(()) }
}
