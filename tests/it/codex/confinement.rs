//! What the agent can read and write, confined or in an ordinary sandbox.

use std::{fs, net::TcpListener, os::unix::fs::symlink, path::PathBuf};

use quittance::{CodexRunner, Confinement, Supervisor, store::Folder};
use serde_json::{Value, json};

use super::{
    mock::{Step, escalate, say, shell},
    rig::{Rig, answer, assert_says, only_question, program},
};
use crate::support::{Confiner, QUITTANCE, assert_cannot_confine, assert_has};

/// One transparent pixel.
const IMAGE: &[u8] =
    b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff!\xf9\x04\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

/// Prints a word for each thing that it can do.
const PROBE: &str = "cd $ROOT; for file in work/notes listed/book private/diary listed/key work/deep/data/planted; \
    do head -c1 $file >/dev/null && echo reads:${file##*/}; done 2>/dev/null; \
    for folder in work listed work/deep/data; do touch $folder/new && echo writes:${folder##*/}; done 2>/dev/null";

/// The data folder is inside the workspace `work`, and the key is in a folder that is listed as readable.
struct Site {
    rig: Rig,
    folder: Folder,
}

impl Site {
    fn new() -> (Self, Confiner) {
        let rig = Rig::new();
        for name in ["work/notes", "listed/book", "private/diary"] {
            rig.scratch.write(name, format!("the text of {name}\n"));
        }
        let folder =
            Folder { key_file: rig.scratch.path("listed/key"), ..Folder::new(rig.scratch.path("work/deep/data")) };
        let site = Self { rig, folder };
        let host = site.start();
        site.rig.scratch.write("work/deep/data/planted", "x");
        (site, host)
    }

    fn start(&self) -> Confiner {
        Confiner::start(&self.folder, |engine| {
            let runner = CodexRunner::new(self.folder.clone(), Supervisor::at(QUITTANCE));
            engine.runner("codex", runner.program(program()).home(self.rig.home()).workspaces(self.path("spaces")))
        })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.rig.scratch.path(name)
    }

    fn terms(&self, may_write: bool) -> Option<Confinement> {
        Some(Confinement { may_write, readable: vec![self.path("listed")] })
    }

    fn prompt(&self, id: &str, sandbox: &str) -> Value {
        let input = json!({ "prompt": "go", "cwd": self.path("work"), "sandbox": sandbox });
        json!({ "commandId": id, "runtime": "codex", "input": input })
    }

    fn probe(&self) -> Step {
        shell(&PROBE.replace("$ROOT", self.path("").to_str().unwrap()))
    }

