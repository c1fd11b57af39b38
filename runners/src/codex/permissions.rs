//! Puts a turn's sandbox or confinement as a permission profile of Codex.

use std::{
    collections::BTreeMap,
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use quittance_engine::{Attempt, Confinement, Failure};

use super::{
    CodexInput, CodexResult, Sandbox, program,
    protocol::{
        calls::Config,
        profile::{self, Environment, Profile, Right, Switch, ThreadConfig, WorkspaceWrite},
    },
};
use crate::confinement::{Access, Grounds, Reach, Route, unenforceable};

const GLOB_CHARACTERS: [char; 4] = ['*', '?', '[', ']'];

/// Each of these acts outside the sandbox, or can widen it without a person.
const OFF_WHEN_CONFINED: &str = "apps plugins hooks browser_use computer_use image_generation shell_snapshot \
    skill_mcp_dependency_install exec_permission_approvals";

/// What a confined turn may touch, and a folder for its HOME and TMPDIR if it may write.
pub(super) struct Confined {
    reach: Reach,
    scratch: Option<PathBuf>,
    name: String,
}

impl Confined {
    /// It blocks.
    pub fn new(
        grounds: &Grounds,
        attempt: &Attempt,
        cwd: Option<&str>,
        terms: &Confinement,
        codex: &Path,
    ) -> Result<Self, Failure> {
        let mut reach = grounds.reach(attempt, cwd, terms)?;
        let scratch = terms.may_write.then(|| grounds.folder_of_task(attempt).with_extension("home"));
        if let Some(scratch) = &scratch {
            grounds.make(scratch)?;
            let real = scratch.canonicalize().map_err(unenforceable)?;
            if reach.access(&real) == Some(Access::Hidden) {
                return Err(unenforceable("`workspaces` is in the data folder"));
            }
            reach.rules.insert(real, Access::Write);
        }
        hide_private_files(&mut reach, Path::new("/etc"), false);
        let search_path = env::var_os("PATH").unwrap_or_default();
        reach.allow_search_path(&search_path);
        if let Some(installation) = program::installation(codex) {
            reach.allow(&installation);
        }
        Ok(Self { reach, scratch, name: format!("{}{}", name_prefix(terms), attempt.id) })
    }

    pub fn allow(&mut self, path: &Path) {
        self.reach.allow(path);
    }

    pub fn workspace(&self) -> Result<String, Failure> {
        text(&self.reach.workspace)
    }

    /// While the root is denied, Codex keeps even an approved or pre-approved command in the sandbox. What remains
    /// is to ask a person for named paths.
    pub fn config(&self, input: &CodexInput, own: &Config) -> Result<ThreadConfig, Failure> {
        let mut filesystem =
            BTreeMap::from([(profile::ROOT.into(), Right::Deny), (profile::SYSTEM.into(), Right::Read)]);
        for (path, access) in &self.reach.rules {
            match access {
                Access::Read => filesystem.insert(text(path)?, Right::Read),
                Access::Write => filesystem.insert(text(path)?, Right::Write),
                Access::Hidden => filesystem.insert(denial(path)?, Right::Deny),
            };
        }
        let profile = Profile { extends: None, filesystem, network: network(input, own) };
        let scratch = self.scratch.as_deref().map(text).transpose()?;
        let set = scratch.into_iter().flat_map(|folder| [("HOME", folder.clone()), ("TMPDIR", folder)]).collect();
        let off = OFF_WHEN_CONFINED.split_whitespace();
        Ok(ThreadConfig {
            shell_environment_policy: Some(Environment { inherit: "core", set }),
            features: off.map(|feature| (format!("features.{feature}"), false)).collect(),
            ..with_profile(self.name.clone(), profile)
        })
    }
}

/// Codex's own sandbox of the input's kind, less the data folder and the key.
pub(super) fn ordinary(
    secrets: &[Route],
    attempt: &Attempt,
    input: &CodexInput,
    own: &Config,
) -> Result<ThreadConfig, Failure> {
    let mut filesystem = BTreeMap::new();
    let extends = match input.sandbox.unwrap_or_default() {
        Sandbox::DangerFullAccess => {
            return Ok(ThreadConfig { default_permissions: profile::FULL_ACCESS.into(), ..ThreadConfig::default() });
        }
        Sandbox::ReadOnly => profile::READ_ONLY,
        Sandbox::WorkspaceWrite => {
            if let Some(WorkspaceWrite { writable_roots, exclude_slash_tmp, exclude_tmpdir_env_var, .. }) =
                &own.sandbox_workspace_write
            {
                for root in writable_roots {
                    filesystem.insert(text(root)?, Right::Write);
                }
                filesystem.extend(exclude_slash_tmp.then(|| (profile::SLASH_TMP.into(), Right::Read)));
                filesystem.extend(exclude_tmpdir_env_var.then(|| (profile::TMPDIR.into(), Right::Read)));
            }
            profile::WORKSPACE
        }
    };
    // Codex cannot deny a path inside another that it denies.
    let is_inside_another =
        |path: &Path| secrets.iter().any(|other| other.real != path && path.starts_with(&other.real));
    for secret in secrets.iter().filter(|secret| !is_inside_another(&secret.real)) {
        filesystem.insert(denial(&secret.real)?, Right::Deny);
    }
    let profile = Profile { extends: Some(extends), filesystem, network: network(input, own) };
    Ok(with_profile(format!("quittance-{}", attempt.id), profile))
}

/// How the name of a profile with these terms begins. The attempt follows, so that a thread which reports the name
/// has been loaded with this very configuration.
pub(super) fn name_prefix(terms: &Confinement) -> String {
    format!("quittance-confined-{}-", &blake3::hash(format!("{terms:?}").as_bytes()).to_hex()[..16])
}

fn with_profile(name: String, profile: Profile) -> ThreadConfig {
    ThreadConfig { default_permissions: name.clone(), permissions: [(name, profile)].into(), ..ThreadConfig::default() }
}

/// It follows the input's `sandbox`, whether or not the turn is confined.
fn network(input: &CodexInput, own: &Config) -> Switch {
    let enabled = match input.sandbox.unwrap_or_default() {
        Sandbox::ReadOnly => false,
        Sandbox::WorkspaceWrite => own.sandbox_workspace_write.as_ref().is_some_and(|more| more.network_access),
        Sandbox::DangerFullAccess => true,
    };
    Switch { enabled }
}

/// Codex counts all of `/etc` among the system's programs. This hides what not every user may read, unless listed.
fn hide_private_files(reach: &mut Reach, folder: &Path, is_in_private: bool) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        let Some(metadata) = entry.metadata().ok().filter(|metadata| !metadata.is_symlink()) else { continue };
        let is_private = is_in_private || metadata.permissions().mode() & 0o004 == 0;
        if reach.access(&path).is_some() {
            continue;
        }
        if is_private && !reach.rules.iter().any(|(rule, access)| *access != Access::Hidden && rule.starts_with(&path))
        {
            if rustix::fs::access(&path, rustix::fs::Access::READ_OK).is_ok() {
                reach.hide(path);
            }
        } else if metadata.is_dir() {
            hide_private_files(reach, &path, is_private);
        }
    }
}

/// Codex takes a denied path with a glob's characters for a glob, which would not match it.
fn denial(path: &Path) -> Result<String, Failure> {
    let plain = text(path)?;
    if !plain.contains(GLOB_CHARACTERS) {
        return Ok(plain);
    }
    let escape = |c: char| if GLOB_CHARACTERS.contains(&c) || "{}".contains(c) { format!("[{c}]") } else { c.into() };
    Ok(plain.chars().map(escape).collect::<String>() + if path.is_dir() { "/**" } else { "" })
}

fn text(path: &Path) -> Result<String, Failure> {
    let unusable = || Failure::new(CodexResult::NOT_STARTED, format!("Codex takes only paths in UTF-8, not {path:?}"));
    path.to_str().map(String::from).ok_or_else(unusable)
}
