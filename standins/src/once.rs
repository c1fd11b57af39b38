//! Requests that are safe to repeat.

use quittance_engine::{
    Error, ErrorCode, Fingerprint, Json, Result, Scope, Shelf,
    limits::{check_id, check_input},
    machines::Term,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::records::encoded;

const RECEIPTS: Shelf<Receipt> = Shelf::new("receipts");

#[derive(Serialize, Deserialize)]
struct Receipt {
    request: Fingerprint,
    reply: Json,
}

pub fn fingerprint(request: &impl Serialize) -> Result<Fingerprint> {
    check_input("the request", &"request".into(), &encoded(request)?)
}

/// Does `work` the first time that the scope's machine sees `key`, and gives that reply ever after. Another request
/// under that key gets `conflict`.
pub fn once<T: Serialize + DeserializeOwned>(
    scope: &mut Scope<'_, '_>,
    (key, request): (String, Fingerprint),
    conflict: impl FnOnce() -> Error,
    work: impl FnOnce(&mut Scope<'_, '_>) -> Result<T>,
) -> Result<T> {
    let key = Term::Text(key.into());
    match scope.lookup().row(&RECEIPTS, &key)? {
        Some(receipt) if receipt.request != request => Err(conflict()),
        Some(receipt) => receipt.reply.decode().map_err(|_| Error::damaged("a stored reply does not fit its type")),
        None => {
            let reply = work(scope)?;
            scope.put(&RECEIPTS, &key, Receipt { request, reply: encoded(&reply)? });
            Ok(reply)
        }
    }
}

/// What makes a caller's request safe to repeat, if they gave it an id.
pub fn identity(request_id: Option<&str>, request: &impl Serialize) -> Result<Option<(String, Fingerprint)>> {
    let identify = |id| check_id("requestId", id).and_then(|()| Ok((format!("request {id}"), fingerprint(request)?)));
    request_id.map(identify).transpose()
}

/// Does `work`, and with an [`identity`] only [`once`].
pub fn once_if<T: Serialize + DeserializeOwned>(
    desk: &mut Scope<'_, '_>,
    identity: Option<(String, Fingerprint)>,
    work: impl FnOnce(&mut Scope<'_, '_>) -> Result<T>,
) -> Result<T> {
    let conflict = || Error::new(ErrorCode::Conflict, "requestId was used for another request; use a new one");
    match identity {
        Some(identity) => once(desk, identity, conflict, work),
        None => work(desk),
    }
}
