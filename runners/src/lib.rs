//! What executes on this host, and testifies about it. Everything Unix-only in the libraries is here.
//!
//! A program runs under a small [`Supervisor`] that outlives the runtime and leaves a synced record of its
//! end. [`ProcessRunner`] starts supervisors and reads what they leave. [`CodexRunner`] drives a Codex server that
//! outlives the runtime too.

mod attempt_folder;
mod codex;
mod confinement;
mod exit;
mod group;
mod process;
mod spool;
mod supervisor;

pub use codex::{ApprovalPolicy, CodexInput, CodexModel, CodexModels, CodexResult, CodexRunner, CodexTool, Sandbox};
pub use process::{ProcessInput, ProcessResult, ProcessRunner};
pub use supervisor::{Supervisor, supervise};

/// Where work runs by default, and where a relative path starts.
fn home() -> std::path::PathBuf {
    std::env::home_dir().filter(|home| home.is_dir()).unwrap_or_else(|| "/".into())
}

fn absolute(path: std::path::PathBuf) -> std::path::PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> std::io::Result<T> + Send + 'static) -> std::io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
