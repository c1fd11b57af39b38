//! Finds an attempt's turn again. Nothing here starts a turn.

use quittance_engine::{Binding, Evidence, Execution, Liveness, Payload};

use super::{
    CodexRunner, steer,
    thread::{self, Turn},
    timeline::{self, Record, Standing, Wanted},
    trouble::{Result, Trouble},
    watch::Watch,
};

pub(super) async fn examine(runner: &CodexRunner, execution: &Execution) -> Result<Evidence> {
    let Some(binding @ Binding { thread_id: Some(thread_id), .. }) = &execution.binding() else {
        // Codex is sent no message until the thread is acknowledged, and this attempt's never will be. It may have
        // dropped a superseded turn, which is safe to repeat.
        return Ok(Evidence::NeverBegan { reason: "the runtime stopped before it sent Codex its message".into() });
    };
    let (message_id, is_steer) = (message_id(execution), payload(execution).await?.steer);
    let judge = |record: &Record| if is_steer { steer::judge(record, execution) } else { record.evidence(execution) };
    let wanted = wanted(binding, &message_id);
    let mut codex = runner.server.connect().await?;

    // An end can be believed without joining, which is not possible while another process has the thread.
    if let Ok(Some(record)) = timeline::read(&mut codex, thread_id, wanted).await {
        record.observe(execution);
        if let ended @ Evidence::Ended(_) = judge(&record) {
            return Ok(ended);
        }
    }
    thread::join(&mut codex, thread_id, None).await?;
    Ok(match timeline::look(&mut codex, execution, thread_id, wanted).await? {
        Standing::Running(record) | Standing::Ended(record) => judge(&record),
        Standing::Lost(evidence) => evidence,
    })
}

/// Takes up a turn that [`examine`] found running.
pub(super) async fn reattach(runner: &CodexRunner, execution: &Execution) -> Result<Evidence> {
    let Some(binding @ Binding { thread_id: Some(thread_id), .. }) = &execution.binding() else {
        return Ok(Evidence::unknown(Liveness::Unsure, "the store does not name its thread"));
    };
    let payload = payload(execution).await?;
    let mut codex = runner.server.connect().await?;
    let joined = thread::join(&mut codex, thread_id, None).await?;
    if let (true, Some(turn)) = (payload.steer, Turn::of(binding)) {
        return steer::confirm(codex, execution, &turn).await;
    }
    match timeline::look(&mut codex, execution, thread_id, wanted(binding, &message_id(execution))).await? {
        Standing::Running(record) => {
            Watch::new(runner, execution, codex, record.turn).catching_up(joined).run(payload.answer.as_ref()).await
        }
        Standing::Ended(record) => Ok(record.evidence(execution)),
        Standing::Lost(evidence) => Ok(evidence),
    }
}

/// Marks an attempt's message in the timeline. Codex only stores it, and would run the same one twice.
pub(super) fn message_id(execution: &Execution) -> String {
    format!("quittance-{}", execution.id)
}

/// A crash can come between starting a turn and storing its id.
fn wanted<'a>(binding: &'a Binding, message_id: &'a str) -> Wanted<'a> {
    binding.turn_id.as_deref().map_or(Wanted::Message(message_id), Wanted::Turn)
}

async fn payload(execution: &Execution) -> Result<Payload> {
    execution.payload().await.map_err(Trouble::lost)
}
