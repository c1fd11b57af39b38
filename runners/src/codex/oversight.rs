//! Has each call of an MCP server by work on outside text reviewed, and gives a turn its policy as a file.

use std::{fs, io, path::PathBuf};

use quittance_engine::{Failure, Oversight, PolicySnapshot};
use quittance_store::files;

use super::{
    ApprovalPolicy, CodexResult,
    protocol::{
        calls::{Approvals, Config, Reviewer},
        profile::{ASK_EACH_TIME, McpServer, McpTool, ThreadConfig},
    },
};
use crate::confinement::Grounds;

/// These reach outside by ways that have no review.
const UNREVIEWED: [&str; 4] = ["apps", "plugins", "browser_use", "computer_use"];

/// Leaves only the named servers on, and overrides every approval that Codex's configuration gives them beforehand.
pub(super) fn restrict(config: &mut ThreadConfig, oversight: &Oversight, own: &Config) {
    for (name, server) in own.mcp_servers.iter().flatten() {
        let is_allowed = server.enabled != Some(false) && oversight.servers.iter().any(|allowed| allowed == name);
        let tools =
            server.tools.iter().flatten().map(|(tool, _)| (tool.clone(), McpTool { approval_mode: ASK_EACH_TIME }));
        let server =
            McpServer { enabled: is_allowed, default_tools_approval_mode: ASK_EACH_TIME, tools: tools.collect() };
        config.mcp_servers.insert(name.clone(), server);
    }
    config.features.extend(UNREVIEWED.map(|feature| (format!("features.{feature}"), false)));
}

/// What may be asked, and who decides.
pub(super) fn approvals(wanted: ApprovalPolicy, oversight: Option<&Oversight>) -> (Approvals, Reviewer) {
    match oversight.filter(|oversight| !oversight.servers.is_empty()) {
        // A model must not be the one to widen a sandbox, so it is asked about nothing else.
        Some(Oversight { by_owner: false, .. }) => (Approvals::ONLY_MCP, Reviewer::AutoReview),
        Some(_) if wanted == ApprovalPolicy::Never => (Approvals::ONLY_MCP, Reviewer::User),
        _ => (Approvals::Usual(wanted), Reviewer::User),
    }
}

/// Puts a policy where the agent can read it again once its thread has been compacted. It blocks.
pub(super) fn publish(grounds: &Grounds, policy: &PolicySnapshot) -> Result<PathBuf, Failure> {
    let folder = grounds.workspaces.join("policies");
    let path = folder.join(format!("{}.md", policy.revision));
    let unpublished = |cause: &dyn std::fmt::Display| {
        Failure::new(CodexResult::POLICY_UNPUBLISHED, format!("its policy cannot be written to {path:?}: {cause}"))
    };
    grounds.make(&folder).map_err(|failure| unpublished(&failure.message))?;
    let write = || -> io::Result<()> {
        let is_whole = files::if_found(fs::read(&path))?.is_some_and(|found| found == policy.text.as_bytes());
        if is_whole { Ok(()) } else { files::replace_synced(&path, policy.text.as_bytes()) }
    };
    write().map_err(|error| unpublished(&error))?;
    Ok(path)
}

pub(super) fn reference(policy: &PolicySnapshot, file: &std::path::Path) -> String {
    format!("The policy in force is revision {}, in the file {file:?}. It replaces every earlier one.", policy.revision)
}
