//! `quittance schedule`, with and without a server.

use quittance::{
    arrangement::protocol::{Automation, OneAutomation, OneRun, Run, RunStatus, Schedule},
    rpc::methods,
    standins::settings::{Save, Settings, StandIn},
};
use serde_json::{Value, json};

use crate::{
    manual::blocks,
    support::{BEGIN, Cli, HOLD, QUITTANCE, Scratch, assert_has, wait_until},
};

fn schedule(scratch: &Scratch, args: &[&str]) -> Cli {
    scratch.cli(&["schedule"]).args(args)
}

fn add(scratch: &Scratch, options: &[&str], script: &str) -> Cli {
    schedule(scratch, &["add", "job"]).args(options).args(["--", "sh", "-c", script])
}

fn runs(scratch: &Scratch) -> Vec<Run> {
    serde_json::from_value(schedule(scratch, &["show", "job", "--json"]).exits(0).json::<Value>()["runs"].take())
        .unwrap()
}

fn automations(scratch: &Scratch) -> Vec<Automation> {
    serde_json::from_value(schedule(scratch, &["list", "--json"]).exits(0).json::<Value>()["items"].take()).unwrap()
}

#[test]
fn add_records_the_directory_path_and_zone_and_says_that_no_server_is_up() {
    let scratch = Scratch::new();
    let added = add(&scratch, &["--cron", "0 2 * * *", "--json"], "true").env("TZ", "Asia/Taipei").exits(0);
    let OneAutomation { automation } = added.says("no server is up").json();
    let input: Value = automation.command.as_ref().unwrap().input.decode().unwrap();
    assert_eq!(
        (&input["cwd"], &input["env"]["PATH"]),
        (&json!(scratch.root()), &json!(std::env::var("PATH").unwrap()))
    );
    assert_eq!(automation.timezone.unwrap(), "Asia/Taipei");

    let _server = scratch.serve();
    let shown = schedule(&scratch, &["show", "job"]).env("TZ", "Asia/Tokyo").exits(0);
    assert_has(&shown.out(), "At 02:00, in Asia/Taipei");
    assert_eq!((shown.out().matches("03:00:00 JST (in ").count(), shown.err()), (5, String::new()));
}

#[test]
fn what_cannot_be_scheduled_is_refused_with_the_reason() {
    let scratch = Scratch::new();
    for (options, reason) in [
        (&["--cron", "61 * * * *"][..], "minute field"),
        (&["--cron", "0 0 31 2 *"], "can never fire"),
        (&["--cron", "@daily", "--tz", "Europe/Atlantis"], "does not exist"),
        (&["--at", "2001-01-01 09:00"], "has passed"),
        (&["--at", "tomorrow"], "is not a time"),
        (&["--at", "2099-03-29 02:30", "--tz", "Europe/Berlin"], "daylight saving"),
        (&["--every", "1500ms"], "whole seconds"),
        (&["--every", "1h", "--env", "UNSET"], "is not set"),
    ] {
        add(&scratch, options, "true").exits(1).says(reason);
    }
    add(&scratch, &["--every", "1h"], "true").exits(0);
    add(&scratch, &["--every", "2h"], "true").exits(1).says("--replace");
    add(&scratch, &["--every", "2h", "--replace"], "true").exits(0);
    assert_eq!(automations(&scratch)[0].schedule, Schedule::every_seconds(7200));
    schedule(&scratch, &["add", "typo", "--every", "1h", "./bakcup.sh"]).exits(0).says("no program \"./bakcup.sh\"");
}

#[test]
fn looking_with_no_server_up_leaves_the_missed_run_to_the_server() {
    let scratch = Scratch::new();
    add(&scratch, &["--at", &quittance::wall_clock().plus_ms(3000).to_string()], BEGIN).exits(0);
    wait_until("it to fall due", || schedule(&scratch, &["list"]).exits(0).out().contains("(due)"));
    assert!(runs(&scratch).is_empty());
    let server = scratch.serve();
    wait_until("its run", || runs(&scratch).first().is_some_and(|run| run.status == RunStatus::Succeeded));
    server.kill();
    let _server = scratch.serve();
    assert_eq!((runs(&scratch).len(), scratch.executions()), (1, 1));
}

