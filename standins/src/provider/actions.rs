//! Doing something outside: first a draft that the owner can approve, and then its delivery.

use quittance_engine::{Json, machines::SmolStr};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Event, ProviderError, Source};

/// The action that answers an event where it came from. Its input is `{text}`.
pub const REPLY: &str = "reply";

crate::messages! {
    /// What an agent asks for.
    pub struct Action {
        /// Where it is to be done.
        pub source: Source,
        /// One of the manifest's actions.
        pub action: SmolStr,
        /// As that action's `inputSchema` declares.
        pub input: Json,
        /// The stored event that it answers.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub original: Option<Event>,
    }

    /// Exactly what would be sent.
    pub struct Draft {
        /// Everyone and everywhere that it goes to.
        pub recipients: Vec<String>,
        /// All that they will see, such as a mail's sender, subject and body.
        pub content: String,
        /// Whether it goes to the original's own sender or thread and nowhere else, as a standing grant requires.
        #[serde(default)]
        pub only_to_sender: bool,
        /// What `execute` needs in order to send just that.
        pub payload: Json,
    }

    /// An approved draft.
    pub struct Delivery {
        /// Where it is to be done.
        pub source: Source,
        /// Which action it is.
        pub action: SmolStr,
        /// The draft's payload.
        pub payload: Json,
        /// 32 hex digits that are this delivery's alone, for a service that deduplicates.
        pub key: SmolStr,
    }

    /// The service has taken it.
    pub struct Delivered {
        /// As the action's `resultSchema` declares.
        pub result: Json,
        /// The `quotedMessageId` that replies to it will have.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub message_id: Option<SmolStr>,
    }
}

/// Why a delivery has no [`Delivered`]. When in doubt, it is unknown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum DeliveryError {
    /// Nothing was sent to anyone, for certain, so it may be approved again.
    #[error("{0}")]
    NotBegun(ProviderError),
    /// It may have been sent, or was sent in part. It is never sent again.
    #[error("{0}")]
    Unknown(ProviderError),
}
