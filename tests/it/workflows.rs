//! Workflows over HTTP, with the test as the worker that has their body.

use serde_json::{Value, json};

use crate::support::{Scratch, Server, assert_has, post, refusal_of, wait_for};

/// Calls as the holder of one token.
#[derive(Clone, Copy)]
struct Client<'a>(&'a Server, &'a str);

impl Client<'_> {
    fn call(self, method: &str, params: Value) -> Value {
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": format!("runtime.{method}"), "params": params });
        let body = body.to_string();
        let headers = format!("Authorization: Bearer {}\r\nContent-Length: {}\r\n", self.1, body.len());
        serde_json::from_str(&post(&self.0.endpoint, &headers, &body).1).unwrap()
    }

    #[track_caller]
    fn result(self, method: &str, params: Value) -> Value {
        let mut response = self.call(method, params);
        assert_eq!(response["error"], Value::Null);
        response["result"].take()
    }

    fn start(self, id: &str) -> Value {
        self.result("workflows.start", json!({ "workflowId": id, "runtime": "worker:body", "input": { "n": 1 } }))
    }

    fn get(self, id: &str) -> Value {
        self.result("workflows.get", json!({ "workflowId": id }))
    }

    fn halted(self, id: &str) -> Value {
        self.result("workflows.get", json!({ "workflowId": id, "waitMs": 60_000 }))
    }

    fn report(self, attempt: &Value, mut report: Value) {
        report["attempt"] = attempt.clone();
        assert_eq!(self.result("workers.report", json!({ "reports": [report] }))["results"][0]["accepted"], true);
    }

    fn poll(self, name: &str) -> Value {
        let poll = json!({ "runtime": format!("worker:{name}"), "waitMs": 60_000 });
        self.result("workers.poll", poll)["commands"][0].take()
    }

    /// Begins the next command of that worker, and gives its attempt.
    fn take(self, name: &str) -> Value {
        let attempt = self.poll(name)["attempt"].take();
        self.report(&attempt, json!({ "state": "started" }));
        attempt
    }

    fn try_advance(self, attempt: &Value, round: u64, mut params: Value) -> Value {
        (params["attempt"], params["round"]) = (attempt.clone(), round.into());
        self.call("workflows.advance", params)
    }

    #[track_caller]
    fn advance(self, attempt: &Value, round: u64, params: Value) -> Value {
        let mut response = self.try_advance(attempt, round, params);
        assert_eq!(response["error"], Value::Null);
        response["result"]["outcome"].take()
    }

    /// Begins one operation in a new pass, and gives its outcome if that comes before the pass is over.
    fn pass(self, name: &str, operation: &Value) -> Option<(Value, Value)> {
        let attempt = self.take(name);
        let outcome = self.advance(&attempt, 0, json!({ "operations": [operation] }));
        if outcome.is_null() {
            self.report(&attempt, json!({ "state": "settled" }));
        }
        (!outcome.is_null()).then_some((attempt, outcome))
    }

    /// Runs passes until that operation has an outcome.
    fn outcome_of(self, operation: &Value) -> (Value, Value) {
        wait_for("an outcome", || self.pass("body", operation))
    }

    fn end(self, attempt: &Value, round: u64, end: Value) {
        assert_eq!(self.advance(attempt, round, json!({ "end": end })), Value::Null);
        self.report(attempt, json!({ "state": "settled" }));
    }
}

fn owner(server: &Server) -> Client<'_> {
    Client(server, &server.endpoint.token)
}

fn token(server: &Server, caller: Value) -> String {
    server.result("runtime.tokens.create", json!({ "caller": caller }))["token"].as_str().unwrap().into()
}

fn worker_token(server: &Server, name: &str) -> String {
    token(server, json!({ "role": "worker", "runtimes": [format!("worker:{name}")], "userIds": [0] }))
}

fn operation(name: &str, action: Value) -> Value {
    json!({ "name": name, "action": action })
}

fn job() -> Value {
    operation("job", json!({ "step": { "runtime": "worker:job", "input": 1 } }))
}

fn script(scratch: &Scratch) -> Value {
    let input = scratch.command("unused", "echo ran >> ran").input;
    operation("script", json!({ "step": { "runtime": "process", "input": input } }))
}

