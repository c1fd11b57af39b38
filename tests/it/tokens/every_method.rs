//! Every method that `rpc.discover` lists, aimed at one user's records. A new method needs a record of that user's to aim
//! at, a value for each new parameter and, unless it is refused or lists nothing, a line in [`assert_finds_nothing`].

use serde_json::{Map, Value, json};

use super::code;
use crate::{
    connections::with_logbook,
    support::{Scratch, Server, wait_for, wait_until},
};

/// The methods that make a record of the caller's own, under whatever id they are given.
pub const MAKERS: &[&str] = &[
    "runtime.tasks.create",
    "runtime.workflows.start",
    "runtime.automations.create",
    "runtime.stand_in.personal.save",
    "runtime.stand_in.memory.save",
    "runtime.stand_in.onboarding.complete",
    "runtime.stand_in.roles.import",
];

/// The last words of the methods that only read.
pub const READING_VERBS: &[&str] = &[
    "assignment_tasks",
    "catalog",
    "contexts",
    "describe",
    "discover",
    "export",
    "get",
    "input",
    "kinds",
    "list",
    "messages",
    "output",
    "preview",
    "status",
    "steps",
    "transcript",
    "why",
];

/// Without these a feed would begin at its end, and a command would be refused for its form alone.
const NEEDED: &[&str] = &["after", "input"];
/// A method that may take one of these is also called with it.
const NARROWING: &[&str] = &["roleId", "workId"];

/// A server that has a provider.
pub fn serve(scratch: &Scratch) -> Server {
    with_logbook(scratch);
    scratch.serve()
}

/// Gives user 8 records of every sort, with `theirs` in every id and text. It gives every method with parameters that
/// aim at them. Each value is under its parameter's name, or under `METHOD PARAMETER` for one method alone.
pub fn every_method_aimed_at_user_8(scratch: &Scratch, server: &Server) -> Vec<(String, Value)> {
    let parts = [
        account(scratch, server),
        stand_ins(scratch, server),
        projects_and_memories(server),
        commands_and_workflows(scratch, server),
        schedules(server),
    ];
    let values: Map<_, _> = parts.iter().flat_map(|part| part.as_object().unwrap().clone()).collect();
    let mut calls = Vec::new();
    for method in server.result("rpc.discover", json!({}))["methods"].as_array().unwrap() {
        let (name, params) = (method["name"].as_str().unwrap(), method["params"].as_array().unwrap());
        let own_value = |param: &str| values.get(&format!("{name} {param}"));
        let aim = |also: &[&str]| {
            let pair = |param: &Value| {
                let key = param["name"].as_str().unwrap();
                let is_needed = param["required"] == true || NEEDED.contains(&key) || also.contains(&key);
                let shared =
                    || is_needed.then(|| values.get(key).unwrap_or_else(|| panic!("no value for {name} {key}")));
                Some((key.to_owned(), own_value(key).or_else(shared)?.clone()))
            };
            (name.to_owned(), Value::Object(params.iter().filter_map(pair).collect()))
        };
        // Subscriptions need a WebSocket, and have a test of their own.
        if !name.ends_with("subscribe") {
            calls.extend([aim(&[]), aim(NARROWING)]);
        }
    }
    calls.dedup();
    calls
}

/// What a user who has no records must get, whatever other users have.
#[track_caller]
pub fn assert_finds_nothing(method: &str, response: &Value) {
    let result = &response["result"];
    let is_refused = |code: Option<&str>| matches!(code, Some("not_found" | "permission_denied"));
    let finds_nothing = match method {
        "runtime.stand_in.work.undo" if code(response) == Some("conflict") => true,
        "runtime.connections.resources" if code(response) == Some("setup_required") => true,
        _ if response.get("error").is_some() => is_refused(code(response)),
        "rpc.discover" | "executor.protocol.describe" | "runtime.automations.preview" | "runtime.machines.kinds" => {
            return;
        }
        "runtime.connections.catalog" => return,
        "runtime.workers.poll" => result["commands"] == json!([]),
        "runtime.workers.report" => {
            result["results"].as_array().unwrap().iter().all(|one| is_refused(one["code"].as_str()))
        }
        "runtime.store.prune" => result["pruned"] == 0,
        "runtime.events.push" => result["standIns"] == 0,
        "runtime.coordination.contexts" => !result.to_string().contains(":8\""),
        "runtime.stand_in.personal.get" => result["version"] == 0,
        "runtime.stand_in.processing.status" | "runtime.stand_in.processing.check" => result["pendingCount"] == 0,
        "runtime.stand_in.conversation.get" => result.is_null(),
        "runtime.stand_in.onboarding.get" => result["completedAt"].is_null(),
        "runtime.stand_in.notifications.mark_read" => result["marked"] == 0,
        "runtime.stand_in.proposal.get" => result["proposal"].is_null(),
        _ => result["items"] == json!([]),
    };
    assert!(finds_nothing && !result.to_string().contains("theirs"), "{method}: {response}");
}

