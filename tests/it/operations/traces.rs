//! Trace context, from the caller to the work, on a host that exports nothing.

use quittance::{Call, Engine, Flow, Function, TraceParent, Workflow};
use serde_json::json;

use super::{TRACEPARENT, job, take, traced};
use crate::support::{Scratch, assert_has, post, process_result};

fn echo() -> Function<(), Option<TraceParent>, String> {
    Function::new("echo", async |(): (), call: Call| Ok(call.traceparent))
}

#[test]
fn a_worker_gets_the_first_submissions_context_after_a_restart() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let first = server.result("runtime.tasks.create", traced(job("a"), TRACEPARENT));
    let again = server.result("runtime.tasks.create", traced(job("a"), &TRACEPARENT.replace("a1", "b2")));
    assert_eq!(first, again);
    server.result("runtime.tasks.create", job("untraced"));
    server.kill();
    let server = scratch.serve();
    assert_eq!(take(&server)["traceparent"], TRACEPARENT);
    assert_eq!(take(&server).get("traceparent"), None);
}

#[test]
fn a_header_serves_where_there_is_no_parameter_and_only_a_malformed_parameter_is_refused() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let other = TRACEPARENT.replace("a1", "b2");
    for (header, command, expected) in [
        (TRACEPARENT, job("header"), json!(TRACEPARENT)),
        (TRACEPARENT, traced(job("both"), &other), json!(other)),
        ("nonsense", job("malformed"), json!(null)),
    ] {
        let body =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "runtime.tasks.create", "params": command }).to_string();
        let (token, length) = (&server.endpoint.token, body.len());
        let headers = format!("Authorization: Bearer {token}\r\nContent-Length: {length}\r\nTraceparent: {header}\r\n");
        assert_has(&post(&server.endpoint, &headers, &body).1, "queued");
        assert_eq!(take(&server)["traceparent"], expected);
    }
    assert_has(&server.refusal("runtime.tasks.create", traced(job("bad"), "nonsense"), "bad_request"), "traceparent");
}

#[test]
fn a_program_finds_it_in_its_environment() {
    let scratch = Scratch::new();
    let mut command = scratch.command("a", "printf %s $TRACEPARENT");
    command.traceparent = TRACEPARENT.parse().ok();
    assert_eq!(process_result(&scratch.serve().rpc.run(&command)).stdout, TRACEPARENT);
}

#[tokio::test]
async fn a_function_finds_it_in_its_call() {
    let scratch = Scratch::new();
    let echo = echo();
    let engine = Engine::builder().function(&echo).open(scratch.data().as_path()).await.unwrap();
    let context = TRACEPARENT.parse().unwrap();
    assert_eq!(engine.in_trace(context).call(&echo, "a", &()).await.unwrap(), Some(context));
    assert_eq!(engine.call(&echo, "b", &()).await.unwrap(), None);
    engine.close().await.unwrap();
}

#[tokio::test]
async fn a_workflow_passes_it_to_its_steps_and_those_of_its_children() {
    let scratch = Scratch::new();
    let (step, childs_step) = (echo(), echo());
    let child =
        Workflow::new("child", async move |flow: Flow, (): ()| Ok(flow.step("step", &childs_step, &()).await?));
    let builder = Engine::builder().function(&step).with(&child);
    let parent = Workflow::new("parent", async move |flow: Flow, (): ()| {
        Ok([flow.step("step", &step, &()).await?, flow.child("child", &child, &()).await?])
    });
    let engine = builder.with(&parent).open(scratch.data().as_path()).await.unwrap();
    let context = TRACEPARENT.parse().unwrap();
    assert_eq!(parent.run(&engine.in_trace(context), "a", &()).await.unwrap(), [Some(context); 2]);
    assert_eq!(parent.run(&engine, "b", &()).await.unwrap(), [None; 2]);
    engine.close().await.unwrap();
}
