//! `list`, `show` and `watch`.

use quittance::{
    Json, NewCommand, Receipt,
    read::{Change, Page},
};
use serde_json::Value;

use crate::support::{BEGIN, Cli, HOLD, Scratch, assert_has};

fn listed(scratch: &Scratch, options: &[&str]) -> (Vec<String>, Option<String>) {
    let page: Page<Receipt> = scratch.cli(&["list", "--json"]).args(options).exits(0).json();
    (page.items.iter().map(|receipt| receipt.command_id.to_string()).collect(), page.next_cursor)
}

#[test]
fn list_is_newest_first_and_filters_and_pages() {
    let scratch = Scratch::new();
    scratch.cli(&["list"]).exits(0).prints("").says("no such commands");
    let _server = scratch.serve();
    for (task, id, code) in [("build", "a", 0), ("deploy", "b", 1), ("build", "c", 0)] {
        scratch.run_with(&["--task", task, "--id", id], &format!("exit {code}")).exits(code);
    }
    let table = scratch.cli(&["list"]).exits(0).out();
    let rows: Vec<_> = table.lines().map(|row| row.split_whitespace().take(3).collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows, ["TASK ID STATE", "build c settled", "deploy b failed", "build a settled"]);

    assert_eq!(listed(&scratch, &["--task", "build"]).0, ["c", "a"]);
    assert_eq!(listed(&scratch, &["--state", "failed"]).0, ["b"]);
    assert_eq!(listed(&scratch, &["--user", "1"]), (vec![], None));
    let (first, cursor) = listed(&scratch, &["--limit", "2"]);
    let cursor = cursor.unwrap();
    assert_eq!(first, ["c", "b"]);
    assert_eq!(listed(&scratch, &["--cursor", &cursor]), (vec!["a".into()], None));
    scratch.cli(&["list", "--limit", "2"]).exits(0).says(&format!("--cursor {cursor}"));
    scratch.cli(&["list", "--state", "done"]).exits(2).says("recovery_required");
}

#[test]
fn list_filters_by_runner_label_and_time() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let (rpc, mut accepted) = (&server.rpc, Vec::new());
    for (id, runtime, team) in [("a", "worker:one", "x=y"), ("b", "worker:two", "x=y"), ("c", "worker:one", "z")] {
        let labels = [("team".into(), team.into())].into();
        let command = NewCommand { labels, ..NewCommand::new(id, id, runtime, Json::null()) };
        accepted.push(rpc.create(&command).accepted_at);
    }
    assert_eq!(listed(&scratch, &["--runtime", "worker:one"]).0, ["c", "a"]);
    assert_eq!(listed(&scratch, &["--label", "team=x=y"]).0, ["b", "a"]);
    assert_eq!(listed(&scratch, &["--label", "team=x=y", "--runtime", "worker:one", "--since", "1h"]).0, ["a"]);
    assert_eq!(listed(&scratch, &["--since", "2001-01-31 09:00"]).0.len(), 3);
    assert_eq!(listed(&scratch, &["--until", &accepted[0].to_string()]).0.len(), 0);
    assert_eq!(listed(&scratch, &["--until", "1h"]).0.len(), 0);
    scratch.cli(&["list", "--label", "team"]).exits(2).says("NAME=VALUE");
    scratch.cli(&["list", "--label", "team=a", "--label", "team=b"]).exits(1).says("give it once");
    scratch.cli(&["list", "--since", "lately"]).exits(1).says("--since \"lately\" is not a time");
}

#[test]
fn show_gives_the_result_and_the_history() {
    let scratch = Scratch::new();
    scratch.run_with(&["--id", "job", "--title", "Nightly"], "echo said; echo moaned >&2; exit 4").exits(4);
    let shown = scratch.cli(&["show", "job"]).exits(0).out();
    for part in ["Nightly", "failed", "code 4", "stdout\n  said", "stderr\n  moaned", "history", "dispatching"] {
        assert_has(&shown, part);
    }
    let shown: Value = scratch.cli(&["show", "--id", "job", "--json"]).exits(0).json();
    let states: Vec<_> = shown["history"].as_array().unwrap().iter().map(|step| &step["to"]).collect();
    assert_eq!(states, ["queued", "dispatching", "started", "failed"]);
    assert_eq!(shown["result"]["exitCode"], 4);
}

#[test]
fn an_unknown_id_is_not_found_and_points_to_list() {
    let scratch = Scratch::new();
    for subcommand in ["show", "cancel", "resolve"] {
        scratch.cli(&[subcommand, "nothing"]).exits(1).prints("").says("\"nothing\"").says("quittance list");
        let failure: Value = scratch.cli(&[subcommand, "nothing", "--json"]).exits(1).json();
        assert_eq!(failure["error"]["code"], "not_found");
    }
}

#[test]
fn watch_prints_each_transition_once_across_a_change_of_host() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let json = scratch.cli(&["watch", "--json", "--after", "start"]).spawn();
    let text = scratch.cli(&["watch", "--task", "b", "--after", "start"]).spawn();
    scratch.run("a", "true").exits(0);
    json.wait_for_stdout("settled");
    server.kill();
    scratch.run("b", "false").exits(1);

    json.wait_for_stdout("failed");
    let changes: Vec<Change> = json.stdout().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let steps: Vec<_> =
        changes.iter().map(|change| format!("{} {}", change.subject["taskId"], change.step.to)).collect();
    let expected = "a queued, a dispatching, a started, a settled, b queued, b dispatching, b started, b failed";
    assert_eq!(steps.join(", "), expected);
    text.wait_for_stdout("started -> failed");
    assert_eq!(text.stdout().lines().filter(|line| line.contains("taskId=b commandId=b")).count(), 4);
    assert!(!text.stdout().contains("taskId=a"));

    let resumed = scratch.cli(&["watch", "--json", "--after", &changes[6].cursor]).spawn();
    resumed.wait_for_stdout("\n");
    assert_eq!(serde_json::from_str::<Change>(&resumed.stdout()).unwrap(), changes[7]);
}

#[test]
fn control_characters_in_ids_and_output_never_reach_the_terminal_and_the_hint_still_works() {
    let scratch = Scratch::new();
    let id = "evil\u{1b}[2J\nnext\u{9b}\u{202e}";
    let script = format!("{BEGIN}; {HOLD}");
    let run = || scratch.run_with(&["--id", id, "--title", "bell\u{7}"], &script);
    let (first, began) = (run().spawn(), scratch.began(1));
    first.kill();
    began.kill();
    scratch.run("colours", r"printf '\033[31mevil'").exits(0);

    let refused = run().exits(125);
    let watch = scratch.cli(&["watch", "--after", "start"]).spawn();
    watch.wait_for_stdout("recovery_required");
    let out = |args: &[&str]| scratch.cli(args).exits(0).out();
    let resolve = scratch.cli(&["resolve", id]).exits(1).err();
    for text in [refused.err(), watch.stdout(), out(&["list"]), out(&["show", id]), out(&["show", "colours"]), resolve]
    {
        assert_has(&text, "evil");
        assert!(!text.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']) && !text.contains("\nnext"), "{text:?}");
    }
    assert_eq!(listed(&scratch, &["--state", "recovery_required"]).0, [id]);
    Cli::new(&scratch, "bash").args(["-c", &format!("{} --abandon", refused.hint("resolve"))]).exits(0);
    assert_eq!(listed(&scratch, &["--state", "abandoned"]).0, [id]);
}
