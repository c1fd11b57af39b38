//! Holds a runner to the evidence contract.

use std::time::Duration;

use quittance_engine::{CommandState, Engine, ErrorCode, Json, NewCommand, Runner};
use quittance_store::{Incarnation, Store};

use super::{EveryCommit, freezer::Freezer};
use crate::disk::Disk;

const RUNTIME: &str = "under-test";
/// How long one piece of work may take.
const PATIENCE: Duration = Duration::from_secs(60);
/// Past this many await points, a runner is taken to be going round a loop.
const MOST_POLLS: usize = 64;

/// A runner, and the means to see what it really did.
pub trait RunnerUnderTest {
    /// The runner's type.
    type Runner: Runner;

    /// A runner such as a restarted process would make. It shares only what would survive a crash.
    fn start(&self) -> Self::Runner;

    /// The input of some quick work that succeeds, and whose effect can be counted by `case`.
    fn input(&self, case: usize) -> Json;

    /// How many times the work of `case` has really been done.
    fn executions(&self, case: usize) -> usize;
}

/// How a runner broke the contract.
#[derive(Clone, Debug, thiserror::Error)]
#[error("after {fault}, {finding}")]
pub struct Breach {
    /// What was done to it.
    pub fault: String,
    /// What came of that.
    pub finding: String,
}

type Finding<T = ()> = Result<T, String>;

/// Crashes the engine under a runner at every commit, and at every await point of its `run`. The work must
/// never happen twice, and no receipt may say more than is true. It gives the number of cases tried.
///
/// A runner that is not `in_process` is also made to go on from each await point after recovery, as a request
/// that was slow on its way would. That catches a "never began" with no fence behind it.
pub async fn check_runner<T: RunnerUnderTest>(subject: &T) -> Result<usize, Breach> {
    let mut case = 0;
    let mut crashes = EveryCommit::default();
    while let Some(mut trial) = crashes.next_trial() {
        case += 1;
        let state = trial.run(async |store| run_to_rest(subject.start(), store, subject.input(case)).await).await;
        let finding = state.map_err(|error| error.to_string()).and_then(|state| judge(subject, case, state?));
        finding.map_err(|finding| Breach { fault: trial.to_string(), finding })?;
    }
    let without_faults = |finding| Breach { fault: "no fault at all".into(), finding };
    case += 1;
    let store = Store::in_memory().map_err(|error| without_faults(error.to_string()))?;
    match run_to_rest(subject.start(), store, subject.input(case)).await.map_err(without_faults)? {
        CommandState::Settled => judge(subject, case, CommandState::Settled).map_err(without_faults)?,
        state => return Err(without_faults(format!("the command is {state}"))),
    }

    let goes_on: &[bool] = if subject.start().profile().in_process { &[false] } else { &[false, true] };
    for &goes_on in goes_on {
        for polls in 0..MOST_POLLS {
            case += 1;
            let fate = if goes_on { "went on after recovery" } else { "was dropped" };
            let fault = format!("a crash with `run` at await point {polls}, where it {fate}");
            if !crash_inside_run(subject, case, polls, goes_on).await.map_err(|finding| Breach { fault, finding })? {
                break;
            }
        }
    }
    Ok(case)
}

/// False if `run` ended before it came to that await point.
async fn crash_inside_run<T: RunnerUnderTest>(subject: &T, case: usize, polls: usize, goes_on: bool) -> Finding<bool> {
    let disk = Disk::formatted(Incarnation(rand::random())).map_err(|error| error.to_string())?;
    let open = || disk.open().map_err(|error| error.to_string());
    let ((freezer, freeze), (store, life)) = (Freezer::new(subject.start(), polls), open()?);
    tokio::select! {
        _ = freeze.frozen.wait() => {}
        state = run_to_rest(freezer, store, subject.input(case)) => return judge(subject, case, state?).map(|()| false),
    }
    life.closed.wait().await;
    let zombie = freeze.run.lock().take().ok_or("the frozen run is gone")?;
    let zombie = if goes_on {
        Some(zombie)
    } else {
        zombie.abort();
        zombie.await.ok();
        None
    };
    let (never_frozen, second_life) = Freezer::new(subject.start(), usize::MAX);
    let state = run_to_rest(never_frozen, open()?.0, subject.input(case)).await?;
    if polls == 0 && second_life.run.lock().is_none() && subject.executions(case) > 0 {
        return Err("the work was done though no `run` had begun, so asking for evidence began it".into());
    }
    if let Some(zombie) = zombie {
        freeze.thawed.set(()).ok();
        tokio::time::timeout(PATIENCE, zombie).await.map_err(|_| "the old `run` never ended")?.ok();
    }
    judge(subject, case, state).map(|()| true)
}

async fn run_to_rest(runner: impl Runner, store: Store, input: Json) -> Finding<CommandState> {
    let engine = Engine::builder()
        .settings(|settings| settings.evidence_grace = Duration::from_secs(2))
        .runner(RUNTIME, runner)
        .start(store)
        .await
        .map_err(|error| error.message)?;
    let outcome = tokio::time::timeout(PATIENCE, engine.run(NewCommand::new("task", "command", RUNTIME, input))).await;
    engine.close().await.map_err(|error| error.message)?;
    match outcome.map_err(|_| "the command neither ended nor became recovery_required")? {
        Ok(receipt) => Ok(receipt.state),
        Err(error) if error.code == ErrorCode::CommandRecoveryRequired => Ok(CommandState::RecoveryRequired),
        Err(error) => Err(error.message),
    }
}

fn judge(subject: &impl RunnerUnderTest, case: usize, state: CommandState) -> Finding {
    match (state, subject.executions(case)) {
        (_, times @ 2..) => Err(format!("the work was done {times} times")),
        (CommandState::Settled, 0) => Err("the command is settled, but its work was never done".into()),
        (CommandState::Failed | CommandState::Cancelled, 1) => {
            Err(format!("the command is {state}, but its work was done"))
        }
        _ => Ok(()),
    }
}