#[test]
fn a_workers_body_runs_a_program_once_though_the_server_is_killed_under_it() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    assert_eq!(owner(&server).start("w")["state"], "running");
    let (cut_off, first) = owner(&server).outcome_of(&script(&scratch));
    assert_eq!((&first["operation"], &first["state"]), (&json!(0), &json!("settled")));
    server.kill();

    let server = scratch.serve();
    let client = owner(&server);
    assert_has(&refusal_of(&client.try_advance(&cut_off, 1, json!({})), "conflict"), "interrupted");
    client.report(&cut_off, json!({ "state": "failed", "error": { "code": "interrupted", "message": "lost" } }));
    client.result("workflows.signal", json!({ "workflowId": "w", "name": "go", "value": 7 }));
    let (attempt, again) = client.outcome_of(&script(&scratch));
    assert_eq!(again, first);
    refusal_of(&client.try_advance(&cut_off, 0, json!({ "end": { "returned": "stale" } })), "stale_attempt");
    let signal = client.advance(&attempt, 1, json!({ "signals": ["go"] }));
    assert_eq!(signal, json!({ "signal": "go", "state": "settled", "result": 7 }));
    client.end(&attempt, 2, json!({ "returned": "done" }));

    assert_eq!(client.start("w")["result"], "done");
    assert_eq!(scratch.read("ran"), "ran\n");
    assert_eq!(client.result("workflows.list", json!({ "state": "settled" }))["items"], json!([client.get("w")]));
    assert_eq!(client.result("workflows.steps", json!({ "workflowId": "w" }))["items"][0]["taskId"], "step:w/script");
    let machine = client.result("machines.get", json!({ "kind": "workflow", "id": client.get("w")["machineId"] }));
    assert_has(machine["diagram"].as_str().unwrap(), "running --> settled");
}

#[test]
fn a_pass_is_given_its_input_and_says_no_more_once_it_has_left() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let client = owner(&server);
    client.start("w");
    let delivery = client.poll("body");
    assert_eq!(delivery["context"], json!({ "workflowId": "w", "input": { "n": 1 }, "isBlank": true }));
    let attempt = &delivery["attempt"];
    client.report(attempt, json!({ "state": "started" }));
    assert_eq!(client.advance(attempt, 0, json!({ "signals": ["go"] })), Value::Null);
    for late in [json!({ "operations": [job()] }), json!({ "end": { "returned": 1 } })] {
        assert_eq!(client.advance(attempt, 0, late), Value::Null);
    }
    assert_eq!(client.get("w")["waitingOn"], json!(["signal go"]));
    assert_eq!(client.result("workflows.steps", json!({ "workflowId": "w" }))["items"], json!([]));
}

#[test]
fn an_attempt_reaches_its_workflow_only_between_its_start_and_its_end() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let client = owner(&server);
    client.start("w");
    let attempt = client.poll("body")["attempt"].take();
    let listens = json!({ "signals": ["pin"] });
    refusal_of(&client.try_advance(&attempt, 0, listens.clone()), "not_started");
    client.report(&attempt, json!({ "state": "started" }));
    assert_eq!(client.advance(&attempt, 0, listens.clone()), Value::Null);
    client.report(&attempt, json!({ "state": "settled" }));
    client.result("workflows.signal", json!({ "workflowId": "w", "name": "pin", "value": "1234" }));
    refusal_of(&client.try_advance(&attempt, 0, listens), "stale_attempt");
}

#[test]
fn a_steps_worker_cannot_pose_as_the_body_and_read_its_signals() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let (client, secret) = (owner(&server), worker_token(&server, "job"));
    client.start("w");
    client.result("workflows.signal", json!({ "workflowId": "w", "name": "pin", "value": "1234" }));
    assert_eq!(client.pass("body", &job()), None);
    let stepper = Client(&server, &secret);
    let response = stepper.try_advance(&stepper.take("job"), 0, json!({ "signals": ["pin"] }));
    assert_has(&refusal_of(&response, "bad_request"), "not a pass");
}

#[test]
fn a_step_that_asks_goes_on_with_its_answer_and_a_cancel_withdraws_a_late_question() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let client = owner(&server);
    let asks = json!({ "state": "awaiting_user", "questions": [{ "id": "q", "prompt": "Sure?" }] });
    client.start("w");
    assert_eq!(client.pass("body", &job()), None);
    client.report(&client.take("job"), asks.clone());
    let answer = json!({ "commandId": "step", "questionId": "q", "value": true });
    client.result("tasks.send", json!({ "taskId": "step:w/job", "commandId": "yes", "answer": answer }));
    client.report(&client.take("job"), json!({ "state": "settled", "result": 42 }));
    let (attempt, outcome) = client.outcome_of(&job());
    assert_eq!(outcome["result"], 42);
    client.end(&attempt, 1, json!({ "returned": null }));

    client.start("x");
    assert_eq!(client.pass("body", &job()), None);
    let step = client.take("job");
    client.result("workflows.cancel", json!({ "workflowId": "x" }));
    wait_for("the step to be told", || {
        let reports = json!({ "reports": [{ "attempt": step, "state": "started" }] });
        (client.result("workers.report", reports)["results"][0]["cancel"] == true).then_some(())
    });
    client.report(&step, asks);
    assert_eq!(client.halted("x")["state"], "cancelled");
    assert_eq!(client.result("questions.list", json!({}))["items"], json!([]));
}

