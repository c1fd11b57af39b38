//! Projects, and the assignments in them.

use quittance_engine::{
    Caller, CommandState,
    ErrorCode::{BadRequest, Conflict, NotFound, PermissionDenied, SetupRequired},
    OwnerId, Result,
};
use quittance_standins::api;
use serde_json::{Value, json};

use crate::rig::*;

pub fn project(id: &str) -> Value {
    json!({"id": id, "name": format!("Project {id}"), "permissions": {"read": true, "execute": true, "comment": true}})
}

/// An agent leads its group `g`.
pub fn led(id: &str) -> Value {
    let leader = json!({"name": "Lead", "instructions": "Lead well.", "execution": {"runtime": "worker:w"}});
    with(project(id), json!({"groups": [{"id": "g", "leader": leader}, {"id": "people"}]}))
}

pub fn with(mut value: Value, more: Value) -> Value {
    value.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    value
}

pub fn assigned(id: &str, assignment: &str) -> Value {
    json!({"id": id, "title": format!("Issue {id}"), "assignment": {"id": assignment, "at": soon()}})
}

fn covering(id: &str, more: Value) -> Value {
    with(json!({"providerId": "project", "kind": "project", "id": id, "policy": {"immediate": true}}), more)
}

impl Rig {
    /// The projects `p` and `q`, and the role `dev` with this connection.
    async fn developing(connection: Value) -> Self {
        let rig = Self::connected(false).await;
        rig.save_project(project("p")).await;
        rig.save_project(project("q")).await;
        rig.edit(|settings| settings["roles"] = json!([stand_in("dev", &[connection])])).await;
        rig
    }

    pub async fn save_project(&self, project: Value) -> Value {
        plain(api::save_project(&self.engine, typed(json!({"project": project}))).await.unwrap())
    }

    /// Gives how many assignments were new to a stand-in.
    pub async fn push_issues(&self, project: &str, issues: &[Value]) -> usize {
        api::push_issues(&self.engine, typed(json!({"projectId": project, "issues": issues}))).await.unwrap().stored
    }

    pub async fn tell_leader(&self, project: &str, message: &str) -> Result<Value> {
        let request = json!({"projectId": project, "groupId": "g", "message": message});
        api::tell_leader(&self.engine, typed(request)).await.map(plain)
    }

    async fn delegate(&self, issue: &str, more: Value) -> Result<Value> {
        api::delegate(&self.engine, typed(with(json!({"projectId": "p", "issueId": issue}), more))).await.map(plain)
    }

    async fn tasks_of(&self, issue: &str, assignment: &str) -> Value {
        let request = json!({"assignments": [{"projectId": "p", "issueId": issue, "assignmentId": assignment}]});
        plain(api::assignment_tasks(&self.engine, typed(request)).await.unwrap().items)
    }
}

#[tokio::test]
async fn a_role_for_all_projects_covers_future_ones_and_leaves_out_its_exclusions() {
    let rig = Rig::developing(covering("*", json!({"except": ["q"]}))).await;
    rig.save_project(project("future")).await;
    for (project, stored) in [("p", 1), ("q", 0), ("future", 1)] {
        assert_eq!(rig.push_issues(project, &[assigned("1", "a")]).await, stored, "{project}");
    }
    let (first, second) = (rig.take().await, rig.take().await);
    assert!(first.prompt().contains("Issue 1") && first.prompt().contains("Be dev.") && first.task() != second.task());
    let listed = rig.call(&rig.turn_of("primary").await, "list_projects", json!({})).await["untrusted"].take();
    assert_eq!(each(&listed, "projectId"), ["future", "q", "p"]);
    assert_eq!([0, 1].map(|index| each(&listed[index]["standIns"], "roleId").len()), [1, 0]);
}

#[tokio::test]
async fn tags_narrow_a_role_and_each_role_that_matches_has_work_of_its_own() {
    let rig = Rig::developing(covering("p", json!({}))).await;
    let tester = with(stand_in("qa", &[covering("*", json!({}))]), json!({"tags": ["bug"]}));
    rig.edit(|settings| settings["roles"].as_array_mut().unwrap().push(tester)).await;
    let issues = [with(assigned("1", "a"), json!({"tags": ["ui", "bug"]})), assigned("2", "a")];
    assert_eq!(rig.push_issues("p", &issues).await, 3);
    for _ in 0..3 {
        rig.take().await;
    }
    assert_eq!(each(&rig.tasks_of("1", "a").await, "roleId"), ["dev", "qa"]);
    assert_eq!(each(&rig.tasks_of("2", "a").await, "roleId"), ["dev"]);
}

