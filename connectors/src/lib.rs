//! The providers that come with Quittance. Each implements [`quittance_standins::provider::Provider`].

pub mod bridge;
mod configured;
mod decoding;
mod dingtalk;
mod email;
mod executable;
mod forge;
mod program;

pub use configured::ProviderConfig;
pub use dingtalk::DingTalk;
pub use email::Email;
pub use executable::Executable;
pub use forge::{Forge, GitHub, GitLab};
pub use program::Program;
