//! The first process in a sandbox. It starts the program, and tells the supervisor how that ended.
//!
//! Its report is one byte before the program may begin, another once it has, and then the [`End`].

use std::{
    ffi::OsString,
    fs::{self, OpenOptions},
    io::{self, Write},
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Child, ExitStatus},
    time::{Duration, Instant},
};

use landlock::{AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules};
use rustix::process::{DumpableBehavior, Pid, WaitOptions, set_dumpable_behavior, wait};

use super::{close_inherited_files, program::Invocation};
use crate::exit::End;

/// Its first argument. The paths of its instructions and of its report follow.
pub(super) const FLAG: &str = "--quittance-inside-sandbox";

/// What the program leaves running, such as a `tee`, has this long. Then it ends with the sandbox.
const GRACE: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(5);

pub(super) fn run(instructions: &Path, arguments: &[OsString]) -> io::Result<()> {
    let invocation: Invocation = rmp_serde::from_slice(&fs::read(instructions)?).map_err(io::Error::other)?;
    let mut report = OpenOptions::new().write(true).open(arguments.first().ok_or(io::ErrorKind::InvalidInput)?)?;
    close_inherited_files()?;
    // The program runs as the same user, and must not trace this process or borrow its files.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    cut_off_sockets().map_err(io::Error::other)?;

    report.write_all(&[0])?;
    let program = invocation.command().spawn();
    // With the supervisor gone nobody reads this, and the program goes on as it would outside a sandbox.
    report.write_all(&[0]).ok();
    let end = match program {
        Ok(program) => reap_until_end_of(&program)?,
        Err(error) => invocation.not_started(&error),
    };
    report.write_all(&rmp_serde::to_vec(&end).map_err(io::Error::other)?).ok();
    let ended_at = Instant::now();
    while let Ok(reaped) = wait(WaitOptions::NOHANG)
        && ended_at.elapsed() < GRACE
    {
        if reaped.is_none() {
            std::thread::sleep(TICK);
        }
    }
    Ok(())
}

/// Abstract sockets come with the host's network, and a read-only mount does not stop a connection. Landlock
/// refuses both to servers outside the sandbox, as far as the kernel has it.
fn cut_off_sockets() -> Result<(), RulesetError> {
    let ruleset = Ruleset::default().scope(Scope::AbstractUnixSocket)?;
    // Any ruleset about files forbids moving them between folders, unless it says otherwise.
    let ruleset = ruleset.handle_access(AccessFs::ResolveUnix | AccessFs::Refer)?.create()?;
    ruleset.add_rules(path_beneath_rules(["/"], AccessFs::Refer))?.restrict_self().map(drop)
}

/// Every orphan in the sandbox becomes this process's child.
fn reap_until_end_of(program: &Child) -> io::Result<End> {
    loop {
        if let Some((pid, status)) = rustix::io::retry_on_intr(|| wait(WaitOptions::empty()))?
            && pid == Pid::from_child(program)
        {
            return Ok(ExitStatus::from_raw(status.as_raw()).into());
        }
    }
}
