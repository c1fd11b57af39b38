//! Newtypes for the things that have names and numbers.

use std::fmt::{self, Write};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

macro_rules! text_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(SmolStr);

        impl $name {
            /// The id as the caller wrote it.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl<T: Into<SmolStr>> From<T> for $name {
            fn from(text: T) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

macro_rules! number_id {
    ($(#[$doc:meta])* $name:ident($number:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(pub $number);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

text_id! {
    /// Names a task among its owner's tasks. A task's commands run one at a time, in order.
    TaskId
}

text_id! {
    /// Names a command within its task, for ever.
    CommandId
}

text_id! {
    /// Names a runner, such as `process` or `function:charge`.
    RuntimeName
}

number_id! {
    /// A user. Each owner has their own ids, and no transaction spans two.
    OwnerId(u64)
}

number_id! {
    /// A position in an owner's transition log. A machine is numbered by the position of its creation.
    Seq(u64)
}

number_id! {
    /// Counts a command's attempts from 1. A report is valid for one generation only.
    Generation(u32)
}

/// One machine of one owner, of any kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MachineRef {
    /// Its [`Machine::KIND`](crate::Machine::KIND).
    pub kind: SmolStr,
    /// Its number.
    pub seq: Seq,
}

/// How long an id may be.
pub const MAX_ID_BYTES: usize = 256;
const USUAL_ID_BYTES: usize = 64;

/// The id of one part of something: `whole/name`, or `whole/name#key`. Different parts never share one, whatever
/// their names hold. An id that would be too long ends in its hash.
pub fn derived_id(whole: impl fmt::Display, part: Option<(&str, Option<&str>)>) -> String {
    let mut id = String::with_capacity(USUAL_ID_BYTES);
    write!(id, "{whole}").ok();
    let (name, key) = part.unzip();
    for (separator, text) in [('/', name), ('#', key.flatten())] {
        id.extend(text.map(|_| separator));
        for character in text.unwrap_or_default().chars() {
            match character {
                '%' | '/' | '#' => id.push_str(&format!("%{:X}", u32::from(character))),
                _ => id.push(character),
            }
        }
    }
    if id.len() > MAX_ID_BYTES {
        let hash = blake3::hash(id.as_bytes()).to_hex();
        id.truncate(id.floor_char_boundary(MAX_ID_BYTES - hash.len() - 1));
        id.extend(["~", &hash]);
    }
    id
}