#[test]
fn a_worker_that_is_no_body_stalls_the_workflow_until_it_is_resumed() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let client = owner(&server);
    client.start("w");
    client.report(&client.take("body"), json!({ "state": "settled", "result": 1 }));
    assert_eq!(client.halted("w")["error"]["code"], "not_a_workflow");
    assert_eq!(client.result("workflows.resume", json!({ "workflowId": "w" }))["state"], "running");
    client.end(&client.take("body"), 0, json!({ "failed": { "code": "no", "message": "it will not" } }));
    assert_eq!(client.halted("w")["error"], json!({ "code": "no", "message": "it will not" }));
}

#[test]
fn a_worker_tokens_body_cannot_run_programs_though_the_device_owner_started_it() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let (client, secret) = (owner(&server), worker_token(&server, "body"));
    let worker = Client(&server, &secret);
    let is_denied = |id: &str| {
        let receipt = client.halted(id);
        assert_eq!((&receipt["state"], &receipt["error"]["code"]), (&json!("stalled"), &json!("permission_denied")));
    };
    let mut undone = job();
    undone["action"]["step"]["undo"] = json!({ "runtime": "process" });
    for (id, operation) in [("step", script(&scratch)), ("undo", undone)] {
        client.start(id);
        assert_eq!(worker.pass("body", &operation), None);
        is_denied(id);
    }

    client.start("parent");
    worker.pass("body", &operation("child", json!({ "child": { "runtime": "worker:trusted", "input": null } })));
    assert_eq!(client.pass("trusted", &script(&scratch)), None);
    is_denied("parent/child");
    assert_eq!(scratch.read("ran"), "");
}

#[test]
fn a_pass_has_the_authority_of_each_call_and_not_of_its_first() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let (client, secret) = (owner(&server), worker_token(&server, "body"));
    client.start("w");
    client.result("workflows.signal", json!({ "workflowId": "w", "name": "go" }));
    let attempt = client.take("body");
    assert_eq!(client.advance(&attempt, 0, json!({ "signals": ["go"] }))["signal"], "go");
    let response = Client(&server, &secret).try_advance(&attempt, 1, json!({ "operations": [script(&scratch)] }));
    refusal_of(&response, "conflict");
    assert_eq!(client.result("workflows.steps", json!({ "workflowId": "w" }))["items"], json!([]));
}

#[test]
fn each_token_reaches_only_its_own_side_of_a_workflow() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let client = owner(&server);
    client.start("w");
    let attempt = client.take("body");
    let (user, reader) = (json!({ "role": "user", "userId": 7 }), json!({ "role": "reader", "userId": 0 }));
    let (user, reader, worker) = (token(&server, user), token(&server, reader), worker_token(&server, "other"));
    for (secret, code) in [(&user, "not_found"), (&reader, "permission_denied"), (&worker, "permission_denied")] {
        let stranger = Client(&server, secret);
        for method in ["workflows.cancel", "workflows.resume"] {
            refusal_of(&stranger.call(method, json!({ "workflowId": "w" })), code);
        }
        refusal_of(&stranger.call("workflows.signal", json!({ "workflowId": "w", "name": "go" })), code);
        refusal_of(&stranger.try_advance(&attempt, 0, json!({ "end": { "returned": 1 } })), "permission_denied");
    }
    assert_eq!(Client(&server, &reader).get("w")["state"], "running");
    refusal_of(&Client(&server, &worker).call("workflows.list", json!({})), "permission_denied");

    // Nor does a trusted body lend its grant to a user who has none.
    Client(&server, &user).start("theirs");
    assert_eq!(client.pass("body", &script(&scratch)), None);
    assert_eq!(Client(&server, &user).halted("theirs")["error"]["code"], "permission_denied");
}

