//! Finds a program's processes again without ever trusting a bare process id, which may have been reused.

use std::{collections::BTreeSet, fs, io};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

/// A program's processes: all in the session that its supervisor leads. Its own process group is not enough,
/// because `timeout` and shells with job control make more.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Group {
    boot_id: String,
    supervisor: Identity,
    /// The kernel's own name for the session, where it has one. Unlike an id, it is not reused.
    autogroup: Option<String>,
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
    is_busy: bool,
}

impl Group {
    /// For a process that leads its session.
    pub fn led_by(pid: u32) -> io::Result<Self> {
        let supervisor = Process::read(&pid.to_string())?.identity;
        Ok(Self { boot_id: boot_id()?, supervisor, autogroup: autogroup(supervisor.pid) })
    }

    pub fn is_alive(&self) -> io::Result<bool> {
        self.members().map(|members| !members.is_empty())
    }

    /// Whether any of it is computing or in disk I/O, as opposed to waiting.
    pub fn is_busy(&self) -> bool {
        self.members().is_ok_and(|members| members.iter().any(|process| process.is_busy))
    }

    pub fn signal(&self, signal: Signal) -> io::Result<()> {
        let groups: BTreeSet<_> = self.members()?.iter().map(|process| process.group).collect();
        for group in groups.into_iter().filter_map(Pid::from_raw) {
            // It may have ended since it was seen.
            kill_process_group(group, signal).ok();
        }
        Ok(())
    }

    fn members(&self) -> io::Result<Vec<Process>> {
        // The kernel reuses no id that a session still has, so a stranger under it proves the session empty.
        let is_reused =
            Process::read(&self.supervisor.pid.to_string()).is_ok_and(|now| now.identity != self.supervisor);
        if is_reused || boot_id()? != self.boot_id {
            return Ok(Vec::new());
        }
        let names = fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let processes = names.filter(|name| name.parse::<u32>().is_ok()).filter_map(|pid| Process::read(&pid).ok());
        Ok(processes.filter(|process| self.holds(process)).collect())
    }

    fn holds(&self, process: &Process) -> bool {
        !process.has_ended
            && process.session == self.supervisor.pid
            && process.group != self.supervisor.pid
            && autogroup(process.identity.pid)
                .is_none_or(|name| self.autogroup.as_ref().is_none_or(|ours| *ours == name))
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
            is_busy: matches!(field(3)?, "R" | "D"),
            // A process whose first thread has ended looks like a zombie while its others run on.
            has_ended: matches!(field(3)?, "Z" | "X") && field(20)?.parse::<u32>().ok()? <= 1,
        })
    }
}

fn autogroup(pid: i32) -> Option<String> {
    Some(fs::read_to_string(format!("/proc/{pid}/autogroup")).ok()?.split_whitespace().next()?.into())
}

fn boot_id() -> io::Result<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id")
}

#[cfg(test)]
mod tests {
    use std::{
        io::{BufRead, BufReader},
        process::{Child, Command, Stdio},
    };

    use super::*;

    /// A session of its own, whose leader exits as its program does. The program runs until its input closes.
    fn session() -> (Child, Group) {
        let mut leader = Command::new("setsid")
            .args(["bash", "-c", "set -m; (echo ready; exec cat) <&0 & wait $!"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        BufReader::new(leader.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let group = Group::led_by(leader.id()).unwrap();
        (leader, group)
    }

    #[test]
    fn a_session_is_alive_until_its_last_program_ends() {
        let (mut leader, group) = session();
        assert!(group.is_alive().unwrap());
        group.signal(Signal::KILL).unwrap();
        assert_eq!(leader.wait().unwrap().code(), Some(137));
        assert!(!group.is_alive().unwrap());
    }

    #[test]
    fn a_stranger_under_a_reused_id_is_neither_alive_nor_signalled() {
        let (mut stranger, group) = session();
        let earlier = Identity { start_ticks: group.supervisor.start_ticks - 1, ..group.supervisor };
        for ours in
            [Group { supervisor: earlier, ..group.clone() }, Group { boot_id: "an earlier boot".into(), ..group }]
        {
            assert!(!ours.is_alive().unwrap());
            ours.signal(Signal::KILL).unwrap();
        }
        assert!(stranger.wait().unwrap().success());
    }

    #[test]
    fn a_programs_name_cannot_pose_as_other_fields() {
        let stat = "41 (a) Z 1 2 (b) S 1 42 43 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4400 0";
        let Process { identity, group, session, has_ended, .. } = Process::parse(stat).unwrap();
        assert_eq!((identity, group, session, has_ended), (Identity { pid: 41, start_ticks: 4400 }, 42, 43, false));
    }
}
