//! JSON-RPC itself: the token, parameters, limits and discovery.

use quittance::{
    Engine, ErrorCode,
    rpc::{
        Client, Endpoint,
        methods::{self, Method, NoParams},
    },
};
use serde_json::{Value, json};

use crate::support::{Scratch, assert_has, post, refusal_of};

const CREATE: &str = "runtime.tasks.create";

/// A good command, with some parameters added or replaced.
fn command_with(changes: Value) -> Value {
    let mut command = json!({ "taskId": "t", "commandId": "c", "runtime": "process", "input": { "argv": ["true"] } });
    command.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    command
}

/// `runtime.tasks.create` with any parameters at all, for the typed client.
struct LooseCreate;

impl Method for LooseCreate {
    const NAME: &'static str = CREATE;
    const SUMMARY: &'static str = "";
    type Params = Value;
    type Output = Value;

    async fn call(_: Engine, _: Value) -> quittance::Result<Value> {
        unreachable!("only the client uses it")
    }
}

#[tokio::test]
async fn a_published_endpoint_is_private_and_lasts_until_it_is_dropped_or_replaced() {
    let scratch = Scratch::new();
    let engine = quittance::Engine::builder().open(scratch.data()).await.unwrap();
    let serve = async || quittance::rpc::Server::start(engine.clone(), ([127, 0, 0, 1], 0).into()).await.unwrap();
    let (old, new, file) = (serve().await, serve().await, scratch.data().join("endpoint.json"));
    let found = || quittance::rpc::Endpoint::published_in(scratch.data()).map(|endpoint| endpoint.url);

    let (replaced, published) = (old.publish(scratch.data()).unwrap(), new.publish(scratch.data()).unwrap());
    drop(replaced);
    assert_eq!((found().as_ref(), crate::support::mode_of(&file)), (Some(&new.endpoint().url), 0o600));
    let left_by_a_crash = std::fs::read(&file).unwrap();
    drop(published);
    assert!(!file.exists());
    std::fs::write(&file, left_by_a_crash).unwrap();
    assert_eq!(found(), None);
}

#[test]
fn without_the_token_http_gets_401_and_no_websocket_opens() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": CREATE, "params": command_with(json!({})) }).to_string();
    let token = &server.endpoint.token;
    for value in [None, Some("Bearer ".into()), Some(format!("Bearer {}", &token[1..])), Some(format!("Basic {token}"))]
    {
        let authorization = value.map_or(String::new(), |value| format!("Authorization: {value}\r\n"));
        let headers = format!("{authorization}Content-Length: {}\r\n", body.len());
        let (status, reply) = post(&server.endpoint, &headers, &body);
        assert_eq!(status, 401, "{authorization}");
        assert_has(&refusal_of(&serde_json::from_str(&reply).unwrap(), "permission_denied"), "endpoint.json");
    }
    let wrong = Endpoint { token: "wrong".into(), ..server.endpoint.clone() };
    assert_has(&server.rpc.block_on(Client::connect(&wrong)).err().unwrap().to_string(), "401");
    assert_eq!(server.result("runtime.tasks.list", "{}")["items"], json!([]));
}

