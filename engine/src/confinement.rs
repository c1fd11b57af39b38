//! The files that work on outside text may touch.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Limits a launch to its workspace, the installed programs and some listed paths. The data folder and the key are
/// out of reach whatever this says.
///
/// The workspace is the input's `cwd`, or else a folder that the runner keeps for the task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Confinement {
    /// Whether it may write in its workspace. It may write nowhere else.
    pub may_write: bool,
    /// What else it may read. A relative path starts from the home folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readable: Vec<PathBuf>,
}

impl Confinement {
    /// The `error.code` of a command that its runner could not confine, and so never began.
    pub const UNENFORCEABLE: &str = "cannot_confine";
}
