//! Finds a program's processes again without ever trusting a bare process id, which may have been reused.

use std::{fs, io};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

/// A program's process group, inside the session that its supervisor leads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Group {
    boot_id: String,
    supervisor: Identity,
    /// Unknown for a moment after the program starts. The session alone finds it then.
    leader: Option<Identity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Identity {
    pid: i32,
    start_ticks: u64,
}

/// The parts of `/proc/PID/stat` that matter here.
struct Process {
    identity: Identity,
    group: i32,
    session: i32,
    has_ended: bool,
}

impl Group {
    /// For the calling process, which must lead its session.
    pub fn of_supervisor() -> io::Result<Self> {
        Ok(Self { boot_id: boot_id()?, supervisor: Process::read("self")?.identity, leader: None })
    }

    pub fn set_leader(&mut self, pid: u32) -> io::Result<()> {
        Process::read(&pid.to_string()).map(|leader| self.leader = Some(leader.identity))
    }

    pub fn is_alive(&self) -> io::Result<bool> {
        self.live_groups().map(|groups| !groups.is_empty())
    }

    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        for group in self.live_groups()?.into_iter().filter_map(Pid::from_raw) {
            // It may have ended since it was seen.
            kill_process_group(group, signal).ok();
        }
        Ok(())
    }

    fn live_groups(&self) -> io::Result<Vec<i32>> {
        // The kernel reuses no id that a session or a group still has, so a stranger under one proves it empty.
        let is_reused =
            |known: &Identity| Process::read(&known.pid.to_string()).is_ok_and(|now| now.identity != *known);
        if boot_id()? != self.boot_id || self.leader.iter().chain([&self.supervisor]).any(is_reused) {
            return Ok(Vec::new());
        }
        let names = fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let processes = names.filter(|name| name.parse::<u32>().is_ok()).filter_map(|pid| Process::read(&pid).ok());
        let mut groups: Vec<_> = processes.filter(|process| self.holds(process)).map(|process| process.group).collect();
        groups.sort_unstable();
        groups.dedup();
        Ok(groups)
    }

    fn holds(&self, process: &Process) -> bool {
        !process.has_ended
            && process.session == self.supervisor.pid
            && self.leader.map_or(process.group != self.supervisor.pid, |leader| process.group == leader.pid)
    }
}

impl Process {
    fn read(pid: &str) -> io::Result<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat"))?;
        Self::parse(&String::from_utf8_lossy(&stat)).ok_or_else(|| io::Error::other("/proc gave an unknown format"))
    }

    fn parse(stat: &str) -> Option<Self> {
        // The name in between is the program's own choice, and may hold spaces and brackets.
        let (pid, after_name) = (stat.split_once(' ')?.0, stat.rsplit_once(") ")?.1);
        let fields: Vec<_> = after_name.split(' ').collect();
        let field = |number: usize| fields.get(number - 3).copied();
        Some(Self {
            identity: Identity { pid: pid.parse().ok()?, start_ticks: field(22)?.parse().ok()? },
            group: field(5)?.parse().ok()?,
            session: field(6)?.parse().ok()?,
            // A process whose first thread has ended looks like a zombie while its others run on.
            has_ended: matches!(field(3)?, "Z" | "X") && field(20)?.parse::<u32>().ok()? <= 1,
        })
    }
}

fn boot_id() -> io::Result<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id")
}
