//! The network that a cell's process sees.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

#[derive(Clone, Copy, Debug)]
pub enum Network {
    Host,
    /// A namespace of its own, from which nothing can reach another machine.
    LoopbackOnly,
}

impl Network {
    /// Checks first, because containers and some distributions forbid unprivileged namespaces.
    pub fn loopback_only() -> Result<Self> {
        let works = Self::LoopbackOnly.command(Path::new("true")).status().is_ok_and(|status| status.success());
        ensure!(works, "cannot make a network namespace with `unshare` and `ip`; --host-network does without one");
        Ok(Self::LoopbackOnly)
    }

    /// Every wrapper replaces itself with the next, so the spawned process's id ends up as `program`'s.
    pub fn command(self, program: &Path) -> Command {
        match self {
            Self::Host => Command::new(program),
            Self::LoopbackOnly => {
                let mut command = Command::new("unshare");
                command.args(["--user", "--map-root-user", "--net"]);
                command.args(["sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]).arg(program);
                command
            }
        }
    }
}
