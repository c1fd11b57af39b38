//! Errors on the wire.

use jsonrpsee::types::{ErrorObjectOwned, error::INVALID_PARAMS_CODE};
use quittance_engine::{Error, ErrorCode, Receipt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The number of every error that is not about parameters. Programs match on `data.code`.
pub(crate) const REFUSED_CODE: i32 = -32000;

/// The `data` of every error.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ErrorData")]
pub(crate) struct Data {
    /// What programs match on.
    code: ErrorCode,
    /// The command's receipt, where its outcome is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    receipt: Option<Box<Receipt>>,
}

pub(crate) fn to_wire(error: Error) -> ErrorObjectOwned {
    let is_about_params = matches!(error.code, ErrorCode::BadRequest | ErrorCode::TooLarge);
    let number = if is_about_params { INVALID_PARAMS_CODE } else { REFUSED_CODE };
    numbered(number, error)
}

/// For the errors to which JSON-RPC itself gives a number.
pub(crate) fn numbered(number: i32, error: Error) -> ErrorObjectOwned {
    ErrorObjectOwned::owned(number, error.message, Some(Data { code: error.code, receipt: error.receipt }))
}

pub(crate) fn from_wire(object: &ErrorObjectOwned) -> Error {
    match object.data().and_then(|data| serde_json::from_str::<Data>(data.get()).ok()) {
        Some(Data { code, receipt: Some(receipt) }) => Error::new(code, object.message()).with_receipt(*receipt),
        Some(Data { code, receipt: None }) => Error::new(code, object.message()),
        None => Error::new(ErrorCode::BadRequest, object.message()),
    }
}
