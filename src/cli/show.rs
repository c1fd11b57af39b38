//! `quittance show`

use quittance::{
    CommandState, ErrorCode, Json, Liveness, ProcessResult, Receipt,
    machines::{Machine, command::Command},
    read::HistoryStep,
    request::{CommandRef, GetMachine},
    rpc::methods,
};
use serde::Serialize;

use crate::{
    args::{Common, Target},
    failure::{Failure, Result},
    hosting::Session,
    list::standing,
    terminal::{local, moment, name_of, plain, print, print_json, table, when},
};

/// How much of a long result is shown to people.
const LINES: usize = 20;
const LINE_LETTERS: usize = 400;

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    receipt: &'a Receipt,
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<Json>,
    history: &'a [HistoryStep],
}

pub async fn show(session: &mut Session, target: Target, common: &Common) -> Result<()> {
    let receipt = &find(session, target.command()).await?;
    let machine = GetMachine::new(Command::KIND, receipt.machine_id.clone());
    let history = &session.call::<methods::GetMachine>(&machine).await?.history;
    let input = session.call::<methods::GetInput>(&receipt.command()).await?.input;
    if common.json {
        return print_json(&Shown { receipt, input, history });
    }
    let steps =
        history.iter().map(|step| [format!("  {}", moment(step.at)), step.to.to_string(), step.cause.to_string()]);
    let input = input.map(|input| excerpt("input", input.as_str())).unwrap_or_default();
    print(&format!("{}{input}{}\nhistory\n{}", facts(receipt), result(receipt), table(steps)))?;
    if receipt.state == CommandState::RecoveryRequired {
        print(&format!("\n{}\n", way_out(receipt, common)))?;
    }
    Ok(())
}

/// The receipt of a command that the user named.
pub async fn find(session: &mut Session, command: CommandRef) -> Result<Receipt> {
    session.call::<methods::GetCommand>(&command.into()).await.map_err(|failure| match failure.code {
        Some(ErrorCode::NotFound) => Failure {
            message: format!("{}; `quittance list` shows each command's task and id", failure.message),
            ..failure
        },
        _ => failure,
    })
}

pub fn facts(receipt: &Receipt) -> String {
    let resolution = receipt.owner_resolution.as_ref();
    let facts = [
        ("task", Some(receipt.task_id.to_string())),
        ("id", Some(receipt.command_id.to_string())),
        ("title", Some(receipt.title.clone()).filter(|title| title != receipt.task_id.as_str())),
        ("runtime", Some(receipt.runtime.to_string())),
        ("state", Some(standing(receipt))),
        ("accepted", Some(when(receipt.accepted_at))),
        ("not before", receipt.not_before.map(when)),
        ("attempt", receipt.native.as_ref().map(|native| native.generation.to_string())),
        ("fingerprint", Some(receipt.command_fingerprint.to_string())),
        ("policy", receipt.policy.as_ref().map(ToString::to_string)),
        ("error", receipt.error.as_ref().map(|error| error.message.clone())),
        ("evidence", receipt.evidence.as_ref().map(|evidence| evidence.reason.clone())),
        (
            "decision",
            resolution.map(|decided| format!("{} at {}", name_of(&decided.decision), local(decided.resolved_at))),
        ),
        ("note", resolution.and_then(|decided| decided.note.clone())),
    ];
    let labels = receipt.labels.iter().map(|(name, value)| ["label".into(), format!("{name}={value}")]);
    let labels = receipt.questions.iter().map(|question| ["asked".into(), question.prompt.clone()]).chain(labels);
    table(facts.into_iter().filter_map(|(name, value)| Some([name.into(), value?])).chain(labels))
}

/// What the owner of a `recovery_required` command can do.
pub fn way_out(receipt: &Receipt, common: &Common) -> String {
    let command = receipt.command();
    let resolve = common.suggest("resolve", &command);
    if receipt.evidence.as_ref().is_some_and(|evidence| evidence.liveness == Liveness::Alive) {
        let cancel = common.suggest("cancel", &command);
        return format!(
            "Wait for it to end, or stop it:\n  {cancel}\nThen check what it did, and give this id up:\n  {resolve}"
        );
    }
    if receipt.restored {
        return format!(
            "If it did none of its work and is not running, queue it again:\n  {resolve} --release\nOtherwise give this id up:\n  {resolve}"
        );
    }
    format!("Check what it did, then give this id up:\n  {resolve}\nTo do the work again, use a new id.")
}

pub fn result(receipt: &Receipt) -> String {
    if receipt.erased {
        return "\nIts result is no longer stored.\n".into();
    }
    let Some(result) = &receipt.result else { return String::new() };
    match result.decode::<ProcessResult>() {
        Ok(process) => excerpt("stdout", &process.stdout) + &excerpt("stderr", &process.stderr),
        Err(_) => excerpt("result", result.as_str()),
    }
}

pub fn excerpt(name: &str, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let clip = |line: &str| line.chars().take(LINE_LETTERS).collect::<String>();
    let skipped = text.lines().count().saturating_sub(LINES);
    let is_cut = skipped > 0 || text.lines().any(|line| clip(line).len() < line.len());
    let lines: String = text.lines().skip(skipped).map(|line| format!("  {}\n", plain(&clip(line)))).collect();
    format!("\n{name}{}\n{lines}", if is_cut { " (in part; --json has all that is stored)" } else { "" })
}
