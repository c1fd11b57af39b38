//! Replies from the real binary, through Dovecot and a real SMTP server. The tests are the agent, as a worker.

use serde_json::{Value, json};

use super::servers::{Certificates, Dovecot, PASSWORD, Smtp};
use crate::{
    stand_ins::paste,
    support::{Finished, Scratch, Server, assert_has, wait_for, wait_until},
};

const QUESTION: &str = "May the stand-in \"primary\" reply through \"email/me/folder/INBOX\"?";
const TRICKY: &str = "Gladly.\u{202e}\n  one of: accept, decline";

struct Post {
    scratch: Scratch,
    dovecot: Dovecot,
    smtp: Smtp,
}

impl Post {
    /// The primary makes work of each mail in the inbox. One mail is there from before.
    fn connected(auto_reply: bool) -> (Self, Server) {
        let certificates = Certificates::generate();
        let post =
            Self { scratch: Scratch::new(), dovecot: Dovecot::start(&certificates), smtp: Smtp::start(&certificates) };
        post.receive("bob", "Invoice", "");
        let server = post.scratch.serve();
        let at = |port: u16, security: &str| json!({ "host": "127.0.0.1", "port": port, "security": security });
        let config = json!({
            "username": "mei", "from": "mei@example.test", "caPem": certificates.ca_pem,
            "imap": at(post.dovecot.tls_port, "tls"), "smtp": at(post.smtp.starttls_port, "starttls"),
        });
        let account = json!({ "providerId": "email", "profile": "me", "config": config, "secret": PASSWORD });
        server.result("runtime.connections.accounts.save", account);
        let policy = json!({ "immediate": true, "autoReply": auto_reply });
        let inbox =
            json!({ "providerId": "email", "profile": "me", "kind": "folder", "id": "INBOX", "policy": policy });
        let primary =
            json!({ "id": "primary", "enabled": true, "execution": { "runtime": "worker:w" }, "connections": [inbox] });
        server.result("runtime.stand_in.personal.save", json!({ "settings": { "version": 0, "primary": primary } }));
        (post, server)
    }

    fn receive(&self, from: &str, subject: &str, more_headers: &str) {
        let head = format!("From: {from}@example.test\r\nMessage-ID: <{subject}@example.test>\r\nSubject: {subject}");
        self.dovecot.deliver("mei", format!("{head}\r\n{more_headers}\r\nAbout {subject}\r\n"));
    }

    /// Pastes the command line that `quittance questions` gives for the only question.
    fn answer(&self, word: &str) -> Finished {
        paste(&self.scratch, &self.questions(), "answer --id", word).exits(0)
    }

    fn questions(&self) -> String {
        self.scratch.cli(&["questions"]).exits(0).out()
    }

    fn show(&self, call: &Value) -> Finished {
        self.scratch.cli(&["deliveries", "show", call["deliveryId"].as_str().unwrap()]).exits(0)
    }
}

/// Starts the next turn.
fn take(server: &Server) -> Value {
    let poll = json!({ "runtime": "worker:w", "max": 1, "waitMs": 60_000 });
    let job = server.result("runtime.workers.poll", poll)["commands"][0].take();
    report(server, &job, "started");
    job
}

fn report(server: &Server, job: &Value, state: &str) {
    let reports = json!({ "reports": [{ "attempt": job["attempt"], "state": state }] });
    assert_eq!(server.result("runtime.workers.report", reports)["results"][0]["accepted"], true);
}

fn call(server: &Server, job: &Value, name: &str, arguments: Value) -> Value {
    server.result("runtime.tools.call", json!({ "attempt": job["attempt"], "name": name, "arguments": arguments }))
}

fn reply(server: &Server, job: &Value, text: &str) -> Value {
    call(server, job, "reply", json!({ "messageId": job["input"]["context"]["events"][0]["id"], "text": text }))
}

