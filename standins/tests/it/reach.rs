//! Exactly which tools and records each kind of caller can reach, and which it cannot.

use std::collections::BTreeSet;

use quittance_engine::ErrorCode::PermissionDenied;
use serde_json::{Value, json};

use crate::{arrangements::automation, memory::*, projects::*, rig::*};

/// The order of every table's columns. `x` is reached, and `.` is refused.
const CALLERS: [&str; 7] = ["primary", "role", "assessment", "delegate", "outside work", "review", "coordinator"];

#[rustfmt::skip]
const TOOLS: &[(&str, &str)] = &[
    ("read_work",             "x x x x x . ."),
    ("notify",                "x x x x x . ."),
    ("create_task",           "x x x . . . ."),
    ("continue_task",         "x x x . . . ."),
    ("read_profile",          "x x . . . . ."),
    ("propose_profile",       "x x . . . . ."),
    ("connect_source",        "x x . . . . ."),
    ("list_projects",         "x x . . . . ."),
    ("list_sources",          "x x x x x . ."),
    ("read_source",           ". . x x x . ."),
    ("reply",                 ". . . . x . ."),
    ("send_email",            "x x . . x . ."),
    ("run_action",            "x x . . x . ."),
    ("list_calendar",         "x . . . . . ."),
    ("add_calendar_entry",    "x . . . . . ."),
    ("add_weekly_review",     "x . . . . . ."),
    ("cancel_calendar_entry", "x . . . . . ."),
    ("remember",              "x x . . . . x"),
    ("forget_memory",         "x x . . . . x"),
    ("search_memories",       "x x x x x . x"),
    ("list_tasks",            "x x x x x x ."),
    ("read_task",             "x x x x x x ."),
    ("read_project",          ". . . . . . x"),
];

#[rustfmt::skip]
const MEMORIES: &[(&str, [&str; 3])] = &[
    //              in its prompt    by searching     to change
    ("person",     ["x x . x . . .", "x x . x . . .", "x . . . . . ."]),
    ("clerk",      [". x . . . . .", "x x . . . . .", "x x . . . . ."]),
    ("inbox",      [". . x . x . .", "x . x . x . .", "x . . . . . ."]),
    ("desk",       [". . . . . . .", "x . . . . . .", "x . . . . . ."]),
    ("project",    [". . . . . . .", "x . . . . . .", "x . . . . . ."]),
    ("leader",     [". . . . . . x", ". . . . . . x", ". . . . . . x"]),
];

#[rustfmt::skip]
const TASKS: &[(&str, [&str; 2])] = &[
    //                   to read          to continue
    ("the owner's own", ["x x . x . x .", ". . . . . . ."]),
    ("primary",         ["x x . x . x .", ". . . . . . ."]),
    ("role",            ["x x . x . x .", ". . . . . . ."]),
    ("assessment",      [". . . . . . .", ". . . . . . ."]),
    ("delegate",        ["x x . x . x .", "x . . . . . ."]),
    ("outside work",    ["x x x x x x .", "x . x . . . ."]),
    ("the role's work", ["x x . x . x .", ". x . . . . ."]),
    ("coordinator",     [". . . . . . .", ". . . . . . ."]),
];

#[rustfmt::skip]
const EVENTS: &[(&str, &str)] = &[
    ("in the batch",  ". . x . . . ."),
    ("outside work's", "x . x . x . ."),
    ("the role's",    "x x . . . . ."),
];

fn scope_named(name: &str) -> Value {
    match name {
        "person" => person(),
        "clerk" => role("clerk"),
        "project" => json!({"type": "project", "projectId": "p"}),
        "leader" => leader_of("p"),
        channel => source(channel),
    }
}

/// Each caller is in the middle of a turn.
struct Cast {
    rig: Rig,
    jobs: [Job; 7],
    roles_work: Job,
}

impl Cast {
    async fn new() -> Self {
        let rig = Rig::connected(false).await;
        rig.edit(|settings| settings["roles"] = json!([stand_in("clerk", &[channel("desk", true)])])).await;
        rig.save_project(led("p")).await;
        for (name, _) in MEMORIES {
            rig.remember(scope_named(name), &format!("note-{name}")).await;
        }
        rig.own_task("the owner's own").await;
        let (primary, role) = (rig.turn_of("primary").await, rig.turn_of("clerk").await);
        let batch = rig.batch(&[event("outside work's"), event("in the batch")]).await;
        rig.call(&primary, "create_task", json!({"instructions": "Do it."})).await;
        let delegate = rig.take().await;
        rig.call(&batch, "create_task", json!({"instructions": "Do it.", "recordIds": ["outside work's"]})).await;
        let outside = rig.take().await;
        rig.try_push("desk", &[event("the role's")]).await.unwrap();
        let roles_work = rig.take().await;
        rig.tell_leader("p", "Hello").await.unwrap();
        let coordinator = rig.take().await;
        a_moment().await;
        rig.create(automation("review", json!({"calendar": {"template": "weekly_review"}}))).await;
        rig.run_now("review", "1").await;
        let review = rig.take().await;
        Self { jobs: [primary, role, batch, delegate, outside, review, coordinator], roles_work, rig }
    }

