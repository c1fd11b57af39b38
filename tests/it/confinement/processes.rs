//! What a confined program can do to other processes, and how it ends.

use std::{
    net::TcpListener,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener},
    },
};

use quittance::Supervisor;
use serde_json::{Value, json};

use super::{Rig, command, stdout};
use crate::support::{Cli, HOLD, QUITTANCE, assert_cannot_confine, wait_until};

#[test]
fn it_sees_and_signals_no_process_outside_and_inherits_no_file() {
    let rig = Rig::new();
    let script = format!(
        "kill -0 {} || echo apart; kill -9 $PPID; echo /proc/[0-9]*; ls /proc/$$/fd; cat /proc/1/environ || echo shut",
        std::process::id()
    );
    let receipt = rig.start().run(rig.terms(true, &["/proc"]), rig.script("work", &script));
    let [apart, processes, rest] = stdout(&receipt).splitn(3, '\n').collect::<Vec<_>>()[..] else {
        panic!("{receipt}")
    };
    assert_eq!((apart, processes.split(' ').count(), rest), ("apart", 2, "0\n1\n2\nshut\n"));
}

/// Which of the test's own servers a confined program reaches, and whether it reaches one that it started.
fn reached_servers() -> String {
    let rig = Rig::new();
    let (tcp, name) = (TcpListener::bind("127.0.0.1:0").unwrap(), rig.scratch.root().to_str().unwrap());
    let _hidden = UnixListener::bind(rig.scratch.path("private/socket")).unwrap();
    let _listed = UnixListener::bind(rig.scratch.path("listed/socket")).unwrap();
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let script = "import socket as s, sys
port, root = sys.argv[1:]
s.create_connection(('localhost', port)); print('tcp')
own = s.socket(s.AF_UNIX); own.bind('/tmp/own'); own.listen()
for name, address in dict(own='/tmp/own', hidden=root + '/private/socket', listed=root + '/listed/socket', abstract='\\0' + root).items():
    if s.socket(s.AF_UNIX).connect_ex(address) == 0: print(name)";
    let argv = ["python3", "-c", script, &tcp.local_addr().unwrap().port().to_string(), name];
    stdout(&rig.start().run(rig.terms(true, &["listed"]), command(json!({ "argv": argv })))).into()
}

#[test]
fn it_has_the_network_and_its_own_sockets_but_none_that_is_out_of_sight() {
    let reached = reached_servers();
    assert!(reached.starts_with("tcp\nown\n") && !reached.contains("hidden"), "{reached}");
}

#[test]
#[ignore = "needs Landlock 9"]
fn it_reaches_no_unix_socket_of_a_server_outside() {
    assert_eq!(reached_servers(), "tcp\nown\n");
}

#[test]
fn it_ends_just_as_it_would_unconfined() {
    let rig = Rig::new();
    let host = rig.start();
    let scripts = ["echo out; echo err >&2; exit 3", "exit 139", "kill -USR1 $$", "(sleep 0.05; echo late) &"];
    let inputs = scripts.map(|script| json!(["sh", "-c", script])).into_iter().chain([json!(["no-such-program"])]);
    for (number, argv) in inputs.enumerate() {
        let [plain, confined] = [None, rig.terms(false, &[])].map(|terms| {
            let mut command = command(json!({ "argv": argv }));
            command["taskId"] = json!(format!("{number}-{}", terms.is_some()));
            let receipt = host.run(terms, command);
            ["state", "error", "result"].map(|field| receipt[field].clone())
        });
        assert_eq!(plain, confined);
    }
}

#[test]
fn a_cancel_lets_it_clean_up_and_nothing_that_it_detached_outlives_it() {
    let rig = Rig::new();
    let host = rig.start();
    rig.scratch.write("work/hold", "");
    let script = format!("trap 'sleep 0.1; echo tidied; exit 1' TERM; setsid sh -c 'touch ready; {HOLD}' & {HOLD}");
    let job = host.submit(rig.terms(true, &[]), rig.script("work", &script));
    wait_until("it to begin", || rig.scratch.path("work/ready").exists());
    let receipt = host.cancel(job);
    assert_eq!((&receipt["state"], stdout(&receipt)), (&json!("cancelled"), "tidied\n"));
    wait_until("all of it to end", || rig.scratch.processes().is_empty());
}

#[test]
fn a_restart_finds_it_still_confined_and_does_not_run_it_again() {
    let rig = Rig::new();
    let host = rig.start();
    rig.scratch.write("work/hold", "");
    let script = format!("echo once >> began; {HOLD}; cat notes $ROOT/private/diary began");
    let job = host.submit(rig.terms(true, &[]), rig.script("work", &script));
    wait_until("it to begin", || rig.scratch.path("work/began").exists());
    drop(host);

    let host = rig.start();
    std::fs::remove_file(rig.scratch.path("work/hold")).unwrap();
    assert_eq!(stdout(&host.wait(job)), "work/notes\nonce\n");
}

/// Runs a command on a host whose PATH has only what `install` puts in the folder `bin`.
fn run_on_a_host_with(install: &str) -> Value {
    let rig = Rig::new();
    let supervisor = format!("#!/bin/sh\nPATH={} exec '{QUITTANCE}' \"$@\"", rig.scratch.path("bin").display());
    let write = format!(r#"mkdir bin; {install}; printf '%s\n' "$0" > supervisor; chmod -R +x supervisor bin"#);
    Cli::new(&rig.scratch, "sh").args(["-c", &write, &supervisor]).exits(0);
    let host = rig.start_with(&Supervisor::at(rig.scratch.path("supervisor")));
    let receipt = host.run(rig.terms(true, &[]), rig.script("work", "touch began"));
    assert!(!rig.scratch.path("work/began").exists());
    receipt
}

#[test]
fn where_bubblewrap_is_missing_or_fails_the_program_does_not_begin() {
    assert_cannot_confine(&run_on_a_host_with("true"), "the package `bubblewrap` installs it");
    let refusing = r"printf '#!/bin/sh\necho no namespaces here >&2; exit 1' > bin/bwrap";
    assert_cannot_confine(&run_on_a_host_with(refusing), "no namespaces here");
}
