//! The program that the simulated host runs: its limits, runtimes and machines.

use std::{
    num::NonZeroU32,
    sync::{Arc, OnceLock},
    time::Duration,
};

use quittance_engine::{Catalog, Rate, RunnerLimits};
use quittance_standins::StandIns;
use quittance_workflows::{TimerMachine, WorkflowMachine};

use super::{
    Checked,
    errand::Errand,
    instances::Clerk,
    sources::{Board, PROVIDER},
    standins,
    theme::Theme,
    workflows::EMBEDDED_BODY,
    world::Style,
};

#[derive(Clone, Copy)]
pub(super) struct Code {
    pub theme: Theme,
    /// Which version of [`Clerk`] it has, or whether its provider is enabled.
    pub is_mended: bool,
}

impl Code {
    pub fn catalog(self) -> Checked<Arc<Catalog>> {
        type Built = OnceLock<Checked<Arc<Catalog>>>;
        static BUILT: [[Built; 2]; Theme::ALL.len()] = [const { [const { OnceLock::new() }; 2] }; Theme::ALL.len()];
        BUILT[self.theme as usize][usize::from(self.is_mended)].get_or_init(|| self.build()).clone()
    }

    /// Tight limits, so that a few commands meet all of them.
    fn build(self) -> Checked<Arc<Catalog>> {
        let mut catalog = Catalog::default();
        let settings = &mut catalog.settings;
        (settings.max_running, settings.max_queued) = match self.theme {
            Theme::Commands => (4, 4),
            Theme::StandIns => (4, 8),
            Theme::Deliveries => (3, 8),
            _ => (2, 8),
        };
        (settings.evidence_grace, settings.worker_lease) = (Duration::from_millis(500), Duration::from_secs(1));
        let rate = Some(Rate::new(NonZeroU32::MIN, Duration::from_millis(100)));
        settings.runners.insert(Style::Eager.runtime(), RunnerLimits { max_running: None, rate });
        for style in Style::ALL.into_iter().filter(|&style| style != Style::Worker) {
            catalog.add_runtime(style.runtime(), style.profile(), standins::check_input)?;
        }
        match self.theme {
            Theme::Commands | Theme::Operations => catalog.add_kind::<Errand>()?,
            Theme::Workflows => {
                catalog.add_runtime(EMBEDDED_BODY.into(), Style::InProcess.profile(), |_| Ok(()))?;
                catalog.add_kind::<WorkflowMachine>()?;
                catalog.add_kind::<TimerMachine>()?;
            }
            Theme::Arrangements | Theme::StandIns | Theme::Deliveries => {
                catalog.add_runtime(Style::Courier.runtime(), Style::Courier.profile(), |_| Ok(()))?;
                let mut stand_ins = StandIns::default();
                stand_ins.batch_window = standins::WINDOW;
                stand_ins.add_to_catalog(&mut catalog)?;
            }
            Theme::Sources if self.is_mended => StandIns::default().provider(Board).add_to_catalog(&mut catalog)?,
            Theme::Sources => {
                StandIns::default().disabled_provider(PROVIDER, "it is off").add_to_catalog(&mut catalog)?
            }
            Theme::Instances if self.is_mended => catalog.add_machine::<Clerk<true>>()?,
            Theme::Instances => catalog.add_machine::<Clerk<false>>()?,
        }
        Ok(Arc::new(catalog))
    }
}
