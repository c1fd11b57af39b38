//! JSON-RPC 2.0's own syntax. jsonrpsee's server drops notifications, and calls whose id is negative, fractional or
//! large, so it is not used for this. An id here stays the text that it came as.

use jsonrpsee::types::{
    ErrorObjectOwned,
    error::{INVALID_REQUEST_CODE, PARSE_ERROR_CODE},
};
use quittance_engine::{Error, ErrorCode, limits::check_size, without_position};
use serde::{Deserialize, Deserializer, de::IgnoredAny};
use serde_json::value::RawValue;

use crate::error::numbered;

const MAX_CALLS_A_BATCH: usize = 1000;

/// A result as JSON text, or an error.
pub(crate) type Outcome = Result<String, ErrorObjectOwned>;

/// What one HTTP body or WebSocket message holds.
pub(crate) enum Message<'a> {
    One(Entry<'a>),
    Batch(Vec<Entry<'a>>),
}

pub(crate) struct Entry<'a> {
    /// What to answer under. A notification has none.
    pub id: Option<&'a RawValue>,
    pub call: Result<Call<'a>, ErrorObjectOwned>,
}

pub(crate) struct Call<'a> {
    pub method: String,
    pub params: Option<&'a str>,
}

#[derive(Deserialize)]
struct Members<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "even_null")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8]) -> Self {
        let text = match str::from_utf8(bytes) {
            Ok(text) => text.trim_start_matches('\u{feff}'),
            Err(error) => return Self::One(Entry::unreadable(&error)),
        };
        if !text.trim_start().starts_with('[') {
            return Self::One(Entry::parse(text));
        }
        let entries = || {
            // They are counted first, which takes no memory.
            let calls = serde_json::from_str::<Vec<IgnoredAny>>(text).map_err(|error| Entry::unreadable(&error))?.len();
            check_size("the batch", calls, MAX_CALLS_A_BATCH, "calls").map_err(|error| Entry::refused(None, error))?;
            if calls == 0 {
                return Err(Entry::invalid(None, "the batch is empty"));
            }
            serde_json::from_str::<Vec<&RawValue>>(text).map_err(|error| Entry::unreadable(&error))
        };
        entries()
            .map_or_else(Self::One, |all| Self::Batch(all.into_iter().map(|one| Entry::parse(one.get())).collect()))
    }
}

impl<'a> Entry<'a> {
    fn parse(text: &'a str) -> Self {
        let members = text.trim_start().starts_with('{').then(|| serde_json::from_str::<Members<'a>>(text));
        let Members { jsonrpc, id, method, params } = match members {
            Some(Ok(members)) => members,
            unfit => {
                let why =
                    unfit.and_then(Result::err).map_or("it must be an object".into(), |why| without_position(&why));
                let json = serde_json::from_str::<IgnoredAny>(text);
                return json.map_or_else(|error| Self::unreadable(&error), |_| Self::invalid(None, &why));
            }
        };
        let string = |member: Option<&RawValue>| serde_json::from_str::<String>(member?.get()).ok();
        let params = params.map(RawValue::get);
        if id.is_some_and(|id| id.get().starts_with(['{', '[', 't', 'f'])) {
            return Self::invalid(None, "id must be a string, a number or null");
        }
        if string(jsonrpc).as_deref() != Some("2.0") {
            return Self::invalid(id, "jsonrpc must be \"2.0\"");
        }
        let Some(method) = string(method) else { return Self::invalid(id, "method must be a string") };
        if params.is_some_and(|params| !params.starts_with(['{', '['])) {
            return Self::invalid(id, "params must be an object, with each parameter by name");
        }
        Self { id, call: Ok(Call { method, params }) }
    }

    fn unreadable(why: &dyn std::error::Error) -> Self {
        let error = Error::new(ErrorCode::BadRequest, format!("the request is not JSON: {why}"));
        Self { id: Some(RawValue::NULL), call: Err(numbered(PARSE_ERROR_CODE, error)) }
    }

    fn invalid(id: Option<&'a RawValue>, why: &str) -> Self {
        Self::refused(id, Error::new(ErrorCode::BadRequest, format!("this is not a JSON-RPC request: {why}")))
    }

    /// What is not a request is no notification either, so it is always answered.
    fn refused(id: Option<&'a RawValue>, error: Error) -> Self {
        Self { id: id.or(Some(RawValue::NULL)), call: Err(numbered(INVALID_REQUEST_CODE, error)) }
    }
}

pub(crate) fn response(id: &RawValue, outcome: &Outcome) -> String {
    match outcome {
        Ok(result) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
        // An error's data is text already, and writing its number and message cannot fail.
        Err(error) => {
            format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#, serde_json::to_string(error).unwrap_or_default())
        }
    }
}

/// The answer to a message that was not read at all.
pub(crate) fn refusal(error: Error) -> String {
    response(RawValue::NULL, &Err(numbered(INVALID_REQUEST_CODE, error)))
}
