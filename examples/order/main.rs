//! An order with a payment, a probe and a refund. What really happens is written to `outside.log`.
//!
//! ```sh
//! HANG=after-charge cargo run --example order -- order-17 "1 High Street"   # kill it
//! cargo run --example order -- order-17 "1 High Street"                     # finds the payment, and ships
//! cargo run --example order -- order-18 nowhere                             # cannot ship, and refunds
//! ```

mod checkout;
mod fakes;

use std::{env, error::Error};

use checkout::{Order, checkout};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let (id, address) = env::args().nth(1).zip(env::args().nth(2)).ok_or("usage: order ID ADDRESS")?;
    let (builder, checkout) = checkout();
    let engine = builder.open("quittance-data").await?;

    match checkout.run(&engine, &id, &Order { cents: 4200, address }).await {
        Ok(parcel) => println!("{parcel}"),
        Err(error) => println!("{error}"),
    }
    Ok(engine.close().await?)
}
