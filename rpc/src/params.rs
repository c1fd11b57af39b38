//! Parameters by name, with `userId` beside every method's own.

use std::collections::BTreeMap;

use quittance_engine::{Error, ErrorCode, OwnerId, Result, without_position};
use serde::{
    Serialize,
    de::{DeserializeOwned, value::MapDeserializer},
};
use serde_json::value::RawValue;

pub(crate) const USER_ID: &str = "userId";

/// Members stay raw text until their own types read them, so that no number in a payload is rounded.
pub(crate) fn parse<P: DeserializeOwned>(params: Option<&str>) -> Result<(Option<OwnerId>, P)> {
    let bad = |message: String| Error::new(ErrorCode::BadRequest, message);
    let text = params.filter(|text| !matches!(text.trim(), "[]" | "null")).unwrap_or("{}");
    let mut members: BTreeMap<String, &RawValue> =
        serde_json::from_str(text).map_err(|_| bad("params must be an object, with each parameter by name".into()))?;
    let owner = members.remove(USER_ID).map_or(Ok(None), |raw| serde_json::from_str(raw.get()));
    let owner = owner.map_err(|_| bad(format!("{USER_ID} must be an integer from 0 to {}", u64::MAX)))?;
    let params = serde_path_to_error::deserialize(MapDeserializer::<_, serde_json::Error>::new(members.into_iter()));
    params.map(|params| (owner, params)).map_err(|error| {
        let cause = without_position(error.inner());
        bad(if error.path().iter().len() == 0 { cause } else { format!("{}: {cause}", error.path()) })
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Addressed<'a, P> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_id: Option<OwnerId>,
    #[serde(flatten)]
    pub params: &'a P,
}