fn as_user_8(server: &Server, method: &str, mut params: Value) -> Value {
    params["userId"] = 8.into();
    server.result(&format!("runtime.{method}"), params)
}

fn report(server: &Server, reports: Value) {
    server.result("runtime.workers.report", json!({ "reports": reports }));
}

/// Takes a worker's next command, and gives its attempt.
fn start_next(server: &Server, runtime: &str) -> Value {
    let poll = json!({ "runtime": runtime, "max": 1, "waitMs": 60_000 });
    let attempt = server.result("runtime.workers.poll", poll)["commands"][0]["attempt"].take();
    report(server, json!([{ "attempt": attempt, "state": "started" }]));
    attempt
}

/// An open question, a running workflow and a queued command.
fn commands_and_workflows(scratch: &Scratch, server: &Server) -> Value {
    let create = |task: &str| {
        let new = json!({ "taskId": task, "commandId": "theirs", "runtime": "worker:w", "input": "theirs", "title": "theirs" });
        as_user_8(server, "tasks.create", new)
    };
    let receipt = create("theirs");
    let attempt = start_next(server, "worker:w");
    let reports = json!([
        { "attempt": attempt, "state": "started" },
        { "attempt": attempt, "state": "awaiting_user", "questions": [{ "id": "theirs", "prompt": "theirs" }] },
    ]);
    report(server, reports.clone());
    as_user_8(server, "workflows.start", json!({ "workflowId": "theirs", "runtime": "worker:w", "input": "theirs" }));
    let pass = start_next(server, "worker:w");
    create("theirs-too");
    json!({
        "taskId": "theirs", "commandId": "theirs", "runtime": "worker:w", "input": 1, "title": "mine",
        "kind": "command", "id": receipt["machineId"], "expectedFingerprint": receipt["commandFingerprint"],
        "decision": "abandon", "requestId": "r", "reports": reports, "caller": { "role": "user", "userId": 8 },
        "olderThanMs": 0, "path": scratch.path("backup"), "after": "start",
        "workflowId": "theirs", "name": "go", "attempt": pass, "round": 0,
        "runtime.tasks.create runtime": "worker:w",
    })
}

fn schedules(server: &Server) -> Value {
    let schedule = json!({ "type": "one_time", "executeAt": "2999-01-01T00:00:00Z" });
    let automation = |input| json!({ "id": "theirs", "schedule": schedule, "command": { "runtime": "worker:other", "input": input } });
    as_user_8(server, "automations.create", json!({ "automation": automation("theirs") }));
    json!({
        "automation": automation("mine"), "automationId": "theirs", "enabled": false, "schedule": schedule,
        "from": "2000-01-01T00:00:00Z", "to": "2000-01-02T00:00:00Z",
        "runtime.automations.preview after": "2000-01-01T00:00:00Z",
    })
}

/// An account. It comes before the settings that use it.
fn account(scratch: &Scratch, server: &Server) -> Value {
    scratch.write("theirs/theirs", "");
    let config = json!({ "folder": scratch.path("theirs") });
    as_user_8(
        server,
        "connections.accounts.save",
        json!({ "providerId": "logbook", "profile": "theirs", "config": config }),
    );
    json!({
        "providerId": "logbook", "profile": "theirs", "runtime.connections.accounts.save config": config,
        "runtime.connections.resources profile": "theirs", "runtime.connections.resources kind": "log",
        "runtime.stand_in.source.retry source": collected_source(),
    })
}

/// A reply to an event of the collected source, which waits for approval.
fn delivery(scratch: &Scratch, server: &Server) -> Value {
    let call = |method: &str, params: Value| as_user_8(server, method, params);
    scratch.write("theirs/theirs", "2999-01-01T00:00:00Z theirs\n");
    let event = wait_for("the event", || call("events.list", json!({}))["items"].get(0).cloned());
    call("events.handle", json!({ "recordIds": [event["recordId"]] }));
    let (attempt, arguments) = (start_next(server, "worker:stand-in"), json!({ "messageId": "1", "text": "theirs" }));
    let mut asked = call("tools.call", json!({ "attempt": attempt, "name": "reply", "arguments": arguments }));
    report(server, json!([{ "attempt": attempt, "state": "settled" }]));
    asked["deliveryId"].take()
}

fn collected_source() -> Value {
    json!({ "providerId": "logbook", "profile": "theirs", "kind": "log", "id": "theirs" })
}

