//! `quittance cancel`

use std::time::{Duration, Instant};

use quittance::{CommandState, Liveness, Receipt, request::GetCommand, rpc::methods};

use crate::{
    args::{Common, Target},
    failure::Result,
    hosting::Session,
    show::{find, way_out},
    terminal::{print, print_json},
};

/// Longer than a program is given between SIGTERM and SIGKILL.
const CONFIRMATION: Duration = Duration::from_secs(15);

pub async fn cancel(session: &mut Session, target: Target, common: &Common) -> Result<()> {
    let command = find(session, target.command()).await?.command();
    let mut receipt = session.call::<methods::Cancel>(&command).await?;
    let (began, request) = (Instant::now(), GetCommand { wait_ms: Some(1000), ..command.into() });
    while is_alive(&receipt) && began.elapsed() < CONFIRMATION {
        if !receipt.state.is_pending() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        receipt = session.call::<methods::GetCommand>(&request).await?;
    }
    if common.json {
        return print_json(&receipt);
    }
    print(&match receipt.state {
        CommandState::Cancelled => "cancelled\n".into(),
        CommandState::AwaitingUser => "Its questions are withdrawn. Its receipt stays awaiting_user.\n".into(),
        CommandState::RecoveryRequired => {
            format!("The cancel is stored, but the outcome stays unknown.\n{}\n", way_out(&receipt, common))
        }
        state if state.is_pending() => format!("The cancel is stored. It is {state} until its runner confirms.\n"),
        state => format!("It ended before it could be cancelled, and is {state}.\n"),
    })
}

fn is_alive(receipt: &Receipt) -> bool {
    receipt.state.is_pending() || receipt.evidence.as_ref().is_some_and(|evidence| evidence.liveness == Liveness::Alive)
}
