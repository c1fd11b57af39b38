//! What a user is told of a damaged store, and that nothing runs on one.

use std::fs;

use crate::support::{BEGIN, Cli, QUITTANCE, Scratch};

const JOURNAL: &str = "data/store/data/0.jnl";

/// Runs `first`, `second` and `third`, and gives the journal's length after the first.
fn three_jobs(scratch: &Scratch) -> usize {
    let lengths = ["first", "second", "third"].map(|id| {
        scratch.run(id, BEGIN).exits(0);
        // Opening trims the zeros that a journal is made with.
        scratch.cli(&["list"]).exits(0);
        fs::metadata(scratch.path(JOURNAL)).unwrap().len()
    });
    lengths[0] as usize
}

fn change_journal(scratch: &Scratch, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(scratch.path(JOURNAL)).unwrap();
    change(&mut bytes);
    scratch.write(JOURNAL, bytes);
}

#[track_caller]
fn assert_refused(scratch: &Scratch, cause: &str, way_out: &str) {
    scratch.run("third", BEGIN).exits(125).says(cause).says(way_out);
    for subcommand in [&["serve"][..], &["list"], &["verify"], &["backup", "saved"]] {
        scratch.cli(subcommand).exits(1).says(cause).says(way_out).prints("");
    }
    assert_eq!(scratch.executions(), 3);
}

#[test]
fn a_missing_or_wrong_key_is_named() {
    let scratch = Scratch::new();
    three_jobs(&scratch);
    fs::rename(scratch.path("data/key"), scratch.path("key")).unwrap();
    assert_refused(&scratch, "data/key is missing", "put it back");
    scratch.write("data/key", "0".repeat(64));
    assert_refused(&scratch, "key is not the one", "key file back");
    fs::rename(scratch.path("key"), scratch.path("data/key")).unwrap();
    scratch.cli(&["verify"]).exits(0);
}

#[test]
fn a_journal_that_is_cut_short_is_named() {
    let scratch = Scratch::new();
    let after_first = three_jobs(&scratch);
    change_journal(&scratch, |bytes| bytes.truncate(after_first));
    assert_refused(&scratch, "journal was cut short", "restore a backup");
}

#[test]
fn a_deleted_store_is_missed() {
    let scratch = Scratch::new();
    three_jobs(&scratch);
    fs::remove_dir_all(scratch.path("data/store")).unwrap();
    assert_refused(&scratch, "the store is gone", "restore a backup");
}

#[test]
fn a_zeroed_journal_is_named_and_what_came_before_can_be_salvaged() {
    let scratch = Scratch::new();
    let after_first = three_jobs(&scratch);
    change_journal(&scratch, |bytes| bytes[after_first..after_first + 512].fill(0));
    assert_refused(&scratch, "0.jnl is broken", "backup --salvage");

    scratch.cli(&["backup", "--salvage", "saved"]).exits(0);
    fs::rename(scratch.data(), scratch.path("damaged")).unwrap();
    scratch.configure("key_file = '../damaged/key'");
    scratch.cli(&["restore", "saved"]).exits(0);
    scratch.cli(&["verify"]).exits(0);
    scratch.run("first", BEGIN).exits(0);
    assert_eq!(scratch.executions(), 3);
    scratch.cli(&["show", "second"]).exits(1);
}

#[test]
fn a_deleted_working_directory_is_not_taken_for_damage() {
    let scratch = Scratch::new();
    let from_nowhere = || {
        let script = r#"mkdir gone && cd gone && rmdir ../gone && exec "$0" --data-dir "$1" serve"#;
        let refused = Cli::new(&scratch, "sh").args(["-c", script, QUITTANCE]).arg(scratch.data()).exits(1);
        assert!(!refused.says("the current directory").err().contains("damaged"));
    };
    from_nowhere();
    three_jobs(&scratch);
    from_nowhere();
    scratch.cli(&["verify"]).exits(0);
}
