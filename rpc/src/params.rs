//! Parameters by name, with `userId` beside every method's own.

use std::{collections::BTreeMap, fmt};

use quittance_engine::{Error, ErrorCode, OwnerId, Result, without_position};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeOwned, MapAccess, Visitor, value::MapDeserializer},
};
use serde_json::value::RawValue;

pub(crate) const USER_ID: &str = "userId";
const SECRETS: [(&str, &str); 2] = [("secrets", "a map of strings"), ("secret", "a string")];

/// Members stay raw text until their own types read them, so that no number in a payload is rounded.
pub(crate) fn parse<P: DeserializeOwned>(params: Option<&str>) -> Result<(Option<OwnerId>, P)> {
    let bad = |message: String| Error::new(ErrorCode::BadRequest, message);
    let text = params.filter(|text| !matches!(text.trim(), "[]" | "null")).unwrap_or("{}");
    let Members(mut members, repeated) =
        serde_json::from_str(text).map_err(|_| bad("params must be an object, with each parameter by name".into()))?;
    if let Some(name) = repeated {
        return Err(bad(format!("params has \"{name:.100}\" twice")));
    }
    let owner = members.remove(USER_ID).map_or(Ok(None), |raw| serde_json::from_str(raw.get()));
    let owner = owner.map_err(|_| bad(format!("{USER_ID} must be an integer from 0 to {}", u64::MAX)))?;
    let params = serde_path_to_error::deserialize(MapDeserializer::<_, serde_json::Error>::new(members.into_iter()));
    params.map(|params| (owner, params)).map_err(|error| {
        // serde's own message would quote the value.
        let secret = SECRETS.iter().find(|(name, _)| error.path().iter().any(|field| field.to_string() == *name));
        let secret = secret.filter(|_| error.inner().to_string().starts_with("invalid"));
        let cause = secret.map_or_else(|| without_position(error.inner()), |(_, form)| format!("must be {form}"));
        bad(if error.path().iter().len() == 0 { cause } else { format!("{}: {cause}", error.path()) })
    })
}

/// An object's members, and a name that came twice.
struct Members<'a>(BTreeMap<String, &'a RawValue>, Option<String>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Self(BTreeMap::new(), None))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some((name, value)) = map.next_entry::<String, _>()? {
            if self.0.contains_key(&name) {
                self.1 = Some(name.clone());
            }
            self.0.insert(name, value);
        }
        Ok(self)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Addressed<'a, P> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_id: Option<OwnerId>,
    #[serde(flatten)]
    pub params: &'a P,
}
