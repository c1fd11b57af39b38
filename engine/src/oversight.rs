//! The rules that an origin sets for one execution, and who reviews the outside tools that it calls.

use std::sync::Arc;

use quittance_machines::Term;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{
    Error, OwnerId, Result, Seq, Shelf,
    decide::Txn,
    limits::check_id,
    read::Reader,
    tables::{ShelfKey, shelves},
};

const POLICIES: Shelf<PolicySnapshot> = Shelf::new("policies");
/// No machine has this number, so its rows are never pruned.
const NO_MACHINE: Seq = Seq(0);

/// Rules as a text that never changes. It is stored in the commit that first launches anything under it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PolicySnapshot {
    /// The BLAKE3 hash of its text.
    pub revision: SmolStr,
    /// The rules.
    pub text: String,
}

/// The tools of its own that a runner may offer to work on outside text. Each call of one is reviewed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Oversight {
    /// The MCP servers that it may use, by the runner's names for them.
    pub servers: Vec<SmolStr>,
    /// Whether the owner reviews each call. Otherwise an independent reviewer does.
    pub by_owner: bool,
}

impl PolicySnapshot {
    /// The snapshot of these rules.
    pub fn of(text: String) -> Self {
        Self { revision: blake3::hash(text.as_bytes()).to_hex().as_str().into(), text }
    }
}

fn key(secret: &quittance_store::SecretKey, owner: OwnerId, revision: &str) -> ShelfKey {
    POLICIES.key(secret, owner, NO_MACHINE, &Term::Text(revision.into()))
}

impl Txn<'_> {
    pub(crate) fn publish(&mut self, owner: OwnerId, policy: &Arc<PolicySnapshot>) -> Result<()> {
        let (table, key) = (shelves::<PolicySnapshot>(), key(self.secret(), owner, &policy.revision));
        if self.rows().get(&table, &key)?.is_none() {
            self.rows().keep(&table, &key, Arc::clone(policy), true);
        }
        Ok(())
    }
}

impl Reader {
    /// The rules that a receipt's `policy` names.
    pub fn policy(&self, owner: OwnerId, revision: &str) -> Result<PolicySnapshot> {
        check_id("revision", revision)?;
        let found = self.store().view()?.get(&shelves(), &key(self.store().secret(), owner, revision))?;
        found.ok_or_else(|| Error::not_found(format_args!("policy {revision:?}")))
    }
}
