//! Tries a small provider against the contract: `cargo run -p quittance-connectors --example logbook`.

mod provider;

use std::{error::Error, fs::File, io::Write, sync::Arc};

use quittance_engine::wall_clock;
use quittance_standins::provider::{Account, Secret, Source, Trial, literal};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let mut log = File::create(folder.path().join("pumps"))?;
    let account =
        |path| Account { profile: "plant".into(), config: literal(json!({"folder": path})), secret: Secret::default() };
    let source = |id: &str| Source { provider_id: "logbook".into(), profile: None, kind: "log".into(), id: id.into() };
    let trial = Trial {
        account: account(folder.path().to_owned()),
        source: source("pumps"),
        events: 50,
        search: "pu".into(),
        read: None,
        wrong_source: source("valves"),
        wrong_account: Some(account(folder.path().join("nowhere"))),
    };
    // A line that cannot be written never comes, and the trial says so.
    trial.run(Arc::new(provider::Logbook), async |text| drop(writeln!(log, "{} {text}", wall_clock()))).await?;
    println!("the provider keeps the contract");
    Ok(())
}
