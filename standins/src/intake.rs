//! Storing events, once for each role that is connected. Intake makes no work and calls no model.

use quittance_engine::{
    Error, Fingerprint, Identity, Result, Scope, Seq, Shelf,
    decide::Transact,
    limits::{PAGE_ITEMS, RESULT_BYTES, check_id, check_size},
    machines::{SmolStr, Term},
};

use crate::{
    Desk,
    arrangements::calendar::{self, CALENDAR},
    desk::{DeskEvent, tell},
    event::{Antecedent, CONTENT, EventMachine, EventState},
    lanes::{self, End, Line},
    provider::{Event, Source},
    records::{ONLY, Records},
    settings::Link,
};

/// The built-in provider, whose events callers push.
pub const PUSH: &str = "push";
/// Its one kind of source.
pub const CHANNEL: &str = "channel";

/// What a later event may reply to, besides the immutable events, which are found by their own names.
const THREADS: Shelf<Antecedent> = Shelf::new("threads");

crate::messages! {
    /// A page of events for a channel. It is stored whole or refused whole.
    #[schemars(rename = "PushEvents")]
    pub struct Push {
        /// The channel.
        pub source: Channel,
        /// Oldest first.
        pub events: Vec<Event>,
    }

    /// A source that callers push to.
    pub struct Channel {
        /// Its name.
        pub id: SmolStr,
    }

    /// What came of a page. Each event counts once for each stand-in that is connected.
    #[derive(Copy, Default)]
    pub struct Intake {
        /// The stand-ins that are enabled and connected to the source. With none, nothing is kept.
        pub stand_ins: usize,
        /// The new records.
        pub stored: usize,
        /// Those that had come before.
        pub duplicates: usize,
        /// Those from before the connection was enabled.
        pub too_old: usize,
    }
}

/// The source that a channel is.
pub fn channel(id: impl Into<SmolStr>) -> Source {
    Source { provider_id: PUSH.into(), profile: None, kind: CHANNEL.into(), id: id.into() }
}

impl Push {
    /// The request as the core takes it.
    pub fn transaction(self) -> Result<Transact<Intake>> {
        check_id("source.id", &self.source.id)?;
        check_size("events", self.events.len(), PAGE_ITEMS, "events")?;
        for (index, event) in self.events.iter().enumerate() {
            event.check().map_err(|error| Error::new(error.code, format!("events[{index}].{error}")))?;
        }
        let bytes = self.events.iter().map(weight).sum();
        check_size("events", bytes, RESULT_BYTES, "bytes")?;
        Ok(Transact::new::<Desk>(move |desk| store(desk, &channel(self.source.id), &self.events)).weighing(bytes))
    }
}

pub(crate) fn weight(event: &Event) -> usize {
    event.text.len() + event.payload.as_ref().map_or(0, |json| json.as_str().len())
}

/// Checks a built-in source. The others are checked against their providers' manifests when they are first saved.
pub(crate) fn check_source(source: &Source) -> Result<()> {
    if source.provider_id == CALENDAR {
        return calendar::check_source(source);
    }
    if source.provider_id != PUSH {
        return Ok(());
    }
    check_id("id", &source.id)?;
    if *source != channel(source.id.clone()) {
        return Err(Error::bad_request(format!("kind must be {CHANNEL:?} for the provider {PUSH}, with no profile")));
    }
    Ok(())
}

/// Stores a page that has been checked. Pushed and collected events both come this way.
pub(crate) fn store(desk: &mut Scope<'_, '_>, source: &Source, events: &[Event]) -> Result<Intake> {
    let settings = desk.settings()?;
    store_for(desk, settings.links().filter(|link| link.connection.is_to(source)), source, events, |link, event| {
        link.connection.admits(event)
    })
}

/// The record of one stand-in's immutable event.
pub(crate) fn find(records: &mut impl Records, role: &str, source: &Source, id: &str) -> Result<Option<Seq>> {
    records.named::<EventMachine>(&Names { role, source }.message(id))
}

pub(crate) fn store_for<'s>(
    desk: &mut Scope<'_, '_>,
    links: impl IntoIterator<Item = Link<'s>>,
    source: &Source,
    events: &[Event],
    admits: impl Fn(Link<'_>, &Event) -> bool,
) -> Result<Intake> {
    let mut intake = Intake::default();
    for link in links {
        let before = lanes::lane(desk, link.enablement)?;
        intake.stand_ins += 1;
        for event in events {
            *match admits(link, event) {
                false => &mut intake.too_old,
                true if store_one(desk, link, source, event)? => &mut intake.stored,
                true => &mut intake.duplicates,
            } += 1;
        }
        // A window is fixed by its first event, so later ones change no plan.
        let after = lanes::lane(desk, link.enablement)?;
        let has_more = |line| after.pending_in(line) > before.pending_in(line);
        let is_wanted = if link.is_immediate() { after.room() > 0 } else { before.pending_in(Line::Fresh) == 0 };
        if link.connection.policy.automatic && (has_more(Line::Replies) || has_more(Line::Fresh) && is_wanted) {
            tell(desk, &DeskEvent::Nudge)?;
        }
    }
    Ok(intake)
}

