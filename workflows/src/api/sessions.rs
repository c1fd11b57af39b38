//! The passes whose bodies are in workers, between two of their calls.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use quittance_engine::{AttemptId, Engine, Error, ErrorCode, Result};

use crate::{
    pass::{Pass, Round},
    protocol::{Advance, Advanced},
};

/// A body does no work between two calls, so a worker that is silent this long has gone. If it has not, its
/// pass only begins again.
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Sessions(Mutex<HashMap<AttemptId, Session>>);

struct Session {
    pass: Pass,
    next_round: u64,
    /// The pass acts with the authority of its first call, which must not rub off on a later one.
    is_trusted: bool,
    left_at: Instant,
}

/// Takes what a body in a worker has begun, and gives the next outcome that it waits for. After any error the
/// worker reports the attempt as interrupted, and the pass begins again.
pub async fn advance(engine: &Engine, request: Advance) -> Result<Advanced> {
    let Advance { attempt, round, operations, signals, end } = request;
    let (owners_engine, attempt) = engine.as_attempt(&attempt).await?;
    let (sessions, id) = (engine.extension::<Sessions>(), attempt.id);
    let is_trusted = engine.caller().has_host_grant();
    let known = sessions.0.lock().remove(&id);
    let mut pass = match known.filter(|session| (session.next_round, session.is_trusted) == (round, is_trusted)) {
        Some(session) => session.pass,
        None if round == 0 => Pass::open(owners_engine, attempt, false).await?,
        None => {
            let message = format!("round {round} does not follow this pass's last; report the attempt as interrupted");
            return Err(Error::new(ErrorCode::Conflict, message));
        }
    };
    let outcome = pass.advance(Round { operations, signals, end }).await?;
    if outcome.is_some() {
        let mut sessions = sessions.0.lock();
        // Sweeping only when the map must grow keeps it linear.
        if sessions.len() == sessions.capacity() {
            sessions.retain(|_, session| session.left_at.elapsed() < SILENCE);
        }
        sessions.insert(id, Session { pass, next_round: round + 1, is_trusted, left_at: Instant::now() });
    }
    Ok(Advanced { outcome })
}
