//! Tokens for users and workers. Only a keyed hash of each is stored.

use std::ops::Bound;

use quittance_machines::Machine;
use quittance_store::{Incarnation, Order, Scan, SecretKey, Transaction};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Caller, Error, OwnerId, Result, RuntimeName, Seq, Timestamp,
    limits::{PAGE_ITEMS, check_id, check_size, check_text},
    read::{Page, Reader, page_limit},
    request::{CreateToken, ListTokens},
    tables::{TOKENS, machine_key, read_record},
    workers::is_worker,
};

/// A token as lists show it, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Token {
    /// Names it for revoking.
    pub id: String,
    /// A name for people.
    pub name: Option<String>,
    /// What its holder may do.
    pub caller: Caller,
    /// When it was made.
    pub created_at: Timestamp,
}

/// A token that was just made.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct NewToken {
    /// The secret, which is shown only this once.
    pub token: String,
    /// The rest.
    #[serde(flatten)]
    pub details: Token,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TokenRecord {
    hash: [u8; 16],
    /// A restore makes a new one, which voids every token: some may have been revoked since the backup.
    incarnation: Incarnation,
    token: Token,
}

/// A change to the stored tokens.
pub struct TokenEdit(Edit);

enum Edit {
    Create([u8; 16], CreateToken),
    Revoke(String),
}

impl TokenEdit {
    /// The edit that stores a new token, and that token's secret.
    pub(crate) fn create(secret: &SecretKey, request: CreateToken) -> Result<(Self, String)> {
        check_text("name", request.name.as_deref())?;
        match &request.caller {
            Caller::Device | Caller::Attempt(_) => {
                return Err(Error::bad_request("caller cannot be the device, whose token is in endpoint.json"));
            }
            Caller::Worker { runtimes, owners } => {
                if runtimes.is_empty() || owners.is_empty() || !runtimes.iter().all(is_worker) {
                    return Err(Error::bad_request(
                        "a worker's caller needs userIds, and runtimes of the form worker:NAME",
                    ));
                }
                runtimes.iter().try_for_each(|runtime| check_id("a runtime", runtime.as_str()))?;
                check_size("caller", runtimes.len().max(owners.len()), PAGE_ITEMS, "runtimes or users")?;
            }
            Caller::User { .. } | Caller::Reader { .. } | Caller::Monitor => {}
        }
        let token = format!("qt_{}", SecretKey::generate().to_hex());
        Ok((Self(Edit::Create(hash(secret, &token), request)), token))
    }

    pub(crate) fn revoke(id: String) -> Self {
        Self(Edit::Revoke(id))
    }

    pub(crate) fn apply(self, rows: &mut Transaction<'_>, incarnation: Incarnation, now: Timestamp) -> Result<Token> {
        match self.0 {
            Edit::Create(hash, CreateToken { caller, name }) => {
                let token = Token { id: id_of(key_of(hash)), name, caller, created_at: now };
                rows.put(&TOKENS, &key_of(hash), TokenRecord { hash, incarnation, token: token.clone() });
                Ok(token)
            }
            Edit::Revoke(id) => {
                check_id("id", &id)?;
                let missing = || Error::not_found(format_args!("token {id:?}"));
                let key = parse_id(&id).ok_or_else(missing)?;
                let record = rows.get(&TOKENS, &key)?.ok_or_else(missing)?;
                rows.delete(&TOKENS, &key);
                Ok(record.token.clone())
            }
        }
    }
}

impl Reader {
    /// The token with that secret, if it is valid.
    pub fn token(&self, secret: &str) -> Result<Option<Token>> {
        let hash = hash(self.store().secret(), secret);
        let record = self.store().view()?.get(&TOKENS, &key_of(hash))?;
        Ok(record
            .filter(|record| record.hash == hash && record.incarnation == self.store().incarnation())
            .map(|record| record.token))
    }

    /// Whether the token that gave a machine its host grant has been revoked.
    pub fn has_lost_grant<M: Machine>(&self, owner: OwnerId, machine: Seq) -> Result<bool> {
        let view = self.store().view()?;
        let token = read_record::<M>(&view, &machine_key::<M>(owner, machine))?.and_then(|record| record.token);
        self.is_revoked(token.as_deref())
    }

    pub(crate) fn is_revoked(&self, id: Option<&str>) -> Result<bool> {
        id.and_then(parse_id).map_or(Ok(false), |key| Ok(self.store().view()?.get(&TOKENS, &key)?.is_none()))
    }

    /// Whether a runtime runs programs on this host.
    pub fn needs_host_grant(&self, runtime: &RuntimeName) -> bool {
        self.catalog().needs_host_grant(runtime)
    }

    /// A page of the valid tokens, in the order of their ids.
    pub fn tokens(&self, request: &ListTokens) -> Result<Page<Token>> {
        let limit = page_limit(request.limit)?;
        let bad_cursor = || Error::bad_request("cursor is not a nextCursor of this list");
        let after = request.cursor.as_deref().map(|id| parse_id(id).ok_or_else(bad_cursor)).transpose()?;
        let from = after.as_ref().map_or(Bound::Unbounded, Bound::Excluded);
        let rows = self.store().view()?.scan(&TOKENS, Scan { prefix: &(), from, order: Order::Ascending, limit })?;
        let next_cursor = rows.last().filter(|_| rows.len() == limit).map(|(key, _)| id_of(*key));
        let valid = rows.into_iter().filter(|(_, record)| record.incarnation == self.store().incarnation());
        Ok(Page { items: valid.map(|(_, record)| record.token).collect(), next_cursor })
    }
}

/// Whether the token with this id is gone. One that a restore voided is not, so that its commands can be released.
pub(crate) fn is_revoked(rows: &mut Transaction<'_>, id: Option<&str>) -> Result<bool> {
    id.and_then(parse_id).map_or(Ok(false), |key| Ok(rows.get(&TOKENS, &key)?.is_none()))
}

fn hash(secret: &SecretKey, token: &str) -> [u8; 16] {
    secret.digest("token", &[token.as_bytes()])
}

fn key_of(hash: [u8; 16]) -> [u8; 8] {
    std::array::from_fn(|index| hash[index])
}

fn id_of(key: [u8; 8]) -> String {
    format!("{:016x}", u64::from_be_bytes(key))
}

fn parse_id(id: &str) -> Option<[u8; 8]> {
    u64::from_str_radix(id, 16).ok().map(u64::to_be_bytes)
}
