//! `quittance connect` and collecting, with the real binary: against Dovecot, and with a provider that is a program.

mod deliveries;
#[path = "../../connectors/tests/it/email/servers.rs"]
mod servers;

use serde_json::{Value, json};

use self::servers::{Certificates, Dovecot, PASSWORD};
use crate::{
    manual::blocks,
    support::{Cli, Scratch, Server, assert_has, files_under, wait_for},
};

const LOGBOOK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/connectors/examples/logbook/logbook.py");

fn connect(scratch: &Scratch, words: &str) -> Cli {
    scratch.cli(&["connect"]).args(words.split_whitespace())
}

/// Waits for so many events, and gives their texts, oldest first.
fn texts(server: &Server, count: usize) -> Vec<String> {
    wait_for("the events", || {
        let events = server.result("runtime.events.list", json!({}))["items"].take();
        let texts = events.as_array().unwrap().iter().rev().map(|event| event["text"].as_str().unwrap().to_owned());
        Some(texts.collect::<Vec<_>>()).filter(|texts| texts.len() >= count)
    })
}

fn paused(scratch: &Scratch) -> Value {
    let source = || connect(scratch, "--json").exits(0).json::<Value>()["sources"][0].take();
    wait_for("a pause", || Some(source()).filter(|source| source["state"] == "paused"))
}

pub fn with_logbook(scratch: &Scratch) {
    scratch.configure(format!("collect_every = '20ms'\n[providers.logbook]\ncommand = ['python3', {LOGBOOK:?}]"));
}

/// A data folder with the logbook provider, and an account whose logs are in `logs`.
fn with_account() -> Scratch {
    let scratch = Scratch::new();
    with_logbook(&scratch);
    scratch.write("logs/pump", "2999-01-01T00:00:00Z old\n");
    connect(&scratch, "add logbook --config").arg(json!({ "folder": scratch.path("logs") }).to_string()).exits(0);
    scratch
}

#[test]
#[ignore = "needs Dovecot, which scripts/test installs"]
fn mail_arrives_once_across_a_crash_and_its_password_is_nowhere_to_be_read() {
    let (scratch, certificates) = (Scratch::new(), Certificates::generate());
    let dovecot = Dovecot::start(&certificates);
    let deliver =
        |subject| dovecot.deliver("mei", format!("From: a@example.test\r\nSubject: {subject}\r\n\r\nHello\r\n"));
    let imap = json!({ "host": "127.0.0.1", "port": dovecot.tls_port, "security": "tls" });
    let config = json!({ "username": "mei", "from": "mei@example.test", "imap": imap, "caPem": certificates.ca_pem });
    scratch.write("mail.json", format!("\u{feff}{config:#}"));
    scratch.configure("collect_every = '1s'");
    deliver("old");

    // The manual's own lines, before any server is up.
    let wrong =
        connect(&scratch, "add email --config-file mail.json --json").finish_with_input(b"guess-work\n").exits(1);
    assert_eq!(wrong.json::<Value>()["error"]["code"], "auth_required");
    for line in blocks(include_str!("../../docs/connections.md"), "sh")[0].lines() {
        let words = line.split('#').next().unwrap().strip_prefix("quittance connect").unwrap();
        match words.contains(" add ") {
            true => connect(&scratch, words).finish_with_input(format!("{PASSWORD}\r\n").as_bytes()).exits(0),
            false => connect(&scratch, words).exits(0),
        };
    }
    connect(&scratch, "source email folder Missing").exits(1).says("Missing");
    assert_has(&connect(&scratch, "").exits(0).says("no server is up").out(), "email/default/folder/INBOX  collecting");

    deliver("first");
    let serve = || Server::start(&scratch, scratch.cli(&["serve"]).env("QUITTANCE_LOG", "debug"));
    let server = serve();
    texts(&server, 1);
    server.kill();
    deliver("second");
    let server = serve();
    texts(&server, 2);
    deliver("third");
    let stored = texts(&server, 3);
    assert!(stored.len() == 3 && stored.iter().zip(["first", "second", "third"]).all(|(text, it)| text.contains(it)));

    server.stop();
    dovecot.admin(&["mailbox", "update", "-u", "mei", "--uid-validity", "42", "INBOX"]);
    let server = serve();
    assert_eq!(paused(&scratch)["error"]["code"], "checkpoint_lost");
    connect(&scratch, "disconnect email folder INBOX").exits(0);
    connect(&scratch, "source email folder INBOX").exits(0);
    deliver("fourth");
    assert_has(&texts(&server, 4)[3], "fourth");
    server.stop();

    // These hold all that was printed and logged, too.
    for file in files_under(scratch.root()) {
        let text = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
        assert!(!text.contains(PASSWORD) && !text.contains("guess-work"), "{file:?}");
    }
}

