//! The part of Codex's configuration that a thread is loaded with, and that says what its turns may touch.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

/// What Codex calls the whole file tree, the system's programs, and the two temporary folders.
pub const ROOT: &str = ":root";
pub const SYSTEM: &str = ":minimal";
pub const SLASH_TMP: &str = ":slash_tmp";
pub const TMPDIR: &str = ":tmpdir";

/// Its built-in profiles.
pub const READ_ONLY: &str = ":read-only";
pub const WORKSPACE: &str = ":workspace";
pub const FULL_ACCESS: &str = ":danger-full-access";

#[derive(Default, Serialize)]
pub struct ThreadConfig {
    /// Codex reads its configuration again as it goes, and one with profiles is valid only with a default.
    pub default_permissions: String,
    pub permissions: BTreeMap<String, Profile>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub mcp_servers: BTreeMap<String, McpServer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shell_environment_policy: Option<Environment>,
    /// By dotted key, since a whole table would replace the features that the server was started with.
    #[serde(flatten)]
    pub features: BTreeMap<String, bool>,
}

#[derive(Serialize)]
pub struct Profile {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extends: Option<&'static str>,
    pub filesystem: BTreeMap<String, Right>,
    pub network: Switch,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Right {
    Read,
    Write,
    Deny,
}

#[derive(Serialize)]
pub struct Switch {
    pub enabled: bool,
}

/// The approval mode under which even a read-only tool is reviewed.
pub const ASK_EACH_TIME: &str = "prompt";

#[derive(Serialize)]
pub struct McpServer {
    pub enabled: bool,
    pub default_tools_approval_mode: &'static str,
    pub tools: BTreeMap<String, McpTool>,
}

#[derive(Serialize)]
pub struct McpTool {
    pub approval_mode: &'static str,
}

#[derive(Serialize)]
pub struct Environment {
    pub inherit: &'static str,
    pub set: BTreeMap<&'static str, String>,
}

/// What the owner's configuration adds to `workspace-write`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WorkspaceWrite {
    pub writable_roots: Vec<PathBuf>,
    pub network_access: bool,
    pub exclude_tmpdir_env_var: bool,
    pub exclude_slash_tmp: bool,
}
