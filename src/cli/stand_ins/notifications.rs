//! `quittance notifications`

use quittance::{
    rpc::methods,
    standins::notifications::{ListNotifications, MarkRead, Notification},
};

use super::{
    counted,
    events::preview,
    pages::{self, Paging},
};
use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    terminal::{local, print, print_json, table},
};

#[derive(clap::Subcommand)]
pub enum Args {
    /// List the unread turns of work that have ended or wait for you, newest first
    List {
        /// Those that have been read as well
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        paging: Paging,
    },
    /// Mark notifications as read
    Read {
        /// Their ids
        #[arg(required_unless_present = "all")]
        ids: Vec<u64>,
        /// All that are unread
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
}

pub async fn notifications(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    let request = |unread| move |cursor, limit| ListNotifications { unread, after_id: None, cursor, limit };
    match args {
        Args::List { all, paging } => {
            let page = paging.fetch::<methods::ListNotifications, _>(session, request(!all)).await?;
            pages::show(&page, if all { "there are no notifications" } else { "nothing is unread" }, rows, common)
        }
        Args::Read { mut ids, all } => {
            if all {
                let unread = Paging::all().fetch::<methods::ListNotifications, _>(session, request(true)).await?;
                ids.extend(unread.items.iter().map(|notification| notification.id));
            }
            let marked = session.call::<methods::MarkRead>(&MarkRead { ids }).await?;
            let text = format!("Marked {} as read.\n", counted(marked.marked, "notification"));
            if common.json { print_json(&marked) } else { print(&text) }
        }
    }
}

fn rows(notifications: &[Notification]) -> String {
    let row = |Notification { id, state, at, unread, work }: &Notification| {
        let id = format!("{id}{}", if *unread { " *" } else { "" });
        [id, local(*at), state.to_string(), work.work_id.to_string(), preview(&work.title)]
    };
    let heading = ["ID", "AT", "STATE", "WORK", "TITLE"].map(String::from);
    table([heading].into_iter().chain(notifications.iter().map(row)))
}
