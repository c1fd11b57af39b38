//! `quittance resolve`

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use quittance::{
    CommandState, Decision, Error, ErrorCode, Liveness, Receipt, TaskId,
    limits::TEXT_BYTES,
    read::Page,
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
#[command(mut_arg("bare_id", |id| id.required_unless_present("all")))]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Abandon it without being asked
    #[arg(long, visible_alias = "yes")]
    abandon: bool,
    /// After a restore: queue it again, on your word that it has not run
    #[arg(long, conflicts_with_all = ["abandon", "cancel_held"])]
    release: bool,
    /// After a restore: every command that it made unknown, or all of those in --task
    #[arg(long, conflicts_with_all = ["bare_id", "id"])]
    all: bool,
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

impl Args {
    fn decision(&self) -> Decision {
        if self.release { Decision::Release } else { Decision::Abandon }
    }
}

pub async fn resolve(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    if args.all {
        return resolve_all(session, &args, common).await;
    }
    let mut receipt = find_afresh(session, &args.target).await?;
    let is_repeat = receipt.evidence.is_none()
        && receipt.owner_resolution.as_ref().is_some_and(|decided| decided.decision == args.decision());
    if !is_repeat {
        check_resolvable(&receipt, args.decision(), common)?;
        tell(&facts(&receipt));
        receipt = decide(session, std::slice::from_ref(&receipt), &args).await?.pop().unwrap_or(receipt);
    }
    match (common.json, args.release) {
        (true, _) => print_json(&receipt),
        (false, true) => print(&format!("Released. It is {}.\n", list::standing(&receipt))),
        (false, false) => print("Abandoned. Its outcome stays unknown, and its id never runs again.\n"),
    }
}

async fn resolve_all(session: &mut Session, args: &Args, common: &Common) -> Result<()> {
    let mut restored =
        in_state(session, args.target.task.as_deref().map(Into::into), CommandState::RecoveryRequired).await?;
    restored.retain(|receipt| receipt.restored);
    let begun: Vec<_> = restored.extract_if(.., |receipt| args.release && receipt.begun_in_backup).collect();
    if !begun.is_empty() {
        tell(&format!(
            "These had begun before the backup, so they are left for you to resolve one by one:\n{}\n",
            list::rows(&begun)
        ));
    }
    if !restored.is_empty() {
        tell(&list::rows(&restored));
        restored = decide(session, &restored, args).await?;
    }
    if common.json {
        return print_json(&Page { items: restored, next_cursor: None });
    }
    let done = if args.release { "Released" } else { "Abandoned" };
    print(&format!("{done} {} commands that a restore had made unknown.\n", restored.len()))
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

async fn decide(session: &mut Session, unknown: &[Receipt], args: &Args) -> Result<Vec<Receipt>> {
    // The engine would refuse it too, but only after the held commands had been cancelled.
    if args.note.as_ref().is_some_and(|note| note.len() > TEXT_BYTES) {
        return Err(Error::new(ErrorCode::TooLarge, format!("--note is past the limit of {TEXT_BYTES} bytes")).into());
    }
    // What waits behind a released command keeps its place, so only an abandonment raises the question.
    let mut held = Vec::new();
    if !args.release {
        let tasks: BTreeSet<_> = unknown.iter().map(|receipt| &receipt.task_id).collect();
        let only_task = tasks.first().filter(|_| tasks.len() == 1).map(|&task| task.clone());
        held = in_state(session, only_task, CommandState::Queued).await?;
        held.retain(|queued| tasks.contains(&queued.task_id));
    }
    let (it, its) = if args.all { ("them", "their") } else { ("it", "its") };
    if !held.is_empty() {
        tell(&format!(
            "\nThese are held behind {it}, and can start after the abandonment, under `serve` or their own `run`:\n{}",
            list::rows(&held)
        ));
    }
    if !args.abandon && !args.release && !confirm(&format!("Abandon {it}, with {its} outcome unknown?"), "--abandon")? {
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
    let (request_id, mut decided) = (format!("cli-{:032x}", rand::random::<u128>()), Vec::new());
    for receipt in unknown {
        let request =
            Resolve { note: args.note.clone(), decision: args.decision(), ..Resolve::abandon(receipt, &request_id) };
        decided.push(session.call::<methods::Resolve>(&request).await?);
    }
    Ok(decided)
}

async fn in_state(session: &mut Session, task_id: Option<TaskId>, state: CommandState) -> Result<Vec<Receipt>> {
    let request = ListCommands { task_id, state: Some(state), ..Default::default() };
    Ok(list::fetch(session, request, usize::MAX).await?.items)
}

/// The engine has the last word. This only spares the held commands a cancel that would be for nothing.
fn check_resolvable(receipt: &Receipt, decision: Decision, common: &Common) -> Result<()> {
    let (code, message) = match &receipt.evidence {
        None => (
            ErrorCode::CommandResolutionConflict,
            format!("the command is {}, so there is nothing to resolve", receipt.state),
        ),
        Some(evidence) if evidence.liveness == Liveness::Alive => {
            (ErrorCode::CommandResolutionActive, format!("{}.\n{}", evidence.reason, way_out(receipt, common)))
        }
        Some(_) if decision == Decision::Release && !receipt.restored => (
            ErrorCode::CommandResolutionConflict,
            format!("only a command that a restore made unknown can be released.\n{}", way_out(receipt, common)),
        ),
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
