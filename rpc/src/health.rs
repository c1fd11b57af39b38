//! `/health`. It lies outside the door, so it says one word and nothing more.

use futures_util::{FutureExt, future::ready};
use http::StatusCode;
use quittance_engine::Engine;

use crate::resource::{PLAIN_TEXT, Resource, respond};

pub(crate) fn resource(engine: Engine) -> Resource {
    let answer = |engine: Engine| {
        let (status, word) = if engine.is_healthy() {
            (StatusCode::OK, "ok\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "unavailable\n")
        };
        ready(respond(status, PLAIN_TEXT, word.into())).boxed()
    };
    Resource { path: "/health", engine, answer }
}
