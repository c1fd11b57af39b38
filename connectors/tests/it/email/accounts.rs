//! Logins, certificates and folders.

use quittance_standins::provider::ResourceQuery;

use super::{servers::Smtp, *};

#[tokio::test]
#[ignore = "needs mail servers"]
async fn both_logins_are_tried_over_tls_and_starttls() {
    let (dovecot, smtp) = (Dovecot::start(&CERTIFICATES), Smtp::start(&CERTIFICATES));
    for (security, imap, out) in
        [("tls", dovecot.tls_port, smtp.tls_port), ("starttls", dovecot.starttls_port, smtp.starttls_port)]
    {
        let mut client = Client::new(imap).with("imap", server(imap, security)).with("smtp", server(out, security));
        client.check().await.unwrap();
        client.account.secret.0 += "\n";
        client.check().await.unwrap();
        client.account.secret = Secret("wrong".into());
        assert_stops(&client.check().await.unwrap_err(), Problem::AuthRequired, "IMAP");
        assert_stops(&client.page().await.unwrap_err(), Problem::AuthRequired, "IMAP");
    }
    assert!(dovecot.log().lines().filter(|line| line.contains("Login:")).all(|line| line.contains("TLS")));
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn a_password_of_any_characters_logs_in_and_smtp_is_asked_for_itself() {
    let smtp = Smtp::start(&CERTIFICATES);
    for password in [r#"a "quoted\ {3} one"#, "密码 ü"] {
        let dovecot = Dovecot::start_with(&CERTIFICATES, password, "");
        let mut client = Client::new(dovecot.tls_port);
        client.account.secret = Secret(password.into());
        client.check().await.unwrap();
        let client = client.with("smtp", server(smtp.tls_port, "tls"));
        assert_stops(&client.check().await.unwrap_err(), Problem::AuthRequired, "SMTP");
    }
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn no_password_goes_to_a_server_that_is_not_trusted_or_not_encrypted() {
    let strangers = Certificates::generate();
    let (dovecot, smtp) = (Dovecot::start(&strangers), Smtp::start(&strangers));
    let ours = Dovecot::start(&CERTIFICATES);
    let client = || Client::new(ours.tls_port);
    let cases = [
        (Client::new(dovecot.tls_port), "not trusted"),
        (client().with("imap", server(dovecot.starttls_port, "starttls")), "not trusted"),
        (client().with("caPem", Value::Null), "caPem"),
        (client().with("imap", json!({"host": "localhost", "port": ours.tls_port, "security": "tls"})), "not trusted"),
        (client().with("imap", server(ours.starttls_port, "tls")), "tls against starttls"),
        (client().with("smtp", server(smtp.tls_port, "tls")), "not trusted"),
        (client().with("smtp", server(smtp.starttls_port, "starttls")), "not trusted"),
        (client().with("smtp", server(smtp.clear_port, "starttls")), "does not offer STARTTLS"),
        (client().with("smtp", server(smtp.clear_port, "tls")), "tls against starttls"),
    ];
    for (client, words) in cases {
        assert_stops(&client.check().await.unwrap_err(), Problem::Certificate, words);
    }
    assert_stops(&Client::new(dovecot.tls_port).page().await.unwrap_err(), Problem::Certificate, "not trusted");
    assert!(!smtp.saw_a_password() && !dovecot.log().contains("user=<me>"));
}

#[test]
fn the_config_in_the_manual_fits_the_schema() {
    let manual = include_str!("../../../../docs/email.md");
    let config = manual.split("```").nth(1).unwrap().trim_start_matches("json").parse().unwrap();
    let client = Client::new(1);
    client.email.check_account(&Account { config, ..client.account }).unwrap();
}

#[tokio::test]
async fn a_config_that_cannot_work_says_why() {
    let unused = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = unused.local_addr().unwrap().port();
    let cases = [
        ("imap", server(port, "none"), "security"),
        ("imap", server(0, "tls"), "port"),
        ("imap", json!({"host": "imaps://127.0.0.1", "port": port, "security": "tls"}), "no host name"),
        ("from", json!("me"), "no address"),
        ("caPem", json!("/etc/ca.pem"), "BEGIN CERTIFICATE"),
    ];
    for (field, value, words) in cases {
        assert_stops(&Client::new(port).with(field, value).check().await.unwrap_err(), Problem::SetupRequired, words);
    }
}

#[tokio::test]
#[ignore = "needs mail servers"]
async fn folders_of_any_name_are_listed_and_collected() {
    let (dovecot, mut client) = connected().await;
    let folders =
        [("测试", ".&bUuL1Q-"), ("R&D 😀", ".R&-D &2D3eAA-"), (r#"a "b" \c"#, r#".a "b" \c"#), ("x.y{3}", ".x.y{3}")];
    for (name, maildir) in folders {
        dovecot.admin(&["mailbox", "create", "-u", "me", name]);
        client.source.id = name.into();
        client.email.validate(&client.account, &client.source).await.unwrap();
        client = client.connect().await;
        dovecot.deliver_at("me", maildir, std::time::SystemTime::now(), mail(name));
        assert_eq!(client.subjects().await, [name]);
    }
    let list = async |words: &str| {
        let query = ResourceQuery { kind: "folder".into(), query: words.into(), cursor: None };
        let page = client.email.list_resources(&client.account, &query).await.unwrap();
        page.items.into_iter().map(|folder| folder.id).collect::<Vec<_>>()
    };
    assert_eq!(list("").await, ["INBOX", "R&D 😀", r#"a "b" \c"#, "x.y{3}", "测试"]);
    assert_eq!(list("r&d").await, ["R&D 😀"]);

    for missing in ["Nowhere", "none{3}", "INBOX\"\r\nx CREATE \"Made"] {
        let source = Source { id: missing.into(), ..client.source.clone() };
        let error = Email::new().validate(&client.account, &source).await.unwrap_err();
        assert_stops(&error, Problem::NotFound, "cannot open the folder");
    }
    assert!(list("Made").await.is_empty());
}
