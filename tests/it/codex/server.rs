//! Starting, finding and stopping the server.

use serde_json::json;

use super::{
    mock::escalate,
    rig::{Rig, Task, assert_fails, assert_says, only_question, program, text},
};
use crate::support::{Cli, QUITTANCE, Scratch, Server, assert_has, wait_until};

#[test]
fn without_codex_the_store_opens_and_a_command_says_what_is_missing() {
    let scratch = Scratch::new();
    scratch.configure("[runners.codex]\nprogram = 'no-such-codex'");
    let task = Task(scratch.serve());
    assert!(!scratch.path("data/codex").exists());
    let failed = task.run("a", json!({ "input": { "prompt": "hello", "cwd": "." } }));
    assert_fails(&failed, "not_started");
    assert_has(text(&failed["error"]["message"]), "\"no-such-codex\" is not on PATH");
}

#[test]
fn input_that_codex_could_not_be_given_is_refused_by_name() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    for (input, field) in [
        (json!({ "prompt": " " }), "input.prompt"),
        (json!({ "prompt": "hello", "sandbox": "none" }), "input.sandbox"),
        (json!({ "prompt": "hello", "approval": "never" }), "approval"),
    ] {
        let params = json!({ "taskId": "t", "runtime": "codex", "input": input });
        assert_has(&server.refusal("runtime.tasks.create", params, "bad_request"), field);
    }
}

#[test]
#[ignore = "needs Codex"]
fn a_codex_that_will_not_start_fails_the_command_with_its_own_words() {
    let rig = Rig::new();
    rig.scratch.write(".codex/config.toml", rig.scratch.read(".codex/config.toml") + "\nnot toml");
    let failed = rig.serve().prompt("a", "hello");
    assert_fails(&failed, "not_started");
    assert_has(text(&failed["error"]["message"]), "config.toml");
}

#[test]
#[ignore = "needs Codex"]
fn tasks_share_one_native_server_though_the_program_is_npms_launcher() {
    let rig = Rig::new();
    let modules = program().ancestors().find(|folder| folder.ends_with("node_modules")).unwrap().to_owned();
    // The path is too long for a socket's address, and without PATH there is no Node to run the launcher.
    let data = rig.scratch.path(&"long".repeat(30));
    std::fs::create_dir(&data).unwrap();
    std::fs::remove_dir_all(rig.scratch.data()).unwrap();
    std::os::unix::fs::symlink(&data, rig.scratch.data()).unwrap();
    rig.scratch.configure("");
    let serve = Cli::new(&rig.scratch, QUITTANCE).arg("--data-dir").arg(data).arg("serve");
    let server = Server::start(&rig.scratch, serve.env("PATH", modules.join(".bin")));

    let tasks = ["t1", "t2", "t3"];
    let command =
        |task| json!({ "taskId": task, "commandId": "a", "runtime": "codex", "input": { "prompt": "hello" } });
    tasks.iter().for_each(|task| drop(server.result("runtime.tasks.create", command(task))));
    for task in tasks {
        let wait = json!({ "taskId": task, "commandId": "a", "waitMs": 60_000 });
        assert_says(&server.result("runtime.tasks.commands.get", wait), "done");
    }
    rig.codex();
}

#[test]
#[ignore = "needs Codex"]
fn the_server_stays_for_a_waiting_turn_and_leaves_when_idle_with_no_runtime_around() {
    let rig = Rig::new();
    rig.configure("idle_timeout = '1ms'");
    let task = rig.serve();
    rig.model.will([escalate("true")]);
    let asked = task.prompt("a", "do it");
    task.0.stop();
    // Time for the keeper to make the mistake. Nothing is asserted about how long it takes.
    std::thread::sleep(std::time::Duration::from_millis(1500));

    let task = rig.serve();
    assert_says(&task.answer("b", &asked, only_question(&asked), json!("accept")), "done");
    task.0.stop();
    wait_until("Codex and its keeper to leave", || rig.codexes().is_empty() && rig.keepers().is_empty());
    assert_eq!(rig.serve().prompt("c", "back again")["native"]["threadId"], asked["native"]["threadId"]);
}

#[test]
#[ignore = "needs Codex"]
fn a_server_that_has_lost_its_keeper_is_still_found() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.hold_a_turn(&task);
    task.0.kill();
    rig.keepers().iter().for_each(|keeper| keeper.kill());
    let task = rig.serve();
    rig.model.release();
    assert_says(&task.wait("a"), "at last");
    assert!(rig.keepers().is_empty());
}

#[test]
#[ignore = "needs Codex"]
fn the_server_leaves_when_its_data_folder_is_deleted() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.hold_a_turn(&task);
    task.0.kill();
    std::fs::remove_dir_all(rig.scratch.data()).unwrap();
    wait_until("Codex to leave", || rig.codexes().is_empty());
}