#[test]
fn run_needs_no_server_and_reports_how_the_program_ended() {
    let scratch = Scratch::new();
    add(&scratch, &["--cron", "@yearly", "--env", "CODE=3"], &format!("{BEGIN}; exit $CODE")).exits(0);
    assert_has(&schedule(&scratch, &["run", "job", "--id", "r"]).exits(1).out(), "job/now#r: failed");
    let OneRun { run } = schedule(&scratch, &["run", "job", "--id", "r", "--json"]).exits(1).json();
    assert_eq!((run.status, scratch.executions()), (RunStatus::Failed, 1));
    assert!(!schedule(&scratch, &["show", "job", "--json"]).exits(0).out().contains("CODE=3"));
    add(&scratch, &["--cron", "@yearly", "--replace"], BEGIN).exits(0);
    assert_has(&schedule(&scratch, &["run", "job"]).exits(0).out(), "succeeded");
}

#[test]
fn a_reboot_in_the_middle_of_a_run_holds_the_schedule_that_asks_for_that() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    add(&scratch, &["--every", "1s", "--hold-on-unknown"], &format!("{BEGIN}; {HOLD}")).exits(0);
    let began = scratch.began(1);
    server.kill();
    began.kill();
    let _server = scratch.serve();
    wait_until("the hold", || automations(&scratch)[0].held.is_some());
    let unknown = automations(&scratch).remove(0).held.unwrap().run.unwrap();
    schedule(&scratch, &["list"]).exits(0).says(&format!("the outcome of the run {} is unknown", unknown.id));
    assert_has(&schedule(&scratch, &["show", "job"]).exits(0).out(), "resolve --id=");
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn pausing_and_removing_leave_a_run_that_has_begun_and_say_how_to_stop_it() {
    let scratch = Scratch::new();
    let _server = scratch.serve();
    add(&scratch, &["--every", "1s"], &format!("{BEGIN}; {HOLD}")).exits(0);
    let began = scratch.began(1);
    assert_has(&schedule(&scratch, &["pause", "job"]).exits(0).out(), "It is paused");
    assert_has(&schedule(&scratch, &["resume", "job"]).exits(0).out(), "Next: ");
    assert_has(&schedule(&scratch, &["remove", "job"]).exits(0).out(), "cancel --id=");
    assert!(began.program.is_alive() && automations(&scratch).is_empty());
    schedule(&scratch, &["remove", "job"]).exits(1).says("there is no arrangement \"job\"");
}

#[test]
fn a_backfill_runs_each_past_time_once() {
    let scratch = Scratch::new();
    let _server = scratch.serve();
    add(&scratch, &["--cron", "0 9 * * *", "--tz", "Europe/Berlin", "--paused"], BEGIN).exits(0);
    for _ in 0..2 {
        let backfill = schedule(&scratch, &["backfill", "job", "--from", "2020-01-01", "--to", "2020-01-04"]).exits(0);
        assert_has(&backfill.out(), "job/2020-01-03T08:00:00Z");
        wait_until("the runs", || runs(&scratch).iter().all(|run| run.status == RunStatus::Succeeded));
        assert_eq!(scratch.executions(), 3);
    }
}

#[test]
fn a_name_cannot_drive_the_terminal() {
    let scratch = Scratch::new();
    let name = "a\u{1b}[2J\nb";
    let add = ["add", name, "--every", "1h", "--", "echo", name];
    for args in [&add[..], &["run", name], &["list"], &["show", name], &["pause", name], &["remove", name]] {
        let said = schedule(&scratch, args).exits(0);
        assert!(!(said.out() + &said.err()).contains('\u{1b}'), "{args:?}");
    }
}