#[test]
fn bad_parameters_are_refused_by_name() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let client = owner(&server);
    client.start("w");
    let attempt = client.take("body");
    let start = |id: &str, runtime: &str, input: Value| json!({ "workflowId": id, "runtime": runtime, "input": input });
    let leap = [operation("a", json!({ "leap": {} }))];
    for (method, params, code, part) in [
        ("start", start("", "worker:body", json!(1)), "bad_request", "workflowId"),
        ("start", start(&"x".repeat(257), "worker:body", json!(1)), "too_large", "workflowId"),
        ("start", start("x", "process", json!(1)), "bad_request", "worker:NAME"),
        ("start", start("x", "workflow:absent", json!(1)), "unknown_runtime", "workflow:absent"),
        ("start", start("x", "worker:body", json!("x".repeat(1 << 20))), "too_large", "input"),
        ("start", start("w", "worker:body", json!(2)), "conflict", "other input"),
        ("start", json!({ "workflowId": "x", "runtime": "worker:body" }), "bad_request", "input"),
        ("get", json!({ "workflowId": "x" }), "not_found", "\"x\""),
        ("get", json!({ "workflowId": "w", "wait": 1 }), "bad_request", "wait"),
        ("list", json!({ "state": "asleep" }), "bad_request", "state"),
        ("list", json!({ "limit": 0 }), "bad_request", "limit"),
        ("steps", json!({ "workflowId": "w", "cursor": "?" }), "bad_request", "cursor"),
        ("signal", json!({ "workflowId": "w", "name": "" }), "bad_request", "name"),
        ("signal", json!({ "workflowId": "w", "name": "a", "requestId": "" }), "bad_request", "requestId"),
        ("signal", json!({ "workflowId": "w", "name": "a", "value": "x".repeat(1 << 20) }), "too_large", "value"),
        ("cancel", json!({ "workflowId": "" }), "bad_request", "is empty"),
        ("advance", json!({ "attempt": "made up", "round": 0 }), "stale_attempt", "attempt"),
        ("advance", json!({ "attempt": attempt, "round": u64::MAX }), "conflict", "round"),
        ("advance", json!({ "attempt": attempt, "round": 0, "operations": leap }), "bad_request", "leap"),
    ] {
        assert_has(&refusal_of(&client.call(&format!("workflows.{method}"), params), code), part);
    }
    assert_eq!(client.result("workflows.list", json!({}))["items"].as_array().unwrap().len(), 1);
    assert_eq!(client.get("w")["state"], "running");
}

#[test]
fn a_cancelled_pass_whose_worker_has_gone_leaves_nothing_to_resolve() {
    let scratch = Scratch::new();
    scratch.configure("worker_lease = '2s'");
    let server = scratch.serve();
    let client = owner(&server);
    client.start("w");
    client.take("body");
    client.result("workflows.cancel", json!({ "workflowId": "w" }));
    let pass = json!({ "taskId": "workflow:w", "commandId": "pass-1", "waitMs": 60_000 });
    assert_eq!(client.result("tasks.commands.get", pass)["state"], "cancelled");
}

#[test]
fn an_abandoned_step_that_ends_after_its_workflow_was_pruned_stops_nothing() {
    let scratch = Scratch::new();
    scratch.configure("worker_lease = '2s'");
    let server = scratch.serve();
    let client = owner(&server);
    client.start("w");
    let pass = client.take("body");
    client.advance(&pass, 0, json!({ "operations": [job()], "end": { "returned": 1 } }));
    client.report(&pass, json!({ "state": "settled" }));
    let attempt = client.take("job");
    client.result("workflows.cancel", json!({ "workflowId": "w" }));
    assert_eq!(client.halted("w")["state"], "recovery_required");
    scratch.cli(&["resolve", "step", "--task", "step:w/job", "--abandon"]).exits(0);
    assert_eq!(client.halted("w")["state"], "cancelled");
    client.result("store.prune", json!({ "olderThanMs": 0 }));
    assert_eq!(client.get("w")["erased"], true);
    let late = client.result("workers.report", json!({ "reports": [{ "attempt": attempt, "state": "settled" }] }));
    assert_eq!(late["results"][0]["code"], "stale_attempt");
    client.result("store.verify", json!({}));
}

#[test]
fn a_steps_task_is_found_by_its_id_and_not_listed() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let client = owner(&server);
    client.start("w");
    client.pass("body", &job());
    assert_eq!(client.result("tasks.list", json!({}))["items"], json!([]));
    assert_eq!(client.result("tasks.get", json!({ "taskId": "step:w/job" }))["runtime"], "worker:job");
    assert_eq!(client.result("tasks.archive", json!({ "taskId": "step:w/job" }))["status"], "archived");
    client.result("store.verify", json!({}));
}

#[test]
fn a_mistyped_secret_of_a_step_is_not_quoted_back() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let step =
        operation("job", json!({ "step": { "runtime": "worker:job", "input": 1, "secrets": { "pin": 90210 } } }));
    let response = owner(&server).try_advance(&json!("any"), 0, json!({ "operations": [step] }));
    assert!(!refusal_of(&response, "bad_request").contains("90210"), "{response}");
}