/// Lets replies to something that a role's work has sent return to that work.
pub(crate) fn note_sent(desk: &mut Scope<'_, '_>, role: &str, source: &Source, message_id: &str, about: Antecedent) {
    desk.put(&THREADS, &Term::Text(Names { role, source }.message(message_id)), about);
}

/// Whether it is new.
fn store_one(desk: &mut Scope<'_, '_>, link: Link<'_>, source: &Source, event: &Event) -> Result<bool> {
    let (names, now) = (Names { role: &link.stand_in.id, source }, desk.lookup().now());
    let follows = antecedent(desk, &names, event)?;
    let line = if follows.is_some() { Line::Replies } else { Line::Fresh };
    let place = lanes::next_place(desk, link.enablement, line, End::Back)?;
    let machine = EventMachine {
        id: event.id.clone(),
        role: link.stand_in.id.clone(),
        source: source.clone(),
        enablement: link.enablement,
        at: event.at,
        received_at: now,
        state: EventState::Pending,
        place: Some(place),
        returned_at: None,
        follows,
        assessment: None,
        work: None,
    };
    let version = event.object_id.as_ref().zip(event.version.as_ref());
    let name = version.map_or_else(|| names.message(&event.id), |(object, version)| names.version(object, version));
    let made = desk.create(Some(&Identity { name, fingerprint: Fingerprint::NONE }), machine)?;
    if made.is_new {
        desk.as_machine::<EventMachine>(made.seq).put(&CONTENT, &ONLY, event.clone());
        lanes::add(desk, link.enablement, place, End::Back, (made.seq, now))?;
        let by_id = version.map(|_| names.message(&event.id));
        let topic = event.topic_id.as_ref().map(|topic| names.topic(topic));
        for name in by_id.into_iter().chain(topic).chain(names.shared_topic(event)) {
            desk.put(&THREADS, &Term::Text(name), Antecedent::Event(made.seq));
        }
    }
    Ok(made.is_new)
}

/// A reply is verified by naming something of its own role and source. What else it claims counts for nothing.
fn antecedent(desk: &mut Scope<'_, '_>, names: &Names<'_>, event: &Event) -> Result<Option<Antecedent>> {
    let quoted = event.quoted_message_id.as_ref().map(|id| names.message(id));
    let mut found = quoted.as_ref().map_or(Ok(None), |name| desk.named::<EventMachine>(name))?.map(Antecedent::Event);
    for name in quoted.into_iter().chain(event.topic_id.as_ref().map(|topic| names.topic(topic))) {
        if found.is_none() {
            found = desk.lookup().row(&THREADS, &Term::Text(name))?.as_deref().copied();
        }
    }
    if let (None, Some(name)) = (found, names.shared_topic(event))
        && let Some(Antecedent::Event(seq)) = desk.lookup().row(&THREADS, &Term::Text(name))?.as_deref().copied()
    {
        // It must not wait on an event that another source's policy holds.
        return Ok(desk.stored::<EventMachine>(seq)?.work.map(|_| Antecedent::Event(seq)));
    }
    let Some(Antecedent::Event(seq)) = found else { return Ok(found) };
    // One that came to nothing passes on what it replied to itself.
    let earlier: EventMachine = desk.stored(seq)?;
    let came_to_nothing =
        matches!(earlier.state, EventState::Ignored | EventState::Cancelled) && earlier.work.is_none();
    Ok(if came_to_nothing { earlier.follows } else { found })
}

/// The identities of one role's events from one source.
struct Names<'a> {
    role: &'a str,
    source: &'a Source,
}

impl Names<'_> {
    fn message(&self, id: &str) -> SmolStr {
        self.within_account(&["message", &self.source.kind, &self.source.id, id])
    }

    fn topic(&self, id: &str) -> SmolStr {
        self.within_account(&["topic", &self.source.kind, &self.source.id, id])
    }

    /// Whichever of an account's sources sees a version first stores it, so a thread of those is spread over them.
    fn shared_topic(&self, event: &Event) -> Option<SmolStr> {
        event.object_id.as_ref().and(event.topic_id.as_ref()).map(|id| self.within_account(&["shared topic", id]))
    }

    /// An account's sources may all see the same version.
    fn version(&self, object: &str, version: &str) -> SmolStr {
        self.within_account(&["version", object, version])
    }

    fn within_account(&self, parts: &[&str]) -> SmolStr {
        let account = [self.role, &self.source.provider_id, self.source.profile.as_deref().unwrap_or_default()];
        let mut hasher = blake3::Hasher::new();
        for part in account.iter().chain(parts) {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
        }
        hasher.finalize().to_hex().as_str().into()
    }
}

/// Sums what came of several pages for the same stand-ins.
impl std::ops::AddAssign for Intake {
    fn add_assign(&mut self, page: Self) {
        self.stand_ins = self.stand_ins.max(page.stand_ins);
        self.stored += page.stored;
        self.duplicates += page.duplicates;
        self.too_old += page.too_old;
    }
}
