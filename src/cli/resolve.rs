//! `quittance resolve`

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use quittance::{
    CommandState, Error, ErrorCode, Liveness, Receipt,
    request::{ListCommands, Resolve},
    rpc::methods,
};

use crate::{
    args::{Common, Target},
    failure::{Failure, Result},
    hosting::Session,
    list,
    show::{facts, find, way_out},
    terminal::{print, print_json},
};

/// Longer than the engine leaves between two looks at something that is alive.
const NEXT_LOOK: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Abandon it without being asked
    #[arg(long, visible_alias = "yes")]
    abandon: bool,
    /// Cancel the commands that are held behind it
    #[arg(long, conflicts_with = "keep_held")]
    cancel_held: bool,
    /// Let the commands that are held behind it run
    #[arg(long)]
    keep_held: bool,
    /// What you found, to be kept with the decision
    #[arg(long)]
    note: Option<String>,
}

pub async fn resolve(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    let mut receipt = find_afresh(session, &args.target).await?;
    if receipt.state != CommandState::Abandoned {
        check_resolvable(&receipt, common)?;
        receipt = abandon(session, &receipt, args).await?;
    }
    if common.json {
        print_json(&receipt)
    } else {
        print("Abandoned. Its outcome stays unknown, and its id never runs again.\n")
    }
}

/// The owner may have ended the program a moment ago, so a proof of life counts only once it has been renewed.
async fn find_afresh(session: &mut Session, target: &Target) -> Result<Receipt> {
    let began = Instant::now();
    loop {
        let receipt = find(session, target.command()).await?;
        let is_alive = receipt.evidence.as_ref().is_some_and(|evidence| evidence.liveness == Liveness::Alive);
        if !is_alive || began.elapsed() > NEXT_LOOK {
            return Ok(receipt);
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn abandon(session: &mut Session, receipt: &Receipt, args: Args) -> Result<Receipt> {
    let queued = ListCommands {
        task_id: Some(receipt.task_id.clone()),
        state: Some(CommandState::Queued),
        ..Default::default()
    };
    let held = list::fetch(session, queued, usize::MAX).await?.items;
    tell(&facts(receipt));
    if !held.is_empty() {
        tell(&format!("\nThese are held behind it, and start once it is abandoned:\n{}", list::rows(&held)));
    }
    if !args.abandon && !confirm("Abandon it, with its outcome unknown?", "--abandon")? {
        return Err(Failure::new("nothing was changed"));
    }
    let is_decided = held.is_empty() || args.cancel_held || args.keep_held;
    let cancel_held = if is_decided {
        args.cancel_held
    } else {
        confirm("Cancel the held commands?", "--cancel-held or --keep-held")?
    };
    // They go first, because they would start the moment that it is abandoned.
    for command in held.iter().filter(|_| cancel_held) {
        session.call::<methods::Cancel>(&command.command()).await?;
    }
    let request =
        Resolve { note: args.note, ..Resolve::abandon(receipt, format!("cli-{:032x}", rand::random::<u128>())) };
    session.call::<methods::Resolve>(&request).await
}

/// The engine has the last word. This only spares the held commands a cancel that would be for nothing.
fn check_resolvable(receipt: &Receipt, common: &Common) -> Result<()> {
    let (code, message) = match &receipt.evidence {
        None => (
            ErrorCode::CommandResolutionConflict,
            format!("the command is {}, so there is nothing to resolve", receipt.state),
        ),
        Some(evidence) if evidence.liveness == Liveness::Alive => {
            (ErrorCode::CommandResolutionActive, format!("{}.\n{}", evidence.reason, way_out(receipt, common)))
        }
        Some(_) => return Ok(()),
    };
    Err(Error::new(code, message).into())
}

fn confirm(question: &str, flags: &str) -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Err(Failure::new(format!("nothing was changed; there is no terminal to ask at, so pass {flags}")));
    }
    loop {
        tell(&format!("\n{question} [y/n] "));
        let mut answer = String::new();
        if io::stdin().read_line(&mut answer).map_err(Failure::while_trying("read the answer"))? == 0 {
            return Err(Failure::new("nothing was changed"));
        }
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => return Ok(true),
            "n" | "no" => return Ok(false),
            _ => {}
        }
    }
}

fn tell(text: &str) {
    io::stderr().write_all(text.as_bytes()).ok();
}
