//! Workers' leases. They are kept only in memory, on the monotonic clock, so each starts afresh after a restart.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use quittance_machines::command::{Command, Event};

use super::{Now, Txn};
use crate::{CommandKey, CommandState, Evidence, Liveness, Outcome, Result, workers::is_worker};

/// The wall clock gaining this much on the monotonic one means that the machine slept.
const SLEEP: Duration = Duration::from_secs(2);

pub(super) struct Leases {
    length: Duration,
    now: Option<Now>,
    ends: BTreeMap<CommandKey, Duration>,
    agenda: BTreeSet<(Duration, CommandKey)>,
}

impl Leases {
    pub fn new(length: Duration) -> Self {
        Self { length, now: None, ends: BTreeMap::new(), agenda: BTreeSet::new() }
    }

    /// Workers could not reach a sleeping host, so waking gives each a whole lease to report in.
    pub fn advance_to(&mut self, now: Now) {
        let slept = |before: Now| before.wall.until(now.wall) > now.monotonic.saturating_sub(before.monotonic) + SLEEP;
        if self.now.replace(now).is_some_and(slept) {
            self.ends.clone().into_keys().for_each(|key| self.renew(key));
        }
    }

    pub fn observe(&mut self, key: CommandKey, command: &Command) {
        let is_leased = matches!(command.state, CommandState::Dispatching | CommandState::Started);
        if !is_leased {
            self.end(key);
        } else if is_worker(&command.accepted.runtime) && !self.ends.contains_key(&key) {
            self.renew(key);
        }
    }

    pub fn renew(&mut self, key: CommandKey) {
        self.end(key);
        let end = self.monotonic().saturating_add(self.length);
        self.ends.insert(key, end);
        self.agenda.insert((end, key));
    }

    pub fn take_lapsed(&mut self) -> Option<CommandKey> {
        let &(_, key) = self.agenda.first().filter(|(end, _)| *end <= self.monotonic())?;
        self.end(key);
        Some(key)
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.agenda.first().map(|(end, _)| *end)
    }

    fn end(&mut self, key: CommandKey) {
        if let Some(end) = self.ends.remove(&key) {
            self.agenda.remove(&(end, key));
        }
    }

    fn monotonic(&self) -> Duration {
        self.now.map_or(Duration::ZERO, |now| now.monotonic)
    }
}

impl Txn<'_> {
    /// A worker acts only once `started` is acknowledged, and this very commit bars that. After `started`,
    /// silence proves nothing.
    pub(super) fn lapse(&mut self, key: CommandKey) -> Result<()> {
        let command = &self.command(key)?.machine;
        // Nothing can show that a silent worker is gone, so `idempotent` is taken as leave not to wait for that.
        let liveness = if command.accepted.policy.idempotent { Liveness::Gone } else { Liveness::Unsure };
        let evidence = match command.state {
            CommandState::Dispatching => {
                Evidence::NeverBegan { reason: "its worker did not start it within the lease".into() }
            }
            // It is fenced by its origin, and has no effects of its own for anyone to look into.
            _ if command.accepted.policy.directs && command.stop.is_some() => Evidence::Ended(Outcome::Stopped(None)),
            _ => Evidence::unknown(liveness, "its worker has not reported within the lease"),
        };
        self.step_command(key, &Event::Report(command.generation, evidence)).map(drop)
    }
}
