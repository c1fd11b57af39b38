//! `quittance workflow show`

use quittance::{
    ErrorCode, Failure,
    limits::PAGE_ITEMS,
    request::CommandRef,
    rpc::methods,
    workflows::protocol::{ListSteps, Sort, StepState, StepSummary, WorkflowReceipt},
};
use serde::Serialize;

use super::{find, next_steps};
use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    list::standing,
    show::excerpt,
    terminal::{name_of, print, print_json, table, when},
};

/// How many of the latest steps are shown to people.
const STEPS: usize = 50;

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    receipt: &'a WorkflowReceipt,
    steps: &'a [StepSummary],
}

pub async fn show(session: &mut Session, id: &str, common: &Common) -> Result<()> {
    let (receipt, steps) = (&find(session, id).await?, &fetch_steps(session, id).await?);
    if common.json {
        return print_json(&Shown { receipt, steps });
    }
    let (rows, advice) =
        (step_table(session, steps).await?, next_steps::advise(session, receipt, steps, common).await?);
    print(&format!("{}{}{rows}{advice}", facts(receipt), result(receipt)))?;
    next_steps::mention_missing_server(session, receipt);
    Ok(())
}

async fn fetch_steps(session: &mut Session, id: &str) -> Result<Vec<StepSummary>> {
    let mut request = ListSteps { workflow_id: id.into(), cursor: None, limit: Some(PAGE_ITEMS) };
    let mut steps = Vec::new();
    loop {
        let page = session.call::<methods::ListSteps>(&request).await?;
        steps.extend(page.items);
        request.cursor = page.next_cursor;
        if request.cursor.is_none() {
            return Ok(steps);
        }
    }
}

fn facts(receipt: &WorkflowReceipt) -> String {
    let explain = |error: &Failure| match &error.code {
        Some(code) => format!("{} ({code})", error.message),
        None => error.message.clone(),
    };
    let mut facts = vec![
        ("id", receipt.workflow_id.to_string()),
        ("runtime", receipt.runtime.to_string()),
        ("state", receipt.state.name().into()),
        ("accepted", when(receipt.accepted_at)),
    ];
    facts.extend(receipt.waiting_on.iter().map(|wait| ("waiting on", wait.clone())));
    facts.extend(receipt.error.iter().map(|error| ("error", explain(error))));
    facts.extend(
        receipt.undo_errors.iter().map(|undo| ("not undone", format!("{}: {}", undo.step, explain(&undo.error)))),
    );
    table(facts.into_iter().map(|(name, value)| [name.into(), value]))
}

fn result(receipt: &WorkflowReceipt) -> String {
    if receipt.erased {
        return "\nIts result and steps are no longer stored.\n".into();
    }
    receipt.result.as_ref().map(|result| excerpt("result", result.as_str())).unwrap_or_default()
}

async fn step_table(session: &mut Session, steps: &[StepSummary]) -> Result<String> {
    if steps.is_empty() {
        return Ok(String::new());
    }
    let (skipped, mut rows) = (steps.len().saturating_sub(STEPS), Vec::new());
    for step in steps.iter().skip(skipped) {
        let key = step.key.as_ref().map(|key| format!("#{key}")).unwrap_or_default();
        let place = step.task_id.as_ref().map(|task| task.as_str()).or(step.workflow_id.as_deref()).unwrap_or_default();
        let state = state_of(session, step).await?;
        rows.push([format!("  {}{key}", step.name), name_of(&step.sort), state, place.into()]);
    }
    let part =
        if skipped > 0 { format!(" (the last {STEPS} of {}; --json has all)", steps.len()) } else { String::new() };
    Ok(format!("\nsteps{part}\n{}", table(rows)))
}

/// A summary says that a step has ended, and only its command or child says how.
async fn state_of(session: &mut Session, step: &StepSummary) -> Result<String> {
    let detail = match (&step.workflow_id, step.task_id.clone().zip(step.command_id.clone())) {
        (Some(child), _) => find(session, child).await.map(|child| Some(child.state.name().into())),
        (_, Some((task, id))) if step.sort == Sort::Step => {
            let first = session.call::<methods::GetCommand>(&CommandRef::new(task, id).into()).await;
            // After a question, an answer's command carries the step on.
            first.map(|first| (first.questions.is_empty() || step.state == StepState::Open).then(|| standing(&first)))
        }
        _ => Ok(None),
    };
    match detail {
        Err(failure) if failure.code.is_none_or(|code| code != ErrorCode::NotFound) => Err(failure),
        detail => Ok(detail.ok().flatten().unwrap_or_else(|| name_of(&step.state))),
    }
}
