//! Charges an order once, however often this program runs.

use quittance::{Engine, Function};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let charge = Function::new("charge", |cents: u64, _call| async move {
        println!("charging {cents} cents");
        Ok::<_, String>(format!("paid {cents}"))
    });
    let engine = Engine::builder().function(&charge).open("quittance-data").await?;

    let confirmation = engine.call(&charge, "order-17", &4200).await?;
    println!("{confirmation}");
    Ok(engine.close().await?)
}
