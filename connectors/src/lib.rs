//! The providers that come with Quittance. Each implements [`quittance_standins::provider::Provider`].

mod forge;

pub use forge::{Forge, GitHub, GitLab};
