//! GitLab's API, as its documentation has it. Replies leave out most fields that the provider does not use.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::{
    Request, Response,
    world::{ANN, Check, Deed, OWNER, Person, Record, Thread, World, iso, parse},
};

pub fn answer(world: &mut World, request: &Request) -> Response {
    let path: Vec<_> = request.url.path_segments().unwrap().collect();
    let response = match path[..] {
        ["api", "v4", "user"] => Some(Response::json(200, user(OWNER))),
        ["api", "v4", "todos"] => Some(todos(world, request)),
        ["api", "v4", "projects"] => {
            let others = (0..150).map(|n| json!({"id": 1000 + n, "path_with_namespace": format!("aardvark/r{n}")}));
            let words = request.get("search").unwrap_or_default().to_lowercase();
            let found = |project: &Value| project["path_with_namespace"].as_str().unwrap().contains(&words);
            Some(list(request, others.chain([project(world)]).filter(found).collect()))
        }
        ["api", "v4", "projects", id, ref rest @ ..] => match id.replace("%2F", "/") {
            id if id == world.name || id == world.id.to_string() => within(world, request, rest),
            id if Some(&id) != world.former_name.as_ref() => None,
            _ if request.method != "GET" => {
                Some(Response::error(405, "Non GET methods are not allowed for moved projects"))
            }
            _ => Some(Response::error(301, "Moved").with("location", format!("/api/v4/projects/{}", world.id))),
        },
        _ => None,
    };
    response.unwrap_or_else(|| Response::error(404, "404 Not Found"))
}

fn within(world: &mut World, request: &Request, path: &[&str]) -> Option<Response> {
    let of_kind = |list: &str, thread: &Thread| list == if thread.head.is_some() { "merge_requests" } else { "issues" };
    let find = |list, iid: &str| world.threads.iter().find(|it| of_kind(list, it) && it.number.to_string() == iid);
    let on = |sha: &str| world.checks.iter().filter(|check| check.sha == sha).collect::<Vec<_>>();
    Some(match *path {
        [kind, iid, "notes"] if request.method == "POST" => {
            let (number, body) = (find(kind, iid)?.number, request.body["body"].as_str()?.to_owned());
            if body.replace('\r', "").lines().any(|line| line.trim_end().eq_ignore_ascii_case("/close")) {
                world.act(number, OWNER, Deed::Close);
            }
            let internal = request.body["internal"] == true;
            world.act(number, OWNER, if internal { Deed::InternalComment(body) } else { Deed::Comment(body) });
            Response::json(201, note(world.thread(number).records.last()?)?)
        }
        [] => Response::json(200, project(world)),
        [kind @ ("issues" | "merge_requests")] => {
            let after = request.get("updated_after").map_or(0, |after| parse(&after));
            let mut threads: Vec<_> =
                world.threads.iter().filter(|it| of_kind(kind, it) && it.updated >= after).collect();
            threads.retain(|thread| !request.is("state", "opened") || thread.state == "open");
            threads
                .sort_by_key(|it| Reverse(if request.is("order_by", "updated_at") { it.updated } else { it.created }));
            if request.is("sort", "asc") {
                threads.reverse();
            }
            list(request, threads.into_iter().map(issue).collect())
        }
        ["pipelines"] => list(request, on(&request.get("sha")?).into_iter().map(pipeline).collect()),
        ["pipelines", id, "jobs"] => {
            let failed = |check: &&Check| check.failed && pipeline(check)["id"].as_u64() == id.parse().ok();
            list(request, world.checks.iter().rfind(failed).into_iter().map(job).collect())
        }
        ["repository", "commits", sha, "statuses"] => list(request, on(sha).into_iter().map(job).collect()),
        [kind, iid] => {
            let thread = find(kind, iid)?;
            let mut shown = issue(thread);
            if let Some(head) = &thread.head {
                shown["head_pipeline"] = on(head).last().copied().map(pipeline).into();
            }
            Response::json(200, shown)
        }
        [kind, iid, "notes"] => {
            let mut records: Vec<_> = find(kind, iid)?.records.iter().collect();
            records.sort_by_key(|it| if request.is("order_by", "updated_at") { it.updated } else { it.created });
            if !request.is("sort", "asc") {
                records.reverse();
            }
            list(request, records.into_iter().filter_map(note).collect())
        }
        [kind, iid, "resource_state_events"] => {
            list(request, find(kind, iid)?.records.iter().filter_map(state).collect())
        }
        [kind @ "merge_requests", iid, "approvals"] => {
            let approvals = find(kind, iid)?.records.iter().filter(|record| record.deed == Deed::Approve);
            let by: Vec<_> = approvals.map(|record| json!({"user": user(record.by)})).collect();
            Response::json(200, json!({"approved": !by.is_empty(), "approvals_left": 0, "approved_by": by}))
        }
        _ => return None,
    })
}

