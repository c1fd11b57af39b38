//! What a program is told, and whether that outlasts its server.

use std::net::TcpListener;

use quittance::{
    CommandState, Engine, Json, NewCommand, ProcessInput, ProcessRunner, Secrets, Supervisor,
    request::{CommandRef, ListTools},
    rpc::{Endpoint, methods},
};
use serde_json::json;

use crate::support::{BEGIN, HOLD, QUITTANCE, Rpc, Scratch, Server, assert_has, files_under, process_result};

/// Notes the two variables, and then stays at work.
fn tell() -> String {
    format!("printf %s $QUITTANCE_URL > url; printf %s $QUITTANCE_ATTEMPT > attempt; {BEGIN}; {HOLD}")
}

#[track_caller]
fn assert_reaches_its_tools(scratch: &Scratch) {
    let rpc =
        Rpc::connect(&Endpoint { url: scratch.read("url"), token: scratch.read("attempt"), pid: 0, tls_url: None });
    assert_eq!(rpc.call::<methods::ListTools>(&ListTools { attempt: scratch.read("attempt").into() }).items, []);
}

fn with_its_own_variables(mut command: NewCommand) -> NewCommand {
    let own = ["QUITTANCE_URL", "QUITTANCE_ATTEMPT"].map(|name| (name.to_owned(), "its own".to_owned()));
    let input = ProcessInput { env: own.clone().into(), ..command.input.unwrap().decode().unwrap() };
    (command.input, command.secrets) = (Some(Json::encode(&input).unwrap()), Secrets(own.into()));
    command
}

#[test]
fn a_programs_variables_are_the_hosts_and_its_secret_is_written_nowhere() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, scratch.cli(&["serve"]).env("QUITTANCE_LOG", "debug"));
    server.rpc.create(&with_its_own_variables(scratch.command("job", &tell())));
    scratch.began(1);
    assert_reaches_its_tools(&scratch);

    let secret = scratch.read("attempt");
    for path in files_under(&scratch.data()) {
        let mut bytes = Vec::new();
        // The journal is mostly a hole, and all that is written lies at its start.
        std::io::copy(&mut std::io::Read::take(std::fs::File::open(&path).unwrap(), 1 << 20), &mut bytes).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(&secret), "{}", path.display());
    }
    scratch.release();
    let receipt = json!(server.rpc.wait_for_state("job", "job", CommandState::Settled));
    let feed = server.result("runtime.changes.list", json!({ "after": "start" }));
    assert!(!format!("{receipt}{feed}{}", server.stop().err()).contains(&secret));
}

#[test]
fn a_program_keeps_its_tools_when_its_host_is_killed_or_gives_way() {
    let scratch = Scratch::new();
    let run = scratch.run("job", &tell()).spawn();
    scratch.began(1);
    assert_reaches_its_tools(&scratch);
    let server = scratch.serve();
    assert_reaches_its_tools(&scratch);
    run.kill();
    server.kill();
    let _server = scratch.serve();
    assert_reaches_its_tools(&scratch);
}

#[test]
fn a_program_that_launches_as_the_server_starts_is_told_its_url() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.create(&scratch.command("first", &format!("{BEGIN}; {HOLD}")));
    server.rpc.create(&NewCommand { task_id: "first".into(), ..scratch.command("next", "printf %s $QUITTANCE_URL") });
    let began = scratch.began(1);
    server.stop();
    scratch.release();
    began.supervisor.wait();

    let server = scratch.serve();
    let receipt = server.rpc.wait_for_state("first", "next", CommandState::Settled);
    assert_eq!(json!(process_result(&receipt))["stdout"], server.endpoint.url);
}

#[test]
fn a_server_whose_last_port_is_taken_picks_another_and_says_so() {
    let scratch = Scratch::new();
    scratch.serve().stop();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    scratch.write("data/port", format!("{}\n", taken.local_addr().unwrap().port()));
    let server = scratch.serve();
    assert_eq!(server.endpoint.url, format!("http://127.0.0.1:{}", scratch.read("data/port").trim()));
    assert_has(&server.stop().err(), "running programs lose their tools");
}

#[tokio::test]
async fn without_a_server_a_program_has_no_url() {
    let scratch = Scratch::new();
    let programs = ProcessRunner::new(scratch.data(), Supervisor::at(QUITTANCE));
    let engine = Engine::builder().runner("process", programs).open(scratch.data().as_path()).await.unwrap();
    engine.create(with_its_own_variables(scratch.command("job", "printf %s ${QUITTANCE_URL-unset}"))).await.unwrap();
    let receipt = engine.wait(CommandRef::new("job", "job")).await.unwrap();
    assert_eq!(json!(process_result(&receipt))["stdout"], "unset");
}
