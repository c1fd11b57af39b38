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

#[cfg(test)]
mod tests {
    use std::{
        os::unix::process::CommandExt,
        process::{Child, Command, Stdio},
    };

    use super::*;

    /// A program in a group of its own, and that group as the leader of this session would have noted it.
    fn program() -> (Child, Group) {
        let child = Command::new("cat").stdin(Stdio::piped()).process_group(0).spawn().unwrap();
        let session = Process::read("self").unwrap().session;
        let unseen = Identity { pid: session, start_ticks: 0 };
        let supervisor = Process::read(&session.to_string()).map_or(unseen, |leader| leader.identity);
        let mut group = Group { boot_id: boot_id().unwrap(), supervisor, leader: None };
        group.set_leader(child.id()).unwrap();
        (child, group)
    }

    #[test]
    fn a_group_is_alive_until_its_last_process_ends_even_if_nobody_reaps_it() {
        let (mut child, group) = program();
        assert!(group.is_alive().unwrap());
        group.signal(Signal::KILL).unwrap();
        let options = rustix::process::WaitIdOptions::EXITED | rustix::process::WaitIdOptions::NOWAIT;
        rustix::process::waitid(rustix::process::WaitId::Pid(Pid::from_child(&child)), options).unwrap();
        assert!(!group.is_alive().unwrap());
        child.wait().unwrap();
    }

    #[test]
    fn a_stranger_under_a_reused_id_is_neither_alive_nor_signalled() {
        let (mut stranger, group) = program();
        let earlier = group.leader.map(|leader| Identity { start_ticks: leader.start_ticks - 1, ..leader });
        for ours in [Group { leader: earlier, ..group.clone() }, Group { boot_id: "an earlier boot".into(), ..group }] {
            assert!(!ours.is_alive().unwrap());
            ours.signal(Signal::KILL).unwrap();
        }
        assert!(stranger.wait().unwrap().success());
    }

    #[test]
    fn a_programs_name_cannot_pose_as_other_fields() {
        let stat = "41 (a) Z 1 2 (b) S 1 42 43 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4400 0";
        let Process { identity, group, session, has_ended } = Process::parse(stat).unwrap();
        assert_eq!((identity, group, session, has_ended), (Identity { pid: 41, start_ticks: 4400 }, 42, 43, false));
    }
}
