//! How callers and agents name a record.

use std::fmt;

use quittance_engine::{
    Seq,
    machines::{Machine, SmolStr},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A machine's kind and number, such as `event:42`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(rename = "RecordId")]
pub struct Id(pub SmolStr);

impl Id {
    /// The id of the machine of kind `M` with that number.
    pub fn of<M: Machine>(seq: Seq) -> Self {
        Self(format!("{}:{seq}", M::KIND).into())
    }

    /// Its number, if it names a machine of kind `M`.
    pub fn seq<M: Machine>(&self) -> Option<Seq> {
        self.0.strip_prefix(M::KIND)?.strip_prefix(':')?.parse().ok().map(Seq)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.256}", self.0.as_str())
    }
}
