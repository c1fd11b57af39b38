//! The command line on a real terminal, which `script` provides.

use serde_json::json;

use crate::support::{Cli, Scratch, assert_has};

const PROGRAM: &str = env!("CARGO_BIN_EXE_quittance");

fn on_a_terminal(scratch: &Scratch, words: &str) -> Cli {
    let line = format!("stty cols 60 rows 24; '{PROGRAM}' --data-dir '{}' {words}", scratch.data().display());
    Cli::new(scratch, "script").args(["--quiet", "--return", "--command", &line, "/dev/null"]).env("TERM", "xterm")
}

#[test]
fn a_table_fits_the_terminal_loses_nothing_and_is_coloured_unless_that_is_refused() {
    let (scratch, id) = (Scratch::new(), "漢".repeat(40));
    scratch.run(&id, "true").exits(0);
    let coloured = on_a_terminal(&scratch, "list").exits(0).out();
    assert_has(&coloured, "\u{1b}[32msettled");

    let plain = on_a_terminal(&scratch, "list").env("NO_COLOR", "1").exits(0).out();
    let width = |line: &str| line.chars().count() + line.matches('漢').count();
    assert!(!plain.contains('\u{1b}') && plain.lines().all(|line| width(line.trim_end()) <= 60), "{plain}");
    assert_eq!(plain.matches('漢').count(), 80);

    let piped = scratch.cli(&["list"]).exits(0).out();
    assert!(piped.lines().count() == 2 && (piped.ends_with("now\n") || piped.ends_with(" ago\n")), "{piped}");
}

#[test]
fn a_long_operation_shows_how_far_it_has_come_only_on_a_terminal() {
    let scratch = Scratch::new();
    scratch.run("first", "true").exits(0);
    assert_has(&on_a_terminal(&scratch, "verify").exits(0).out(), "reading the store: 0 rows (");
    assert_eq!(scratch.cli(&["verify"]).exits(0).err(), "");

    let server = scratch.serve();
    let mut seen = 0;
    for words in [&["verify"][..], &["backup", "saved"], &["prune", "--older-than", "0s"]] {
        scratch.cli(words).exits(0);
        let rows = server.result("runtime.store.progress", json!({}))["rows"].as_u64().unwrap();
        assert!(rows > std::mem::replace(&mut seen, rows), "{words:?}");
    }
}

#[test]
fn an_error_with_no_advice_of_its_own_still_names_a_next_step() {
    let scratch = Scratch::new();
    scratch.run("first", "true").exits(0);
    for id in ["none", "a;b", "a\";b"] {
        scratch.cli(&["why", id]).exits(1).says("check the id");
    }
}

#[test]
fn bash_completes_a_subcommand() {
    let scratch = Scratch::new();
    scratch.write("completions", scratch.cli(&["completions", "bash"]).exits(0).out());
    let script = ". ./completions; COMP_WORDS=(quittance doc); COMP_CWORD=1; _quittance quittance doc quittance; echo $COMPREPLY";
    Cli::new(&scratch, "bash").args(["-c", script]).current_dir(scratch.root().into()).exits(0).prints("doctor\n");
}

#[test]
fn json_cannot_drive_the_terminal_and_still_holds_the_text() {
    let (scratch, id) = (Scratch::new(), "a\u{7f}\u{9b}2J\u{202e}");
    scratch.run_with(&["--id", id, "--label", "team=a"], "true").exits(0);
    let listed = scratch.cli(&["list", "--label", "team=a", "--json"]).exits(0);
    assert!(listed.out().is_ascii(), "{:?}", listed.out());
    assert_eq!(listed.json::<serde_json::Value>()["items"][0]["commandId"], id);
}
