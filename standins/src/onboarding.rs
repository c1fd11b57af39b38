//! The first setting-up, which is recorded once. It makes no schedule.

use std::collections::BTreeMap;

use quittance_engine::{Error, ErrorCode, Result, Scope, Shelf, Timestamp, decide::Transact, machines::SmolStr, read};

use crate::{
    Desk,
    provider::{Source, Start},
    records::{ONLY, Records},
    settings::{self, Settings},
};

const ONBOARDING: Shelf<Onboarding> = Shelf::new("onboarding");

crate::messages! {
    /// Whether a user has finished setting up.
    #[derive(Default)]
    pub struct Onboarding {
        /// When they did.
        pub completed_at: Option<Timestamp>,
        /// The features that they chose then. The runtime only keeps these.
        pub choices: Vec<SmolStr>,
    }

    /// Finishes setting up, and enables the primary. Once that is done, asking again changes nothing.
    #[derive(Default)]
    pub struct CompleteOnboarding {
        /// Settings to save with it, as a save takes them.
        pub settings: Option<Settings>,
        /// The features that the user has chosen.
        #[serde(default)]
        pub choices: Vec<SmolStr>,
    }
}

impl Onboarding {
    /// The owner's.
    pub fn read(mut records: &read::Records<'_>) -> Result<Self> {
        Ok(Self::clone(&*records.desk_row(&ONBOARDING, &ONLY)?))
    }
}

impl CompleteOnboarding {
    /// The request as the core takes it, with `starts` as for a save. It is a conflict once onboarding is complete.
    pub fn transaction(self, starts: BTreeMap<Source, Start>) -> Result<Transact<Onboarding>> {
        let Self { settings, choices } = self;
        settings::check_names("choices", &choices)?;
        settings.iter().try_for_each(settings::check)?;
        let saves = settings.is_some();
        let work = move |desk: &mut Scope<'_, '_>| {
            if desk.desk_row(&ONBOARDING, &ONLY)?.completed_at.is_some() {
                return Err(Error::new(ErrorCode::Conflict, "onboarding is complete already"));
            }
            settings.map(|settings| settings::save(desk, settings, &starts)).transpose()?;
            let onboarding = Onboarding { completed_at: Some(desk.lookup().now()), choices };
            desk.put(&ONBOARDING, &ONLY, onboarding.clone());
            Ok(onboarding)
        };
        Ok(if saves { Transact::redefining::<Desk>(work) } else { Transact::new::<Desk>(work) })
    }
}
