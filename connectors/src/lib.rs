//! The providers that come with Quittance. Each implements [`quittance_standins::provider::Provider`].
//!
//! ```
//! use quittance_connectors::{Email, GitHub};
//!
//! let stand_ins = quittance_standins::StandIns::default().provider(Email::new()).provider(GitHub::new());
//! let builder = quittance_engine::Engine::builder().with(&stand_ins);
//! ```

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
