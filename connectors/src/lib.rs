//! The providers that come with Quittance. Each implements [`quittance_standins::provider::Provider`].

mod email;
mod forge;

pub use email::Email;
pub use forge::{Forge, GitHub, GitLab};
