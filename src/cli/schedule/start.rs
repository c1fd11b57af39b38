//! `quittance schedule run` and `backfill`

use std::time::Duration;

use quittance::{
    Receipt, WaitingOn,
    arrangement::protocol::{Backfill, ListRuns, Overlap, Run, RunNow, RunStatus},
    request::GetCommand,
    rpc::methods,
};

use super::{clock::parse_time, get, is_served, policy::word, show::awaited, warn_if_unserved};
use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    terminal::{name_of, plain, print, print_json},
};

const WAIT_MS: u64 = 1000;
const ROUTING_LOOKS: usize = 40;
const ROUTING_PAUSE: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct RunArgs {
    /// The schedule's name
    name: String,
    /// Names this request. The same id again runs nothing
    #[arg(long)]
    id: Option<String>,
    /// For this run: skip, queue-one, queue-all, cancel-earlier or allow [default: the schedule's]
    #[arg(long, value_name = "POLICY", value_parser = word::<Overlap>)]
    overlap: Option<Overlap>,
}

#[derive(clap::Args)]
pub struct BackfillArgs {
    /// The schedule's name
    name: String,
    /// The start of the range, in the schedule's zone, such as 2030-01-31 or '2030-01-31 09:00'
    #[arg(long, value_name = "WHEN")]
    from: String,
    /// Its end [default: now]
    #[arg(long, value_name = "WHEN")]
    to: Option<String>,
}

/// It exits with 1 unless the run has succeeded.
pub async fn run(session: &mut Session, args: RunArgs, common: &Common) -> Result<u8> {
    let request_id = args.id.unwrap_or_else(made_up_id).into();
    let request = RunNow { automation_id: args.name.into(), request_id, overlap: args.overlap };
    let mut made = session.call::<methods::RunAutomation>(&request).await?;
    // The built-in Router takes a moment. An outside one, or a calendar's policy, may take any time.
    for _ in 0..if is_served(common)? { ROUTING_LOOKS } else { 0 } {
        if made.run.is_due() {
            tokio::time::sleep(ROUTING_PAUSE).await;
            refresh(session, &mut made.run).await?;
        }
    }
    let receipt = match made.run.submitted {
        true => Some(follow(session, &mut made.run).await?),
        false => None,
    };
    let (error, waiting_on) = receipt.map_or((None, None), |receipt| (receipt.error, receipt.waiting_on));
    let Run { id, status, reason, submitted, .. } = &made.run;
    if common.json {
        print_json(&made)?;
    } else if *status == RunStatus::Pending {
        let what = waiting_on.map_or(awaited(&made.run).into(), |reason| name_of(&reason));
        print(&format!("{} is queued, and waits on: {what}.\n", plain(id)))?;
        warn_if_unserved(common)?;
    } else {
        let why = reason.clone().or(error).map_or(String::new(), |why| format!(": {}", why.message));
        print(&(plain(&format!("{id}: {}{why}", name_of(status))) + "\n"))?;
        if *submitted {
            print(&format!("For its output:\n  {}\n", common.suggest("show", &made.run.command())))?;
        }
    }
    Ok(u8::from(*status != RunStatus::Succeeded))
}

/// Waits until the run has ended, or waits on something that will not come by itself.
async fn follow(session: &mut Session, run: &mut Run) -> Result<Receipt> {
    let request = GetCommand { wait_ms: Some(WAIT_MS), ..run.command().into() };
    loop {
        let receipt = session.call::<methods::GetCommand>(&request).await?;
        let is_stuck =
            matches!(receipt.waiting_on, Some(WaitingOn::Paused | WaitingOn::Recovery | WaitingOn::Question));
        if is_stuck || !receipt.state.is_pending() {
            return refresh(session, run).await.map(|()| receipt);
        }
    }
}

async fn refresh(session: &mut Session, run: &mut Run) -> Result<()> {
    let history = ListRuns { automation_id: run.automation_id.clone(), cursor: None, limit: None };
    let history = session.call::<methods::ListRuns>(&history).await?.items;
    *run = history.into_iter().find(|known| known.id == run.id).unwrap_or_else(|| run.clone());
    Ok(())
}

pub async fn backfill(session: &mut Session, args: BackfillArgs, common: &Common) -> Result<()> {
    let zone = get(session, &args.name).await?.timezone.unwrap_or_else(|| "UTC".into());
    let from = parse_time("--from", &args.from, &zone)?;
    let to = args.to.map_or(Ok(quittance::wall_clock()), |to| parse_time("--to", &to, &zone))?;
    let request = Backfill { automation_id: args.name.into(), from, to, request_id: Some(made_up_id().into()) };
    let mut backfilled = session.call::<methods::BackfillAutomation>(&request).await?;
    // This process is the host then, and must not leave under what it has launched.
    if !is_served(common)? {
        for run in backfilled.runs.iter_mut().filter(|run| run.status == RunStatus::Running) {
            follow(session, run).await?;
        }
    }
    if common.json {
        return print_json(&backfilled);
    }
    if backfilled.runs.is_empty() {
        return print("The range has no past time that has not run.\n");
    }
    print(
        &backfilled
            .runs
            .iter()
            .map(|run| format!("{}: {}\n", plain(&run.id), name_of(&run.status)))
            .collect::<String>(),
    )?;
    warn_if_unserved(common)
}

fn made_up_id() -> String {
    format!("{:016x}", rand::random::<u64>())
}
