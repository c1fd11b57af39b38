//! `stand-in apply` and `show`.

use serde_json::{Value, json};

use super::{INBOX, apply, json};
use crate::support::{Scratch, assert_has};

const FILE: &str = r#"
[primary]
runtime = "worker:w"
instructions = """
Be "brief".
Be kind.
"""
input = { cwd = "theirs", since = 2030-01-31, limits = { depth = 2, share = 0.5 }, tags = [{ a = true }] }

[[primary.connections]]
provider = "push"
id = "inbox"

[roles."night shift"]
runtime = "codex"
input = { approval_policy = "never" }
connections = [{ provider = "push", id = "a", immediate = false }, { provider = "push", id = "b" }]
"#;

fn stored(scratch: &Scratch) -> Value {
    json(scratch, &["stand-in", "show"])
}

#[test]
fn what_show_prints_applies_as_no_change_and_makes_the_same_settings_elsewhere() {
    let scratch = Scratch::new();
    apply(&scratch, &scratch.cli(&["stand-in", "show"]).exits(0).out()).exits(0).prints("Nothing has changed.\n");
    apply(&scratch, FILE).exits(0).says("no server is up");
    let (first, shown) = (stored(&scratch), scratch.cli(&["stand-in", "show"]).exits(0).out());
    let input = json!({ "cwd": "theirs", "since": "2030-01-31", "limits": { "depth": 2, "share": 0.5 }, "tags": [{ "a": true }] });
    assert_eq!(first["primary"]["execution"]["input"], input);
    assert_eq!(first["roles"][0]["execution"]["input"], json!({ "approvalPolicy": "never" }));
    assert!(shown.contains("approval_policy") && !shown.contains("version") && !shown.contains("enable"), "{shown}");

    let as_saved_on_windows = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
    for same in [FILE, &shown, &as_saved_on_windows, &FILE.replace("id = \"b\"", "id = \"b\", immediate = true")] {
        apply(&scratch, same).exits(0).prints("Nothing has changed.\n");
    }
    assert_eq!(stored(&scratch), first);

    scratch.cli(&["stand-in", "apply", "-", "--user", "7"]).finish_with_input(shown.as_bytes()).exits(0);
    scratch.cli(&["stand-in", "show", "--user", "7"]).exits(0).prints(&shown);
}

#[test]
fn an_edit_says_what_changed_and_keeps_the_cutoffs() {
    let scratch = Scratch::new();
    apply(&scratch, FILE).exits(0);
    let first = stored(&scratch);
    let edited = FILE.replace("kind.", "kind, however many times you have been asked the same thing today.");
    let edited = edited.replace("id = \"inbox\"", "id = \"inbox\"\nask_before_act = false").replace("\"b\"", "\"c\"");
    let changes = "primary: instructions changed\nprimary: push/channel/inbox: ask_before_act = false\n\
                   roles.night shift: connected push/channel/c\nroles.night shift: disconnected push/channel/b\n";
    scratch.write("edited.toml", &edited);
    let dry_run = scratch.cli(&["stand-in", "apply", "edited.toml", "--dry-run"]);
    dry_run.exits(0).prints(&format!("{changes}Nothing was saved.\n"));
    assert_eq!(stored(&scratch), first);

    apply(&scratch, &edited).exits(0).prints(&format!("{changes}Saved.\n"));
    let cutoff = |settings: &Value| settings["primary"]["connections"][0]["enabledAfter"].as_str().unwrap().to_owned();
    assert_eq!(cutoff(&stored(&scratch)), cutoff(&first));
    let out = apply(&scratch, FILE.split("[roles").next().unwrap()).exits(0).out();
    assert_has(&out, "push/channel/inbox: ask_before_act = true\nroles.night shift: removed\n");
}

