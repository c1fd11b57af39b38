//! `list_tasks` and `read_task`.

use quittance_engine::{ErrorCode::PermissionDenied, Json, NewCommand, OwnerId, wall_clock};
use serde_json::{Value, json};

use crate::{projects::with, rig::*};

impl Rig {
    /// Sends the owner's own task a command, which answers with `text`.
    pub async fn run_in_task(&self, task: &str, command: &str, text: &str) {
        self.engine.create(NewCommand::new(task, command, "worker:own", Json::string("Go."))).await.unwrap();
        let job = self.take_from("worker:own").await;
        self.report(&job, json!({"state": "settled", "items": [{"id": "m", "kind": "message", "text": text}]})).await;
    }

    pub async fn own_task(&self, task: &str) {
        self.run_in_task(task, "first", "Done.").await;
    }

    /// One field of every item of a tool's pages, and how many pages there were.
    pub async fn read_through(&self, job: &Job, tool: &str, arguments: Value, field: &str) -> (Vec<String>, usize) {
        let (mut all, mut cursor) = (Vec::new(), Value::Null);
        for pages in 1.. {
            let mut page = self.call(job, tool, with(arguments.clone(), json!({"cursor": cursor}))).await;
            all.extend(each(&page["untrusted"], field));
            cursor = page["nextCursor"].take();
            if cursor.is_null() {
                return (all, pages);
            }
        }
        unreachable!()
    }
}

#[tokio::test]
async fn tasks_are_listed_once_each_by_their_latest_command_within_the_bounds() {
    let rig = Rig::connected(true).await;
    let job = rig.turn_of("primary").await;
    a_moment().await;
    let since = wall_clock();
    for n in 0..60 {
        rig.own_task(&format!("t{n}")).await;
    }
    rig.run_in_task("t3", "second", "Again.").await;
    rig.engine.archive_task("t4").await.unwrap();
    rig.engine.delete_task("t5").await.unwrap();
    let others = NewCommand::new("theirs", "c", "worker:none", Json::string(""));
    rig.engine.for_owner(OwnerId(7)).create(others).await.unwrap();
    a_moment().await;
    let until = wall_clock();
    rig.run_in_task("t0", "late", "Too late.").await;
    rig.own_task("late").await;

    let (listed, pages) = rig.read_through(&job, "list_tasks", json!({"since": since, "until": until}), "taskId").await;
    let expected = [3].into_iter().chain((0..60).rev().filter(|n| ![3, 5].contains(n)));
    assert_eq!((listed, pages), (expected.map(|n| format!("t{n}")).collect(), 2));
    let said =
        async |bounds| rig.read_through(&job, "read_task", with(json!({"taskId": "t0"}), bounds), "text").await.0;
    assert_eq!(
        (said(json!({"until": until})).await, said(json!({"since": until})).await),
        (vec!["Done.".into()], vec!["Too late.".into()])
    );
    for hidden in ["t5", "theirs", "never"] {
        assert_eq!(refusal(rig.try_call(&job, "read_task", json!({"taskId": hidden})).await), PermissionDenied);
    }
}

#[tokio::test]
async fn a_long_message_is_read_whole_a_part_at_a_time() {
    let (rig, long) = (Rig::connected(true).await, "长a".repeat(9000));
    rig.run_in_task("t", "first", &long).await;
    rig.run_in_task("t", "second", "Later.").await;
    let job = rig.turn_of("primary").await;
    let mut part = rig.call(&job, "read_task", json!({"taskId": "t"})).await["untrusted"][1].take();
    let mut whole = part["text"].as_str().unwrap().to_owned();
    while !part["nextOffset"].is_null() {
        let next = json!({"taskId": "t", "messageId": part["messageId"], "offset": part["nextOffset"]});
        part = rig.call(&job, "read_task", next).await["untrusted"][0].take();
        whole += part["text"].as_str().unwrap();
    }
    assert_eq!(whole, long);
}

#[tokio::test]
async fn a_conversation_is_read_in_pages_without_the_memories_in_its_prompts() {
    let rig = Rig::connected(true).await;
    rig.edit(|settings| settings["roles"] = json!([stand_in("clerk", &[])])).await;
    rig.remember(crate::memory::role("primary"), "quince").await;
    let mut task = String::new();
    for n in 0..30 {
        let turn = rig.turn_of("primary").await;
        rig.settle(&turn, &format!("answer {n}")).await;
        task = turn.task().into();
    }
    let (said, pages) =
        rig.read_through(&rig.turn_of("clerk").await, "read_task", json!({"taskId": task}), "text").await;
    assert_eq!((said.len(), pages, &said[0][..], &said[59][..]), (60, 2, "answer 29", "Hello"));
    assert!(!said.concat().contains("quince"));
}

#[tokio::test]
async fn outside_work_reads_earlier_work_on_its_own_source_until_that_is_disconnected() {
    let rig = Rig::new(LONG).await;
    rig.edit(|it| it["primary"] = stand_in("primary", &[channel("inbox", true), channel("other", true)])).await;
    let mut jobs = Vec::new();
    for (channel, id) in [("inbox", "earlier"), ("other", "elsewhere"), ("inbox", "now")] {
        rig.try_push(channel, &[event(id)]).await.unwrap();
        jobs.push(rig.take().await);
    }
    rig.settle(&jobs[0], "It was a fuse.").await;
    let read = async |index: usize| rig.try_call(&jobs[2], "read_task", json!({"taskId": jobs[index].task()})).await;
    let said = each(&read(0).await.unwrap()["untrusted"], "text");
    assert!(said[0] == "It was a fuse." && said[1].contains("text of earlier"), "{said:?}");
    assert_eq!(refusal(read(1).await), PermissionDenied);
    let listed = rig.call(&jobs[2], "list_tasks", json!({})).await["untrusted"].take();
    assert!(listed.as_array().unwrap().iter().map(|task| &task["canContinue"]).eq([false, false].iter()));

    rig.edit(|settings| settings["primary"]["connections"] = json!([channel("other", true)])).await;
    assert_eq!(refusal(read(0).await), PermissionDenied);
    let for_primary = rig.call(&rig.turn_of("primary").await, "read_task", json!({"taskId": jobs[0].task()})).await;
    assert!(!for_primary.to_string().contains("text of earlier"), "{for_primary}");
}

#[tokio::test]
async fn the_prompt_of_a_stand_ins_run_in_an_ordinary_task_is_not_among_its_messages() {
    let rig = Rig::connected(true).await;
    rig.own_task("t").await;
    let command = json!({"taskId": "t", "runtime": "worker:own", "input": {"prompt": "Sum up."}});
    rig.create(crate::arrangements::automation("daily", json!({"command": command}))).await;
    rig.run_now("daily", "1").await;
    let items =
        json!([{"id": "u", "kind": "user", "text": "memories"}, {"id": "m", "kind": "message", "text": "Summed."}]);
    rig.report(&rig.take_from("worker:own").await, json!({"state": "settled", "items": items})).await;
    let said = rig.read_through(&rig.turn_of("primary").await, "read_task", json!({"taskId": "t"}), "text").await.0;
    assert_eq!(said, ["Summed.", "Done."]);
}
