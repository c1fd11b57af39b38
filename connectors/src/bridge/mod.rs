//! Ways for a provider to use a tool that is installed already: an MCP server, or a command-line program.
//!
//! A bridge checks its tool's identity and version before every call. It installs nothing, logs nobody in and repeats
//! nothing.

mod cli;
mod dependency;
mod mcp;
mod operation;
mod outcome;
mod read_only;
mod unattended;

pub use cli::{Cli, CliSpec};
pub use mcp::{Mcp, McpSpec, McpTool};
pub use operation::Operation;
use quittance_engine::Json;
use quittance_standins::provider::{DeliveryError, ProviderError};
pub use read_only::ReadOnly;

/// Why a call through a bridge has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BridgeError {
    /// The tool was never asked to do it.
    #[error("{0}")]
    NotStarted(ProviderError),
    /// It was asked, and gave no usable answer.
    #[error("{0}")]
    Failed(ProviderError),
    /// It answered that it failed. Only a provider that knows the tool can tell a lost login or a rate limit from that.
    #[error("{error}")]
    Reported {
        /// What it comes to for anyone else. It has no retry hint.
        error: ProviderError,
        /// The tool's whole answer.
        report: Json,
    },
}

impl From<BridgeError> for ProviderError {
    fn from(error: BridgeError) -> Self {
        match error {
            BridgeError::NotStarted(error) | BridgeError::Failed(error) | BridgeError::Reported { error, .. } => error,
        }
    }
}

impl From<BridgeError> for DeliveryError {
    fn from(error: BridgeError) -> Self {
        match error {
            BridgeError::NotStarted(error) => Self::NotBegun(error),
            BridgeError::Failed(error) | BridgeError::Reported { error, .. } => Self::Unknown(error),
        }
    }
}