    fn task<'a>(&'a self, name: &'a str) -> &'a str {
        match CALLERS.iter().position(|caller| *caller == name) {
            Some(index) => self.jobs[index].task(),
            None if name == "the role's work" => self.roles_work.task(),
            None => name,
        }
    }

    async fn assert_row(&self, what: &str, expected: &str, reaches: impl AsyncFn(&Job) -> bool) {
        let mut row = Vec::new();
        for job in &self.jobs {
            row.push(if reaches(job).await { "x" } else { "." });
        }
        assert_eq!(row.join(" "), expected, "{what}, for {CALLERS:?}");
    }

    /// Whatever else is wrong with a call, it has got past the check of its authority.
    async fn is_let(&self, job: &Job, tool: &str, arguments: Value) -> bool {
        !self.rig.try_call(job, tool, arguments).await.is_err_and(|error| error.code == PermissionDenied)
    }

    async fn gives(&self, job: &Job, tool: &str, arguments: Value, text: &str) -> bool {
        self.rig.try_call(job, tool, arguments).await.is_ok_and(|found| found.to_string().contains(text))
    }
}

#[tokio::test]
async fn each_kind_of_caller_reaches_exactly_its_own_tools_and_records() {
    let cast = &Cast::new().await;
    let (rig, mut offered) = (&cast.rig, BTreeSet::new());
    for job in &cast.jobs {
        offered.extend(rig.tools(job).await.unwrap());
    }
    assert_eq!(offered, TOOLS.iter().map(|(tool, _)| tool.to_string()).collect(), "every tool has a row");
    for (tool, row) in TOOLS {
        cast.assert_row(tool, row, async |job| rig.tools(job).await.unwrap().contains(&tool.to_string())).await;
        cast.assert_row(tool, row, async |job| cast.is_let(job, tool, json!({"unknown": 1})).await).await;
    }

    for (index, (name, [given, found, changed])) in MEMORIES.iter().enumerate() {
        let (text, id) = (format!("note-{name}"), format!("memory:{}", index + 1));
        cast.assert_row(&text, given, async |job| job.prompt().contains(&text)).await;
        cast.assert_row(&text, found, async |job| cast.gives(job, "search_memories", json!({}), &text).await).await;
        let (new, stale) = (json!({"text": "new", "scope": scope_named(name)}), json!({"id": id, "version": 9}));
        cast.assert_row(&text, changed, async |job| cast.is_let(job, "remember", new.clone()).await).await;
        cast.assert_row(&text, changed, async |job| cast.is_let(job, "forget_memory", stale.clone()).await).await;
    }

    let works = plain(quittance_standins::api::works(&rig.engine, Default::default()).await.unwrap().items);
    for (name, row) in EVENTS {
        let record = rig.record(name).await;
        let read = json!({"workId": record["workId"], "recordId": record["recordId"]});
        let (own, text) = (json!({"recordId": record["recordId"]}), format!("text of {name}"));
        let reads = async |job: &Job| {
            cast.gives(job, "read_work", read.clone(), &text).await
                || cast.gives(job, "read_work", own.clone(), &text).await
        };
        cast.assert_row(name, row, reads).await;
    }

    for (name, [read, continued]) in TASKS {
        let (task, quoted) = (cast.task(name), json!(cast.task(name)).to_string());
        cast.assert_row(name, read, async |job| cast.gives(job, "list_tasks", json!({}), &quoted).await).await;
        cast.assert_row(name, read, async |job| cast.is_let(job, "read_task", json!({"taskId": task})).await).await;
        let work = works.as_array().unwrap().iter().find(|work| work["taskId"] == task);
        let request =
            json!({"workId": work.map_or(&json!("work:999"), |work| &work["workId"]), "instructions": "Go on."});
        cast.assert_row(name, continued, async |job| cast.is_let(job, "continue_task", request.clone()).await).await;
    }
}
