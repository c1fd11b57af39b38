//! Boundaries, pages, connections and IDLE.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    time::{Instant, UNIX_EPOCH},
};

use super::*;

const SOON: Duration = Duration::from_secs(30);
const A_MOMENT: Duration = Duration::from_millis(700);

#[tokio::test]
#[ignore = "needs mail servers"]
async fn only_mail_after_the_boundary_arrives_and_it_stays_unread() {
    let dovecot = Dovecot::start(&CERTIFICATES);
    dovecot.deliver("me", mail("old"));
    let mut client = Client::new(dovecot.tls_port).connect().await;
    let boundary = client.email.initialize(&client.account, &client.source).await.unwrap().position.unwrap();
    let before = client.checkpoint.clone();
    assert_eq!((client.collect().await, &client.checkpoint), (vec![], &before));

    // Its date is long before the boundary.
    dovecot.deliver_at("me", "", UNIX_EPOCH + Duration::from_secs(981_203_400), mail("new"));
    let events = client.collect().await;
    let [event] = &events[..] else { panic!("{events:?}") };
    assert_eq!((boundary.sequence, event.id.to_string()), (1, format!("{}:2", boundary.partition)));
    assert_eq!(event.position.as_ref().map(|at| (&at.partition, at.sequence)), Some((&boundary.partition, 2)));
    assert_eq!((event.text.as_str(), event.at.to_string().as_str()), ("new\n\nHello", "2001-02-03T12:30:00.000Z"));
    assert_eq!((event.sender_id.as_deref(), event.sender_name.as_deref()), (Some("ada@example.test"), Some("Ada")));
    assert_eq!((event.event_type.as_deref(), event.truncated), (Some("mail.received"), false));
    assert!(client.collect().await.is_empty());

    client.checkpoint = before;
    assert_eq!(client.collect().await, events);
    assert_eq!(dovecot.admin(&["mailbox", "status", "-u", "me", "unseen", "INBOX"]), "INBOX unseen=2");
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn a_thousand_waiting_mails_come_in_order_twenty_a_page_over_one_connection() {
    let (dovecot, mut client) = connected().await;
    let subjects: Vec<_> = (0..1000).map(|number| format!("mail {number}")).collect();
    subjects.iter().for_each(|subject| _ = dovecot.deliver("me", mail(subject)));
    let (start, began) = (client.checkpoint.clone(), Instant::now());
    assert_eq!(client.subjects().await, subjects);
    println!("collected in {:?}", began.elapsed());

    client.checkpoint = start.clone();
    let page = client.page().await.unwrap();
    assert_eq!((page.events.len(), page.has_more), (20, true));
    dovecot.admin(&["expunge", "-u", "me", "mailbox", "INBOX", "uid", "3:990"]);
    client.checkpoint = start;
    assert_eq!(client.subjects().await, [&subjects[..2], &subjects[990..]].concat());
    assert_eq!(dovecot.log().matches("Login:").count(), 1);
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn a_checkpoint_above_the_highest_mail_left_stays_and_gives_nothing() {
    let (dovecot, mut client) = connected().await;
    (0..391).for_each(|_| _ = dovecot.deliver("me", mail("old")));
    assert_eq!(client.collect().await.len(), 391);
    dovecot.admin(&["expunge", "-u", "me", "mailbox", "INBOX", "uid", "287:391"]);
    let before = client.checkpoint.clone();
    assert_eq!(client.page().await.unwrap(), Collected { events: vec![], next_checkpoint: before, has_more: false });
    assert!(!client.wakes_within(A_MOMENT, HOUR).await);
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn a_renumbered_folder_stops_and_says_how_to_reconnect() {
    let (dovecot, mut client) = connected().await;
    dovecot.deliver("me", mail("before"));
    dovecot.admin(&["mailbox", "update", "-u", "me", "--uid-validity", "42", "INBOX"]);
    assert_stops(
        &client.page().await.unwrap_err(),
        Problem::CheckpointLost,
        "remove the connection, save, add it again",
    );
    let mut client = client.connect().await;
    dovecot.deliver("me", mail("after"));
    assert_eq!(client.subjects().await, ["after"]);
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn a_mail_that_the_server_cannot_read_blocks_none_after_it() {
    for failure in ["disconnect-immediately", "no-after"] {
        let dovecot = Dovecot::start_with(&CERTIFICATES, PASSWORD, &format!("imap_fetch_failure = {failure}"));
        let mut client = Client::new(dovecot.tls_port).connect().await;
        let files = ["first", "locked", "third"].map(|subject| dovecot.deliver("me", mail(subject)));
        fs::set_permissions(&files[1], fs::Permissions::from_mode(0o000)).unwrap();
        assert_eq!(client.subjects().await, ["first", "[This mail could not be read.]", "third"]);
    }
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn mails_that_are_unreadable_for_a_while_arrive_whole() {
    for failure in ["disconnect-immediately", "no-after"] {
        let dovecot = Dovecot::start_with(&CERTIFICATES, PASSWORD, &format!("imap_fetch_failure = {failure}"));
        let mut client = Client::new(dovecot.tls_port).connect().await;
        let files = ["first", "second", "third"].map(|subject| dovecot.deliver("me", mail(subject)));
        // A second name, since the server moves the files.
        let links = tempfile::tempdir_in("/tmp").unwrap();
        let locked = [1, 2].map(|number| {
            let link = links.path().join(number.to_string());
            fs::hard_link(&files[number], &link).unwrap();
            link
        });
        let set =
            |mode| locked.iter().for_each(|it| fs::set_permissions(it, fs::Permissions::from_mode(mode)).unwrap());
        set(0o000);
        assert_eq!(client.page().await.unwrap().events.len(), 1);
        assert_passes(&client.page().await.unwrap_err());
        set(0o600);
        assert_eq!(client.subjects().await, ["second", "third"]);
    }
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn a_last_mail_that_stays_unreadable_is_given_up_in_time_or_when_another_comes() {
    let (dovecot, mut client) = connected().await;
    fs::set_permissions(dovecot.deliver("me", mail("locked")), fs::Permissions::from_mode(0o000)).unwrap();
    assert!(client.page().await.unwrap().events.is_empty());
    assert_passes(&client.page().await.unwrap_err());

    let waiting = client.checkpoint.clone();
    let mut overdue: Value = waiting.decode().unwrap();
    overdue["withheld"]["since"] = json!("2001-02-03T12:30:00Z");
    client.checkpoint = encode(overdue);
    assert_eq!(client.subjects().await, ["[This mail could not be read.]"]);

    client.checkpoint = waiting;
    dovecot.deliver("me", mail("next"));
    assert_eq!(client.subjects().await, ["[This mail could not be read.]", "next"]);
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn another_mailbox_with_the_same_numbering_stops_and_another_port_does_not() {
    let dovecot = Dovecot::start(&CERTIFICATES);
    for user in ["me", "other"] {
        dovecot.deliver(user, mail("history"));
        dovecot.admin(&["mailbox", "update", "-u", user, "--uid-validity", "1", "INBOX"]);
    }
    let mut client = Client::new(dovecot.tls_port).connect().await.with("username", json!("other"));
    assert_stops(&client.page().await.unwrap_err(), Problem::CheckpointLost, "a new profile name");

    let mut client = client.with("username", json!("me")).with("imap", server(dovecot.starttls_port, "starttls"));
    dovecot.deliver("me", mail("new"));
    assert_eq!(client.subjects().await, ["new"]);
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn a_kept_connection_that_died_is_replaced_and_a_stopped_server_passes() {
    let (dovecot, mut client) = connected().await;
    dovecot.admin(&["kick", "me"]);
    servers::until(|| dovecot.log().contains("shutting down"));
    dovecot.deliver("me", mail("after"));
    assert_eq!(client.subjects().await, ["after"]);
    drop(dovecot);
    assert_passes(&client.using(Email::new()).page().await.unwrap_err());
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn too_many_connections_are_no_wrong_password() {
    let dovecot = Dovecot::start_with(&CERTIFICATES, PASSWORD, "mail_max_userip_connections = 1");
    let _holder = Client::new(dovecot.tls_port).connect().await;
    assert_passes(&Client::new(dovecot.tls_port).page().await.unwrap_err());
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn a_wait_ends_for_new_mail_and_for_nothing_else() {
    let (dovecot, mut client) = connected().await;
    dovecot.deliver("me", mail("between collecting and waiting"));
    assert!(client.wakes_within(SOON, HOUR).await);
    assert_eq!(client.collect().await.len(), 1);

    let meddle = async {
        tokio::time::sleep(A_MOMENT).await;
        dovecot.admin(&["flags", "add", "-u", "me", r"\Flagged", "all"]);
        dovecot.admin(&["expunge", "-u", "me", "mailbox", "INBOX", "all"]);
    };
    assert!(!tokio::join!(client.wakes_within(A_MOMENT * 4, Duration::from_millis(1)), meddle).0);

    let deliver = async {
        tokio::time::sleep(A_MOMENT).await;
        dovecot.deliver("me", mail("while waiting"));
    };
    assert!(tokio::join!(client.wakes_within(SOON, HOUR), deliver).0);
    assert_eq!(client.subjects().await, ["while waiting"]);

    let client = client.using(Email::new().renewal(Duration::from_millis(100)));
    for _ in 0..3 {
        assert!(client.wakes_within(SOON, HOUR).await);
    }
    assert!(dovecot.log().matches("Login:").count() <= 3, "{}", dovecot.log());
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn a_call_dropped_at_any_point_spoils_no_later_one() {
    let (dovecot, mut client) = connected().await;
    (0..5).for_each(|number| _ = dovecot.deliver("me", mail(&number.to_string())));
    let start = client.checkpoint.clone();
    let expected = client.collect().await;
    let mut dropped = 0;
    for polls in 1..12 {
        let mut call = client.email.collect(&client.account, &client.source, &start);
        let mut left = polls;
        let finished = std::future::poll_fn(|context| {
            let poll = call.as_mut().poll(context).map(|_| true);
            left -= 1;
            if left == 0 && poll.is_pending() { false.into() } else { poll }
        });
        dropped += usize::from(!finished.await);
        drop(call);
        client.checkpoint = start.clone();
        assert_eq!(client.collect().await, expected);
    }
    assert!(dropped > 0);
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn more_sources_than_the_server_allows_connections_all_collect_and_wait() {
    let (dovecot, client) = connected().await;
    let Client { email, account, source, checkpoint } = &client;
    let follow = async || {
        while email.collect(account, source, checkpoint).await.unwrap().events.is_empty() {
            email.wait(account, source, checkpoint, A_MOMENT).await;
        }
    };
    let deliver = async {
        tokio::time::sleep(A_MOMENT * 3).await;
        dovecot.deliver("me", mail("for all"));
    };
    let all = futures_util::future::join_all((0..30).map(|_| follow()));
    tokio::join!(tokio::time::timeout(SOON, all), deliver).0.unwrap();
    assert!(!dovecot.log().contains("Maximum number of connections"));
}