#[test]
fn a_file_that_leaves_out_a_role_or_a_connection_removes_neither_unasked() {
    let scratch = Scratch::new();
    apply(&scratch, FILE).exits(0);
    let first = stored(&scratch);
    scratch.write("old.toml", "[primary]\nruntime = 'worker:w'");
    let refused = scratch.cli(&["stand-in", "apply", "old.toml"]).exits(1);
    refused.says("leaves out push/channel/inbox of primary, roles.night shift").says("--remove");
    assert_eq!(stored(&scratch), first);
}

#[test]
fn paths_start_from_the_files_folder_wherever_it_is_applied_from() {
    let scratch = Scratch::new();
    let file = "[primary]\nruntime = 'process'\nreadable = ['notes', '~/books', '/srv']\n\
                input = { argv = ['bin/agent', './rules', '~/more', 'a/b', '/c'], cwd = '.' }";
    scratch.write("my setup/s.toml", file);
    let primary = &json(&scratch, &["stand-in", "apply", "my setup/s.toml"])["settings"]["primary"];
    let at = |name| scratch.path(name);
    assert_eq!(primary["readable"], json!([at("my setup/notes"), at("books"), "/srv"]));
    let argv = json!([at("my setup/bin/agent"), at("my setup/rules"), at("more"), "a/b", "/c"]);
    assert_eq!(primary["execution"]["input"], json!({ "argv": argv, "cwd": at("my setup") }));
    for path in ["s.toml", "../my setup/s.toml"] {
        scratch.cli(&["stand-in", "apply", path]).current_dir(at("my setup")).exits(0).prints("Nothing has changed.\n");
    }

    scratch.write("agent.py", "");
    apply(&scratch, "[primary]\nruntime = 'process'\ninput.argv = ['python3', 'agent.py']")
        .exits(0)
        .says("\"./agent.py\"");
}

#[test]
fn a_wrong_file_is_refused_in_its_own_terms_and_saves_nothing() {
    let scratch = Scratch::new();
    apply(&scratch, FILE).exits(0);
    let (first, primary) = (stored(&scratch), "[primary]\nruntime = 'worker:w'\n");
    for (file, cause) in [
        (String::new(), "neither [primary] nor"),
        (format!("version = 3\n{primary}"), "unknown field `version`"),
        (format!("{primary}instrutions = 'x'"), "unknown field `instrutions`"),
        (format!("{primary}{INBOX}askBeforeAct = true"), "`ask_before_act`"),
        (format!("{primary}{INBOX}{INBOX}"), "primary has the same connection twice"),
        (format!("{primary}input.share = nan"), "inf or nan"),
        (format!("{primary}connections = [{{ provider = 'other' }}]"), "no kind"),
        ("[primary]\nname = 'x'".into(), "missing field `runtime`"),
        ("[roles.a]\nruntime = 'process'\ninput.argv = []".into(), "roles.a: input.argv"),
        ("[roles.a]\nruntime = 'codx'".into(), "roles.a: "),
        ("[roles.a]\nruntime = 'codex'\nconnections = [{ provider = 'push' }]".into(), "roles.a.connections[0].id"),
    ] {
        apply(&scratch, &file).exits(1).says("cannot use stand-ins.toml").says(cause);
    }
    scratch.write("wide.toml", b"\xff\xfe[\0p\0");
    scratch.cli(&["stand-in", "apply", "wide.toml"]).exits(1).says("save it as UTF-8");
    scratch.cli(&["stand-in", "apply", "missing.toml"]).exits(1).says("missing.toml");
    assert_eq!(stored(&scratch), first);
}

#[test]
fn show_escapes_what_could_drive_a_terminal_and_still_applies() {
    let scratch = Scratch::new();
    apply(&scratch, "[primary]\nruntime = 'worker:w'\nname = \"a\\u001b[2J\\u009b\\u202e\"").exits(0);
    let shown = scratch.cli(&["stand-in", "show"]).exits(0).out();
    assert!(shown.is_ascii() && !shown.contains('\x1b'), "{shown:?}");
    apply(&scratch, &shown).exits(0).prints("Nothing has changed.\n");
}
