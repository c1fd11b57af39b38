//! A command that adds guidance to a running turn. Codex acknowledges a steer that it may still lose, so only
//! the timeline settles one.

use std::time::Duration;

use quittance_engine::{Evidence, Execution, Launch, Outcome};

use super::{
    CodexInput, CodexResult, CodexRunner,
    connection::Connection,
    evidence::message_id,
    permissions::name_prefix,
    protocol::{
        calls::{SteerTurn, Text},
        events::News,
        profile::READ_ONLY,
    },
    thread::{self, Turn},
    timeline::{self, Record, Standing, Wanted},
    trouble::{self, Result, Trouble},
};
use crate::confinement::unenforceable;

const RECHECK: Duration = Duration::from_secs(2);
/// How many moments the steered command gets to have its turn begin.
const WAITS_FOR_A_TURN: usize = 50;

pub(super) async fn run(runner: &CodexRunner, execution: &Execution, launch: &Launch) -> Result<Evidence> {
    let input = CodexInput::at_launch(&launch.payload)?;
    let turn =
        Turn::of(&launch.earlier).ok_or_else(|| Trouble::unfit(CodexResult::STEER_MISSED, "no turn is running"))?;
    let mut codex = runner.server.connect().await?;
    let joined = thread::join(&mut codex, &turn.thread_id, None).await?;
    // A thread that was loaded just now has no turn, and Codex refuses the steer.
    let is_of_other_terms = |terms| joined.profile() != READ_ONLY && !joined.profile().starts_with(&name_prefix(terms));
    if launch.confinement.as_ref().is_some_and(is_of_other_terms) {
        return Err(Trouble::Unfit(unenforceable("the turn that it would steer has other permissions")));
    }
    wait_until_recorded(&mut codex, execution, &turn).await?;
    trouble::begin(execution, turn.binding()).await?;
    let steer = SteerTurn {
        thread_id: &turn.thread_id,
        expected_turn_id: &turn.id,
        client_user_message_id: &message_id(execution),
        input: [Text { text: &input.prompt }],
    };
    let confirmed = match codex.call(&steer).await {
        Err(refusal @ Trouble::Refused(_)) => {
            return Err(Trouble::unfit(CodexResult::STEER_MISSED, refusal.to_string()));
        }
        Err(trouble) => Err(trouble),
        Ok(_) => confirm(codex, execution, &turn).await,
    };
    Ok(confirmed.unwrap_or_else(Trouble::during_the_work))
}

/// Waits until the turn has taken the steer or has ended. A steer cannot be taken back, so a stop changes nothing.
pub(super) async fn confirm(mut codex: Connection, execution: &Execution, turn: &Turn) -> Result<Evidence> {
    let message_id = message_id(execution);
    loop {
        match timeline::look(&mut codex, execution, &turn.thread_id, Wanted::Turn(&turn.id)).await? {
            Standing::Lost(evidence) => return Ok(evidence),
            Standing::Running(record) | Standing::Ended(record) => match judge(&record, execution) {
                Evidence::Running(_) => {}
                ended => return Ok(ended),
            },
        }
        // Requests and live items are left to the command that is being steered.
        let news = async {
            loop {
                match codex.event().await?.news {
                    News::StateChanged => return Ok::<_, Trouble>(()),
                    News::ItemCompleted(item) if item.is_message(&message_id) => return Ok(()),
                    _ => {}
                }
            }
        };
        tokio::time::timeout(RECHECK, news).await.unwrap_or(Ok(()))?;
    }
}

pub(super) fn judge(record: &Record, execution: &Execution) -> Evidence {
    match record.boundary {
        _ if record.has_message(&message_id(execution)) => Evidence::Ended(Outcome::Succeeded(CodexResult::json(""))),
        None => Evidence::Running(record.turn.binding()),
        Some(_) if execution.is_stop_requested() => Evidence::Ended(Outcome::Stopped(None)),
        Some(_) => trouble::failed(CodexResult::STEER_MISSED, "the turn ended before it took the guidance"),
    }
}

/// Codex names a turn a moment before it can be steered.
async fn wait_until_recorded(codex: &mut Connection, execution: &Execution, turn: &Turn) -> Result<()> {
    for _ in 0..WAITS_FOR_A_TURN {
        if timeline::read(codex, &turn.thread_id, Wanted::Turn(&turn.id)).await?.is_some() {
            break;
        }
        trouble::pause(execution).await?;
    }
    Ok(())
}
