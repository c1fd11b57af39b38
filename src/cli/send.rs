//! `quittance send`: a prompt to an agent, and its answer as it is written.

use std::collections::BTreeMap;

use quittance::{
    Answer, CommandId, CommandState, ErrorCode, Json, NewCommand, Receipt,
    read::TranscriptItem,
    request::{CommandRef, GetCommand, GetTranscript, TaskRef},
    rpc::{Client, ClientError, methods},
};
use serde::Serialize;

use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    list::standing,
    questions,
    show::way_out,
    terminal::{notice, plain, print, print_json},
};

/// The command stopped to ask a person.
const ASKED: u8 = 3;
const INTERRUPTED: u8 = 130;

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
    let work = session.with_client(async |client| {
        let receipt = match new.runtime {
            Some(_) => client.call::<methods::Create>(&new).await?,
            None => client.call::<methods::SendCommand>(&new).await?,
        };
        if no_wait { Ok(receipt) } else { speech.relay(client, &command).await }
    });
    let receipt = tokio::select! {
        receipt = work => Some(receipt?),
        _ = tokio::signal::ctrl_c() => None,
    };
    let Some(receipt) = receipt else {
        session.call::<methods::Cancel>(&command).await?;
        notice("cancelling");
        session.call::<methods::GetCommand>(&GetCommand { wait_ms: Some(10_000), ..command.into() }).await?;
        return Ok(INTERRUPTED);
    };
    speech.finish(&receipt)?;
    conclude(session, &receipt, common).await
}

async fn conclude(session: &mut Session, receipt: &Receipt, common: &Common) -> Result<u8> {
    if common.json {
        print_json(receipt)?;
    }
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

/// Prints each of one command's agent messages once, as it grows.
struct Speech {
    command_id: CommandId,
    /// The turn that an answer carries on with. Its items bear the id of the command that began it.
    joined_turn: Option<String>,
    is_muted: bool,
    /// How many bytes of each message have been printed, or were there before.
    printed: BTreeMap<String, usize>,
    speaking: Option<String>,
}

impl Speech {
    fn new(command_id: CommandId, is_muted: bool) -> Self {
        Self { command_id, joined_turn: None, is_muted, printed: BTreeMap::new(), speaking: None }
    }

    async fn join_turn_of(&mut self, client: &Client, command: &CommandRef, answer: &Answer) -> Result<()> {
        let asker = CommandRef::new(command.task_id.clone(), answer.command_id.clone());
        let native = client.call::<methods::GetCommand>(&asker.into()).await?.native;
        self.joined_turn = native.and_then(|native| native.turn_id).map(Into::into);
        Ok(())
    }

    async fn skip_history(&mut self, client: &Client, command: &CommandRef) -> Result<()> {
        match client.call::<methods::Transcript>(&newest_page(command)).await {
            Err(ClientError::Refused(error)) if error.code == ErrorCode::NotFound => {}
            page => self
                .printed
                .extend(page?.items.into_iter().map(|item| (item.id, item.text.map_or(0, |text| text.len())))),
        }
        Ok(())
    }

    async fn relay(&mut self, client: &Client, command: &CommandRef) -> Result<Receipt> {
        let mut items = client.follow_transcript(&TaskRef { task_id: command.task_id.clone() }).await?;
        let request = GetCommand { wait_ms: Some(u64::MAX), ..command.clone().into() };
        let mut ended = std::pin::pin!(client.call::<methods::GetCommand>(&request));
        let receipt = loop {
            tokio::select! {
                Some(Ok(item)) = items.next() => self.hear(item)?,
                receipt = &mut ended => break receipt?,
            }
        };
        client
            .call::<methods::Transcript>(&newest_page(command))
            .await?
            .items
            .into_iter()
            .try_for_each(|item| self.hear(item))?;
        Ok(receipt)
    }

    fn hear(&mut self, item: TranscriptItem) -> Result<()> {
        let is_ours = item.command_id == self.command_id || self.joined_turn.as_deref() == Some(&item.turn_id);
        let text = item.text.filter(|_| is_ours && item.kind == "agent" && !self.is_muted).unwrap_or_default();
        let printed = self.printed.entry(item.id.clone()).or_default();
        let Some(news) = text.get(*printed..).filter(|news| !news.is_empty()) else { return Ok(()) };
        *printed = text.len();
        let is_another = self.speaking.replace(item.id.clone()).is_some_and(|last| last != item.id);
        print(&format!("{}{}", if is_another { "\n\n" } else { "" }, prose(news)))
    }

    /// A repeat, or a runner that streams nothing, has only its result to show.
    fn finish(&self, receipt: &Receipt) -> Result<()> {
        #[derive(serde::Deserialize)]
        struct Reply {
            text: String,
        }

        match &receipt.result {
            _ if self.speaking.is_some() => print("\n"),
            Some(result) if !self.is_muted => {
                print(&(prose(&result.decode().map_or_else(|_| result.as_str().into(), |Reply { text }| text)) + "\n"))
            }
            _ => Ok(()),
        }
    }
}

fn newest_page(command: &CommandRef) -> GetTranscript {
    GetTranscript { task_id: command.task_id.clone(), cursor: None, limit: None }
}

/// An agent's text keeps its lines and tabs, and cannot otherwise drive the terminal.
fn prose(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(plain).collect::<Vec<_>>().join("\t");
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}
