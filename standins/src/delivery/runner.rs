//! The runner that hands an approved draft to its provider.

use quittance_engine::{
    Error, Evidence, Execution, Failure, Json, Launch, Liveness, Outcome, Payload, Profile, Result, Runner,
    machines::Machine,
};

use super::{DeliveryMachine, DeliveryRef, effects::draft_of};
use crate::{
    api::read,
    connections::{Access, access},
    provider::{Delivery, DeliveryError, Provider},
    records::Records,
    tools::denied,
};

/// The runtime of deliveries' commands.
pub const RUNTIME: &str = "delivery";

const NOT_SENT: &str = "not_sent";
const NOT_YOURS: &str = "only a stand-in's tools make deliveries";

pub struct Courier;

impl Runner for Courier {
    fn profile(&self) -> Profile {
        Profile { in_process: true, ..Profile::default() }
    }

    fn check(&self, payload: &Payload) -> Result<()> {
        payload.decode::<DeliveryRef>().map(drop).map_err(|_| Error::bad_request(NOT_YOURS))
    }

    async fn run(&self, execution: &Execution, _: Launch) -> Evidence {
        let not_sent = |why: String| Evidence::Ended(Outcome::Failed(Failure::new(NOT_SENT, why), None));
        let prepared = tokio::select! {
            biased;
            () = execution.stop_requested() => return Evidence::Ended(Outcome::Stopped(None)),
            prepared = prepare(execution) => prepared,
        };
        let (Access { provider, account }, delivery) = match prepared {
            Ok(prepared) => prepared,
            Err(error) => return not_sent(error.message),
        };
        // From here on a cancel comes too late, since breaking off would only make the outcome unknown.
        match provider.execute(&account, &delivery).await {
            Ok(delivered) => {
                Evidence::Ended(Outcome::Succeeded(Json::encode(&delivered).unwrap_or_else(|_| Json::null())))
            }
            Err(DeliveryError::NotBegun(error)) => not_sent(error.message),
            Err(DeliveryError::Unknown(error)) => Evidence::unknown(Liveness::Gone, error.message),
        }
    }

    async fn evidence(&self, _: &Execution) -> Evidence {
        Evidence::unknown(Liveness::Gone, "the service was not heard to take it or to refuse it")
    }
}

/// What is sent comes from the command's origin and never from its input, which any caller could have written.
async fn prepare(execution: &Execution) -> Result<(Access, Delivery)> {
    let origin = execution.origin.as_ref().filter(|origin| origin.kind == DeliveryMachine::KIND);
    let (seq, engine) = (origin.ok_or_else(|| Error::bad_request(NOT_YOURS))?.seq, execution.engine());
    let (machine, draft) =
        read(&engine, move |mut records| Ok((records.stored::<DeliveryMachine>(seq)?, draft_of(&mut records, seq)?)))
            .await?;
    let access = access(&engine, &machine.source).await?;
    // The account's rate limit may have kept it waiting since its launch.
    if let Some(reason) = machine.objection(&*read(&engine, |mut records| records.settings()).await?) {
        return Err(denied(reason));
    }
    let DeliveryMachine { source, action, key, .. } = machine;
    Ok((access, Delivery { source, action, payload: draft.payload.clone(), key }))
}
