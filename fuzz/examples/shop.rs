//! Crashes a small shop at every commit, and shows that no order is charged twice.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::SeqCst},
};

use quittance_engine::{CallError, Engine, Function};
use quittance_fuzz::kit::EveryCommit;
use quittance_store::Store;

/// The application under test. `charges` stands for the bank, which outlives a crash.
async fn shop(store: Store, charges: Arc<AtomicU32>) -> Result<u32, CallError<String>> {
    let charge = Function::new("charge", move |_cents: u64, _call| {
        let count = charges.fetch_add(1, SeqCst) + 1;
        async move { Ok::<_, String>(count) }
    });
    let engine = Engine::builder().function(&charge).start(store).await?;
    engine.call(&charge, "order-17", &4200).await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut crashes = EveryCommit::default();
    while let Some(mut trial) = crashes.next_trial() {
        let charges = Arc::new(AtomicU32::new(0));
        let outcome = trial.run(|store| shop(store, Arc::clone(&charges))).await?;
        assert!(charges.load(SeqCst) <= 1, "the order was charged twice after {trial}");
        println!("{trial}: {}", outcome.map_or_else(|error| error.to_string(), |_| "paid".into()));
    }
    Ok(())
}
