//! The resident memory of a process.

use std::fs;

use anyhow::{Context, Result};

pub fn current_bytes(pid: u32) -> Result<u64> {
    status_bytes(pid, "VmRSS:")
}

pub fn peak_bytes(pid: u32) -> Result<u64> {
    status_bytes(pid, "VmHWM:")
}

fn status_bytes(pid: u32, field: &str) -> Result<u64> {
    let path = format!("/proc/{pid}/status");
    let status = fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
    Ok(kibibytes.with_context(|| format!("{path} has no {field}"))?.trim().parse::<u64>()? * 1024)
}
