//! GitHub's API, as its OpenAPI description has it. Replies leave out most fields that the provider does not use.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::{
    Request, Response, http_date,
    world::{ANN, Check, Deed, OWNER, Person, Record, Thread, World, iso, parse, sha},
};

pub fn answer(world: &mut World, request: &Request) -> Response {
    let path: Vec<_> = request.url.path_segments().unwrap().collect();
    let response = match path[..] {
        ["user"] => Some(Response::json(200, user(OWNER))),
        ["user", "repos"] => {
            let others = (0..150).map(|n| json!({"id": 1000 + n, "full_name": format!("aardvark/r{n}")}));
            Some(list(request, others.chain([repository(world)]).collect()))
        }
        ["notifications"] => return notifications(world, request),
        ["repositories", id, ref rest @ ..] if id == world.id.to_string() => within(world, request, rest),
        ["repos", owner, name, ref rest @ ..] => match format!("{owner}/{name}") {
            name if name == world.name => within(world, request, rest),
            name if Some(&name) == world.former_name.as_ref() => {
                let mut moved = request.url.clone();
                moved.set_path(format!("/repositories/{}/{}", world.id, rest.join("/")).trim_end_matches('/'));
                let status = if request.method == "GET" { 301 } else { 307 };
                Some(Response::error(status, "Moved Permanently").with("location", moved))
            }
            _ => None,
        },
        _ => None,
    };
    let response = response.unwrap_or_else(|| Response::error(404, "Not Found"));
    let tag = format!("W/\"{}\"", blake3::hash(response.body.as_bytes()));
    if response.status == 200 { response.with("etag", tag) } else { response }
}

