//! What a person can do to move a workflow on.

use std::collections::BTreeSet;

use quittance::{
    CommandState, Liveness, Receipt, TaskId,
    machines::derived_id,
    request::ListCommands,
    workflows::protocol::{StepState, StepSummary, WorkflowReceipt, WorkflowState},
};

use super::{find, suggest};
use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    list, questions,
    show::way_out,
    terminal::{notice, plain},
};

/// How many unknown commands, questions and children are looked into. The rest come up once those are seen to.
const OF_EACH: usize = 16;

pub fn is_finished(state: WorkflowState) -> bool {
    use WorkflowState::{Abandoned, Cancelled, Failed, Settled};
    matches!(state, Settled | Failed | Cancelled | Abandoned)
}

pub fn mention_missing_server(session: &Session, receipt: &WorkflowReceipt) {
    if session.is_own_host() && !is_finished(receipt.state) {
        notice(
            "no server is up, so nothing of this workflow runs until `quittance serve` or the program that has it does",
        );
    }
}

/// A paragraph for each thing that waits for a person.
pub async fn advise(
    session: &mut Session,
    receipt: &WorkflowReceipt,
    steps: &[StepSummary],
    common: &Common,
) -> Result<String> {
    if is_finished(receipt.state) {
        return Ok(String::new());
    }
    let id = receipt.workflow_id.as_str();
    let passes = TaskId::from(derived_id(format_args!("workflow:{id}"), None));
    let tasks: BTreeSet<_> = steps.iter().filter_map(|step| step.task_id.as_ref()).chain([&passes]).collect();
    let mut advice = Vec::new();

    if receipt.state == WorkflowState::Stalled {
        let (resume, cancel) = (suggest(common, "resume", &[id]), suggest(common, "cancel", &[id]));
        advice
            .push(format!("Fix its code, then run it again:\n  {resume}\nOr undo its steps and end it:\n  {cancel}\n"));
    }
    if !receipt.state.is_pending() {
        let request = ListCommands { state: Some(CommandState::RecoveryRequired), ..Default::default() };
        let unknown = list::fetch(session, request, usize::MAX).await?.items;
        let ours = unknown.iter().filter(|command| tasks.contains(&command.task_id));
        advice.extend(ours.take(OF_EACH).map(|command| unknown_outcome(command, common)));
    }
    let mut open_questions = questions::fetch(session, None).await?;
    open_questions.retain(|question| tasks.contains(&question.task_id));
    advice.extend(open_questions.chunks(1).take(OF_EACH).map(|question| questions::describe(question, common)));

    for name in receipt.waiting_on.iter().filter_map(|wait| wait.strip_prefix("signal ")) {
        advice.push(format!(
            "Send the signal, with any value as JSON after it:\n  {}\n",
            suggest(common, "signal", &[id, name])
        ));
    }
    let open_children =
        steps.iter().filter(|step| step.state != StepState::Ended).filter_map(|step| step.workflow_id.as_ref());
    for child in open_children.take(OF_EACH) {
        let state = find(session, child).await?.state.name();
        advice.push(format!("Its child {} is {state}:\n  {}\n", plain(child), suggest(common, "show", &[child])));
    }
    Ok(advice.iter().map(|paragraph| format!("\n{paragraph}")).collect())
}

fn unknown_outcome(command: &Receipt, common: &Common) -> String {
    let task = plain(command.task_id.as_str());
    // The usual advice is to do the work again under a new id, which here is the body's to decide.
    let way_out = if command.restored || command.evidence.as_ref().is_some_and(|seen| seen.liveness == Liveness::Alive)
    {
        way_out(command, common)
    } else {
        format!("Check what it did, then give it up:\n  {}", common.suggest("resolve", &command.command()))
    };
    format!("The outcome in task {task} is unknown. {way_out}\n")
}