#[test]
fn a_program_is_connected_paused_retried_and_removed_from_the_command_line() {
    let scratch = with_account();
    connect(&scratch, "find logbook log").exits(0).prints("KIND  ID    NAME\nlog   pump  pump\n");
    connect(&scratch, "source logbook log pump --manual").exits(0).says("--enable");
    connect(&scratch, "source logbook log pump --enable").exits(0).says("no server is up");
    connect(&scratch, "source logbook log pump --to nobody").exits(1).says("\"nobody\"");
    let server = scratch.serve();
    let log = "2999-01-01T00:00:00Z old\n2999-01-01T00:00:01Z new\n";
    let replace_log = |text: &str| {
        scratch.write("next", text);
        std::fs::rename(scratch.path("next"), scratch.path("logs/pump")).unwrap();
    };
    replace_log(log);
    assert_eq!(texts(&server, 1), ["new"]);

    std::fs::remove_file(scratch.path("logs/pump")).unwrap();
    paused(&scratch);
    assert_has(&connect(&scratch, "list").exits(0).says("connect retry").out(), "logbook/default/log/pump  paused");
    replace_log(&format!("{log}2999-01-01T00:00:02Z newer\n"));
    connect(&scratch, "retry github").exits(1).says("no such source");
    connect(&scratch, "retry").exits(0);
    assert_eq!(texts(&server, 2), ["new", "newer"]);

    connect(&scratch, "remove logbook").exits(1).says("--force");
    connect(&scratch, "remove logbook --force").exits(0);
    assert_eq!(paused(&scratch)["error"]["code"], "setup_required");
    connect(&scratch, "disconnect logbook log pump").exits(0);
    connect(&scratch, "disconnect logbook log pump").exits(1).says("no such connection");
    assert_eq!(connect(&scratch, "--json").exits(0).json::<Value>(), json!({ "accounts": [], "sources": [] }));
}

#[test]
fn a_provider_that_is_turned_off_or_will_not_start_says_so_and_stops_nothing_else() {
    let scratch = with_account();
    connect(&scratch, "source logbook log pump --enable --manual").exits(0);
    scratch.configure("[providers.logbook]\ncommand = ['./gone']\n[providers.github]\ndisabled = true");
    scratch.run("job", "echo ran").exits(0).prints("ran\n");
    assert_has(paused(&scratch)["error"]["message"].as_str().unwrap(), "./gone");
    connect(&scratch, "add github").exits(1).says("quittance.toml turns it off");
    let listed = connect(&scratch, "providers").exits(0).out();
    ["dingtalk", "email", "github", "gitlab", "logbook", "push"].into_iter().for_each(|id| assert_has(&listed, id));
    assert_has(&connect(&scratch, "providers email").exits(0).out(), "\"username\"");
}

#[test]
fn the_manuals_configuration_is_accepted_and_a_mistake_in_it_is_named() {
    let scratch = Scratch::new();
    for (toml, named) in [
        ("collect_every = '0s'", "more than zero"),
        ("[providers.email]\ncommand = ['x']", "`command`"),
        ("[providers.emial]\ndisabled = true", "emial"),
        ("[providers.push]\ncommand = ['./gone']", "two providers"),
        ("providers_for_every_user = ['emial']", "emial"),
    ] {
        scratch.configure(toml);
        scratch.cli(&["serve"]).exits(1).says(named);
    }
    scratch.configure(blocks(include_str!("../../docs/connections.md"), "toml")[0]);
    let account = json!({ "providerId": "email", "profile": "me", "secret": 86_753_090 });
    let refusal = scratch.serve().refusal("runtime.connections.accounts.save", account, "bad_request");
    assert_eq!(refusal, "secret: must be a string");
}
