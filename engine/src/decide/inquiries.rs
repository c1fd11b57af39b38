//! Recovery: asking runners about attempts that nothing follows, and taking their reports.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use quittance_machines::command::{Command, Event};
use quittance_store::Incarnation;

use super::{Effect, Txn};
use crate::{
    Attempt, AttemptId, CommandKey, CommandState, Error, ErrorCode, Evidence, Generation, Liveness, Permission, Result,
};

const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Inquiries {
    grace: Duration,
    open: BTreeMap<CommandKey, Inquiry>,
    agenda: BTreeSet<(Duration, CommandKey)>,
}

struct Inquiry {
    generation: Generation,
    since: Duration,
    pause: Duration,
    ask_at: Duration,
}

impl Inquiries {
    pub fn new(grace: Duration) -> Self {
        Self { grace, open: BTreeMap::new(), agenda: BTreeSet::new() }
    }

    pub fn ask_at_start(&mut self, key: CommandKey, command: &Command) {
        let start = Duration::ZERO;
        self.schedule(key, Inquiry { generation: command.generation, since: start, pause: start, ask_at: start });
    }

    pub fn attempts(&self, incarnation: Incarnation) -> Vec<AttemptId> {
        let attempt =
            |(&command, inquiry): (_, &Inquiry)| AttemptId { incarnation, command, generation: inquiry.generation };
        self.open.iter().map(attempt).collect()
    }

    pub fn observe(&mut self, key: CommandKey, command: &Command) {
        if !command.state.has_open_attempt() {
            self.close(key);
        }
    }

    pub fn ask_due(&mut self, txn: &mut Txn<'_>, now: Duration) -> Result<()> {
        while let Some(&(ask_at, key)) = self.agenda.first().filter(|(ask_at, _)| *ask_at <= now) {
            self.agenda.remove(&(ask_at, key));
            let attempt = Attempt::latest(txn.store, key, &txn.command(key)?.machine);
            txn.effects.push(Effect::Attend(attempt));
        }
        Ok(())
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.agenda.first().map(|(ask_at, _)| *ask_at)
    }

    pub fn report(
        &mut self,
        txn: &mut Txn<'_>,
        attempt: AttemptId,
        evidence: Evidence,
        now: Duration,
    ) -> Result<Permission> {
        let key = attempt.command;
        let known = txn.load::<Command>(key.owner, key.seq)?.filter(|_| attempt.incarnation == txn.store.incarnation());
        let stale = || Error::new(ErrorCode::StaleAttempt, "the attempt is not of this store");
        let was_uncertain = known.ok_or_else(stale)?.machine.state == CommandState::RecoveryRequired;

        let since = self.open.get(&key).map_or(now, |inquiry| inquiry.since);
        let evidence = match evidence {
            Evidence::Unavailable { reason } if !was_uncertain && now.saturating_sub(since) >= self.grace => {
                Evidence::unknown(Liveness::Unsure, reason)
            }
            other => other,
        };
        let longest_pause = longest_pause(&evidence, was_uncertain);
        let command = &txn.step_command(key, &Event::Report(attempt.generation, evidence))?.machine;
        if !command.is_attempting(attempt.generation) {
            return Ok(Permission::Stop);
        }
        let earlier = self.close(key);
        if let Some(longest) = longest_pause {
            let pause = earlier.map_or(Duration::ZERO, |inquiry| inquiry.pause * 2).clamp(FIRST_PAUSE, longest);
            self.schedule(key, Inquiry { generation: attempt.generation, since, pause, ask_at: now + pause });
        }
        let may_proceed = command.state == CommandState::Started && command.stop.is_none();
        Ok(if may_proceed { Permission::Proceed } else { Permission::Stop })
    }

    fn schedule(&mut self, key: CommandKey, inquiry: Inquiry) {
        self.agenda.insert((inquiry.ask_at, key));
        self.open.insert(key, inquiry);
    }

    fn close(&mut self, key: CommandKey) -> Option<Inquiry> {
        self.open.remove(&key).inspect(|inquiry| {
            self.agenda.remove(&(inquiry.ask_at, key));
        })
    }
}

/// How far apart questions may grow after this answer, or `None` if no more are needed. Even "gone" is asked
/// again, rarely, because a probe may learn of the outcome later.
fn longest_pause(evidence: &Evidence, was_uncertain: bool) -> Option<Duration> {
    let seconds = match evidence {
        Evidence::NeverBegan { .. } | Evidence::Running(_) | Evidence::Ended(_) => return None,
        Evidence::Unavailable { .. } if was_uncertain => 60,
        Evidence::Unavailable { .. } => 2,
        Evidence::Unknown(uncertainty) => match uncertainty.liveness {
            Liveness::Alive => 2,
            Liveness::Unsure => 60,
            Liveness::Gone => 3600,
        },
    };
    Some(Duration::from_secs(seconds))
}
