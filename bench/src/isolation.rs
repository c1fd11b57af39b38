//! Runs each cell in a child process, so that its peak memory is its own, and lets nothing outlive it.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::{env, io, thread};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use tokio::sync::oneshot;

use crate::cell::{Cell, Figures};
use crate::contenders;
use crate::network::Network;

/// The hidden subcommand that leads to [`run_as_child`].
pub const CHILD_COMMAND: &str = "cell";

pub fn measure_in_child(cell: &Cell, network: Network) -> Result<Figures> {
    let mut child = network
        .command(&env::current_exe()?)
        .args([CHILD_COMMAND, &serde_json::to_string(cell)?])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0)
        .spawn()?;
    let output = io::read_to_string(child.stdout.take().context("the child has no output")?)?;

    // A killed child cannot end its servers, so its group is ended here, before reaping frees the id for reuse.
    let pid = Pid::from_child(&child);
    waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)?;
    kill_process_group(pid, Signal::KILL)?;

    let status = child.wait()?;
    ensure!(status.success(), "{} at {} in flight failed ({status})", cell.contender, cell.in_flight);
    serde_json::from_str(&output).context("cannot read the child's figures")
}

pub fn run_as_child(cell_json: &str) -> Result<()> {
    let cell: Cell = serde_json::from_str(cell_json)?;
    let figures = (contenders::find(&cell.contender)?.measure)(&cell)?;
    Ok(serde_json::to_writer(io::stdout(), &figures)?)
}

/// Resolves in the child when the parent has ended, however it did: only then does the input pipe close.
pub async fn parent_gone() {
    let (closed, on_closed) = oneshot::channel();
    // A plain thread, because the runtime would wait at shutdown for a blocking task of its own.
    thread::spawn(move || closed.send(io::copy(&mut io::stdin(), &mut io::sink())));
    let _ = on_closed.await;
}
