//! Events, and how far they have been collected.

use quittance_engine::{
    Error, Json, Result, Timestamp,
    limits::{check_depth, check_id, check_size},
    machines::SmolStr,
};

crate::messages! {
    /// Something that happened outside. All of it is untrusted.
    #[derive(Default)]
    pub struct Event {
        /// The same each time that the source gives this event.
        pub id: SmolStr,
        /// What it says, as plain text.
        pub text: String,
        /// When it happened.
        pub at: Timestamp,
        /// One of the provider's event types.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub event_type: Option<SmolStr>,
        /// Who sent it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub sender_id: Option<SmolStr>,
        /// What they call themselves.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub sender_name: Option<SmolStr>,
        /// For something that can change, its identity within the account. It comes with `version`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub object_id: Option<SmolStr>,
        /// Changes when the object does, and only then.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub version: Option<SmolStr>,
        /// The id of the event or delivered message that it replies to. A reply returns to that one's work.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub quoted_message_id: Option<SmolStr>,
        /// Its thread. Later events of a thread return to the work of the one before.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub topic_id: Option<SmolStr>,
        /// Its place in the source. Where a connection began at a place too, this decides in place of `at`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub position: Option<Position>,
        /// Whether `text` is only the beginning.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub truncated: bool,
        /// The provider's own data, such as what it needs for a reply.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub payload: Option<Json>,
    }

    /// A place in a source that numbers its events. Places in different partitions do not compare.
    pub struct Position {
        /// Such as a mailbox's UIDVALIDITY.
        pub partition: SmolStr,
        /// Such as a UID.
        pub sequence: u64,
    }

    /// The present, in a source.
    pub struct Start {
        /// Collecting from here gives nothing that had happened before.
        pub checkpoint: Json,
        /// The place of the last event so far, if the source numbers them.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub position: Option<Position>,
    }

    /// One page of events.
    pub struct Collected {
        /// Oldest first, and 1,000 at most.
        pub events: Vec<Event>,
        /// An object that only the provider reads. Keep it as it was when nothing happened, and no commit is needed.
        pub next_checkpoint: Json,
        /// Whether the next page is there already.
        #[serde(default)]
        pub has_more: bool,
    }
}

impl Event {
    /// The most that `text` and `payload` may take together.
    pub const BYTES: usize = 256 << 10;

    /// An event with nothing optional.
    pub fn new(id: impl Into<SmolStr>, text: impl Into<String>, at: Timestamp) -> Self {
        Self { id: id.into(), text: text.into(), at, ..Self::default() }
    }

    /// Refuses an event that is malformed whatever its provider, and names the field.
    pub fn check(&self) -> Result<()> {
        let names = [
            ("id", Some(&self.id)),
            ("eventType", self.event_type.as_ref()),
            ("senderId", self.sender_id.as_ref()),
            ("senderName", self.sender_name.as_ref()),
            ("objectId", self.object_id.as_ref()),
            ("version", self.version.as_ref()),
            ("quotedMessageId", self.quoted_message_id.as_ref()),
            ("topicId", self.topic_id.as_ref()),
            ("position.partition", self.position.as_ref().map(|position| &position.partition)),
        ];
        for (field, name) in names {
            name.map_or(Ok(()), |name| check_id(field, name))?;
        }
        if self.object_id.is_some() != self.version.is_some() {
            return Err(Error::bad_request("objectId and version go together, and only one is given"));
        }
        let payload = self.payload.as_ref().map_or(0, |payload| payload.as_str().len());
        check_size("text with payload", self.text.len() + payload, Self::BYTES, "bytes")?;
        self.payload.iter().try_for_each(|payload| check_depth("payload", payload))
    }
}
