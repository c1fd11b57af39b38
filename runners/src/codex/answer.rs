//! A command that answers a question, and then carries on with the turn that asked.

use quittance_engine::{Answer, Binding, Evidence, Execution};

use super::{
    CodexResult, CodexRunner,
    thread::{self, Turn},
    timeline::{self, Standing, Wanted},
    trouble::{self, Result, Trouble},
    watch::Watch,
};

pub(super) async fn run(
    runner: &CodexRunner,
    execution: &Execution,
    answer: &Answer,
    asker: &Binding,
) -> Result<Evidence> {
    let closed = || Trouble::unfit(CodexResult::QUESTION_CLOSED, "the turn that asked no longer waits for an answer");
    let turn = Turn::of(asker).ok_or_else(closed)?;
    let mut codex = runner.server.connect().await?;
    // Saying that the turn is over has its other questions withdrawn.
    let over = || {
        turn.observe(execution, [], true);
        closed()
    };
    // A request lives only in the memory of the server that sent it.
    if !thread::is_active(&mut codex, &turn.thread_id).await? {
        return Err(over());
    }
    let joined = thread::join(&mut codex, &turn.thread_id, None).await?;
    let standing = timeline::look(&mut codex, execution, &turn.thread_id, Wanted::Turn(&turn.id)).await?;
    if !matches!(standing, Standing::Running(_)) {
        return Err(over());
    }
    let binding = turn.binding();
    let mut watch = Watch::new(runner, execution, codex, turn).catching_up(joined);
    if !watch.is_asked(&answer.question_id).await? {
        return Err(closed());
    }
    trouble::begin(execution, binding).await?;
    Ok(watch.run(Some(answer)).await.unwrap_or_else(Trouble::during_the_work))
}