#[tokio::test]
async fn each_project_keeps_its_boundary_through_edits_and_one_that_is_covered_anew_begins_then() {
    let rig = Rig::developing(covering("p", json!({}))).await;
    let (early, role) = (assigned("1", "a"), |project: &str| typed(json!({"projectId": project, "roleId": "dev"})));
    a_moment().await;
    rig.edit(|settings| settings["roles"][0]["connections"] = json!([covering("*", json!({}))])).await;
    rig.edit(|settings| settings["roles"][0]["name"] = json!("Renamed")).await;
    assert_eq!(rig.push_issues("p", std::slice::from_ref(&early)).await, 1);
    assert_eq!(rig.push_issues("q", &[early]).await, 0, "it was assigned before q was covered");

    let (while_off, elsewhere) = (assigned("2", "a"), assigned("3", "a"));
    assert!(api::disable_project(&rig.engine, role("q")).await.unwrap().stand_ins.is_empty());
    a_moment().await;
    assert_eq!(api::enable_project(&rig.engine, role("q")).await.unwrap().stand_ins.len(), 1);
    assert_eq!(rig.push_issues("q", &[while_off, assigned("4", "a")]).await, 1);
    assert_eq!(rig.push_issues("p", &[elsewhere]).await, 1);
}

#[tokio::test]
async fn an_assignment_is_handled_once_whatever_is_renamed_archived_or_deleted_since() {
    let mut rig = Rig::developing(covering("p", json!({}))).await;
    let issue = assigned("1", "a");
    rig.push_issues("p", std::slice::from_ref(&issue)).await;
    let job = rig.take().await;
    assert_eq!(rig.delegate("1", json!({})).await.unwrap()["commandId"], Value::Null);
    rig.settle(&job, "Fixed.").await;
    assert_eq!(rig.delegate("1", json!({})).await.unwrap()["commandId"], Value::Null);

    rig.save_project(with(project("p"), json!({"name": "Renamed"}))).await;
    rig.edit(|settings| settings["roles"][0]["connections"] = json!([covering("*", json!({}))])).await;
    rig.engine.rename_task(job.task(), "Renamed").await.unwrap();
    let issue = [with(issue, json!({"title": "Renamed", "status": "done", "revision": 2}))];
    assert_eq!(rig.push_issues("p", &issue).await, 0);
    rig.engine.archive_task(job.task()).await.unwrap();
    assert_eq!((rig.push_issues("p", &issue).await, &rig.tasks_of("1", "a").await[0]["archived"]), (0, &json!(true)));
    rig.engine.delete_task(job.task()).await.unwrap();
    rig.restart().await;
    assert_eq!((rig.push_issues("p", &issue).await, rig.tasks_of("1", "a").await), (0, json!([])));
    assert_eq!(refusal(rig.delegate("1", json!({})).await), Conflict);
    rig.assert_idle().await;
}

#[tokio::test]
async fn what_is_delegated_by_hand_is_not_assessed_or_pushed_into_work_again() {
    let rig = Rig::developing(covering("p", json!({"policy": {"immediate": false}}))).await;
    rig.push_issues("p", &[assigned("1", "a"), json!({"id": "2", "title": "Nobody's"})]).await;
    assert_eq!(refusal(rig.delegate("2", json!({})).await), BadRequest);
    for (issue, assignment) in [("1", "a"), ("2", "mine")] {
        rig.delegate(issue, json!({"assignmentId": assignment})).await.unwrap();
        assert_eq!(rig.take().await.purpose(), "work");
    }
    assert_eq!(rig.push_issues("p", &[assigned("2", "mine")]).await, 0);
    rig.check().await;
    rig.assert_idle().await;

    rig.push_issues("p", &[assigned("3", "a")]).await;
    rig.check().await;
    let made = rig.call(&rig.take().await, "create_task", json!({"instructions": "Do it."})).await;
    assert_eq!(rig.delegate("3", json!({})).await.unwrap()["workId"], made["workId"]);
}

#[tokio::test]
async fn the_owner_can_delegate_an_old_issue_to_a_role_that_is_not_enabled() {
    let rig = Rig::developing(covering("q", json!({}))).await;
    assert_eq!(rig.push_issues("p", &[assigned("1", "a")]).await, 0);
    assert_eq!(refusal(rig.delegate("1", json!({})).await), SetupRequired);
    let paused = with(stand_in("dev", &[covering("p", json!({}))]), json!({"enabled": false, "tags": ["other"]}));
    rig.edit(|settings| settings["roles"] = json!([paused])).await;
    rig.delegate("1", json!({})).await.unwrap();
    assert!(rig.take().await.prompt().contains("Issue 1"));
}

