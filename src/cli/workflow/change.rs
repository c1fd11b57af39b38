//! `quittance workflow start`, `signal`, `cancel` and `resume`

use quittance::{
    Error, ErrorCode,
    rpc::methods,
    workflows::protocol::{SignalWorkflow, StartWorkflow, WorkflowReceipt, WorkflowRef, WorkflowState},
};

use super::{find, next_steps, parse_json};
use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    send::fresh_id,
    terminal::{print, print_json},
};

#[derive(clap::Args)]
pub struct StartArgs {
    /// The workflow's id
    id: String,
    /// Where its body is: worker:NAME, or workflow:NAME in a program that embeds the runtime
    #[arg(long)]
    runtime: String,
    /// What its body is given, as JSON
    #[arg(default_value = "null", allow_negative_numbers = true)]
    input: String,
}

#[derive(clap::Args)]
pub struct SignalArgs {
    /// The workflow's id
    id: String,
    /// The signal's name
    name: String,
    /// What it carries, as JSON
    #[arg(default_value = "null", allow_negative_numbers = true)]
    value: String,
    /// Makes this command line safe to repeat
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
}

pub async fn start(session: &mut Session, args: StartArgs, common: &Common) -> Result<()> {
    let input = parse_json("input", &args.input)?;
    let request = StartWorkflow {
        workflow_id: args.id.into(),
        runtime: args.runtime.as_str().into(),
        input,
        wait_ms: None,
        traceparent: crate::args::trace_of_caller(),
    };
    match session.call::<methods::StartWorkflow>(&request).await {
        Ok(receipt) => report(session, "The workflow is stored", &receipt, common),
        Err(failure) if failure.code == Some(ErrorCode::UnknownRuntime) && session.is_own_host() => {
            let message = format!("no server is up, and only the program that has {} can start it", args.runtime);
            Err(Failure { message, ..failure })
        }
        Err(failure) => Err(failure),
    }
}

pub async fn signal(session: &mut Session, args: SignalArgs, common: &Common) -> Result<()> {
    let request = SignalWorkflow {
        value: Some(parse_json("value", &args.value)?),
        workflow_id: args.id.into(),
        name: args.name.into(),
        // The call is made again if its host is lost.
        request_id: Some(args.request_id.unwrap_or_else(|| fresh_id("signal")).into()),
    };
    let receipt = session.call::<methods::SignalWorkflow>(&request).await?;
    report(session, "The signal is stored", &receipt, common)
}

pub async fn cancel(session: &mut Session, id: &str, common: &Common) -> Result<()> {
    let had_finished = next_steps::is_finished(find(session, id).await?.state);
    let receipt = session.call::<methods::CancelWorkflow>(&WorkflowRef { workflow_id: id.into() }).await?;
    report(session, if had_finished { "It had already finished" } else { "The cancel is stored" }, &receipt, common)
}

pub async fn resume(session: &mut Session, id: &str, common: &Common) -> Result<()> {
    let state = find(session, id).await?.state;
    if state != WorkflowState::Stalled {
        let message = format!("the workflow is {}, and only a stalled one can be resumed", state.name());
        return Err(Error::new(ErrorCode::Conflict, message).into());
    }
    let receipt = session.call::<methods::ResumeWorkflow>(&WorkflowRef { workflow_id: id.into() }).await?;
    report(session, "Resumed", &receipt, common)
}

fn report(session: &Session, done: &str, receipt: &WorkflowReceipt, common: &Common) -> Result<()> {
    if common.json { print_json(receipt) } else { print(&format!("{done}. It is {}.\n", receipt.state.name())) }?;
    next_steps::mention_missing_server(session, receipt);
    Ok(())
}
