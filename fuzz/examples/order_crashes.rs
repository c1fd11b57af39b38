//! Crashes the order example at every commit, once for an order that ships and once for one that is refunded.

#[path = "../../examples/order/checkout.rs"]
mod checkout;
#[path = "../../examples/order/fakes.rs"]
mod fakes;

use std::{env, error::Error, fs};

use checkout::{Order, checkout};
use quittance::{store::Store, workflows::WorkflowError};
use quittance_fuzz::kit::EveryCommit;

async fn place_order(store: Store, address: &str) -> Result<String, WorkflowError> {
    let (builder, checkout) = checkout();
    checkout.run(&builder.start(store).await?, "order-17", &Order { cents: 4200, address: address.into() }).await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    env::set_current_dir(&folder)?;
    for address in ["1 High Street", "nowhere"] {
        let mut crashes = EveryCommit::default();
        while let Some(mut trial) = crashes.next_trial() {
            fs::write(fakes::LOG, "")?;
            let outcome = trial.run(|store| place_order(store, address)).await?;

            let log = fs::read_to_string(fakes::LOG)?;
            let effects = ["charged", "shipped", "refunded"].map(|effect| log.matches(effect).count());
            match &outcome {
                Ok(_) => assert_eq!(effects, [1, 1, 0], "{trial}"),
                Err(WorkflowError::Ended(_)) => assert_eq!(effects, [1, 0, 1], "{trial}"),
                // Shipping and refunding have no probe, so a crash in either is left to the owner.
                Err(WorkflowError::Held(_)) => assert!(matches!(effects, [1, 0 | 1, 0] | [1, 0, 1]), "{trial}"),
                Err(error) => return Err(format!("{trial}: {error}").into()),
            }
            println!("{trial}: {}", outcome.unwrap_or_else(|error| error.to_string()));
        }
    }
    Ok(())
}
