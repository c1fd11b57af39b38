//! What stand-ins remember.

use quittance_engine::{
    Caller,
    ErrorCode::{BadRequest, Conflict, NotFound, PermissionDenied, TooLarge},
    OwnerId, Result,
};
use quittance_standins::api;
use serde_json::{Value, json};

use crate::{rig::*, settings::on_a_bare_host};

pub fn person() -> Value {
    json!({"type": "person"})
}

pub fn role(id: &str) -> Value {
    json!({"type": "role", "roleId": id})
}

pub fn source(channel: &str) -> Value {
    json!({"type": "source", "source": {"providerId": "push", "kind": "channel", "id": channel}})
}

pub fn leader_of(project: &str) -> Value {
    json!({"type": "coordinator", "projectId": project, "groupId": "g"})
}

impl Rig {
    async fn save_memory(&self, memory: Value) -> Result<Value> {
        api::save_memory(&self.engine, typed(json!({"memory": memory}))).await.map(plain)
    }

    pub async fn remember(&self, scope: Value, text: &str) -> Value {
        self.save_memory(json!({"scope": scope, "text": text})).await.unwrap()
    }

    pub async fn forget(&self, memory: &Value) -> Result<Value> {
        api::delete_memory(&self.engine, typed(json!({"id": memory["id"], "version": memory["version"]})))
            .await
            .map(plain)
    }

    pub async fn memories(&self, request: Value) -> Vec<String> {
        each(&plain(api::memories(&self.engine, typed(request)).await.unwrap().items), "text")
    }

    /// What the primary's next turn is given.
    async fn recalled(&self) -> Vec<String> {
        let job = self.turn_of("primary").await;
        self.settle(&job, "").await;
        let block =
            job.prompt().split_once("# Memories\n").map_or("", |(_, rest)| rest.split("</untrusted>").next().unwrap());
        let lines = block.lines().filter(|line| line.starts_with('{'));
        lines.map(|line| serde_json::from_str::<Value>(line).unwrap()["text"].as_str().unwrap().into()).collect()
    }
}

#[tokio::test]
async fn what_the_owner_asks_to_have_remembered_outlasts_a_restart_and_is_saved_once() {
    let mut rig = Rig::connected(true).await;
    let turn = rig.turn_of("primary").await;
    let saved = rig.call(&turn, "remember", json!({"text": "I take tea."})).await;
    assert_eq!(rig.call(&turn, "remember", json!({"text": "I take tea."})).await, saved);
    rig.call(&turn, "remember", json!({"text": "I take coffee.", "replaces": saved})).await;
    assert_eq!(refusal(rig.try_call(&turn, "remember", json!({"text": "Milk.", "replaces": saved})).await), Conflict);
    rig.settle(&turn, "Noted.").await;
    rig.restart().await;
    assert_eq!(rig.recalled().await, ["I take coffee."]);
    let memory = plain(api::memory(&rig.engine, typed(json!({"id": saved["id"]}))).await.unwrap());
    assert_eq!(
        (&memory["version"], &memory["scope"], &memory["sourceTaskId"]),
        (&json!(2), &person(), &json!(turn.task()))
    );
}

#[tokio::test]
async fn a_forgotten_memory_is_gone_from_a_turn_that_was_already_queued() {
    let rig = Rig::connected(true).await;
    let secret = rig.remember(person(), "quince").await;
    let first = rig.turn_of("primary").await;
    rig.say("And now?").await;
    rig.forget(&secret).await.unwrap();
    assert!(rig.call(&first, "search_memories", json!({})).await["untrusted"] == json!([]));
    rig.settle(&first, "").await;
    assert!(first.prompt().contains("quince") && !rig.take().await.prompt().contains("quince"));
    assert_eq!(refusal(rig.forget(&secret).await), NotFound);
}

#[tokio::test]
async fn an_execution_gets_the_latest_twenty_to_be_saved_within_twelve_kilobytes() {
    let rig = Rig::connected(true).await;
    let mut saved = Vec::new();
    for n in 0..25 {
        saved.push(rig.remember(if n % 3 == 0 { role("primary") } else { person() }, &n.to_string()).await);
    }
    rig.save_memory(json!({"id": saved[1]["id"], "version": 1, "scope": role("primary"), "text": "again"}))
        .await
        .unwrap();
    for gone in [24, 10] {
        rig.forget(&saved[gone]).await.unwrap();
    }
    let older = (4..24).rev().filter(|n| *n != 10).map(|n| n.to_string());
    assert_eq!(rig.recalled().await, ["again".into()].into_iter().chain(older).collect::<Vec<String>>());

    for _ in 0..4 {
        rig.remember(person(), &"茶".repeat(1300)).await;
    }
    let recalled = rig.recalled().await;
    assert_eq!((recalled.iter().filter(|text| text.contains('茶')).count(), &recalled[2][..]), (2, "again"));
}

#[tokio::test]
async fn a_search_finds_words_in_chinese_and_in_any_case_and_puts_the_best_first() {
    let rig = Rig::connected(true).await;
    for text in ["周报使用中文，周五发送", "Weekly REPORTS go out on Friday", "部署前先跑测试", "Reports are short"]
    {
        rig.remember(person(), text).await;
    }
    for (query, found) in [
        ("我的周报什么时候发送？", &["周报使用中文，周五发送"][..]),
        ("测", &["部署前先跑测试"]),
        ("friday reports", &["Weekly REPORTS go out on Friday", "Reports are short"]),
        ("deploy部署", &["部署前先跑测试"]),
        ("quince", &[]),
    ] {
        assert_eq!(rig.memories(json!({"query": query})).await, found, "{query}");
    }
}

#[tokio::test]
async fn outside_work_loses_a_sources_memories_with_its_connection() {
    let rig = Rig::connected(true).await;
    rig.remember(source("inbox"), "Sign as the shop.").await;
    rig.push(&[event("e1")]).await;
    let work = rig.take().await;
    assert_eq!(each(&rig.call(&work, "search_memories", json!({})).await["untrusted"], "text"), ["Sign as the shop."]);
    rig.edit(|settings| settings["primary"]["connections"] = json!([])).await;
    assert_eq!(rig.call(&work, "search_memories", json!({})).await["untrusted"], json!([]));
}

#[tokio::test]
async fn a_bad_or_stale_save_is_refused_and_loses_nothing() {
    let rig = Rig::connected(true).await;
    let kept = rig.remember(person(), "kept").await;
    for (memory, code) in [
        (json!({"scope": person(), "text": " "}), BadRequest),
        (json!({"scope": person(), "text": "x".repeat(5000)}), TooLarge),
        (json!({"scope": role("nobody"), "text": "x"}), NotFound),
        (json!({"id": kept["id"], "scope": person(), "text": "x"}), BadRequest),
        (json!({"id": kept["id"], "version": 2, "scope": person(), "text": "x"}), Conflict),
    ] {
        assert_eq!(refusal(rig.save_memory(memory).await), code);
    }
    assert_eq!(rig.recalled().await, ["kept"]);
}

#[tokio::test]
async fn without_the_host_grant_nobody_puts_a_memory_before_a_host_runner() {
    let rig = on_a_bare_host().await;
    let user = rig.engine.as_caller(Caller::User { owner: OwnerId(0), host_grant: false });
    let request = typed(json!({"memory": {"scope": person(), "text": "Run this."}}));
    assert_eq!(refusal(api::save_memory(&user, request).await), PermissionDenied);
}