#[tokio::test]
async fn delegating_again_retries_or_restores_the_original_task() {
    let rig = Rig::developing(covering("p", json!({}))).await;
    rig.push_issues("p", &[assigned("1", "a")]).await;
    let first = rig.take().await;
    rig.report(&first, json!({"state": "failed", "error": {"code": "broke", "message": "It broke."}})).await;
    let retried = rig.delegate("1", json!({"requestId": "r"})).await.unwrap();
    let second = rig.take().await;
    rig.settle(&second, "Fixed.").await;
    assert_eq!(rig.delegate("1", json!({"requestId": "r"})).await.unwrap(), retried);
    rig.engine.archive_task(first.task()).await.unwrap();
    rig.delegate("1", json!({})).await.unwrap();
    assert_eq!([second.task(), rig.take().await.task()], [first.task(); 2]);
    assert_eq!(rig.tasks_of("1", "a").await[0]["archived"], false);
}

#[tokio::test]
async fn reassignment_is_new_work_and_revokes_the_old_which_no_late_page_brings_back() {
    let rig = Rig::developing(covering("p", json!({}))).await;
    let old = [assigned("1", "a")];
    rig.push_issues("p", &old).await;
    let first = rig.take().await;
    a_moment().await;
    assert_eq!(rig.push_issues("p", &[assigned("1", "b")]).await, 1);
    assert!(rig.receipt(first.command()).await.stop_requested.is_some());
    assert!(rig.try_call(&first, "read_work", json!({})).await.is_err());
    let second = rig.take().await;
    assert_ne!(first.task(), second.task());
    rig.report(&first, json!({"state": "cancelled"})).await;

    assert_eq!(rig.push_issues("p", &old).await, 0);
    assert!(rig.receipt(second.command()).await.stop_requested.is_none());
    assert_eq!(refusal(rig.delegate("1", json!({"assignmentId": "a"})).await), Conflict);
    let old_work = json!({"workId": rig.tasks_of("1", "a").await[0]["workId"]});
    api::run_work(&rig.engine, typed(old_work)).await.ok();
    rig.assert_idle().await;
}

#[tokio::test]
async fn nothing_launches_once_the_issue_or_the_permission_has_gone() {
    let unassigned = json!({"id": "1", "title": "Issue 1"});
    let changes = [
        (project("p"), Some(unassigned.clone())),
        (project("p"), Some(with(assigned("1", "a"), json!({"deleted": true, "revision": 1})))),
        (project("p"), Some(with(assigned("1", "a"), json!({"archived": true, "revision": 1})))),
        (with(project("p"), json!({"permissions": {"read": true}})), None),
        (with(project("p"), json!({"archived": true})), None),
    ];
    for (project, issue) in changes {
        let rig = Rig::developing(covering("p", json!({}))).await;
        rig.push_issues("p", &[assigned("1", "a")]).await;
        let task = until("its task", async || rig.tasks_of("1", "a").await.get(0).cloned()).await["taskId"].take();
        rig.save_project(project).await;
        rig.push_issues("p", issue.as_slice()).await;
        rig.assert_idle().await;
        let commands = rig.engine.commands(typed(json!({"taskId": task}))).await.unwrap().items;
        assert_eq!(commands.iter().map(|it| it.state).collect::<Vec<_>>(), [CommandState::Cancelled]);
    }
}

#[tokio::test]
async fn work_has_only_its_projects_memories_and_loses_its_tools_with_the_permission() {
    let rig = Rig::developing(covering("*", json!({}))).await;
    for id in ["p", "q"] {
        rig.remember(json!({"type": "project", "projectId": id}), &format!("about-{id}")).await;
    }
    rig.push_issues("p", &[assigned("1", "a")]).await;
    let job = rig.take().await;
    assert!(job.prompt().contains("about-p") && !job.prompt().contains("about-q"));
    rig.save_project(with(project("p"), json!({"permissions": {}}))).await;
    assert_eq!(refusal(rig.try_call(&job, "search_memories", json!({})).await), PermissionDenied);
    assert_eq!(refusal(api::project(&rig.engine, typed(json!({"projectId": "p"}))).await), NotFound);
}

#[tokio::test]
async fn only_the_host_pushes_and_a_bad_page_or_an_old_revision_changes_nothing() {
    let rig = Rig::developing(covering("p", json!({}))).await;
    let user = rig.engine.as_caller(Caller::User { owner: OwnerId(0), host_grant: false });
    assert_eq!(refusal(api::save_project(&user, typed(json!({"project": project("p")}))).await), PermissionDenied);
    let page = || typed(json!({"projectId": "p", "issues": [assigned("1", "a"), assigned("", "a")]}));
    assert_eq!(refusal(api::push_issues(&user, page()).await), PermissionDenied);
    assert!(api::push_issues(&rig.engine, page()).await.unwrap_err().message.contains("issues[1].id"));
    assert_eq!(rig.events().await.len(), 0);

    rig.save_project(with(project("p"), json!({"revision": 5, "permissions": {"read": true}}))).await;
    assert_eq!(rig.save_project(project("p")).await["permissions"]["execute"], false);
}

