//! A data folder on a disk that fills up.

use std::{fs, io, path::PathBuf, process::Command};

use quittance::{
    CommandState, ErrorCode, NewCommand, Timestamp,
    rpc::{ClientError, methods},
};

use crate::support::{BEGIN, HOLD, Scratch, assert_has};

/// A small tmpfs.
struct SmallDisk(PathBuf);

impl SmallDisk {
    fn mount(folder: PathBuf) -> Self {
        fs::create_dir(&folder).unwrap();
        let mut mount = Command::new("mount");
        let mounted = mount.args(["-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs"]).arg(&folder).status();
        assert!(mounted.unwrap().success(), "a tmpfs cannot be mounted");
        Self(folder)
    }

    fn fill(&self, bytes_left: u64) {
        let mut ballast = fs::File::create(self.0.join("ballast")).unwrap();
        assert_eq!(io::copy(&mut io::repeat(1), &mut ballast).unwrap_err().kind(), io::ErrorKind::StorageFull);
        ballast.set_len(ballast.metadata().unwrap().len() - bytes_left).unwrap();
    }

    fn free(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(&self.0).status().ok();
    }
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_stops_acknowledgements_says_so_and_loses_nothing_acknowledged() {
    let scratch = Scratch::new();
    let disk = SmallDisk::mount(scratch.data());
    let server = scratch.serve();
    disk.fill(256 << 10);
    let command = |number: usize| NewCommand {
        not_before: Some(Timestamp::MAX),
        ..scratch.command(&format!("job-{number}"), &format!("# {}", "x".repeat(10_000)))
    };
    let mut acknowledged = Vec::new();
    let refusal = loop {
        match server.rpc.try_call::<methods::Create>(&command(acknowledged.len())) {
            Ok(receipt) => acknowledged.push(receipt),
            Err(refusal) => break refusal,
        }
        assert!(acknowledged.len() < 100, "more was acknowledged than the disk can hold");
    };
    let ClientError::Refused(refusal) = refusal else { panic!("the caller was not told why: {refusal}") };
    assert_eq!(refusal.code, ErrorCode::Unavailable);
    assert_has(&refusal.message, "disk is full");
    assert!(acknowledged.len() > 5 && server.rpc.try_call::<methods::Create>(&command(1000)).is_err());
    server.running.exits(1).says("disk is full");

    disk.free();
    let server = scratch.serve();
    for receipt in &acknowledged {
        assert_eq!(&server.rpc.get(receipt.task_id.as_str(), receipt.command_id.as_str()), receipt);
    }
    assert_eq!(server.rpc.create(&command(acknowledged.len())).state, CommandState::Queued);
}

#[test]
#[ignore = "needs root"]
fn a_run_on_a_full_disk_says_so_and_starts_nothing() {
    let scratch = Scratch::new();
    let disk = SmallDisk::mount(scratch.data());
    // First with no store yet, and then with one.
    for (id, executions) in [("first", 0), ("second", 1)] {
        disk.fill(0);
        scratch.run(id, BEGIN).exits(125).says("disk is full");
        assert_eq!(scratch.executions(), executions);
        disk.free();
        scratch.run(id, BEGIN).exits(0);
        // The first reopening frees what making the store left behind.
        scratch.cli(&["list"]).exits(0);
    }
}

#[test]
#[ignore = "needs root"]
fn a_program_that_ends_on_a_full_disk_keeps_its_outcome_until_there_is_room() {
    let scratch = Scratch::new();
    let disk = SmallDisk::mount(scratch.data());
    let script = format!("{BEGIN}; echo before; {HOLD}; seq 20000; exit 5");
    let run = scratch.run("job", &script).spawn();
    run.wait_for_stdout("before");
    let began = scratch.began(1);
    disk.fill(0);
    scratch.release();
    began.program.wait();
    // Long enough for the supervisor to meet the full disk.
    std::thread::sleep(std::time::Duration::from_millis(500));
    disk.free();
    let lines: String = (1..=20_000).map(|line| format!("{line}\n")).collect();
    run.exits(5).prints(&format!("before\n{lines}"));
}

#[test]
#[ignore = "needs root"]
fn a_run_whose_ticket_does_not_fit_says_so_and_goes_on_once_there_is_room() {
    let scratch = Scratch::new();
    let _server = scratch.serve();
    // Only the runner's files are on it, as when the store still has room in a block that it has begun.
    let disk = SmallDisk::mount(scratch.path("data/processes"));
    disk.fill(0);
    let run = scratch.run("job", BEGIN).spawn();
    run.wait_for_stderr("disk is full");
    disk.free();
    run.exits(0);
    assert_eq!(scratch.executions(), 1);
}