#[test]
fn a_wrong_or_unknown_parameter_is_named_on_both_transports_and_changes_nothing() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    for (changes, named) in [
        (json!({ "timeout": 5 }), "timeout"),
        (json!({ "taskId": 5 }), "taskId"),
        (json!({ "commandId": "" }), "commandId"),
        (json!({ "runtime": null }), "runtime"),
        (json!({ "waitMs": -1 }), "waitMs"),
        (json!({ "timeoutMs": 0 }), "timeoutMs"),
        (json!({ "priority": 1.5 }), "priority"),
        (json!({ "notBefore": "tomorrow" }), "notBefore"),
        (json!({ "retry": { "maxAttempts": 0 } }), "retry.maxAttempts"),
        (json!({ "userId": -1 }), "userId"),
        (json!({ "userId": "7" }), "userId"),
        (json!({ "secrets": { "A=B": "c" } }), "secrets"),
        (json!({ "input": { "argv": [] } }), "input.argv"),
        (json!({ "input": { "argv": ["a\0b"] } }), "input.argv"),
        (json!({ "input": { "argv": ["true"], "shell": true } }), "input.shell"),
    ] {
        let command = command_with(changes);
        let message = server.refusal(CREATE, &command, "bad_request");
        assert_has(&message, named);
        let over_websocket = server.rpc.refusal::<LooseCreate>(&command);
        assert_eq!((over_websocket.code, over_websocket.message), (ErrorCode::BadRequest, message));
    }
    assert_has(&server.refusal(CREATE, r#"{"taskId":"t","runtime":"process"}"#, "bad_request"), "input");
    assert_has(&server.refusal(CREATE, r#"["t"]"#, "bad_request"), "by name");
    assert_has(&server.refusal(CREATE, command_with(json!({ "runtime": "ruby" })), "unknown_runtime"), "ruby");
    assert_eq!(server.result("runtime.tasks.list", "{}")["items"], json!([]));
}

#[test]
fn a_parameter_past_its_limit_is_too_large_and_names_the_limit() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let with_context = |context: Value| json!({ "input": { "argv": ["true"], "context": context } });
    let nested = |depth| with_context((0..depth).fold(json!(1), |inner, _| json!([inner])));
    for (changes, named, limit) in [
        (json!({ "taskId": "é".repeat(129) }), "taskId", "256"),
        (json!({ "commandId": "x".repeat(257) }), "commandId", "256"),
        (with_context("x".repeat(1 << 20).into()), "input", "1048576"),
        (nested(64), "input", "64"),
    ] {
        let message = server.refusal(CREATE, command_with(changes), "too_large");
        assert_has(&message, named);
        assert_has(&message, limit);
    }
    assert_has(&server.refusal("runtime.tasks.commands.list", r#"{"limit":1001}"#, "too_large"), "1000");
    let bottomless =
        format!(r#"{{"taskId":"t","runtime":"process","input":{}{}}}"#, "[".repeat(99_999), "]".repeat(99_999));
    server.refusal(CREATE, bottomless, "too_large");
    let headers = format!("Authorization: Bearer {}\r\nContent-Length: {}\r\n", server.endpoint.token, 17 << 20);
    let (status, reply) = post(&server.endpoint, &headers, "");
    assert_eq!(status, 413);
    refusal_of(&serde_json::from_str(&reply).unwrap(), "too_large");

    assert_eq!(server.result("runtime.tasks.list", "{}")["items"], json!([]));
    server.result(CREATE, command_with(nested(63)));
    server.result(CREATE, command_with(json!({ "commandId": "x".repeat(256) })));
}

#[test]
fn a_call_that_no_method_can_take_gets_a_code_and_a_next_step_alone_or_in_a_batch() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let cases = [("runtime.tasks.craete", "rpc.discover"), (methods::SUBSCRIBE, "WebSocket")];
    for (method, next_step) in cases {
        let call = |id, method| json!({ "jsonrpc": "2.0", "id": id, "method": method });
        let batch = server.post(&json!([call(1, method), call(2, methods::Describe::NAME)]).to_string());
        let [refused, answered]: [Value; 2] = serde_json::from_str(&batch).unwrap();
        assert_eq!(answered["result"]["capabilities"][0], "runtime.command-receipts-v1");
        for response in [refused, server.http(method, "{}")] {
            assert_eq!([&response["id"], &response["error"]["code"]], [1, -32601]);
            let message = refusal_of(&response, "method_not_found");
            assert_has(&message, method);
            assert_has(&message, next_step);
        }
    }
}

#[test]
fn text_that_is_not_json_is_a_parse_error_and_the_server_goes_on() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let response: Value = serde_json::from_str(&server.post("{ not json")).unwrap();
    assert_eq!(response["error"]["code"], -32700);
    assert_eq!(server.rpc.call::<methods::Describe>(&NoParams {}).version, env!("CARGO_PKG_VERSION"));
}

#[test]
fn discover_lists_every_method_and_each_answers_as_described() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let document = server.result(methods::DISCOVER, "{}");
    let described = document["methods"].as_array().unwrap();
    let names: Vec<_> = described.iter().map(|method| method["name"].as_str().unwrap()).collect();
    let runtime = "tasks.create tasks.send tasks.list tasks.get tasks.rename tasks.archive tasks.restore tasks.delete \
                   tasks.commands.get tasks.commands.list tasks.commands.output tasks.commands.cancel \
                   tasks.commands.resolve machines.list machines.get changes.list changes.subscribe changes.unsubscribe";
    let others = [methods::Describe::NAME, methods::DISCOVER, methods::YIELD].map(String::from);
    for name in runtime.split(' ').map(|name| format!("runtime.{name}")).chain(others) {
        assert!(names.contains(&name.as_str()), "{name} is not listed");
    }

    for (name, method) in names.iter().zip(described).filter(|(name, _)| !name.ends_with("subscribe")) {
        assert_has(&server.refusal(name, r#"{"surprise":1}"#, "bad_request"), "surprise");
        let params = method["params"].as_array().unwrap();
        if params.iter().any(|param| param["required"] == true) {
            assert_has(&server.refusal(name, "{}", "bad_request"), "missing");
        } else {
            server.result(name, "{}");
        }
    }
    for reference in document.to_string().split(r##""$ref":"#"##).skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer} leads nowhere");
    }
}

#[test]
fn a_batch_goes_no_further_than_the_call_that_its_client_hung_up_on() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let create = |id, wait_ms| {
        let params = json!({ "taskId": "t", "commandId": id, "runtime": "worker:w", "input": 1, "waitMs": wait_ms });
        json!({ "jsonrpc": "2.0", "id": id, "method": "runtime.tasks.create", "params": params })
    };
    let (body, endpoint) = (json!([create("build", 60_000), create("deploy", 0)]).to_string(), &server.endpoint);
    let headers = [format!("Authorization: Bearer {}", endpoint.token), "Content-Type: application/json".into()];
    let curl = crate::support::Cli::new(&scratch, "curl").args(headers.iter().flat_map(|header| ["-H", header]));
    curl.args(["--max-time", "2", "--data", &body, &endpoint.url]).exits(28);
    server.stop();
    assert_eq!(scratch.cli(&["list", "--json"]).exits(0).json::<Value>()["items"].as_array().unwrap().len(), 1);
}
