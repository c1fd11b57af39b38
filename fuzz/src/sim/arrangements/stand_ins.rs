//! The stand-in that an arrangement may belong to. It has the arrangement's id.

use std::collections::BTreeMap;

use quittance_engine::{decide::MachineAction, read::Reader};
use quittance_standins::{
    arrangements::calendar,
    settings::{Connection, Policy, Save, Settings, StandIn},
};

use super::Arrangement;
use crate::sim::Checked;

/// No worker polls for it, so the work that a calendar's events become stays queued, and out of the ledger.
const UNSERVED: &str = "worker:unserved";

/// Whose an arrangement is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::sim) enum Sort {
    Plain,
    StandIns,
    CalendarEntry,
}

/// What its owner makes of the stand-in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::sim) enum Setup {
    Enabled,
    /// Its calendar's events wait for the owner.
    Manual,
    Disabled,
    Removed,
}

impl Setup {
    pub(super) fn from_byte(byte: u8) -> Self {
        use Setup::*;
        [Enabled, Enabled, Enabled, Enabled, Manual, Manual, Disabled, Removed][usize::from(byte % 8)]
    }
}

impl Arrangement {
    pub(super) fn set_up(&mut self, setup: Setup, reader: &Reader) -> Checked<MachineAction> {
        self.was_deserted |= matches!(setup, Setup::Disabled | Setup::Removed);
        let mut settings = Settings::read(&reader.records(self.owner)?)?;
        let runtime = if self.sort == Sort::CalendarEntry { UNSERVED.into() } else { self.recipe.style.runtime() };
        let manual = Connection::new(calendar::source(), Policy { automatic: false, ..Policy::default() });
        let stand_in = StandIn {
            enabled: setup != Setup::Disabled,
            connections: (setup == Setup::Manual).then_some(manual).into_iter().collect(),
            ..StandIn::new(self.id.as_str(), runtime)
        };
        settings.roles.retain(|role| role.id != self.id);
        settings.roles.extend((setup != Setup::Removed).then_some(stand_in));
        settings.roles.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(Save { settings }.transaction(BTreeMap::new())?.action)
    }

    /// Whether it is nobody's, or its stand-in is enabled on the disk.
    pub(in crate::sim) fn may_act(&self, reader: &Reader) -> Checked<bool> {
        let settings = Settings::read(&reader.records(self.owner)?)?;
        Ok(self.sort == Sort::Plain || settings.stand_in(&self.id).is_ok_and(|stand_in| stand_in.enabled))
    }
}