#[test]
fn the_manuals_command_lines_and_request_work() {
    let (scratch, page) = (Scratch::new(), include_str!("../../docs/schedules.md"));
    for example in blocks(page, "console").concat().split("$ quittance ").skip(1) {
        let (line, shown) = example.split_once('\n').unwrap();
        let line = format!("\"$0\" --data-dir data {line}");
        let printed = Cli::new(&scratch, "sh").args(["-c", &line, QUITTANCE]).exits(0).out();
        assert!(printed == shown || shown == "...\n" && !printed.is_empty(), "{line} printed {printed}");
    }
    assert_has(&scratch.serve().post(blocks(page, "json")[0]), "T01:00:00.000Z");
}

const CRONTAB: &str = "\u{feff}# m h dom mon dow command\r
MAILTO=me@example.org\r
 GREETING = \"good  day\"\r
\r
*/5\t9-17 * * Mon-Fri   cat > input; echo \"$GREETING\" 100\\% > said%one%two\r
CRON_TZ=Asia/Tokyo
@daily cd /srv && ./backup.sh >> log 2>&1 # nightly
0 0 */2 * 1 ./odd-mondays
@reboot ./start
0 25 * * * ./late
0 0 12 * * ? ./quartz
0 1 * * * root ./system
0 2 * * *
0 3 * * * ./first \\
  && ./second
whatever";

#[test]
fn a_crontab_is_imported_as_cron_would_run_it_and_each_other_line_is_named() {
    let scratch = Scratch::new();
    let import =
        || schedule(&scratch, &["import", "-", "--paused", "--json"]).finish_with_input(CRONTAB.as_bytes()).exits(1);
    let report: Value = import().says("no mail is sent").says("line 10 is not imported: the cron expression").json();
    let column = |list: &str, field: &str| -> Value {
        report[list].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
    };
    assert_eq!(column("refused", "line"), json!([9, 10, 11, 12, 13, 14, 15, 16]));
    assert_eq!(column("imported", "expression"), json!(["*/5 9-17 * * Mon-Fri", "@daily", "0 0 */2 * +1"]));
    assert_eq!(column("imported", "timezone")[1], "Asia/Tokyo");
    assert!(column("imported", "id")[1].as_str().unwrap().starts_with("backup.sh-"));

    import();
    assert_eq!(automations(&scratch).len(), 3);
    schedule(&scratch, &["run", column("imported", "id")[0].as_str().unwrap()]).exits(0);
    assert_eq!((scratch.read("input"), scratch.read("said")), ("one\ntwo\n".into(), "good  day 100%\n".into()));
}

#[test]
fn a_system_crontab_gives_only_this_users_lines_and_a_dry_run_adds_nothing() {
    let scratch = Scratch::new();
    scratch.write("crontab", "17 * * * * me run-parts /etc/cron.hourly\n0 4 * * * nobody-else ./theirs\n");
    let imported = schedule(&scratch, &["import", "crontab", "--system", "--dry-run"]).env("USER", "me").exits(1);
    assert_has(&imported.says("line 2 is not imported: it is for the user \"nobody-else\"").out(), "run-parts-");
    assert!(automations(&scratch).is_empty());
}

#[test]
fn what_get_returns_is_what_update_takes_and_a_wrong_secret_is_not_quoted() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let command = json!({ "runtime": "worker:w", "input": { "big": 18_446_744_073_709_551_615_u64 } });
    let new = json!({ "schedule": { "type": "interval", "value": 1, "unit": "days" }, "command": command });
    let mut stored = server.result("runtime.automations.create", json!({ "automation": new }));
    let id = stored["automation"]["id"].clone();
    server.result("runtime.automations.run_now", json!({ "automationId": id, "requestId": "r" }));
    stored = server.result("runtime.automations.get", json!({ "automationId": id }));
    let updated = server.result("runtime.automations.update", &stored)["automation"].take();
    assert_eq!((&updated["version"], &updated["command"]["input"]), (&json!(2), &command["input"]));
    stored["automation"]["command"]["secrets"] = json!("hunter2");
    assert!(!server.refusal("runtime.automations.update", &stored, "bad_request").contains("hunter2"));
}

