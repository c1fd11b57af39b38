//! How soon waiting mail is stored, and what idle sources cost, with a real Dovecot over TLS.

#[path = "../../connectors/tests/it/email/servers.rs"]
mod servers;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use quittance::connectors::Email;
use quittance::standins::connections::{self, ListSources, SaveAccount, SourceState};
use quittance::standins::provider::{Secret, Source};
use quittance::standins::settings::{Connection, PRIMARY, Policy, StandIn};
use quittance::standins::{StandIns, api};
use quittance::{Engine, Json};
use serde_json::json;
use tokio::runtime::Runtime;
use tokio::time::sleep;

use self::servers::{Certificates, Dovecot, PASSWORD};
use crate::rss;
use crate::schedules::cpu_time;

const USER: &str = "me";
const BODY_BYTES: usize = 4096;
const PATIENCE: Duration = Duration::from_secs(120);

/// Measures `count` mails in one folder, and then `count` folders of one account.
pub fn report(scratch: &Path, count: usize) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("collecting-").tempdir_in(scratch)?;
    let certificates = Certificates::generate();
    let dovecot = Dovecot::start(&certificates);
    Runtime::new()?.block_on(async {
        let engine = open(folder.path()).await?;
        let imap = json!({ "host": "127.0.0.1", "port": dovecot.tls_port, "security": "tls" });
        let config = json!({ "username": USER, "from": "me@example.test", "imap": imap, "caPem": certificates.ca_pem });
        let (config, secret) = (Json::encode(&config)?, Secret(PASSWORD.into()));
        let account = SaveAccount { provider_id: "email".into(), profile: USER.into(), config, secret };
        connections::save_account(&engine, account).await?;
        connect(&engine, &["INBOX".into()]).await?;
        engine.close().await?;

        let body = "A line of an ordinary mail, which says nothing much at all.\r\n".repeat(BODY_BYTES / 61);
        for number in 0..count {
            let head = format!("From: a@example.test\r\nMessage-ID: <{number}@example.test>\r\nSubject: {number}\r\n");
            dovecot.deliver(USER, format!("{head}\r\n{body}"));
        }
        let began = Instant::now();
        let engine = open(folder.path()).await?;
        while api::status(&engine).await?.pending_count < count {
            ensure!(began.elapsed() < PATIENCE, "not every mail was stored");
            sleep(Duration::from_millis(10)).await;
        }
        println!("{count} waiting mails are stored {:.2?} after the start", began.elapsed());

        let names: Vec<_> = (0..count).map(|number| format!("folder-{number}")).collect();
        let create = ["mailbox", "create", "-u", USER].into_iter().chain(names.iter().map(String::as_str));
        dovecot.admin(&create.collect::<Vec<_>>());
        let began = Instant::now();
        connect(&engine, &names).await?;
        println!("{count} folders are connected in {:.2?}", began.elapsed());

        // Whole rounds, after the first.
        let round = StandIns::default().collect_every;
        sleep(round).await;
        let before = cpu_time()?;
        sleep(2 * round).await;
        let share = (cpu_time()? - before).as_secs_f64() / (2 * round).as_secs_f64();
        let mebibytes = rss::current_bytes(std::process::id())? >> 20;
        ensure!(collecting(&engine).await? == count, "not every folder is being collected");
        println!("{count} idle folders, asked every {round:?}: {:.2}% of a core, {mebibytes} MiB", share * 100.0);
        Ok(engine.close().await?)
    })
}

async fn open(folder: &Path) -> Result<Engine> {
    Ok(Engine::builder().with(&StandIns::default().provider(Email::new())).open(folder).await?)
}

/// The events stay pending, so that only collecting is measured.
async fn connect(engine: &Engine, folders: &[String]) -> Result<()> {
    let connection = |name: &String| {
        let source =
            Source { provider_id: "email".into(), profile: Some(USER.into()), kind: "folder".into(), id: name.into() };
        Connection::new(source, Policy { automatic: false, ..Policy::default() })
    };
    let mut settings = api::settings(engine).await?;
    settings.primary =
        StandIn { connections: folders.iter().map(connection).collect(), ..StandIn::new(PRIMARY, "worker:w") };
    api::save(engine, settings).await?;
    Ok(())
}

async fn collecting(engine: &Engine) -> Result<usize> {
    let (mut count, mut cursor) = (0, None);
    loop {
        let page = connections::status(engine, ListSources { cursor, limit: None }).await?;
        count += page.items.iter().filter(|source| source.state == SourceState::Collecting).count();
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(count);
        }
    }
}
