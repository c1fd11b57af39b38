//! A process that the test started, directly or not.

use std::path::Path;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::wait_until;

/// Known by its start time too, so that a stranger who gets its id later is never signalled.
#[derive(PartialEq)]
pub struct Process {
    id: u32,
    start: String,
}

impl Process {
    pub(super) fn with_id(id: u32) -> Self {
        Self::find(id).unwrap_or_else(|| panic!("process {id} has ended already"))
    }

    pub fn find(id: u32) -> Option<Self> {
        Some(Self { id, start: Stat::of(id)?.start })
    }

    /// Those whose working folder is under a test's own, which only that test can have started.
    pub(super) fn all_working_in(folder: &Path) -> Vec<Self> {
        let own = |entry: std::fs::DirEntry| {
            let id = entry.file_name().to_str()?.parse().ok()?;
            let start = Stat::of(id)?.start;
            entry.path().join("cwd").read_link().ok()?.starts_with(folder).then_some(Self { id, start })
        };
        std::fs::read_dir("/proc").unwrap().flatten().filter_map(own).collect()
    }

    /// Whether each of its threads is suspended, or is held in the kernel and will be when it returns.
    pub fn is_frozen(&self) -> bool {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.id)).into_iter().flatten().flatten();
        let mut stats = threads.filter_map(|thread| Stat::of(thread.file_name().to_str()?.parse().ok()?));
        stats.all(|stat| stat.state != "R" && stat.state != "S")
    }

    pub fn is_alive(&self) -> bool {
        self.stat().is_some_and(|stat| stat.is_alive())
    }

    pub fn is_suspended(&self) -> bool {
        self.stat().is_some_and(|stat| stat.state == "T")
    }

    pub fn signal(&self, signal: Signal) {
        if self.is_alive() {
            kill_process(Pid::from_raw(self.id.cast_signed()).unwrap(), signal).ok();
        }
    }

    /// `kill -9`. It returns once the process is gone.
    pub fn kill(&self) {
        self.signal(Signal::KILL);
        self.wait();
    }

    /// `kill -9` of the group that it leads. It returns once all of that is gone.
    pub fn kill_group(&self) {
        assert!(self.is_alive());
        kill_process_group(Pid::from_raw(self.id.cast_signed()).unwrap(), Signal::KILL).unwrap();
        wait_until("a group to end", || {
            let entries = std::fs::read_dir("/proc").unwrap().flatten();
            let mut stats = entries.filter_map(|entry| Stat::of(entry.file_name().to_str()?.parse().ok()?));
            !stats.any(|stat| stat.group == self.id && stat.is_alive())
        });
    }

    /// Its first thread may be gone while others still hold its files and locks.
    pub fn wait(&self) {
        let threads = || std::fs::read_dir(format!("/proc/{}/task", self.id)).map_or(0, Iterator::count);
        wait_until("a process to end", || self.stat().is_none() || !self.is_alive() && threads() <= 1);
    }

    fn stat(&self) -> Option<Stat> {
        Stat::of(self.id).filter(|stat| stat.start == self.start)
    }
}

struct Stat {
    state: String,
    group: u32,
    start: String,
}

impl Stat {
    fn of(id: u32) -> Option<Self> {
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        Some(Self { state: fields.next()?.into(), group: fields.nth(1)?.parse().ok()?, start: fields.nth(16)?.into() })
    }

    fn is_alive(&self) -> bool {
        self.state != "Z" && self.state != "X"
    }
}
