//! Drafts, and what each failure of a delivery means.

use quittance_standins::provider::{Action, Delivered, Delivery, DeliveryError, Draft};

use super::{servers::Smtp, *};

const KEY: &str = "0123456789abcdef0123456789abcdef";

impl Client {
    async fn draft(&self, input: Value, original: Option<&Event>) -> ProviderResult<Draft> {
        let (action, original) = (if original.is_some() { "reply" } else { "send_email" }.into(), original.cloned());
        self.email
            .draft(&self.account, &Action { source: self.source.clone(), action, input: encode(input), original })
            .await
    }

    async fn execute(&self, action: &str, draft: Draft) -> Result<Delivered, DeliveryError> {
        let delivery =
            Delivery { source: self.source.clone(), action: action.into(), payload: draft.payload, key: KEY.into() };
        self.email.execute(&self.account, &delivery).await
    }

    async fn send_to(&self, to: &[&str]) -> Result<Delivered, DeliveryError> {
        self.execute("send_email", self.draft(json!({"to": to, "subject": "s", "text": "t"}), None).await.unwrap())
            .await
    }
}

/// Sending never reaches the IMAP server.
fn sender(port: u16, security: &str) -> Client {
    Client::new(port).with("smtp", server(port, security))
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn what_is_sent_is_what_the_draft_showed() {
    let smtp = Smtp::start(&CERTIFICATES);
    let text = format!("你好\n.\n.dot\nBcc: eve@example.test\n{}\n", "long ".repeat(400));
    let to = ["\"boss@example.test\" <ada@example.test>", "ada@example.test"];
    let input = json!({"to": to, "cc": ["bo@example.test"], "subject": "报告 =?utf-8?Q?x?=", "text": text});
    for client in [sender(smtp.tls_port, "tls"), sender(smtp.starttls_port, "starttls")] {
        let before = smtp.received().len();
        let draft = client.draft(input.clone(), None).await.unwrap();
        let head =
            "From: Mei Lin <me@example.test>\nTo: ada@example.test\nCc: bo@example.test\nSubject: 报告 = ?utf-8?Q?x?=";
        assert_eq!((&draft.content, draft.only_to_sender), (&format!("{head}\n\n{text}"), false));
        assert_eq!(draft.recipients, ["ada@example.test", "bo@example.test"]);
        assert_eq!(smtp.received().len(), before);

        let delivered = client.execute("send_email", draft.clone()).await.unwrap();
        let [sent] = &smtp.received()[before..] else { panic!("not one mail") };
        assert_eq!((&sent.recipients, &sent.text), (&draft.recipients, &text));
        let id = delivered.message_id.unwrap();
        for line in head.lines().chain([format!("Message-ID: {id}").as_str()]) {
            assert!(sent.headers.lines().any(|header| header == line), "{line} is not in {}", sent.headers);
        }
        assert_eq!(
            delivered.result.decode::<Value>().unwrap(),
            json!({"messageId": id, "recipients": draft.recipients})
        );
    }
    sender(smtp.tls_port, "tls").send_to(&["用户@example.test"]).await.unwrap();
    assert_eq!(smtp.received()[2].recipients, ["用户@example.test"]);
}

#[tokio::test]
async fn a_draft_that_would_smuggle_a_header_or_a_recipient_is_refused() {
    let client = sender(1, "tls");
    let cases = [
        ("subject", json!("hi\r\nBcc: eve@example.test"), "one line"),
        ("to", json!(["ada@example.test\r\nBcc: eve@example.test"]), "not one email address"),
        ("to", json!(["ada@example.test, eve@example.test"]), "not one email address"),
        ("cc", json!(["ada"]), "not one email address"),
        ("cc", json!(vec!["ada@example.test"; 50]), "50 recipients"),
        ("text", json!("shown\u{1b}[8m hidden"), "control characters"),
        ("text", json!("x".repeat(70_000)), "at most"),
    ];
    let sound = json!({"to": ["ada@example.test"], "subject": "s", "text": "t"});
    for (field, value, words) in cases {
        let mut input = sound.clone();
        input[field] = value;
        assert_stops(&client.draft(input, None).await.unwrap_err(), Problem::BadRequest, words);
    }
    assert_stops(&Client::new(1).draft(sound, None).await.unwrap_err(), Problem::SetupRequired, "add smtp");
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn a_reply_joins_its_thread_and_the_answer_to_it_quotes_it() {
    let ((dovecot, client), smtp) = (connected().await, Smtp::start(&CERTIFICATES));
    let mut client = client.with("smtp", server(smtp.tls_port, "tls"));
    let subject = "=?utf-8?Q?Plan=0D=0ABcc:_eve@example.test?=";
    dovecot
        .deliver("me", format!("Message-ID: <b@x>\r\nReferences: <a@x>\r\nCc: cy@example.test\r\n{}", mail(subject)));
    let original = client.collect().await.remove(0);
    let draft = client.draft(json!({"text": "Yes."}), Some(&original)).await.unwrap();
    assert!(draft.only_to_sender);
    let id = client.execute("reply", draft).await.unwrap().message_id.unwrap();

    let sent = smtp.received().remove(0);
    assert_eq!(sent.recipients, ["ada@example.test"]);
    let expected = [
        "Subject: Re: Plan Bcc: eve@example.test",
        "In-Reply-To: <b@x>",
        "References: <a@x> <b@x>",
        "Auto-Submitted: auto-replied",
    ];
    for line in expected {
        assert!(sent.headers.lines().any(|header| header == line), "{line} is not in {}", sent.headers);
    }
    dovecot.deliver("me", format!("In-Reply-To: {id}\r\nReferences: <a@x> <b@x> {id}\r\n{}", mail("RE: Plan")));
    let answer = client.collect().await.remove(0);
    assert_eq!((&answer.quoted_message_id, &answer.topic_id), (&Some(id), &original.topic_id));
    assert!(
        client.draft(json!({"text": "Good."}), Some(&answer)).await.unwrap().content.contains("Subject: RE: Plan\n")
    );
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn a_standing_grant_covers_only_a_reply_to_a_person_at_their_own_address() {
    let (dovecot, client) = connected().await;
    let mut client = client.with("smtp", server(1, "tls"));
    let mut reply_to = async |header: String| {
        dovecot.deliver("me", format!("{header}\r\nSubject: s\r\n\r\nHello"));
        let original = client.collect().await.remove(0);
        let draft = client.draft(json!({"text": "Yes."}), Some(&original)).await;
        draft.map(|draft| (draft.recipients.join(" "), draft.only_to_sender))
    };
    let cases = [
        ("Auto-Submitted: no", "ada@x.test", true),
        ("Reply-To: Ada <ADA@x.test>", "ADA@x.test", true),
        ("Reply-To: \"ada@x.test\" <eve@x.test>", "eve@x.test", false),
        ("Reply-To: ada@x.test, eve@x.test", "ada@x.test eve@x.test", false),
        ("From: eve@x.test", "ada@x.test eve@x.test", false),
        ("auto-submitted: Auto-Replied", "ada@x.test", false),
        ("Precedence: bulk", "ada@x.test", false),
        ("List-Id: <club.x.test>", "ada@x.test", false),
        ("Return-Path: <>", "ada@x.test", false),
        ("X-Auto-Response-Suppress: All", "ada@x.test", false),
        ("Content-Type: multipart/report; boundary=b", "ada@x.test", false),
    ];
    for (header, to, covered) in cases {
        assert_eq!(reply_to(format!("From: ada@x.test\r\n{header}")).await.unwrap(), (to.into(), covered), "{header}");
    }
    for from in ["no-reply@x.test", "MAILER-DAEMON@x.test", "me@example.test"] {
        assert_eq!(reply_to(format!("From: {from}")).await.unwrap(), (from.into(), false));
    }
    assert_stops(&reply_to("To: me@example.test".into()).await.unwrap_err(), Problem::BadRequest, "no address");
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn a_refusal_or_a_failure_before_the_data_has_not_begun() {
    let smtp = Smtp::start(&CERTIFICATES);
    let client = || sender(smtp.starttls_port, "starttls");
    let mut wrong = client();
    wrong.account.secret = Secret("wrong".into());
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let unanswered =
        sender(mute.local_addr().unwrap().port(), "tls").using(Email::new().timeout(Duration::from_millis(200)));
    let ada = "ada@example.test";
    let cases = [
        (unanswered, vec![ada], Problem::Unavailable, "in time"),
        (client().with("caPem", Value::Null), vec![ada], Problem::Certificate, "not trusted"),
        (sender(smtp.clear_port, "starttls"), vec![ada], Problem::Certificate, "STARTTLS"),
        (wrong, vec![ada], Problem::AuthRequired, "login"),
        (client().with("from", json!("banned@example.test")), vec![ada], Problem::Denied, "the sender banned@"),
        (client(), vec![ada, "unknown@example.test"], Problem::Denied, "the recipient unknown@"),
        (client(), vec![ada, "hangup@example.test"], Problem::Unavailable, "lost the link"),
        (client(), vec!["spam@example.test"], Problem::Denied, "Looks like spam"),
        (client(), vec!["later@example.test"], Problem::Unavailable, "451"),
    ];
    for (client, to, code, words) in cases {
        match client.send_to(&to).await {
            Err(DeliveryError::NotBegun(error)) => assert_stops(&error, code, words),
            other => panic!("{words}: {other:?}"),
        }
    }
    let draft = client().draft(json!({"to": [ada], "subject": "s", "text": "t"}), None).await.unwrap();
    let changed = client().with("from", json!("other@example.test")).execute("send_email", draft).await;
    assert!(matches!(changed, Err(DeliveryError::NotBegun(_))), "{changed:?}");
    assert!(smtp.received().is_empty());
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn a_server_that_takes_the_message_and_drops_the_link_or_stalls_leaves_it_unknown() {
    let smtp = Smtp::start(&CERTIFICATES);
    let client = sender(smtp.tls_port, "tls").using(Email::new().timeout(Duration::from_secs(3)));
    for (count, to) in [(1, "drop@example.test"), (2, "stall@example.test")] {
        match client.send_to(&[to]).await {
            Err(DeliveryError::Unknown(error)) => assert_stops(&error, Problem::Unavailable, KEY),
            other => panic!("{to}: {other:?}"),
        }
        assert_eq!(smtp.received().len(), count);
    }
}
