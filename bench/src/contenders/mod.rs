//! Every contender in this build. To add one, implement [`Contender`] in a file here and list it in [`ALL`].

#[cfg(feature = "durare")]
pub mod durare;
pub mod quittance;
pub mod remote;
#[cfg(feature = "restate")]
pub mod restate;
pub mod workflow;

use anyhow::{Context, Result};

use crate::cell::{self, Cell, Figures};
use crate::contender::Contender;

pub const ALL: &[Entry] = &[
    Entry::of::<quittance::Quittance>("quittance"),
    Entry::of::<remote::Remote>("quittance-rpc"),
    #[cfg(feature = "durare")]
    Entry::of::<durare::Durare>("durare"),
    #[cfg(feature = "restate")]
    Entry::of::<restate::Restate<1>>("restate"),
    Entry::of::<workflow::Workflows>("quittance-10-steps"),
    #[cfg(feature = "restate")]
    Entry::of::<restate::Restate<{ crate::workload::STEPS }>>("restate-10-steps"),
];

pub struct Entry {
    pub name: &'static str,
    pub calls_home: bool,
    pub install: fn() -> Result<()>,
    pub measure: fn(&Cell) -> Result<Figures>,
}

impl Entry {
    pub const fn of<C: Contender>(name: &'static str) -> Self {
        Self { name, calls_home: C::CALLS_HOME, install: C::install, measure: cell::measure::<C> }
    }
}

pub fn find(name: &str) -> Result<&'static Entry> {
    ALL.iter().find(|entry| entry.name == name).with_context(|| {
        let names: Vec<_> = ALL.iter().map(|entry| entry.name).collect();
        format!("no contender is named {name:?}; this build has {names:?}")
    })
}
