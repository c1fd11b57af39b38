//! Who has the data folder: `serve`, or a subcommand that stands in for it.

use std::{io::ErrorKind, net::TcpListener};

use quittance::{CommandState, NewCommand, Receipt, WaitingOn};
use serde_json::{Value, json};

use crate::support::{BEGIN, HOLD, Scratch, Server, Signal, mode_of, wait_until};

fn held_script() -> String {
    format!("{BEGIN}; echo before; {HOLD}; echo after")
}

#[test]
fn serve_publishes_a_private_endpoint_and_sigterm_takes_it_down() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, scratch.cli(&["serve", "--json"]));
    let endpoint = scratch.path("data/endpoint.json");
    assert_eq!((mode_of(&scratch.data()), mode_of(&endpoint)), (0o700, 0o600));
    assert!(server.endpoint.url.starts_with("http://127.0.0.1:"));
    let announced = json!({ "url": server.endpoint.url, "pid": server.endpoint.pid });
    assert_eq!(server.stop().json::<Value>(), announced);
    assert!(!endpoint.exists());
}

#[test]
fn a_second_serve_is_refused_by_name_and_the_first_goes_on() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let (process, folder) = (format!("process {}", server.endpoint.pid), scratch.data());
    scratch.cli(&["serve"]).exits(1).says("already serving").says(&process).says(folder.to_str().unwrap());
    assert_eq!(scratch.host(), Some(server.endpoint.pid));
    assert_eq!(server.rpc.run(&scratch.command("job", "true")).state, CommandState::Settled);
}

#[test]
fn serve_refuses_an_address_that_is_taken_or_not_loopback() {
    let scratch = Scratch::new();
    scratch.cli(&["serve", "--listen", "0.0.0.0:0"]).exits(2).says("loopback");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    scratch.cli(&["serve", "--listen", &address]).exits(1).says(&address);
    assert_eq!(scratch.host(), None);
}

#[test]
fn a_program_outlives_a_clean_stop_and_the_next_server_finds_it() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.create(&scratch.command("job", &held_script()));
    let began = scratch.began(1);
    let old_token = server.endpoint.token.clone();
    server.stop();
    assert!(began.program.is_alive());

    let server = scratch.serve();
    assert_ne!(server.endpoint.token, old_token);
    assert_eq!(server.rpc.get("job", "job").state, CommandState::Started);
    scratch.release();
    server.rpc.wait_for_state("job", "job", CommandState::Settled);
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn a_stale_endpoint_is_ignored_and_whoever_has_its_port_hears_nothing() {
    let scratch = Scratch::new();
    scratch.serve().kill();
    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    stranger.set_nonblocking(true).unwrap();
    let url = format!("http://{}", stranger.local_addr().unwrap());
    for stale in [json!({ "url": url, "token": "old", "pid": std::process::id() }).to_string(), "{ cut sh".into()] {
        scratch.write("data/endpoint.json", stale);
        scratch.run("job", "echo ran").exits(0).prints("ran\n");
    }
    assert_eq!(stranger.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_stand_in_launches_only_its_clients_tasks() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.create(&scratch.command("other", &held_script()));
    server.rpc.create(&NewCommand { task_id: "other".into(), ..scratch.command("next", "touch launched") });
    let began = scratch.began(1);
    server.stop();
    scratch.release();
    began.supervisor.wait();

    scratch.run("mine", "echo ran").exits(0).prints("ran\n");
    let next: Receipt = scratch.cli(&["show", "next", "--task", "other", "--json"]).exits(0).json();
    assert_eq!((next.state, next.waiting_on), (CommandState::Queued, Some(WaitingOn::Paused)));
    assert!(!scratch.path("launched").exists());

    scratch.serve().rpc.wait_for_state("other", "next", CommandState::Settled);
}

#[test]
fn a_stand_in_yields_to_serve_and_takes_the_folder_back_when_it_stops() {
    let scratch = Scratch::new();
    let run = scratch.run("job", &held_script()).spawn();
    run.wait_for_stdout("before");
    assert_eq!(scratch.host(), Some(run.id()));

    let server = scratch.serve();
    assert_eq!(server.rpc.get("job", "job").state, CommandState::Started);
    server.stop();
    wait_until("the run to host again", || scratch.host() == Some(run.id()));
    scratch.release();
    run.exits(0).prints("before\nafter\n");
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn a_client_takes_over_from_a_stand_in_that_finishes_or_is_killed() {
    for is_killed in [false, true] {
        let scratch = Scratch::new();
        let host = scratch.run("host", "echo up; while [ -e hold ] && [ ! -e leave ]; do sleep 0.05; done").spawn();
        host.wait_for_stdout("up");
        let client = scratch.run("client", &held_script()).spawn();
        client.wait_for_stdout("before");
        if is_killed {
            host.kill();
        } else {
            scratch.write("leave", "");
            host.exits(0);
        }
        wait_until("the client to host", || scratch.host() == Some(client.id()));
        scratch.release();
        client.exits(0).prints("before\nafter\n");
        assert_eq!(scratch.executions(), 1);
    }
}

#[test]
fn a_stand_in_suspended_with_ctrl_z_keeps_nobody_waiting() {
    let scratch = Scratch::new();
    let run = scratch.run("job", &held_script()).spawn();
    run.wait_for_stdout("before");
    for id in ["first", "second"] {
        wait_until("the run to host", || scratch.host() == Some(run.id()));
        run.signal(Signal::TSTP);
        wait_until("the run to be suspended", || run.process.is_suspended());
        scratch.run(id, "echo ran").exits(0).prints("ran\n");
        run.signal(Signal::CONT);
    }
    scratch.release();
    run.exits(0).prints("before\nafter\n");
}
