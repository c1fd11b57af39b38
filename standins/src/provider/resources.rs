//! Accounts, what they can be connected to, and reading from that.

use std::fmt;

use quittance_engine::{Json, machines::SmolStr};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

crate::messages! {
    /// A login with one provider.
    pub struct Account {
        /// Its owner's name for it.
        pub profile: SmolStr,
        /// As the manifest's `configSchema` declares.
        pub config: Json,
        /// A password or a token. It is empty where the provider needs none.
        pub secret: Secret,
    }

    /// What events come from: one resource of one account.
    #[derive(Default, PartialOrd, Ord, Hash)]
    pub struct Source {
        /// Its provider.
        pub provider_id: SmolStr,
        /// Its account.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub profile: Option<SmolStr>,
        /// One of the provider's resource kinds.
        pub kind: SmolStr,
        /// Which one of that kind. It is empty where an account has only one.
        #[serde(default)]
        pub id: SmolStr,
    }

    /// Asks what an account could be connected to.
    #[derive(Default)]
    pub struct ResourceQuery {
        /// One of the provider's resource kinds.
        pub kind: SmolStr,
        /// Words to search for. With a `resourceQuerySchema`, the text of a JSON object.
        #[serde(default)]
        pub query: String,
        /// The `nextCursor` of the page before.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub cursor: Option<String>,
    }

    /// Something that can be connected.
    pub struct Resource {
        /// Its kind.
        pub kind: SmolStr,
        /// Its id within that kind.
        pub id: SmolStr,
        /// A name for people.
        pub name: String,
    }

    /// A page of resources.
    pub struct ResourcePage {
        /// 1,000 at most.
        pub items: Vec<Resource>,
        /// Where the next page begins, if there is one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub next_cursor: Option<String>,
    }

    /// Asks for a page of context. The host sees to it that a cursor comes only with its own source and query.
    pub struct Read {
        /// Where to read.
        pub source: Source,
        /// As the manifest's `read.inputSchema` declares.
        pub query: Json,
        /// The `nextCursor` of the page before.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub cursor: Option<String>,
    }

    /// A page of context.
    pub struct ReadPage {
        /// 1,000 objects at most, each with an `id`, as the manifest's `read.itemSchema` declares.
        pub items: Vec<Json>,
        /// Where the next page begins, if there is one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub next_cursor: Option<String>,
    }
}

impl Source {
    /// The `id` that stands for every resource of a kind, those that come later included.
    pub const WILDCARD: &str = "*";

    /// Whether it stands for every resource of its kind.
    pub fn is_wildcard(&self) -> bool {
        self.id == Self::WILDCARD
    }
}

/// A text that no log shows.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// `email/me/folder/INBOX`, for people. Different sources may look alike.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [Some(&self.provider_id), self.profile.as_ref(), Some(&self.kind), Some(&self.id)];
        let parts: Vec<_> = parts.into_iter().flatten().map(SmolStr::as_str).filter(|part| !part.is_empty()).collect();
        f.write_str(&parts.join("/"))
    }
}