/// A collected source, a pending event, two pieces of work with a move to undo, a conversation with a proposal, and an open snapshot.
fn stand_ins(scratch: &Scratch, server: &Server) -> Value {
    let call = |method: &str, params: Value| as_user_8(server, method, params);
    let settle =
        |attempt: Value| report(server, json!([{ "attempt": attempt, "state": "settled", "result": "theirs" }]));
    let settings = |text: &str| {
        let connection =
            json!({ "providerId": "push", "kind": "channel", "id": text, "policy": { "automatic": false } });
        let stand_in = |id: &str, connections: Value| {
            let execution = json!({ "runtime": "worker:stand-in" });
            json!({ "id": id, "enabled": true, "instructions": text, "execution": execution, "connections": connections })
        };
        json!({ "version": 0, "primary": stand_in("primary", json!([])), "roles": [stand_in(text, json!([connection]))] })
    };
    let mut theirs = settings("theirs");
    theirs["primary"]["connections"] = json!([collected_source()]);
    theirs["primary"]["connections"][0]["policy"] = json!({ "automatic": false });
    call("stand_in.personal.save", json!({ "settings": theirs }));
    let delivery = delivery(scratch, server);
    let event = |id: u8| json!({ "id": format!("theirs-{id}"), "text": "theirs", "at": "2999-01-01T00:00:00Z" });
    call("events.push", json!({ "source": { "id": "theirs" }, "events": [event(1), event(2), event(3)] }));
    let listed = call("events.list", json!({}));
    let [pending, kept, moved] = [0, 1, 2].map(|index| &listed["items"][index]["recordId"]);
    let work = call("events.handle", json!({ "recordIds": [kept, moved] }))["workId"].take();
    settle(start_next(server, "worker:stand-in"));
    let split = call("stand_in.work.adjust", json!({ "workId": work, "messageId": moved }));

    call("stand_in.conversation", json!({ "message": "theirs" }));
    let attempt = start_next(server, "worker:stand-in");
    let proposed =
        call("tools.call", json!({ "attempt": attempt, "name": "propose_profile", "arguments": { "name": "theirs" } }));
    settle(attempt);
    wait_until("the Router to rest", || call("stand_in.processing.status", json!({}))["nextCheckAt"].is_null());
    let snapshot = call("coordination.snapshot", json!({ "contextId": "personal:8" }));
    json!({
        "settings": settings("mine"), "roleId": "theirs", "message": "mine", "workId": work,
        "source": { "id": "theirs" }, "events": [event(4)], "recordId": pending, "recordIds": [pending],
        "contextId": "personal:8", "snapshotId": snapshot["id"], "actions": [],
        "proposalId": proposed["proposalId"], "accept": true, "undoId": split["undoId"],
        "runtime.stand_in.work.adjust workId": split["workId"], "messageId": moved, "deliveryId": delivery,
    })
}

/// A project with a conversation, a memory, a policy and a finished onboarding.
fn projects_and_memories(server: &Server) -> Value {
    let call = |method: &str, params: Value| as_user_8(server, method, params);
    let (execution, may) =
        (json!({ "runtime": "worker:stand-in" }), json!({ "read": true, "execute": true, "comment": true }));
    let groups = json!([{ "id": "theirs", "leader": { "name": "theirs", "execution": execution } }]);
    let project = json!({ "id": "theirs", "permissions": may, "groups": groups, "publisher": execution });
    let issues = json!([{ "id": "theirs", "title": "theirs" }]);
    call("projects.save", json!({ "project": project }));
    call("projects.issues.push", json!({ "projectId": "theirs", "issues": issues }));
    let turn =
        call("projects.conversation", json!({ "projectId": "theirs", "groupId": "theirs", "message": "theirs" }));
    report(server, json!([{ "attempt": start_next(server, "worker:stand-in"), "state": "settled" }]));
    let policy =
        call("tasks.commands.get", json!({ "taskId": turn["taskId"], "commandId": turn["commandId"] }))["policy"]
            .take();
    let memory = |text: &str| json!({ "scope": { "type": "person" }, "text": text });
    let id = call("stand_in.memory.save", json!({ "memory": memory("theirs") }))["id"].take();
    call("stand_in.onboarding.complete", json!({ "choices": ["theirs"] }));
    let bundle = json!({
        "format": 1, "origin": "mine", "roleId": "mine", "name": "", "instructions": "", "runtime": "worker:stand-in",
        "tags": [], "memories": [],
    });
    json!({
        "project": project, "projectId": "theirs", "issues": issues, "issueId": "theirs", "groupId": "theirs",
        "assignments": [{ "projectId": "theirs", "issueId": "theirs", "assignmentId": "theirs" }], "text": "mine",
        "runtime.stand_in.assignment assignmentId": "theirs",
        "memory": memory("mine"), "runtime.stand_in.memory.get id": id, "runtime.stand_in.memory.delete id": id,
        "version": 1, "ids": [1], "revision": policy, "bundle": bundle, "receipt": "theirs",
    })
}