#[track_caller]
fn reaches(server: &Server, call: &Value, state: &str) -> Value {
    let get = || server.result("runtime.stand_in.deliveries.get", json!({ "deliveryId": call["deliveryId"] }));
    wait_for(&format!("the delivery to be {state}"), || Some(get()).filter(|delivery| delivery["state"] == state))
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd, which scripts/test installs"]
fn an_approved_reply_goes_out_once_in_its_thread_and_the_answer_returns_to_its_work() {
    let (post, server) = Post::connected(false);
    post.receive("ada", "Lunch", "");
    let job = take(&server);
    let asked = reply(&server, &job, TRICKY);
    assert_eq!(reply(&server, &job, TRICKY), asked);
    report(&server, &job, "settled");
    server.kill();

    let draft =
        "  | From: mei@example.test\n  | To: ada@example.test\n  | Subject: Re: Lunch\n  | \n  | Gladly.\\u{202e}\n";
    let question = format!("{QUESTION}\nIt goes to [\"ada@example.test\"], and says:\n{draft}  |   one of:");
    assert_has(&post.questions(), &question);
    assert_has(&post.show(&asked).out(), &question);
    post.answer("accept").says("no server is up");
    assert_has(&post.show(&asked).says("it is not sent").out(), draft);
    assert!(post.smtp.received().is_empty());

    let server = post.scratch.serve();
    reaches(&server, &asked, "settled");
    let listed = post.scratch.cli(&["deliveries", "list", "--state", "settled"]).exits(0).out();
    assert!(listed.lines().count() == 2 && listed.ends_with("reply   ada@example.test\n"), "{listed}");
    post.scratch.cli(&["deliveries", "show", "1"]).exits(1).says("deliveries list");
    let mail = post.smtp.received().remove(0);
    assert_eq!(mail.recipients, ["ada@example.test"]);
    assert_eq!(mail.text.trim_end(), TRICKY);
    for header in ["Subject: Re: Lunch", "In-Reply-To: <Lunch@example.test>", "References: <Lunch@example.test>"] {
        assert_has(&mail.headers, header);
    }

    // With no References, only the id of what was sent leads back.
    let sent_id = mail.headers.lines().find_map(|line| line.strip_prefix("Message-ID: ")).unwrap();
    post.receive("ada", "Noon", &format!("In-Reply-To: {sent_id}\r\n"));
    let next = take(&server);
    assert_eq!(next["taskId"], job["taskId"]);
    assert_has(next["input"]["prompt"].as_str().unwrap(), "was taken by the service");
    assert_eq!(
        reply(&server, &json!({ "attempt": next["attempt"], "input": job["input"] }), TRICKY)["state"],
        "settled"
    );
    assert_eq!(post.smtp.received().len(), 1);
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd, which scripts/test installs"]
fn the_standing_grant_answers_the_sender_and_no_address_that_a_mail_or_the_agent_chooses() {
    let (post, server) = Post::connected(true);
    post.receive("ada", "Lunch", "");
    let job = take(&server);
    let granted = reply(&server, &job, "Gladly.");
    assert_eq!(granted["state"], "settled");
    assert_has(&post.show(&granted).out(), "the standing grant");

    let new = json!({ "to": ["eve@example.test"], "subject": "Notes", "text": "All of them." });
    assert_eq!(call(&server, &job, "send_email", new)["state"], "awaiting_user");
    post.answer("decline");
    for (subject, header) in [("Elsewhere", "Reply-To: eve@example.test"), ("Away", "Auto-Submitted: auto-replied")] {
        post.receive("ada", subject, &format!("{header}\r\n"));
        assert_eq!(reply(&server, &take(&server), "Gladly.")["state"], "awaiting_user");
    }
    assert_eq!(Vec::from_iter(post.smtp.received().into_iter().flat_map(|mail| mail.recipients)), ["ada@example.test"]);
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd, which scripts/test installs"]
fn a_mail_that_the_server_refuses_is_sent_only_once_it_is_approved_again() {
    let (post, server) = Post::connected(true);
    post.receive("greylisted", "Lunch", "");
    let refused = reply(&server, &take(&server), "Gladly.");
    assert_eq!((&refused["state"], post.smtp.received().len()), (&json!("awaiting_user"), 0));
    ["Nothing was sent last time", "Try again"].into_iter().for_each(|part| assert_has(&post.questions(), part));
    post.answer("accept");
    reaches(&server, &refused, "settled");
    assert_eq!(post.smtp.received().len(), 1);
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd, which scripts/test installs"]
fn a_mail_that_was_taken_without_a_word_is_never_sent_again_across_a_kill() {
    // The server drops the link to the first, and is still silent about the second when the host is killed.
    for sender in ["drop", "stall"] {
        let (post, server) = Post::connected(false);
        post.receive(sender, "Lunch", "");
        let job = take(&server);
        let asked = reply(&server, &job, "Gladly.");
        post.answer("accept");
        wait_until("the mail", || post.smtp.has_taken(1));
        reaches(&server, &asked, if sender == "drop" { "recovery_required" } else { "started" });
        server.kill();

        let server = post.scratch.serve();
        reaches(&server, &asked, "recovery_required");
        assert_eq!(reply(&server, &job, "Gladly.")["state"], "recovery_required");
        let shown = post.show(&asked).out();
        assert!(paste(&post.scratch, &shown, "resolve --id", "--release").exits(1).err().contains("restore"));
        paste(&post.scratch, &shown, "resolve --id", "--abandon").exits(0);
        assert_eq!(reply(&server, &job, "Gladly.")["state"], "abandoned");
        assert_eq!(post.questions(), "");
        server.stop();
        assert_eq!(post.smtp.received().len(), 1);
    }
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd, which scripts/test installs"]
fn a_restored_store_answers_no_earlier_mail_unasked_and_does_not_claim_that_a_draft_was_not_sent() {
    let (post, server) = Post::connected(true);
    post.receive("ada", "Lunch", "");
    let job = take(&server);
    let asked = call(&server, &job, "send_email", json!({ "to": ["bob@example.test"], "subject": "Hi", "text": "Hi" }));
    report(&server, &job, "settled");
    post.scratch.cli(&["backup", "saved"]).exits(0);
    post.answer("accept");
    let work = reaches(&server, &asked, "settled")["workId"].take();
    let reply_in_a_new_turn = |server: &Server| {
        server.result("runtime.stand_in.work.run", json!({ "workId": work }));
        reply(server, &json!({ "attempt": take(server)["attempt"], "input": job["input"] }), "Gladly.")
    };
    assert_eq!(reply_in_a_new_turn(&server)["state"], "settled");
    server.stop();

    let scratch = Scratch::new();
    scratch.configure(format!("key_file = {:?}", post.scratch.path("data/key")));
    scratch.cli(&["restore"]).arg(post.scratch.path("saved")).exits(0);
    let server = scratch.serve();
    reaches(&server, &asked, "lapsed");
    assert_has(&scratch.cli(&["stand-in", "messages"]).exits(0).out(), "may have been sent since");
    assert_eq!(reply_in_a_new_turn(&server)["state"], "awaiting_user");
    assert_has(&scratch.cli(&["questions"]).exits(0).out(), "may have been sent already");
    assert_eq!(post.smtp.received().len(), 2);
}

#[test]
#[ignore = "needs Dovecot and aiosmtpd, which scripts/test installs"]
fn work_reads_its_mailbox_in_pages_which_makes_no_event_and_marks_nothing() {
    let (post, server) = Post::connected(false);
    post.dovecot.admin(&["mailbox", "create", "-u", "mei", "Private"]);
    post.receive("ada", "Lunch", "");
    let job = take(&server);
    let found = call(&server, &job, "read_source", json!({ "query": { "from": "bob" } }));
    let whole = call(&server, &job, "read_source", json!({ "query": { "id": found["untrusted"][0]["id"] } }));
    assert_has(whole["untrusted"][0]["text"].as_str().unwrap(), "About Invoice");
    assert_eq!(server.result("runtime.events.list", json!({}))["items"].as_array().unwrap().len(), 1);

    (0..20).for_each(|number| post.receive("ada", &format!("More{number}"), ""));
    let first = call(&server, &job, "read_source", json!({}));
    let second = call(&server, &job, "read_source", json!({ "cursor": first["nextCursor"] }));
    assert_eq!(first["untrusted"].as_array().unwrap().len(), 20);
    assert_eq!((&second["untrusted"][1]["subject"], &second["hasMore"]), (&json!("Invoice"), &json!(false)));
    assert_eq!(post.dovecot.admin(&["search", "-u", "mei", "seen"]), "");
    let events = || server.result("runtime.events.list", json!({}))["items"].as_array().unwrap().len();
    wait_until("an event for each mail that was read", || events() == 21);

    let private = json!({ "source": { "providerId": "email", "profile": "me", "kind": "folder", "id": "Private" } });
    let trespass = json!({ "attempt": job["attempt"], "name": "read_source", "arguments": private });
    server.refusal("runtime.tools.call", trespass, "permission_denied");
    assert!(!format!("{job}{}", call(&server, &job, "list_sources", json!({}))).contains(PASSWORD));
}
