//! Finds Codex's native executable. npm's launcher is a Node script, and killing it would leave Codex running.

use std::{
    env, fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

pub(super) fn native(program: &Path) -> Result<PathBuf, String> {
    let is_bare = program.parent().is_some_and(|parent| parent.as_os_str().is_empty());
    let found = if is_bare {
        let path = env::var_os("PATH").unwrap_or_default();
        let found = env::split_paths(&path).map(|folder| folder.join(program)).find(|file| is_executable(file));
        found.ok_or_else(|| format!("{program:?} is not on PATH; `npm install -g @openai/codex` installs it"))?
    } else {
        program.into()
    };
    let real = fs::canonicalize(&found).map_err(|error| format!("{found:?}: {error}"))?;
    if !real.ends_with("bin/codex.js") {
        // Not the link's target: a version manager's shim goes by the name that it was called under.
        return Ok(crate::absolute(found));
    }
    behind_launcher(&real).ok_or_else(|| format!("the npm package of {found:?} has no executable for this machine"))
}

/// The executable, which Codex runs inside its own sandbox, with the tools that come with it.
pub(super) fn installation(program: &Path) -> Option<PathBuf> {
    let executable = native(program).ok()?.canonicalize().ok()?;
    let package = executable.ancestors().nth(2).filter(|folder| folder.join("codex-package.json").exists());
    Some(package.unwrap_or(&executable).into())
}

/// The platform's package is inside the launcher's or beside it, depending on how that was installed.
fn behind_launcher(launcher: &Path) -> Option<PathBuf> {
    let package = launcher.parent()?.parent()?;
    let arch = env::consts::ARCH;
    let platform = format!("codex-linux-{}", if arch == "aarch64" { "arm64" } else { "x64" });
    let homes =
        [package.join("node_modules/@openai").join(&platform), package.with_file_name(platform), package.into()];
    let executable = format!("vendor/{arch}-unknown-linux-musl/bin/codex");
    homes.into_iter().map(|home| home.join(&executable)).find(|file| is_executable(file))
}

fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}