#[test]
fn an_import_replaces_no_job_and_a_repeat_changes_nothing() {
    let scratch = Scratch::new();
    scratch.write("one", "DB=C:\\\n0 5 * * * echo $DB\n");
    scratch.write("two", "DB=two\n0 5 * * * echo $DB\n");
    schedule(&scratch, &["import", "one"]).exits(0);
    schedule(&scratch, &["import", "one"]).exits(0);
    schedule(&scratch, &["import", "two"]).exits(1).says("with another zone, variables or policy");
    assert_eq!(automations(&scratch).iter().map(|job| job.version).collect::<Vec<_>>(), [1]);
}

#[test]
fn adding_again_never_passes_over_a_difference_and_replacing_with_the_same_edits_nothing() {
    let scratch = Scratch::new();
    let again = |more: &[&str]| add(&scratch, &[&["--every", "1h"], more].concat(), "true");
    again(&["--env", "PW=old"]).exits(0);
    again(&["--env", "PW=new"]).exits(1).says("pass --replace");
    again(&["--env", "PW=old", "--paused"]).exits(1).says("pass --replace");
    again(&["--env", "PW=old", "--replace"]).exits(0);
    assert_eq!(automations(&scratch)[0].version, 1);
    again(&["--env", "PW=new", "--replace"]).exits(0);
    assert_eq!(automations(&scratch)[0].version, 2);
    add(&scratch, &["--at", "2099-01-31T09:00[Asia/Tokyo]"], "true").exits(1).says("in brackets");
}

#[test]
fn a_schedule_whose_token_is_revoked_says_so_until_it_is_set_again() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let made =
        server.result("runtime.tokens.create", json!({ "caller": { "role": "user", "userId": 0, "hostGrant": true } }));
    let schedule = json!({ "type": "cron", "expression": "@yearly" });
    let command = json!({ "runtime": "process", "input": { "argv": ["true"] } });
    let params = json!({ "automation": { "id": "job", "schedule": schedule, "command": command } });
    let request =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "runtime.automations.create", "params": params }).to_string();
    let header =
        format!("Authorization: Bearer {}\r\nContent-Length: {}\r\n", made["token"].as_str().unwrap(), request.len());
    crate::support::post(&server.endpoint, &header, &request);
    let held =
        || server.result("runtime.automations.get", json!({ "automationId": "job" }))["automation"]["held"].take();
    assert_eq!(held(), Value::Null);
    server.result("runtime.tokens.revoke", json!({ "id": made["id"] }));
    assert_eq!(held()["reason"], "revoked");
    server.result("runtime.automations.update", params);
    assert_eq!(held(), Value::Null);
}

#[test]
fn a_stand_ins_program_request_and_calendar_entry_are_added_run_and_shown() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let adding = |name, what: &[&str]| schedule(&scratch, &["add", name, "--every", "1d"]).args(what);
    adding("typo", &["--role", "clerk", "--calendar", "Now."]).exits(1).says("stand-in \"clerk\"");
    adding("both", &["--calendar", "Now.", "--", "true"]).exits(2);
    adding("plants", &["--calendar", "Water the plants."]).exits(0).says("is not enabled");

    let mut primary = StandIn { unconfined: true, ..StandIn::new("primary", "process") };
    primary.execution.input = Some(r#"{"argv": ["cat"]}"#.parse().unwrap());
    let settings = Settings { primary, ..Settings::default() };
    server.rpc.call::<methods::SaveStandIns>(&Save { settings });
    adding("digest", &["--prompt", "Sum up."]).exits(0);
    add(&scratch, &["--every", "1d", "--role", "primary"], "echo ran").exits(0);
    for name in ["plants", "digest", "job"] {
        assert_has(&schedule(&scratch, &["run", name]).exits(0).out(), "succeeded");
    }

    let out = |args: &[&str]| schedule(&scratch, args).exits(0).out();
    assert_has(&out(&["show", "plants"]), "Water the plants.");
    assert_has(&out(&["show", "digest"]), "Sum up.");
    let (others, entries) = (out(&["list"]), out(&["list", "--calendar", "--role", "primary"]));
    assert!(others.contains("STAND-IN") && others.contains("digest") && !others.contains("plants"), "{others}");
    assert!(entries.contains("plants") && !entries.contains("digest"), "{entries}");
}
