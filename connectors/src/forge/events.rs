//! What happens in a thread, and the event that it becomes.

use quittance_engine::Timestamp;
use quittance_standins::provider::{Event, Position, ProviderResult};

use super::{
    comment::Target,
    failure::encode,
    service::{Details, Thread, User},
};
use crate::decoding::latest_meant_by;

const TEXT_BYTES: usize = 32 << 10;
const NAME_BYTES: usize = 256;

/// The event types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Happening {
    Opened,
    Edited,
    Assigned,
    Commented,
    Reviewed,
    Pushed,
    Merged,
    Closed,
    Reopened,
    CheckFailed,
}

impl Happening {
    pub const ALL: [Self; 10] = [
        Self::Opened,
        Self::Edited,
        Self::Assigned,
        Self::Commented,
        Self::Reviewed,
        Self::Pushed,
        Self::Merged,
        Self::Closed,
        Self::Reopened,
        Self::CheckFailed,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Opened => "opened",
            Self::Edited => "edited",
            Self::Assigned => "assigned",
            Self::Commented => "commented",
            Self::Reviewed => "reviewed",
            Self::Pushed => "pushed",
            Self::Merged => "merged",
            Self::Closed => "closed",
            Self::Reopened => "reopened",
            Self::CheckFailed => "check_failed",
        }
    }
}

/// One version of one part of a thread. Nothing in its identity depends on which source saw it.
pub struct Activity {
    pub what: Happening,
    /// Which part, such as `comment/12`.
    pub part: String,
    /// A digest of that part's state.
    pub version: String,
    pub at: Timestamp,
    pub actor: Option<User>,
    pub text: String,
    /// Whether only the project's members can see it.
    pub internal: bool,
}

impl Activity {
    pub fn new(what: Happening, part: impl Into<String>, state: &[&str], at: Timestamp, text: String) -> Self {
        Self { what, part: part.into(), version: digest(state), at, actor: None, text, internal: false }
    }

    pub fn by(self, actor: Option<User>) -> Self {
        Self { actor, ..self }
    }

    pub fn opening(details: &Details) -> Self {
        let text = details.body.clone();
        Self::new(Happening::Opened, "opening", &["opened"], details.created_at, text).by(details.author.clone())
    }

    /// What the owner wrote is no news, and answering it would never end.
    pub fn is_written_by(&self, owner: u64) -> bool {
        matches!(self.what, Happening::Commented | Happening::Reviewed)
            && self.actor.as_ref().is_some_and(|actor| actor.id == owner)
    }

    pub fn object_id(&self, instance: &str, thread: &Thread) -> String {
        format!("{}/{}", topic(instance, thread), self.part)
    }

    pub fn into_event(self, instance: &str, details: &Details) -> ProviderResult<Event> {
        let Details { thread, title, url, .. } = details;
        let by = self.actor.as_ref().map(|actor| format!(" by {}", actor.login)).unwrap_or_default();
        let note = if self.internal { " (internal)" } else { "" };
        let text = format!("{thread}: {title}\n{url}\n{}{by}{note}\n\n{}", self.what.name(), self.text);
        // Each would take six bytes in JSON, and could push a page past the host's limit.
        let mut text =
            text.trim_end().replace(|letter: char| letter.is_control() && !"\t\n\r".contains(letter), "\u{fffd}");
        let object_id = self.object_id(instance, thread);
        let target = Target { instance: instance.into(), thread: thread.clone(), internal: self.internal };
        let at = latest_meant_by(self.at);
        Ok(Event {
            event_type: Some(self.what.name().into()),
            sender_id: self.actor.as_ref().map(|actor| actor.id.to_string().into()),
            sender_name: self.actor.filter(|actor| !actor.login.is_empty()).map(|mut actor| {
                cut(&mut actor.login, NAME_BYTES);
                actor.login.into()
            }),
            object_id: Some(object_id.as_str().into()),
            version: Some(self.version.as_str().into()),
            topic_id: Some(topic(instance, thread).into()),
            position: Some(position(instance, self.at.unix_ms())),
            truncated: cut(&mut text, TEXT_BYTES),
            payload: Some(encode(&target)?),
            ..Event::new(format!("{object_id}@{}", self.version), text, at)
        })
    }
}

/// A time on the service's clock, so that this machine's clock has no say in what came after connecting.
pub fn position(instance: &str, unix_ms: u64) -> Position {
    Position { partition: instance.into(), sequence: unix_ms }
}

fn topic(instance: &str, thread: &Thread) -> String {
    format!("{instance}/{}/{}/{}", thread.repository.id, thread.kind.name(), thread.number)
}

/// 16 hex digits.
pub fn digest(parts: &[&str]) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
    }
    hasher.finalize().to_hex().chars().take(16).collect()
}

/// Shortens `text` to `bytes` at most, and says whether it had to.
pub fn cut(text: &mut String, bytes: usize) -> bool {
    let long = text.len() > bytes;
    text.truncate(text.floor_char_boundary(bytes));
    long
}
