//! Requests that are safe to repeat.

use quittance_engine::{Error, Fingerprint, Json, Result, Scope, Shelf, limits::check_input, machines::Term};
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
