//! Stand-ins: agents that handle a person's incoming events, each event once.
//!
//! Intake stores [events](event) and makes no work. The [Router](coordination::router) plans from a snapshot of those
//! that are pending, and a commit carries the plan out: an event becomes [work], returns to the work that it replies
//! to, or joins a batch for [assessment]. Each call of [`api`] is one transaction.
//!
//! ```
//! use quittance_engine::{Engine, wall_clock};
//! use quittance_standins::{
//!     StandIns, api,
//!     intake::{Channel, Push, channel},
//!     provider::Event,
//!     settings::{Connection, Policy, StandIn},
//! };
//!
//! # #[tokio::main] async fn main() -> quittance_engine::Result<()> {
//! let engine = Engine::builder().with(&StandIns::default()).start(quittance_store::Store::in_memory()?).await?;
//!
//! let mut sales = StandIn::new("sales", "worker:agent");
//! sales.connections.push(Connection::new(channel("leads"), Policy::default()));
//! let mut settings = api::settings(&engine).await?;
//! settings.roles.push(sales);
//! api::save(&engine, settings).await?;
//!
//! let event = Event::new("lead-1", "Do you ship to Ely?", wall_clock().plus_ms(1));
//! let page = Push { source: Channel { id: "leads".into() }, events: vec![event] };
//! assert_eq!(api::push(&engine, page.clone()).await?.stored, 1);
//! assert_eq!(api::push(&engine, page).await?.duplicates, 1);
//! # Ok(()) }
//! ```

pub mod api;
pub mod arrangements;
pub mod assessment;
pub mod connections;
mod consent;
pub mod continuation;
pub mod coordination;
pub mod delivery;
mod desk;
pub mod event;
mod id;
pub mod intake;
mod lanes;
pub mod memory;
pub mod notifications;
pub mod onboarding;
mod once;
mod preface;
pub mod projects;
mod prompt;
pub mod provider;
mod records;
pub mod settings;
pub mod tools;
pub mod transfer;
pub mod work;

use std::time::Duration;

pub use desk::Desk;
pub use id::Id;
use quittance_engine::{Builder, Catalog, Part, Result};
use quittance_workflows::arrangement::{ArrangementMachine, RunMachine};

use crate::{assessment::Assessment, continuation::Continuation, event::EventMachine, tools::Toolbox, work::Work};

/// Registers the machines and tools of stand-ins, and the machines of arrangements.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StandIns {
    /// How long the built-in Router gathers a source's events for one assessment, from the first that is pending.
    pub batch_window: Duration,
    /// How often a source is collected, unless its provider knows better.
    pub collect_every: Duration,
    /// How long a stand-in's reviewer may take over one call. After that the call is not approved.
    pub review_timeout: Duration,
    providers: connections::Providers,
}

impl Default for StandIns {
    fn default() -> Self {
        Self {
            batch_window: Duration::from_secs(300),
            collect_every: Duration::from_secs(15),
            review_timeout: Duration::from_secs(60),
            providers: connections::Providers::default(),
        }
    }
}

impl StandIns {
    /// Registers the machines, for a core that is driven without an engine.
    pub fn add_to_catalog(&self, catalog: &mut Catalog) -> Result<()> {
        self.providers.check()?;
        catalog.provide(self.clone());
        catalog.provide(arrangements::DELEGATE);
        catalog.add_kind::<ArrangementMachine>()?;
        catalog.add_kind::<RunMachine>()?;
        catalog.add_kind::<connections::Subscription>()?;
        catalog.add_kind::<Desk>()?;
        catalog.add_kind::<EventMachine>()?;
        catalog.add_kind::<Assessment>()?;
        catalog.add_kind::<Work>()?;
        catalog.add_kind::<delivery::DeliveryMachine>()?;
        catalog.add_kind::<Continuation>()
    }
}

impl Part for StandIns {
    fn add_to(&self, builder: Builder) -> Builder {
        let builder = builder.service(connections::collect).runner(delivery::RUNTIME, delivery::Courier);
        builder.catalog(|catalog| self.add_to_catalog(catalog)).tools::<Assessment>(Toolbox).tools::<Work>(Toolbox)
    }
}

/// Declares requests and replies. As JSON they have the same fields in camelCase.
macro_rules! messages {
    ($($message:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        $message
    )*};
}
pub(crate) use messages;

/// Declares enums whose variants are words. Over RPC and in the store they are in snake_case.
macro_rules! words {
    ($($word:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        $word
    )*};
}
pub(crate) use words;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
