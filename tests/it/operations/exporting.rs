//! Spans, sent to a collector that the test plays on loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::mpsc::{Receiver, channel},
};

use serde_json::{Value, json};

use super::{MANUAL, TRACEPARENT, job, report, take, traced};
use crate::{
    manual::blocks,
    support::{DEADLINE, Scratch, assert_has},
};

/// Answers a request with each status in turn, and passes on the head and body of those that it takes.
fn collector(scratch: &Scratch, statuses: &'static [u16]) -> Receiver<(String, String)> {
    let (listener, (taken, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let address = listener.local_addr().unwrap().to_string();
    scratch.configure(blocks(MANUAL, "toml")[0].replace("127.0.0.1:4318", &address));
    std::thread::spawn(move || {
        for (status, socket) in statuses.iter().zip(listener.incoming()) {
            let (mut socket, mut head) = (BufReader::new(socket.unwrap()), String::new());
            while !head.ends_with("\r\n\r\n") && socket.read_line(&mut head).unwrap() > 0 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let mut body = String::new();
            socket.by_ref().take(length.parse().unwrap()).read_to_string(&mut body).unwrap();
            write!(socket.get_mut(), "HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{{}}")
                .unwrap();
            if *status == 200 {
                taken.send((head, body)).ok();
            }
        }
    });
    requests
}

fn next_span(requests: &Receiver<(String, String)>) -> Value {
    let (head, body) = requests.recv_timeout(DEADLINE).unwrap();
    ["POST /v1/traces ", "content-type: application/json", "x-api-key: KEY"]
        .iter()
        .for_each(|part| assert_has(&head, part));
    assert!(!body.contains("private"), "{body}");
    let spans = serde_json::from_str::<Value>(&body).unwrap()["resourceSpans"][0]["scopeSpans"][0]["spans"].take();
    assert_eq!(spans.as_array().unwrap().len(), 1, "{body}");
    spans[0].clone()
}

fn context_of(span: &Value) -> String {
    format!("00-{}-{}-01", span["traceId"].as_str().unwrap(), span["spanId"].as_str().unwrap())
}

#[test]
fn a_commands_span_lies_between_the_callers_and_the_workers_across_a_crash_and_a_busy_collector() {
    let scratch = Scratch::new();
    let requests = collector(&scratch, &[503, 200]);
    let server = scratch.serve();
    server.result("runtime.tasks.create", traced(job("a"), TRACEPARENT));
    let delivery = take(&server);
    server.kill();
    let server = scratch.serve();
    report(&server, &delivery, json!({ "state": "failed", "error": { "message": "private" } }));

    let span = next_span(&requests);
    assert_eq!(delivery["traceparent"], context_of(&span));
    assert!(span["traceId"] == TRACEPARENT[3..35] && span["parentSpanId"] == TRACEPARENT[36..52], "{span}");
    assert!(span["spanId"] != span["parentSpanId"] && span["name"] == "worker:w" && span["status"]["code"] == 2);
    assert!(span["startTimeUnixNano"].as_str() < span["endTimeUnixNano"].as_str(), "{span}");
}

#[test]
fn a_run_with_no_server_sends_its_span_before_it_exits_unless_its_caller_is_not_recording() {
    let scratch = Scratch::new();
    let requests = collector(&scratch, &[200; 2]);
    let run = |id| scratch.run(id, "printf %s $TRACEPARENT # private");
    let unsampled = TRACEPARENT.replace("a1-01", "a1-00");
    run("quiet").env("TRACEPARENT", &unsampled).exits(0).prints(&unsampled);

    let given = run("root").exits(0).out();
    let span = next_span(&requests);
    assert_eq!((context_of(&span), &span["parentSpanId"], &span["status"]["code"]), (given, &json!(""), &json!(0)));
    let given = run("child").env("TRACEPARENT", TRACEPARENT).exits(0).out();
    let span = next_span(&requests);
    assert!(context_of(&span) == given && span["parentSpanId"] == TRACEPARENT[36..52], "{span}");
}

#[test]
fn a_collector_that_refuses_or_never_answers_holds_up_neither_work_nor_a_stop() {
    let scratch = Scratch::new();
    let _requests = collector(&scratch, &[401]);
    let server = scratch.serve();
    scratch.run("a", "true").exits(0);
    server.running.wait_for_stderr("401");
    assert!(!server.stop().err().contains("KEY"));

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    scratch.configure(format!("[otlp]\nendpoint = 'http://{}/'", silent.local_addr().unwrap()));
    let server = scratch.serve();
    ["b", "c"].into_iter().for_each(|id| drop(scratch.run(id, "true").exits(0)));
    server.stop().says("last spans");

    scratch.configure("[otlp]\nendpoint = 'localhost:4318'");
    scratch.cli(&["serve"]).exits(1).says("otlp.endpoint must be a URL");
}
