//! Servers that misbehave in ways that Dovecot cannot be made to.

use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpListener,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use super::*;

const A_MOMENT: Duration = Duration::from_millis(500);
const SOON: Duration = Duration::from_secs(30);

/// Given a command and all before it, the answer, if it is not the usual one. In it, `$` is the tag.
type Script = fn(&str, &[String]) -> Option<&'static str>;
type Heard = Arc<Mutex<Vec<String>>>;

/// A folder in which mails 1 to 3 have come since the checkpoint.
fn usual(command: &str) -> String {
    let words: Vec<_> = command.split(' ').collect();
    let untagged = match words[..] {
        ["IDLE"] => return "+ idling\r\n".into(),
        ["CAPABILITY"] => "* CAPABILITY IMAP4rev1 IDLE ID\r\n".into(),
        ["EXAMINE", ..] => "* 3 EXISTS\r\n* OK [UIDVALIDITY 7] .\r\n* OK [UIDNEXT 4] .\r\n".into(),
        ["UID", "SEARCH", ..] => "* SEARCH 3 1 2\r\n".into(),
        ["UID", "FETCH", uids, ..] => uids.split(',').map(|uid| fetched(uid, command)).collect(),
        _ => String::new(),
    };
    untagged + "$ OK done\r\n"
}

fn fetched(uid: &str, command: &str) -> String {
    let header = format!("Subject: mail {uid}\r\n\r\n");
    let section = |name: &str, text: &str| format!("BODY[{name}]<0> {{{}}}\r\n{text}", text.len());
    let items = if command.contains("BODYSTRUCTURE") {
        format!(r#"BODYSTRUCTURE ("TEXT" "PLAIN" NIL NIL NIL "7BIT" 2 1) {}"#, section("HEADER", &header))
    } else if command.contains("[1]") {
        section("1", "hi")
    } else {
        section("", &(header + "hi"))
    };
    format!("* {uid} FETCH (INTERNALDATE \" 3-Feb-2001 12:30:00 +0800\" {items} UID {uid})\r\n")
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, script: Script, heard: Heard) -> std::io::Result<()> {
    let mut lines = BufReader::new(stream).lines();
    let (mut answer, mut tag) = (script("", &[]).unwrap_or("* OK hello\r\n").to_owned(), String::new());
    loop {
        lines.get_mut().write_all(answer.replace('$', &tag).as_bytes()).await?;
        lines.get_mut().flush().await?;
        let Some(line) = lines.next_line().await? else { return Ok(()) };
        let (new_tag, command) = line.split_once(' ').unwrap_or((&tag, &line));
        answer = script(command, &heard.lock()).map_or_else(|| usual(command), String::from);
        heard.lock().push(command.into());
        tag = new_tag.into();
    }
}

async fn serve(security: &'static str, script: Script) -> (Client, Heard) {
    let certificate = CertificateDer::from_pem_slice(CERTIFICATES.cert_pem.as_bytes()).unwrap();
    let key = PrivateKeyDer::from_pem_slice(CERTIFICATES.key_pem.as_bytes()).unwrap();
    #[allow(deprecated, reason = "ring is what the provider uses")]
    let config =
        ServerConfig::builder_with_provider(ring::default_provider().into()).with_safe_default_protocol_versions();
    let tls = TlsAcceptor::from(Arc::new(
        config.unwrap().with_no_client_auth().with_single_cert(vec![certificate], key).unwrap(),
    ));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, heard) = (listener.local_addr().unwrap().port(), Heard::default());
    let shared = heard.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (tls, heard) = (tls.clone(), shared.clone());
            tokio::spawn(async move {
                match security {
                    "tls" => converse(tls.accept(stream).await?, script, heard).await,
                    _ => converse(stream, script, heard).await,
                }
            });
        }
    });
    let client = Client::new(port).with("imap", server(port, security));
    let owner = &blake3::hash(b"me").to_hex()[..16];
    (Client { checkpoint: encode(json!({"owner": owner, "uidValidity": 7, "lastUid": 0})), ..client }, heard)
}

const ALL: [&str; 3] = ["mail 1", "mail 2", "mail 3"];

#[tokio::test]
async fn a_server_that_opens_no_folder_before_id_works() {
    let script: Script = |command, before| {
        let named = before.iter().any(|earlier| earlier.starts_with("ID ("));
        (command.starts_with("EXAMINE") && !named).then_some("$ NO EXAMINE Unsafe Login\r\n")
    };
    let events = serve("tls", script).await.0.collect().await;
    assert_eq!(events.iter().map(|event| event.id.as_str()).collect::<Vec<_>>(), ["7:1", "7:2", "7:3"]);
    assert_eq!(events[0].at.to_string(), "2001-02-03T04:30:00.000Z");
}

#[tokio::test]
async fn no_password_is_sent_when_starttls_is_missing_stripped_or_skipped() {
    let scripts: [Script; 3] = [
        |command, _| (command == "STARTTLS").then_some("$ BAD unknown command\r\n"),
        |command, _| command.is_empty().then_some("* PREAUTH welcome\r\n"),
        // Agrees, and goes on in the clear.
        |command, before| (!command.is_empty() && !before.is_empty()).then_some("* OK still in the clear\r\n"),
    ];
    for script in scripts {
        let (client, heard) = serve("starttls", script).await;
        client.using(Email::new().timeout(Duration::from_secs(2))).check().await.unwrap_err();
        assert!(!heard.lock().concat().contains(PASSWORD));
    }
    assert_stops(&serve("starttls", scripts[0]).await.0.page().await.unwrap_err(), Problem::Certificate, "STARTTLS");
}

