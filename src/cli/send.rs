//! `quittance send`: a prompt to an agent, and its answer as it is written.

mod speech;

use quittance::{
    CommandState, Json, NewCommand, Receipt, WaitingOn,
    request::{CommandRef, GetCommand},
    rpc::methods,
};
use serde::Serialize;

use self::speech::Speech;
use crate::{
    args::{Common, trace_of_caller},
    failure::{Failure, Result},
    hosting::Session,
    list::standing,
    questions,
    show::way_out,
    terminal::{notice, print_json},
    waits::Waits,
};

/// The command stopped to ask a person.
pub const ASKED: u8 = 3;
pub const INTERRUPTED: u8 = 130;
/// What a queued command waits on may change with no transition of its own, so it is looked at this often.
const LOOK_EVERY_MS: u64 = 250;

#[derive(clap::Args)]
pub struct Args {
    /// Who does the work, such as codex or worker:NAME [default: the task's]
    #[arg(long, required_unless_present = "task")]
    runtime: Option<String>,
    /// The conversation to begin or continue [default: a new one]
    #[arg(long)]
    task: Option<String>,
    /// Names this message, so that sending it again does nothing [default: a new id]
    #[arg(long)]
    id: Option<String>,
    /// The model's name
    #[arg(long)]
    model: Option<String>,
    /// Add it to the task's running turn
    #[arg(long, requires = "task", conflicts_with = "supersedes")]
    steer: bool,
    /// Replace the task's latest turn, which this command began
    #[arg(long, value_name = "ID", requires = "task")]
    supersedes: Option<String>,
    /// Return once it is stored
    #[arg(long)]
    no_wait: bool,
    /// What to say
    prompt: String,
}

#[derive(Serialize)]
struct Input {
    prompt: String,
    cwd: std::path::PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
}

pub async fn send(session: &mut Session, args: Args, common: &Common) -> Result<u8> {
    let id = args.id.unwrap_or_else(|| fresh_id("message"));
    if args.task.is_none() {
        notice(&format!("to go on with this conversation, pass --task {id}"));
    }
    let cwd = std::env::current_dir().map_err(Failure::while_trying("read the current directory"))?;
    let input = Json::encode(&Input { prompt: args.prompt, cwd, model: args.model });
    let new = NewCommand {
        runtime: args.runtime.map(Into::into),
        traceparent: trace_of_caller(),
        steer: args.steer,
        supersedes: args.supersedes.map(Into::into),
        ..NewCommand::new(
            args.task.unwrap_or_else(|| id.clone()),
            id,
            "",
            input.map_err(Failure::while_trying("encode the prompt"))?,
        )
    };
    follow(session, new, args.no_wait, common).await
}

pub fn fresh_id(prefix: &str) -> String {
    format!("{prefix}-{:016x}", rand::random::<u64>())
}

/// Submits a command, prints what its agent says, and tells how it ended. Ctrl-C cancels it.
pub async fn follow(session: &mut Session, new: NewCommand, no_wait: bool, common: &Common) -> Result<u8> {
    let command = CommandRef::new(new.task_id.clone(), new.command_id.clone().unwrap_or_else(|| "".into()));
    let mut speech = Speech::new(command.command_id.clone(), common.json || no_wait);
    session.with_client(async |client| speech.skip_history(client, &command).await).await?;
    if let Some(answer) = &new.answer {
        session.with_client(async |client| speech.join_turn_of(client, &command, answer).await).await?;
    }
    let waits = Waits::default();
    let work = session.with_client(async |client| {
        let receipt = match new.runtime {
            Some(_) => client.call::<methods::Create>(&new).await?,
            None => client.call::<methods::SendCommand>(&new).await?,
        };
        if no_wait { Ok(receipt) } else { waits.during(speech.relay(client, &command), client, receipt, common).await }
    });
    let Some(receipt) = unless_interrupted(work).await? else {
        return cancel(session, &command).await.map(|()| INTERRUPTED);
    };
    speech.finish(&receipt)?;
    if common.json {
        print_json(&receipt)?;
    }
    conclude(session, &receipt, common).await
}

/// Prints what the agent of a stored command says. The command is still queued at the end only if it waits for a
/// person. Ctrl-C cancels it, and gives `None`.
pub async fn join(
    session: &mut Session,
    command: &CommandRef,
    no_wait: bool,
    common: &Common,
) -> Result<Option<Receipt>> {
    let (mut speech, waits) = (Speech::new(command.command_id.clone(), common.json || no_wait), Waits::default());
    let work = session.with_client(async |client| {
        let mut request = GetCommand::from(command.clone());
        loop {
            let receipt = client.call::<methods::GetCommand>(&request).await?;
            match receipt.waiting_on {
                Some(WaitingOn::Question | WaitingOn::Recovery) => return Ok(receipt),
                _ if no_wait => return Ok(receipt),
                _ if receipt.state != CommandState::Queued => return speech.relay(client, command).await,
                _ => waits.tell(client, &receipt, request.wait_ms.is_some(), common).await?,
            }
            request.wait_ms = Some(LOOK_EVERY_MS);
        }
    });
    match unless_interrupted(work).await? {
        Some(receipt) => speech.finish(&receipt).map(|()| Some(receipt)),
        None => cancel(session, command).await.map(|()| None),
    }
}

async fn unless_interrupted(work: impl Future<Output = Result<Receipt>>) -> Result<Option<Receipt>> {
    tokio::select! {
        receipt = work => receipt.map(Some),
        _ = tokio::signal::ctrl_c() => Ok(None),
    }
}

async fn cancel(session: &mut Session, command: &CommandRef) -> Result<()> {
    session.call::<methods::Cancel>(command).await?;
    notice("cancelling");
    session.call::<methods::GetCommand>(&GetCommand { wait_ms: Some(10_000), ..command.clone().into() }).await.map(drop)
}

/// Says how a command ended, unless it settled, and gives the exit code.
pub async fn conclude(session: &mut Session, receipt: &Receipt, common: &Common) -> Result<u8> {
    let (code, news) = match receipt.state {
        CommandState::Settled => return Ok(0),
        CommandState::AwaitingUser => {
            let open = questions::fetch(session, Some(receipt.task_id.clone())).await?;
            (ASKED, format!("it waits for an answer:\n{}", questions::describe(&open, common)))
        }
        CommandState::RecoveryRequired => (1, format!("its outcome is unknown.\n{}", way_out(receipt, common))),
        state if state.is_pending() => (0, format!("{} is stored, and is {}", receipt.command_id, standing(receipt))),
        state => (1, receipt.error.as_ref().map_or(format!("it is {state}"), |error| error.message.clone())),
    };
    notice(&news);
    Ok(code)
}
