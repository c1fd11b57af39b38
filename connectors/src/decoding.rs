//! JSON to and from other programs.

use quittance_engine::{Json, Timestamp, without_position};
use quittance_standins::provider::{Problem, ProviderError, ProviderResult};
use serde::{Serialize, de::DeserializeOwned};

/// Reads `what`, or fails with `problem` and names the field.
pub(crate) fn decode<T: DeserializeOwned>(what: &str, json: &Json, problem: Problem) -> ProviderResult<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json.as_str())).map_err(|error| {
        let (place, cause) = (error.path(), without_position(error.inner()));
        ProviderError::new(problem, format!("{what} cannot be used, at {place}: {cause}"))
    })
}

pub(crate) fn encode(value: &impl Serialize) -> ProviderResult<Json> {
    Json::encode(value).map_err(|error| ProviderError::new(Problem::BadData, error.to_string()))
}

/// A time in whole seconds stands for all of that second, so it must not seem to precede a moment within it.
pub(crate) fn latest_meant_by(at: Timestamp) -> Timestamp {
    if at.unix_ms().is_multiple_of(1000) { at.plus_ms(999) } else { at }
}
