//! Fetches the server on first use.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result, bail, ensure};

use crate::TARGET_DIR;

const VERSION: &str = "1.8.1";

/// The native binary, not the package's Node launcher, whose pid and memory would not be the server's.
pub fn server_binary() -> Result<PathBuf> {
    let architecture = match env::consts::ARCH {
        "x86_64" => "x64",
        "aarch64" => "arm64",
        other => bail!("Restate has no build for {other}"),
    };
    Ok(home().join(format!("node_modules/@restatedev/restate-server-linux-{architecture}/bin/restate-server")))
}

pub fn ensure_installed() -> Result<()> {
    if home().exists() {
        return Ok(());
    }
    eprintln!("installing Restate {VERSION} with npm");
    fs::create_dir_all(TARGET_DIR)?;
    // Renamed into place when whole, so that an interrupted install is not mistaken for a finished one.
    let staging = tempfile::tempdir_in(TARGET_DIR)?;
    let status = Command::new("npm")
        // A dependency's install script would report the download.
        .args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--prefix"])
        .arg(staging.path())
        .arg(format!("@restatedev/restate-server@{VERSION}"))
        .stdout(io::stderr())
        .status()
        .context("cannot run npm, which installs the Restate server")?;
    ensure!(status.success(), "npm could not install the Restate server ({status})");
    fs::rename(staging.path(), home())?;
    // Otherwise the download would be written back during the first measurement.
    Ok(rustix::fs::syncfs(fs::File::open(home())?)?)
}

fn home() -> PathBuf {
    Path::new(TARGET_DIR).join(format!("restate-{VERSION}"))
}