/// With no totals, as above 10,000 rows, and with no `Link`, so that `x-next-page` has to do.
fn list(request: &Request, items: Vec<Value>) -> Response {
    let (items, next) = request.page(items, 20, 100);
    Response::json(200, items.into()).with("x-next-page", next.map(|(page, _)| page.to_string()).unwrap_or_default())
}

fn todos(world: &World, request: &Request) -> Response {
    let notices = world.inbox.iter().rev().filter(|notice| notice.done == request.is("state", "done"));
    let todos = notices.map(|notice| {
        let thread = world.threads.iter().find(|thread| thread.number == notice.number);
        let (is_request, updated) = thread.map_or((false, 0), |thread| (thread.head.is_some(), thread.updated));
        json!({
            "project": project(world), "action_name": "mentioned", "target": {"iid": notice.number, "updated_at": iso(updated)},
            "target_type": if is_request { "MergeRequest" } else { "Issue" }, "created_at": iso(notice.at),
        })
    });
    list(request, todos.collect())
}

fn user((id, username): Person) -> Value {
    json!({"id": id, "username": username, "name": "A Name"})
}

fn project(world: &World) -> Value {
    json!({"id": world.id, "name": "App", "path_with_namespace": world.name})
}

fn issue(thread: &Thread) -> Value {
    let mut issue = json!({
        "iid": thread.number, "title": thread.title, "description": thread.body, "author": user(ANN), "labels": ["bug"],
        "state": if thread.state == "open" { "opened" } else { thread.state },
        "web_url": format!("https://gitlab.example/acme/app/-/issues/{}", thread.number),
        "created_at": iso(thread.created), "updated_at": iso(thread.updated),
    });
    if let Some(head) = &thread.head {
        (issue["sha"], issue["source_branch"], issue["target_branch"]) = (json!(head), json!("topic"), json!("main"));
    }
    issue
}

fn note(record: &Record) -> Option<Value> {
    let (system, body) = match &record.deed {
        Deed::Comment(body) | Deed::InternalComment(body) | Deed::LineComment(body) => (false, body.clone()),
        Deed::Approve => (true, "approved this merge request".into()),
        Deed::Describe(_) => (true, "changed the description".into()),
        Deed::Retitle(title) => (true, format!("changed title from **Before** to **{title}**")),
        Deed::Push(sha) => (true, format!("added 1 commit\n\n<ul><li>{sha} - Work</li></ul>")),
        Deed::Close | Deed::Reopen | Deed::Merge | Deed::Label => return None,
    };
    let position = matches!(record.deed, Deed::LineComment(_)).then(|| json!({"new_path": "src/lib.rs"}));
    Some(json!({
        "id": record.id, "body": body, "author": user(record.by), "system": system, "position": position,
        "internal": matches!(record.deed, Deed::InternalComment(_)),
        "created_at": iso(record.created), "updated_at": iso(record.updated),
    }))
}

fn state(record: &Record) -> Option<Value> {
    let state = match record.deed {
        Deed::Close => "closed",
        Deed::Reopen => "reopened",
        Deed::Merge => "merged",
        _ => return None,
    };
    Some(json!({"id": record.id, "user": user(record.by), "state": state, "created_at": iso(record.created)}))
}

fn outcome(check: &Check) -> &'static str {
    if check.failed { "failed" } else { "success" }
}

/// A commit's checks are retries of one pipeline.
fn pipeline(check: &Check) -> Value {
    json!({
        "id": u64::from_str_radix(&check.sha, 16).unwrap(), "sha": check.sha, "status": outcome(check),
        "web_url": "https://gitlab.example/pipeline", "updated_at": iso(check.at),
    })
}

fn job(check: &Check) -> Value {
    json!({"id": check.id, "name": "tests", "status": outcome(check), "finished_at": iso(check.at)})
}
