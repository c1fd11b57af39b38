//! Takes the payment and ships. If it cannot ship, the payment is refunded.

use quittance::{Builder, Engine, Function, Probe, Workflow};

use crate::fakes::{bank, courier};

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Order {
    pub cents: u64,
    pub address: String,
}

pub fn checkout() -> (Builder, Workflow<Order, String>) {
    let charge = Function::new("charge", |cents, call| bank::charge(call.attempt_key(), cents))
        .probe(async |_, call| bank::find_or_void(call.attempt_key()).await.map_or(Probe::Voided, Probe::Succeeded));
    let refund = Function::new("refund", |payment, _| bank::refund(payment));
    let ship = Function::new("ship", |address, _| courier::ship(address));
    let builder = Engine::builder().function(&charge).function(&refund).function(&ship);

    let checkout = Workflow::new("checkout", async move |flow, order: Order| {
        flow.step("charge", &charge, &order.cents).undo(&refund).await?;
        Ok(flow.step("ship", &ship, &order.address).await?)
    });
    (builder.with(&checkout), checkout)
}
