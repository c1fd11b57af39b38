//! Counting what is open, for metrics.

use quittance_machines::{Machine, command::Command};
use smol_str::SmolStr;

use super::{Reader, listing::each_row, open_commands};
use crate::{
    CommandState, Result, Timestamp,
    metrics::{Backlog, for_each_runner},
    tables::{ATTENTION, OPEN_BY_STATE, PAUSED_TASKS, paused_runners},
};

const KEYS_A_SCAN: usize = 1024;

impl Reader {
    /// Counts the open work of every owner. It takes time in proportion to that.
    pub fn backlog(&self, now: Timestamp) -> Result<Backlog> {
        let view = self.store.view()?;
        self.board.catch_up(view.commits()?);
        let mut backlog = Backlog { runners: for_each_runner(&self.catalog), ..Backlog::default() };
        open_commands(&view, |key, record| {
            let command = &record.machine;
            let runner = backlog.runners.entry(self.catalog.label(&command.accepted.runtime).into()).or_default();
            match command.state {
                CommandState::Queued => {
                    *runner.queued.entry(self.board.waiting_on(key, command)).or_default() += 1;
                    runner.oldest_queued = runner.oldest_queued.max(command.accepted.at.until(now));
                }
                CommandState::RecoveryRequired => runner.unknown += 1,
                CommandState::AwaitingUser => runner.questions += command.open_questions.len() as u64,
                _ => runner.running += 1,
            }
        })?;
        for runtime in paused_runners(&view)? {
            backlog.runners.entry(self.catalog.label(&runtime).into()).or_default().paused += 1;
        }
        each_row(&view, &PAUSED_TASKS, &(), KEYS_A_SCAN, |_, _| {
            backlog.paused_tasks += 1;
            Ok(())
        })?;
        each_row(&view, &ATTENTION, &(), KEYS_A_SCAN, |_, (_, concern, _)| {
            *backlog.attention.entry(serde_variant::to_variant_name(&concern).unwrap_or_default()).or_default() += 1;
            Ok(())
        })?;
        for kind in self.catalog.kinds().map(|kind| kind.name()).filter(|&kind| kind != Command::KIND) {
            each_row(&view, &OPEN_BY_STATE, &SmolStr::new_static(kind), KEYS_A_SCAN, |(kind, state, ..), ()| {
                *backlog.machines.entry((kind.clone(), state.clone())).or_default() += 1;
                Ok(())
            })?;
        }
        Ok(backlog)
    }
}