fn within(world: &mut World, request: &Request, path: &[&str]) -> Option<Response> {
    if let ("POST", ["issues", number, "comments"]) = (request.method.as_str(), path) {
        let number = number.parse().ok()?;
        world.act(number, OWNER, Deed::Comment(request.body["body"].as_str()?.into()));
        return Some(Response::json(201, comment(world.thread(number).records.last()?)?));
    }
    let find = |number: &str| world.threads.iter().find(|thread| thread.number.to_string() == number);
    let records = |number, show: fn(&Record) -> Option<Value>| {
        Some(list(request, find(number)?.records.iter().filter_map(show).collect()))
    };
    let checks = |sha, status, field: &str, show: fn(&Check) -> Value| {
        let checks = world.checks.iter().filter(|check| check.sha == sha && check.status == status);
        let mut response = list(request, checks.map(show).collect());
        response.body = format!(r#"{{"{field}": {}}}"#, response.body);
        Some(response)
    };
    match *path {
        [] => Some(Response::json(200, repository(world))),
        ["notifications"] => Some(notifications(world, request)),
        [kind @ ("issues" | "pulls")] => {
            let since = request.get("since").map_or(0, |since| parse(&since) / 1000);
            let mut threads: Vec<_> = world.threads.iter().filter(|thread| thread.updated / 1000 > since).collect();
            threads.retain(|thread| request.is("state", "all") || thread.state == "open");
            threads.retain(|thread| kind == "issues" || thread.head.is_some());
            let time = |thread: &Thread| if request.is("sort", "updated") { thread.updated } else { thread.created };
            threads.sort_by_key(|thread| Reverse(time(thread) / 1000));
            if request.is("direction", "asc") {
                threads.reverse();
            }
            Some(list(request, threads.into_iter().filter_map(if kind == "issues" { issue } else { pull }).collect()))
        }
        ["issues", number] => Some(Response::json(200, issue(find(number)?)?)),
        ["pulls", number] => Some(Response::json(200, pull(find(number)?)?)),
        ["issues", number, "timeline"] => Some(list(request, find(number)?.records.iter().flat_map(entries).collect())),
        ["issues", number, "comments"] => records(number, comment),
        ["pulls", number, "comments"] => records(number, line_comment),
        ["pulls", number, "reviews"] => records(number, review),
        ["commits", sha, "check-runs"] => checks(sha, false, "check_runs", check_run),
        ["commits", sha, "status"] => checks(sha, true, "statuses", status),
        _ => None,
    }
}

fn list(request: &Request, items: Vec<Value>) -> Response {
    let (items, next) = request.page(items, 30, if request.ends("notifications") { 50 } else { 100 });
    let response = Response::json(200, items.into());
    match next {
        Some((_, next)) => response.with("link", format!(r#"<{}>; rel="first", <{next}>; rel="next""#, request.url)),
        None => response,
    }
}

fn notifications(world: &World, request: &Request) -> Response {
    let since = request.get("since").map_or(0, |since| parse(&since) / 1000);
    let mut threads = Vec::new();
    let mut items = Vec::new();
    for notice in world.inbox.iter().rev().filter(|notice| notice.at / 1000 > since) {
        if threads.contains(&notice.number) || notice.done && !request.is("all", "true") {
            continue;
        }
        threads.push(notice.number);
        let is_pull = world.threads.iter().any(|thread| thread.number == notice.number && thread.head.is_some());
        let (kind, list) = if is_pull { ("PullRequest", "pulls") } else { ("Issue", "issues") };
        let url = format!("https://api.github.example/repos/{}/{list}/{}", world.name, notice.number);
        items.push(json!({
            "id": notice.number.to_string(), "reason": "mention", "unread": !notice.done, "updated_at": time(notice.at),
            "repository": repository(world), "subject": {"title": "A thread", "type": kind, "url": url},
        }));
    }
    let modified = http_date(world.inbox.last().map_or(0, |notice| notice.at));
    list(request, items).with("last-modified", modified).with("x-poll-interval", 60)
}

fn time(ms: u64) -> String {
    format!("{}Z", &iso(ms)[..19])
}

fn user((id, login): Person) -> Value {
    json!({"id": id, "login": login})
}

fn repository(world: &World) -> Value {
    json!({"id": world.id, "name": world.name.rsplit('/').next(), "full_name": world.name})
}

fn common(thread: &Thread) -> Value {
    json!({
        "number": thread.number, "title": thread.title, "body": thread.body, "user": user(ANN),
        "state": if thread.state == "open" { "open" } else { "closed" }, "labels": [{"name": "bug"}],
        "html_url": format!("https://github.example/acme/app/issues/{}", thread.number),
        "created_at": time(thread.created), "updated_at": time(thread.updated),
    })
}

fn issue(thread: &Thread) -> Option<Value> {
    let mut issue = common(thread);
    if thread.head.is_some() {
        issue["pull_request"] = json!({"url": "https://api.github.example/pull"});
    }
    Some(issue)
}

fn pull(thread: &Thread) -> Option<Value> {
    let mut pull = common(thread);
    pull["head"] = json!({"ref": "topic", "sha": thread.head.as_ref()?});
    pull["base"] = json!({"ref": "main", "sha": sha(0)});
    pull["draft"] = false.into();
    pull["merged_at"] = (thread.state == "merged").then(|| time(thread.updated)).into();
    Some(pull)
}

fn written(record: &Record, body: &str) -> Value {
    json!({"id": record.id, "user": user(record.by), "body": body, "html_url": "https://github.example/comment"})
}

fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

fn dated(record: &Record, body: &str) -> Value {
    with(written(record, body), json!({"created_at": time(record.created), "updated_at": time(record.updated)}))
}

fn comment(record: &Record) -> Option<Value> {
    let Deed::Comment(body) = &record.deed else { return None };
    Some(dated(record, body))
}

fn line_comment(record: &Record) -> Option<Value> {
    let Deed::LineComment(body) = &record.deed else { return None };
    Some(with(dated(record, body), json!({"path": "src/lib.rs", "pull_request_review_id": record.id})))
}

fn review(record: &Record) -> Option<Value> {
    let state = match record.deed {
        Deed::Approve => "APPROVED",
        Deed::LineComment(_) => "COMMENTED",
        _ => return None,
    };
    Some(with(written(record, ""), json!({"state": state, "submitted_at": time(record.created)})))
}

fn entries(record: &Record) -> Vec<Value> {
    let event =
        |name, id: u64| json!({"event": name, "id": id, "actor": user(record.by), "created_at": time(record.created)});
    let plain = |name| event(name, record.id);
    match &record.deed {
        Deed::Comment(_) => vec![with(plain("commented"), comment(record).unwrap())],
        Deed::Approve | Deed::LineComment(_) => vec![with(review(record).unwrap(), json!({"event": "reviewed"}))],
        Deed::Retitle(title) => vec![with(plain("renamed"), json!({"rename": {"from": "Before", "to": title}}))],
        Deed::Push(sha) => vec![json!({"event": "committed", "sha": sha, "committer": {"date": time(record.created)}})],
        Deed::Close => vec![plain("closed")],
        Deed::Reopen => vec![plain("reopened")],
        Deed::Merge => vec![plain("merged"), event("closed", record.id + 1_000_000)],
        Deed::Label => vec![with(plain("labeled"), json!({"label": {"name": "bug", "color": "ff0000"}}))],
        Deed::Describe(_) | Deed::InternalComment(_) => vec![],
    }
}

fn check_run(check: &Check) -> Value {
    json!({
        "id": check.id, "name": "tests", "head_sha": check.sha, "status": "completed", "completed_at": time(check.at),
        "conclusion": if check.failed { "failure" } else { "success" }, "html_url": null, "output": {"summary": null},
    })
}

fn status(check: &Check) -> Value {
    let state = if check.failed { "error" } else { "success" };
    json!({"id": check.id, "context": "tests", "state": state, "description": null, "updated_at": time(check.at)})
}
