//! Passes: a caller's authority for a limited time. A pass is signed and not stored, so it outlasts a restart.

use std::time::Duration;

use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::Engine;
use crate::{Caller, Error, Result, Timestamp, read::Reader, wall_clock};

const PREFIX: &str = "qp_";

#[derive(Serialize, Deserialize)]
struct Claims {
    caller: Caller,
    /// The token that it was made from, with which it ends.
    token: Option<SmolStr>,
    expires_at: Timestamp,
}

impl Engine {
    /// A secret that stands for this handle's caller until `lifetime` is over, its token is revoked, or the store
    /// is restored from a backup. Only someone who may read gets one.
    pub async fn issue_pass(&self, lifetime: Duration) -> Result<String> {
        let claims =
            Claims { caller: self.caller.clone(), token: self.token.clone(), expires_at: wall_clock().plus(lifetime) };
        self.read(move |reader, _| {
            let claims = serde_json::to_vec(&claims).map_err(|error| Error::bad_request(error.to_string()))?;
            Ok(PREFIX.to_owned()
                + &BASE64_URL_SAFE_NO_PAD.encode([&proof_of(reader, &claims), claims.as_slice()].concat()))
        })
        .await
    }

    /// The same engine with the authority of a pass, or `None` if that is not valid now.
    pub async fn with_pass(&self, pass: &str) -> Result<Option<Self>> {
        let Some(Ok(bytes)) = pass.strip_prefix(PREFIX).map(|text| BASE64_URL_SAFE_NO_PAD.decode(text)) else {
            return Ok(None);
        };
        let claims = self.shared().read(move |reader| {
            let Some(claims) = open(reader, &bytes).filter(|claims| wall_clock() < claims.expires_at) else {
                return Ok(None);
            };
            Ok((!reader.is_revoked(claims.token.as_deref())?).then_some(claims))
        });
        Ok(claims.await?.map(|Claims { caller, token, .. }| Self { token, ..self.as_caller(caller) }))
    }
}

fn open(reader: &Reader, pass: &[u8]) -> Option<Claims> {
    let (proof, claims) = pass.split_first_chunk()?;
    // As one number, it is compared in constant time.
    let is_ours = u128::from_le_bytes(*proof) == u128::from_le_bytes(proof_of(reader, claims));
    is_ours.then(|| serde_json::from_slice(claims).ok())?
}

fn proof_of(reader: &Reader, claims: &[u8]) -> [u8; 16] {
    let store = reader.store();
    store.secret().digest("pass", &[&store.incarnation().0.to_le_bytes(), claims])
}
