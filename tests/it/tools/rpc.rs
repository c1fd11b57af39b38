//! `runtime.tools.list` and `runtime.tools.call`

use quittance::{
    ErrorCode, Json, NewCommand, OwnerId,
    limits::INPUT_BYTES,
    request::{CallTool, CommandRef, ListTools},
    rpc::{Endpoint, methods},
    workers::{AttemptSecret, ReportedState},
};
use serde_json::json;

use super::{Office, desk::Desk, job};
use crate::support::{Rpc, Scratch, assert_has};

fn call(attempt: &AttemptSecret, name: &str, arguments: impl ToString) -> CallTool {
    CallTool { attempt: attempt.clone(), name: name.into(), arguments: Some(arguments.to_string().parse().unwrap()) }
}

fn note(attempt: &AttemptSecret, text: &str) -> CallTool {
    call(attempt, "note", json!({ "text": text }))
}

fn connect_as(office: &Office, attempt: &AttemptSecret) -> Rpc {
    Rpc::connect(&Endpoint { token: attempt.expose().into(), ..office.server.endpoint().clone() })
}

#[track_caller]
fn assert_is_denied(rpc: &Rpc, attempt: &AttemptSecret) {
    let listed = rpc.refusal::<methods::ListTools>(&ListTools { attempt: attempt.clone() });
    let called = rpc.refusal::<methods::CallTool>(&call(attempt, "echo", "{}"));
    assert_eq!([listed.code, called.code], [ErrorCode::PermissionDenied; 2]);
}

#[test]
fn tools_work_only_from_started_until_the_end_or_a_cancel() {
    let scratch = Scratch::new();
    let office = Office::open(&scratch);
    office.submit(job("a"));
    let attempt = office.take();
    let callers = [Rpc::connect(office.server.endpoint()), connect_as(&office, &attempt)];
    callers.iter().for_each(|rpc| assert_is_denied(rpc, &attempt));

    office.report(&attempt, ReportedState::Started);
    for rpc in &callers {
        let listed = json!(rpc.call::<methods::ListTools>(&ListTools { attempt: attempt.clone() }));
        assert_eq!(listed["items"][0]["name"], "note");
        assert_eq!(listed["items"][0]["inputSchema"]["required"], json!(["text"]));
        assert_eq!(rpc.call::<methods::CallTool>(&note(&attempt, "hello")).as_str(), r#"{"noted":"hello"}"#);
    }
    office.report(&attempt, ReportedState::Settled);
    callers.iter().for_each(|rpc| assert_is_denied(rpc, &attempt));

    let cancelled = office.start("b");
    office.block_on(office.engine.cancel(CommandRef::new("b", "b"))).unwrap();
    assert_is_denied(&callers[0], &cancelled);
    assert_eq!(office.notes(), ["a: hello"; 2]);
}

#[test]
fn a_forged_secret_an_earlier_attempts_and_another_stores_are_denied() {
    let (scratch, elsewhere) = (Scratch::new(), Scratch::new());
    let office = Office::open(&scratch);
    let retry = serde_json::from_value(json!({ "maxAttempts": 2, "initialDelayMs": 1 })).unwrap();
    office.submit(NewCommand { retry: Some(retry), ..job("a") });
    let earlier = office.take();
    [ReportedState::Started, ReportedState::Failed].into_iter().for_each(|state| office.report(&earlier, state));
    let current = office.take();
    office.report(&current, ReportedState::Started);

    let rpc = Rpc::connect(office.server.endpoint());
    let forged = format!("{}{}", "A".repeat(8), &current.expose()[8..]);
    for attempt in [earlier.clone(), forged.into(), String::new().into(), Office::open(&elsewhere).start("a")] {
        assert_is_denied(&rpc, &attempt);
    }
    assert_is_denied(&connect_as(&office, &earlier), &current);
    rpc.call::<methods::CallTool>(&note(&current, "second"));
    assert_eq!(office.notes(), ["a: second"]);
}

#[test]
fn a_tool_acts_for_the_attempts_owner_without_the_host_grant_and_gets_its_arguments_exactly() {
    let scratch = Scratch::new();
    let office = Office::open(&scratch);
    office.block_on(Desk::submit(&office.engine.for_owner(OwnerId(7)), job("a")));
    let attempt = office.take();
    office.report(&attempt, ReportedState::Started);
    let rpc = Rpc::connect(office.server.endpoint());

    let exact = r#"{"n":123456789012345678901234567890}"#;
    for (arguments, got) in [(None, "{}"), (Some(exact.parse::<Json>().unwrap()), exact)] {
        let echoed = rpc.call::<methods::CallTool>(&CallTool { arguments, ..call(&attempt, "echo", "{}") });
        let [caller, arguments]: [Json; 2] = echoed.decode().unwrap();
        assert_eq!(json!(caller), json!({ "role": "user", "userId": 7, "hostGrant": false }));
        assert_eq!(arguments.as_str(), got);
    }
    let refusal = office.block_on(office.engine.for_owner(OwnerId(8)).call_tool(note(&attempt, "theirs")));
    assert_eq!(refusal.unwrap_err().code, ErrorCode::PermissionDenied);
}

#[test]
fn a_tools_error_its_panic_and_arguments_past_the_limits_are_ordinary_errors() {
    let scratch = Scratch::new();
    let office = Office::open(&scratch);
    let (attempt, rpc) = (office.start("a"), Rpc::connect(office.server.endpoint()));
    for (request, code, part) in [
        (call(&attempt, "note", "{}"), ErrorCode::BadRequest, "missing field `text`"),
        (call(&attempt, "other", "{}"), ErrorCode::NotFound, "other"),
        (call(&attempt, "", "{}"), ErrorCode::BadRequest, "name"),
        (note(&attempt, &"x".repeat(INPUT_BYTES)), ErrorCode::TooLarge, "arguments"),
        (call(&attempt, "echo", "[".repeat(500) + &"]".repeat(500)), ErrorCode::TooLarge, "arguments"),
        (note(&attempt, "panic"), ErrorCode::Unavailable, "may or may not have taken effect"),
    ] {
        let error = rpc.refusal::<methods::CallTool>(&request);
        assert_eq!(error.code, code, "{part}");
        assert_has(&error.message, part);
    }
    rpc.call::<methods::CallTool>(&note(&attempt, "still here"));
    assert_eq!(office.notes(), ["a: panic", "a: still here"]);
}

#[test]
fn a_command_without_an_origin_has_no_tools() {
    let scratch = Scratch::new();
    let office = Office::open(&scratch);
    let rpc = Rpc::connect(office.server.endpoint());
    rpc.create(&job("a"));
    let attempt = office.take();
    office.report(&attempt, ReportedState::Started);
    assert_eq!(rpc.call::<methods::ListTools>(&ListTools { attempt: attempt.clone() }).items, []);
    assert_eq!(rpc.refusal::<methods::CallTool>(&note(&attempt, "hello")).code, ErrorCode::NotFound);
}