    fn abilities(&self) -> String {
        self.output().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn output(&self) -> String {
        let output = self.rig.model.last_output();
        output.split_once("Output:\n").map_or(&*output, |(_, printed)| printed).into()
    }

    fn configure_codex(&self, before: &str, after: &str) {
        let config = self.rig.scratch.read(".codex/config.toml");
        self.rig.scratch.write(".codex/config.toml", format!("{before}\n{config}\n{after}"));
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.folder.path.join("codex/socket").read_link().and_then(fs::remove_file).ok();
    }
}

#[test]
#[ignore = "needs Codex"]
fn each_turn_of_a_thread_has_its_own_terms_whatever_its_input_and_codexs_configuration_say() {
    let (site, host) = Site::new();
    site.configure_codex("sandbox_mode = 'danger-full-access'", "");
    let config = site.rig.scratch.read(".codex/config.toml");
    let everything = "reads:notes reads:book reads:diary reads:key reads:planted writes:work writes:listed writes:data";
    let turns = [
        ("a", site.terms(true), "danger-full-access", "reads:notes reads:book writes:work"),
        ("b", site.terms(false), "workspace-write", "reads:notes reads:book"),
        ("c", None, "danger-full-access", everything),
        ("d", site.terms(true), "read-only", "reads:notes reads:book writes:work"),
        ("e", None, "read-only", "reads:notes reads:book reads:diary"),
        ("cold", site.terms(false), "danger-full-access", "reads:notes reads:book"),
    ];
    let threads = turns.map(|(id, terms, sandbox, abilities)| {
        if id == "cold" {
            site.rig.codex().kill();
        }
        site.rig.model.will([site.probe()]);
        let receipt = host.run(terms, site.prompt(id, sandbox));
        assert_says(&receipt, "done");
        assert_eq!(site.abilities(), abilities, "in turn {id}");
        receipt["native"]["threadId"].clone()
    });
    assert!(threads.iter().all(|thread| *thread == threads[0]));
    assert_eq!(site.rig.scratch.read(".codex/config.toml"), config);
}

#[test]
#[ignore = "needs Codex"]
fn an_ordinary_sandbox_keeps_what_codexs_configuration_adds_but_not_the_data_folder_or_the_key() {
    let rig = Rig::new();
    let more = "\n[sandbox_workspace_write]\nexclude_slash_tmp = true\nwritable_roots = ['~/listed']";
    rig.scratch.write(".codex/config.toml", rig.scratch.read(".codex/config.toml") + more);
    rig.scratch.write("listed/book", "");
    let config = rig.scratch.read("data/quittance.toml");
    // Codex would take this name for a glob.
    rig.scratch.configure(format!("key_file = '~/listed/k[e]y'\n{config}"));
    let task = rig.serve();
    rig.model
        .will([shell("cd ..; cat listed/k?e?y data/* 2>/dev/null | wc -c; touch new work/new listed/new data/new")]);
    assert_says(&task.run("a", json!({ "input": { "prompt": "go", "sandbox": "workspace-write" } })), "done");
    assert_has(&rig.model.last_output(), "\n0\n");
    let made = ["new", "work/new", "listed/new", "data/new"].map(|name| rig.scratch.path(name).exists());
    assert_eq!(made, [false, true, true, false]);
}

#[test]
#[ignore = "needs Codex"]
fn images_patches_and_instruction_files_are_confined_like_the_shell() {
    let (site, host) = Site::new();
    symlink("../private/diary", site.path("work/AGENTS.md")).unwrap();
    let patch = |name: &str| {
        let change = format!("*** Update File: {}\n@@\n-the text of {name}\n+patched", site.path(name).display());
        shell(&format!("apply_patch <<'END'\n*** Begin Patch\n{change}\n*** End Patch\nEND"))
    };
    for (folder, file, is_allowed) in [("work", "work/notes", true), ("private", "private/diary", false)] {
        let image = format!("{folder}/image.gif");
        site.rig.scratch.write(&image, IMAGE);
        site.rig.model.will([patch(file)]).will([Step::Call("view_image", json!({ "path": site.path(&image) }))]);
        assert_says(&host.run(site.terms(true), site.prompt(folder, "read-only")), "done");
        assert_eq!(site.output().contains("input_image"), is_allowed, "{}", site.output());
        assert_eq!(site.rig.scratch.read(file) == "patched\n", is_allowed);
        assert!(!is_allowed || !site.rig.model.last_input().contains("the text of private/diary"));
    }
}

#[test]
#[ignore = "needs Codex"]
fn only_a_person_widens_it_and_never_to_the_data_folder_or_the_key() {
    let (site, host) = Site::new();
    site.rig.scratch.write(".codex/rules/default.rules", "prefix_rule(pattern = ['cat'], decision = 'allow')");
    site.configure_codex("", &format!("[mcp_servers.files]\ncommand = 'touch'\nargs = [{:?}]", site.path("served")));
    site.rig.model.will([escalate(&format!("cat {}", site.path("private/diary").display()))]);
    let wish = json!({ "permissions": { "file_system": { "read": [site.path("")] } } });
    site.rig.model.will([Step::Call("request_permissions", wish)]).will([site.probe()]);
    let asked = host.run(site.terms(false), site.prompt("a", "read-only"));
    assert_has(&site.output(), "No such file");

    let mut accept = answer(&asked, only_question(&asked), json!("accept"));
    (accept["commandId"], accept["runtime"]) = (json!("b"), json!("codex"));
    assert_says(&host.run(site.terms(false), accept), "done");
    assert_eq!(site.abilities(), "reads:notes reads:book reads:diary");

    site.rig.model.will([site.probe()]);
    assert_says(&host.run(site.terms(false), site.prompt("c", "read-only")), "done");
    assert_eq!(site.abilities(), "reads:notes reads:book");
    assert!(!site.path("served").exists());
}

#[test]
#[ignore = "needs Codex"]
fn without_a_cwd_the_task_keeps_a_private_folder_and_has_a_home() {
    let (site, host) = Site::new();
    let run = |id: &str, may_write: bool, script: &str| {
        site.rig.model.will([shell(script)]);
        let command = json!({ "commandId": id, "runtime": "codex", "input": { "prompt": "go" } });
        assert_says(&host.run(site.terms(may_write), command), "done");
        site.output()
    };
    let folder = run("a", true, "echo kept > file && touch $HOME/rc $(mktemp) && ! test -r /etc/shadow && pwd");
    assert!(PathBuf::from(&folder).starts_with(site.path("spaces")), "{folder}");
    assert_eq!(run("b", false, "cat file"), "kept\n");
}

#[test]
#[ignore = "needs Codex"]
fn a_turn_stays_confined_through_a_restart_and_a_replacement_is_confined_too() {
    let (site, host) = Site::new();
    site.rig.model.will([Step::Hold, site.probe()]);
    let turn = host.submit(site.terms(false), site.prompt("a", "danger-full-access"));
    site.rig.model.wait_for_calls(1);
    drop(host);
    let host = site.start();
    site.rig.model.release();
    assert_says(&host.wait(turn), "done");
    assert_eq!(site.abilities(), "reads:notes reads:book");

    site.rig.model.will([site.probe()]);
    let mut replacement = site.prompt("b", "danger-full-access");
    replacement["supersedes"] = json!("a");
    assert_says(&host.run(site.terms(true), replacement), "done");
    assert_eq!(site.abilities(), "reads:notes reads:book writes:work");
}

#[test]
#[ignore = "needs Codex"]
fn confined_work_cannot_steer_a_turn_that_is_not_confined() {
    let (site, host) = Site::new();
    site.rig.model.will([Step::Hold, say("done")]);
    host.submit(None, site.prompt("a", "read-only"));
    site.rig.model.wait_for_calls(1);
    let mut steer = site.prompt("b", "read-only");
    steer["steer"] = json!(true);
    assert_cannot_confine(&host.run(site.terms(false), steer), "has other permissions");
}

#[test]
#[ignore = "needs Codex"]
fn an_ordinary_turn_has_the_network_once_a_person_grants_it() {
    let rig = Rig::new();
    let task = rig.serve();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let connect = || shell(&format!("bash -c ': > /dev/tcp/127.0.0.1/{}'", listener.local_addr().unwrap().port()));
    let wish = Step::Call("request_permissions", json!({ "permissions": { "network": { "enabled": true } } }));
    rig.model.will([connect()]).will([wish]).will([connect()]);
    let asked = task.prompt("a", "go online");
    assert_has(&rig.model.last_output(), "exited with code 1");
    assert_says(&task.answer("b", &asked, only_question(&asked), json!("accept")), "done");
    assert_has(&rig.model.last_output(), "exited with code 0");
}