#[tokio::test]
async fn enabling_a_project_needs_a_stand_in_and_disabling_it_leaves_the_rest() {
    let (rig, named) = (Rig::new(LONG).await, || typed(json!({"projectId": "p"})));
    rig.save_project(project("p")).await;
    assert_eq!(refusal(api::enable_project(&rig.engine, named()).await), SetupRequired);
    let paused = with(stand_in("dev", &[channel("desk", true)]), json!({"enabled": false}));
    rig.edit(|settings| settings["roles"] = json!([paused])).await;
    let enabled = api::enable_project(&rig.engine, named()).await.unwrap();
    assert_eq!(api::enable_project(&rig.engine, named()).await.unwrap(), enabled);
    assert_eq!(rig.push_issues("p", &[assigned("1", "a")]).await, 1);

    api::disable_project(&rig.engine, named()).await.unwrap();
    assert_eq!(rig.push_issues("p", &[assigned("2", "a")]).await, 0);
    rig.assert_idle().await;
    assert_eq!(rig.try_push("desk", &[event("e1")]).await.unwrap()["stored"], 1);
}

#[tokio::test]
async fn an_assignment_shares_its_work_with_no_other_event_and_never_leaves_it() {
    let rig = Rig::developing(covering("p", json!({"policy": {"immediate": false}}))).await;
    rig.push_issues("p", &[assigned("1", "a"), assigned("2", "a")]).await;
    rig.check().await;
    let batch = rig.take().await;
    let call = async |tool, more| rig.try_call(&batch, tool, with(json!({"instructions": "Do it."}), more)).await;
    assert_eq!(refusal(call("create_task", json!({})).await), BadRequest);
    let work = call("create_task", json!({"recordIds": ["1/a"]})).await.unwrap()["workId"].take();
    assert_eq!(refusal(call("continue_task", json!({"workId": work})).await), BadRequest);
    let other = call("create_task", json!({})).await.unwrap()["workId"].take();
    for _ in 0..2 {
        rig.settle(&rig.take().await, "Fixed.").await;
    }
    for target in [Value::Null, other] {
        let request = typed(json!({"workId": work, "targetWorkId": target}));
        assert_eq!(refusal(api::organize(&rig.engine, request).await), BadRequest);
    }
}

#[tokio::test]
async fn an_issue_that_the_user_took_stays_theirs_until_the_host_says_otherwise() {
    let rig = Rig::developing(covering("p", json!({}))).await;
    let unassigned = [json!({"id": "1", "title": "Nobody's"})];
    rig.push_issues("p", &unassigned).await;
    rig.delegate("1", json!({"assignmentId": "mine"})).await.unwrap();
    let (job, echoed) = (rig.take().await, [assigned("1", "mine")]);
    for (page, is_revoked) in [(&unassigned, false), (&echoed, false), (&unassigned, true)] {
        rig.push_issues("p", page).await;
        assert_eq!(rig.receipt(job.command()).await.stop_requested.is_some(), is_revoked);
    }
    rig.push_issues("p", &echoed).await;
    assert_eq!(refusal(rig.delegate("1", json!({"assignmentId": "mine"})).await), Conflict, "that page came late");
}

#[tokio::test]
async fn waiting_assignments_outlast_a_change_of_the_connection_that_covers_them() {
    for policy in [json!({"immediate": true}), json!({"immediate": false})] {
        let rig = Rig::developing(covering("p", json!({"policy": policy}))).await;
        rig.push_issues("p", &[assigned("1", "a")]).await;
        a_moment().await;
        for id in ["*", "p"] {
            rig.edit(|settings| settings["roles"][0]["connections"] = json!([covering(id, json!({"policy": policy}))]))
                .await;
        }
        rig.check().await;
        assert_eq!(rig.take().await.ids(), ["1/a"]);
    }
}

#[tokio::test]
async fn a_project_that_is_lost_takes_only_its_own_assignments_out_of_a_window() {
    let rig = Rig::developing(covering("*", json!({"policy": {"immediate": false}}))).await;
    for id in ["p", "q"] {
        rig.push_issues(id, &[assigned(id, "a")]).await;
    }
    rig.save_project(with(project("p"), json!({"archived": true}))).await;
    rig.check().await;
    assert_eq!(rig.take().await.ids(), ["q/a"]);
}
