//! Setting up, finding repositories, and what each failure means.

use std::{process::Command, sync::Arc};

use quittance_standins::provider::{Problem, Provider, ProviderError, ResourceQuery, Secret, Source};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::CryptoProvider,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use super::{
    fake::{Fake, Response, TOKEN, github, http_date},
    rig::{Rig, encode},
};

on_both![
    a_token_is_taken_as_pasted_and_shown_nowhere,
    a_base_url_that_would_expose_the_token_is_refused,
    each_failure_says_whether_and_when_to_try_again,
    a_redirect_to_another_origin_gets_no_request,
    a_name_stays_a_name,
    repositories_are_listed_and_searched_across_pages,
];

async fn failure(rig: &Rig, answer: impl Fn(u64) -> Response + Send + 'static) -> ProviderError {
    rig.hook(move |world, _, response| *response = answer(world.now / 1000));
    rig.bare.check(&rig.account).await.unwrap_err()
}

async fn a_token_is_taken_as_pasted_and_shown_nowhere(mut rig: Rig) {
    for (token, expected) in [
        (format!(" {TOKEN}\r\n"), None),
        ("another-token".into(), Some(Problem::AuthRequired)),
        ("two\nlines".into(), Some(Problem::SetupRequired)),
        (String::new(), Some(Problem::SetupRequired)),
    ] {
        rig.account.secret = Secret(token);
        assert_eq!(rig.provider.check(&rig.account).await.err().map(|error| error.code), expected);
    }
    rig.account.secret = Secret(TOKEN.into());
    let error = failure(&rig, |_| Response::error(401, &format!("{TOKEN} has \u{1b}expired"))).await;
    assert!(error.message.ends_with("… has expired"), "{error}");
}

async fn a_base_url_that_would_expose_the_token_is_refused(mut rig: Rig) {
    let url = rig.fake.url.clone();
    // With no token, no request is made even if one of these should be let through.
    let token = std::mem::take(&mut rig.account.secret);
    let plain = "http://forge.invalid".to_owned();
    for wrong in [plain, url.replace("http", "ftp"), url.replace("//", "//me:pw@"), format!("{url}?a"), "host".into()] {
        rig.account.config = encode(json!({"baseUrl": wrong}));
        let error = rig.provider.check(&rig.account).await.unwrap_err();
        assert!(error.code == Problem::SetupRequired && error.message.starts_with("baseUrl must"));
    }
    rig.account.secret = token;
    rig.account.config = encode(json!({"baseUrl": format!("{url}{}", if rig.is_github() { "/" } else { "/api/v4/" })}));
    rig.provider.check(&rig.account).await.unwrap();
}

async fn each_failure_says_whether_and_when_to_try_again(mut rig: Rig) {
    fn text(status: u16, body: &str) -> Response {
        Response { status, headers: Vec::new(), body: body.into() }
    }
    type Case = (fn(u64) -> Response, Problem, Option<u64>);
    let passing = Problem::Unavailable;
    let cases: [Case; 12] = [
        (|_| text(429, "Retry later").with("retry-after", 7), passing, Some(7)),
        (|now| text(429, "").with("retry-after", http_date((now + 9) * 1000)), passing, Some(9)),
        (|now| text(403, "").with("x-ratelimit-remaining", 0).with("x-ratelimit-reset", now + 900), passing, Some(900)),
        (|now| text(429, "").with("ratelimit-remaining", 0).with("ratelimit-reset", now + 30), passing, Some(30)),
        (|_| text(429, "").with("retry-after", u64::MAX), passing, Some(3600)),
        (|_| text(429, ""), passing, Some(60)),
        (|_| text(503, "<html>"), passing, Some(10)),
        (|_| text(0, ""), passing, Some(10)),
        (|now| text(403, "").with("x-ratelimit-remaining", 9).with("x-ratelimit-reset", now), Problem::Denied, None),
        (|_| text(200, "<html>"), Problem::BadData, None),
        (|_| text(200, &format!("{{\"id\": 1}}{}", " ".repeat(17 << 20))), Problem::BadData, None),
        (|_| text(302, "").with("location", "/again"), Problem::BadData, None),
    ];
    for (answer, code, seconds) in cases {
        let error = failure(&rig, answer).await;
        assert_eq!((error.code, error.retry_after_ms), (code, seconds.map(|seconds| seconds * 1000)), "{error}");
    }
    rig.fake.stop().await;
    assert!(rig.bare.check(&rig.account).await.unwrap_err().retry_after_ms.is_some());
}

async fn a_redirect_to_another_origin_gets_no_request(rig: Rig) {
    let other = Fake::start(github::answer).await;
    let location = format!("{}/user", other.url);
    let error = failure(&rig, move |_| Response::error(302, "Found").with("location", &location)).await;
    assert!(error.code == Problem::SetupRequired && other.state().log.is_empty());
}

async fn a_name_stays_a_name(rig: Rig) {
    let validate = async |id: &str| {
        let source = Source { id: id.into(), ..rig.source.clone() };
        rig.provider.validate(&rig.account, &source).await.err().map(|error| error.code)
    };
    for wrong in ["app", "acme/..", "acme/app?x=1", "acme/app#", "acme//app", "acme/a%2Fb", ""] {
        assert_eq!(validate(wrong).await, Some(Problem::BadRequest));
    }
    assert!(rig.requests().is_empty());
    assert_eq!(validate("acme/absent").await, Some(Problem::NotFound));
    rig.with(|world| world.name = "acme/team/app".into());
    assert_eq!(validate("acme/team/app").await, rig.is_github().then_some(Problem::BadRequest));
}

async fn repositories_are_listed_and_searched_across_pages(rig: Rig) {
    let list = async |kind: &str, words: &str, cursor| {
        let query = ResourceQuery { kind: kind.into(), query: words.into(), cursor };
        rig.provider.list_resources(&rig.account, &query).await.unwrap()
    };
    let first = list("repository", "", None).await;
    let second = list("repository", "", first.next_cursor).await;
    assert_eq!((first.items.len(), second.items.len(), second.next_cursor), (100, 51, None));
    for words in ["ACME", "acme/app"] {
        let found = list("repository", words, None).await.items;
        assert!(found.len() == 1 && found[0].id == "acme/app");
    }
    assert_eq!(list("repository", "a&membership=false", None).await.items, []);
    assert_eq!(list("personal", "", None).await.items[0].kind, "personal");
}

#[tokio::test]
async fn a_certificate_that_is_not_trusted_pauses_the_source() {
    let mut rig = Rig::github().await;
    // The provider's first call chooses the cryptography that the server needs too.
    rig.provider.check(&rig.account).await.unwrap();
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout -";
    let pem = Command::new("openssl").args(request.split(' ')).output().unwrap().stdout;
    let (chain, key) =
        (vec![CertificateDer::from_pem_slice(&pem).unwrap()], PrivateKeyDer::from_pem_slice(&pem).unwrap());
    let config = ServerConfig::builder_with_provider(CryptoProvider::get_default().unwrap().clone());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    rig.account.config = encode(json!({"baseUrl": format!("https://{}", listener.local_addr().unwrap())}));
    let serve = async { TlsAcceptor::from(Arc::new(config)).accept(listener.accept().await.unwrap().0).await };

    let (served, checked) = tokio::join!(serve, rig.bare.check(&rig.account));
    let error = checked.unwrap_err();
    assert!(served.is_err() && error.message.contains("not trusted"), "{error}");
    assert_eq!((error.code, error.retry_after_ms), (Problem::Certificate, None));
}
