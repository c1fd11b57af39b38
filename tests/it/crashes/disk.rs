//! A data folder on a scratch ext4 image, whose power can be cut.

use std::{fs, process::Command};

use crate::support::{Scratch, Signal, wait_until};

pub struct Disk<'a>(&'a Scratch);

impl<'a> Disk<'a> {
    pub fn new(scratch: &'a Scratch) -> Self {
        fs::File::create(scratch.path("image")).unwrap().set_len(2 << 30).unwrap();
        run(Command::new("mkfs.ext4").args(["-q", "-F"]).arg(scratch.path("image")));
        fs::create_dir(scratch.data()).unwrap();
        let disk = Self(scratch);
        disk.mount();
        disk
    }

    /// Loses all that was not synced, ends every process of the test, and brings the disk back.
    pub fn cut_power(&self) {
        self.assert_is_the_image();
        // A process that ran on would see errors, and act on them, as none can in a real cut.
        let mut frozen = Vec::new();
        wait_until("every process to freeze", || {
            let found = self.0.processes();
            found.iter().for_each(|process| process.signal(Signal::STOP));
            let is_still = found == frozen && found.iter().all(|process| process.is_frozen());
            frozen = found;
            is_still
        });
        // Without `-f`, the file system's log is not flushed.
        run(Command::new("xfs_io").args(["-x", "-c", "shutdown"]).arg(self.0.data()));
        assert!(fs::write(self.0.path("data/probe"), "").is_err(), "the disk still takes writes");
        self.kill_all();
        wait_until("the disk to be free", || {
            Command::new("umount").arg(self.0.data()).output().unwrap().status.success()
        });
        // Another test's sandbox may have a copy of the mount, which keeps the dead file system alive.
        wait_until("the image to be let go", || {
            Command::new("losetup").arg("--associated").arg(self.0.path("image")).output().unwrap().stdout.is_empty()
        });
        self.mount();
    }

    fn mount(&self) {
        run(Command::new("mount").args(["-t", "ext4", "-o", "loop"]).arg(self.0.path("image")).arg(self.0.data()));
    }

    /// If the mount were missing, the shutdown would hit the host's own disk.
    fn assert_is_the_image(&self) {
        let device = rustix::fs::stat(self.0.data()).unwrap().st_dev;
        let (major, minor) = (rustix::fs::major(device), rustix::fs::minor(device));
        let backing_file = fs::read_to_string(format!("/sys/dev/block/{major}:{minor}/loop/backing_file"));
        assert_eq!(backing_file.expect("it is no loop device").trim_end(), self.0.path("image").to_str().unwrap());
    }

    fn kill_all(&self) {
        wait_until("every process to end", || {
            let found = self.0.processes();
            found.iter().for_each(|process| process.signal(Signal::KILL));
            found.is_empty()
        });
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        self.kill_all();
        Command::new("umount").arg("--lazy").arg(self.0.data()).status().ok();
    }
}

#[track_caller]
fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs it"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
