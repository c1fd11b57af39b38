//! An embeddable durable state-machine runtime for work that must not happen twice.
//!
//! Open an [`Engine`] on a data folder, register a [`Function`], and call it under an id of your choosing.
//! The same id never runs again. After a crash the engine asks for evidence, and without any it says
//! [`CommandState::RecoveryRequired`] and waits for you.
//!
//! ```no_run
#![doc = include_str!("../examples/charge.rs")]
//! ```
//!
//! | feature | adds |
//! |---|---|
//! | `process` | the runners for programs and for Codex, and their supervisor |
//! | `workflows` | schedules, and workflows as async code |
//! | `standins` | agents that handle incoming events, and `workflows` |
//! | `connectors` | the providers for email, GitHub, GitLab, DingTalk, programs and bridges, and `standins` |
//! | `rpc` | the JSON-RPC server and client, and `standins` |
//! | `cli` (default) | all of those, and the `quittance` binary |
//! | `otel` | export of traces from the binary, as OTLP over HTTP |
//! | `sled` | sled as a storage engine |

#[cfg(feature = "connectors")]
pub use quittance_connectors as connectors;
pub use quittance_engine::*;
#[cfg(feature = "rpc")]
pub use quittance_rpc as rpc;
#[cfg(feature = "process")]
pub use quittance_runners::{
    ApprovalPolicy, CodexInput, CodexModel, CodexModels, CodexResult, CodexRunner, CodexTool, ProcessInput,
    ProcessResult, ProcessRunner, Sandbox, Supervisor, supervise,
};
#[cfg(feature = "standins")]
pub use quittance_standins as standins;
pub use quittance_store as store;
#[cfg(feature = "workflows")]
pub use quittance_workflows::{self as workflows, Flow, Workflow, arrangement};

/// Runs the manual's Rust examples as tests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../docs/embedding.md")]
    struct Embedding;

    #[doc = include_str!("../docs/machines.md")]
    struct Machines;

    #[doc = include_str!("../docs/tools.md")]
    struct Tools;

    #[cfg(feature = "workflows")]
    #[doc = include_str!("../docs/workflows.md")]
    struct Workflows;

    #[cfg(feature = "workflows")]
    #[doc = include_str!("../docs/schedules.md")]
    struct Schedules;
}