#[tokio::test]
async fn a_mail_that_vanishes_meanwhile_is_skipped() {
    let script: Script = |command, before| match command {
        _ if command.starts_with("UID FETCH 1,2,3") => {
            Some("* 2 FETCH (UID 2 BODY[HEADER]<0> NIL)\r\n$ NO [EXPUNGEISSUED] gone\r\n")
        }
        _ if command.starts_with("UID SEARCH") && before.concat().contains("FETCH") => Some("* SEARCH 1 3\r\n$ OK\r\n"),
        _ => None,
    };
    assert_eq!(serve("tls", script).await.0.subjects().await, ["mail 1", "mail 3"]);
}

#[tokio::test]
async fn answers_that_cannot_be_parsed_lose_no_mail() {
    let script: Script = |command, _| match command {
        _ if command.starts_with("EXAMINE") => {
            Some("* FLAGS (a]\"\r\n* XNEW {\r\n* 3 EXISTS\r\n* OK [UIDVALIDITY 7]\r\n$ OK\r\n")
        }
        _ if command.contains("BODYSTRUCTURE") => {
            Some("* 1 FETCH (UID 1 BODYSTRUCTURE (?))\r\n* 2 FETCH (UID 2 INTERNALDATE NIL)\r\n$ OK\r\n")
        }
        _ => None,
    };
    let (mut client, _) = serve("tls", script).await;
    assert_eq!(client.subjects().await, ALL);
    // This server gives no UIDNEXT either.
    assert_eq!(client.email.initialize(&client.account, &client.source).await.unwrap().checkpoint, client.checkpoint);

    let script: Script = |command, _| command.starts_with("UID SEARCH").then_some("* SEARCH 1 two\r\n$ OK\r\n");
    assert_stops(&serve("tls", script).await.0.page().await.unwrap_err(), Problem::BadData, "not usable");
}

#[tokio::test]
async fn a_server_that_is_silent_or_busy_passes_and_spoils_no_mail() {
    let scripts: [Script; 5] = [
        |command, _| command.is_empty().then_some(""),
        |command, _| command.starts_with("LOGIN").then_some(""),
        |command, _| command.starts_with("EXAMINE").then_some("$ NO [INUSE] locked\r\n"),
        |command, _| command.contains("[1]").then_some("* 1 FETCH (UID 1 BODY[1] {99}\r\nhal"),
        |command, _| command.contains("[1]").then_some("$ NO [UNAVAILABLE] the disk is away\r\n"),
    ];
    for script in scripts {
        assert_passes(&serve("tls", script).await.0.using(Email::new().timeout(A_MOMENT)).page().await.unwrap_err());
    }
}

#[tokio::test]
async fn mail_that_is_announced_just_before_the_idle_ends_the_wait() {
    let scripts: [Script; 2] = [
        |command, _| command.starts_with("UID SEARCH").then_some("* SEARCH\r\n* 4 EXISTS\r\n$ OK\r\n"),
        |command, _| (command == "IDLE").then_some("* 3 EXPUNGE\r\n* 3 EXISTS\r\n+ idling\r\n"),
    ];
    for script in scripts {
        assert!(serve("tls", script).await.0.connect().await.wakes_within(SOON, HOUR).await);
    }
}

#[tokio::test]
async fn where_idle_is_missing_or_fails_a_wait_lasts_as_usual() {
    let scripts: [Script; 2] = [
        |command, _| (command == "CAPABILITY").then_some("* CAPABILITY IMAP4rev1\r\n$ OK\r\n"),
        |command, _| (command == "IDLE").then_some("$ NO not today\r\n"),
    ];
    for (script, offered) in scripts.into_iter().zip([false, true]) {
        let (client, heard) = serve("tls", script).await;
        let client = client.connect().await;
        assert!(!client.wakes_within(A_MOMENT, HOUR).await);
        assert!(client.wakes_within(SOON, A_MOMENT).await);
        assert_eq!(heard.lock().iter().any(|command| command == "IDLE"), offered);
    }
}

#[tokio::test]
async fn a_server_that_fails_every_fetch_for_a_while_spoils_no_mail_whenever_it_recovers() {
    fn failing<const TIMES: usize>(command: &str, before: &[String]) -> Option<&'static str> {
        let fetches = before.iter().filter(|earlier| earlier.contains("FETCH")).count();
        (command.contains("FETCH") && fetches < TIMES).then_some("$ NO [SERVERBUG] Internal error\r\n")
    }
    let scripts: [Script; 6] = [failing::<2>, failing::<3>, failing::<4>, failing::<5>, failing::<8>, failing::<30>];
    for script in scripts {
        let (mut client, _) = serve("tls", script).await;
        let mut texts = Vec::new();
        for _ in 0..10 {
            match client.page().await {
                Ok(page) => texts.extend(page.events.into_iter().map(|event| event.text)),
                Err(error) => assert_passes(&error),
            }
            if !texts.is_empty() {
                break;
            }
        }
        assert_eq!(texts, ALL.map(|subject| format!("{subject}\n\nhi")));
    }
}
