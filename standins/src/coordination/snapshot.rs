//! The facts that a Router plans from. Their cost follows what is pending, and never what has been handled.

use std::collections::BTreeMap;

use quittance_engine::{
    Result, Scope, Seq, Shelf,
    machines::{Machine, SmolStr, Term},
};

use super::{
    protocol::{Binding, Context, ContextId, Dispatch, Fact, FactKind, ProcessingMode, Snapshot},
    runs,
};
use crate::{
    Desk, Id,
    arrangements::calendar::CALENDAR,
    assessment,
    desk::{DeskEvent, tell},
    event::{self, Antecedent, EventMachine, EventState, Fate},
    lanes::{self, Entry, Line},
    projects::{self, PROJECT},
    records::{ONLY, Records},
    settings::Link,
    work::Work,
};

/// Each context's one snapshot that a commit may name.
pub(super) const OPEN: Shelf<Snapshot> = Shelf::new("snapshot");

const EVENTS: usize = 1000;

pub(super) fn open(desk: &mut Scope<'_, '_>, snapshot: Snapshot) {
    desk.put(&OPEN, &key(snapshot.context.id), snapshot);
}

pub(super) fn key(context: ContextId) -> Term {
    match context {
        ContextId::Personal(_) => ONLY,
        ContextId::Arrangements(_) => Term::Number(1),
    }
}

pub(super) fn new_id(desk: &mut Scope<'_, '_>) -> SmolStr {
    format!("{:016x}{:016x}", desk.random(), desk.random()).into()
}

pub(super) fn context(records: &mut impl Records) -> Result<(Context, Desk)> {
    let desk = records.named::<Desk>(Desk::KIND)?.map_or(Ok(Desk::default()), |seq| records.stored(seq))?;
    let settings = records.settings()?;
    let context = Context {
        id: ContextId::Personal(records.owner_id()),
        revision: format!("{}.{}", settings.version, desk.wakes),
        enabled: settings.stand_ins().any(|stand_in| stand_in.enabled),
    };
    Ok((context, desk))
}

pub(super) fn take(desk: &mut Scope<'_, '_>, context: ContextId) -> Result<Snapshot> {
    match context {
        ContextId::Personal(_) => take_events(desk),
        ContextId::Arrangements(_) => runs::take(desk),
    }
}

fn take_events(desk: &mut Scope<'_, '_>) -> Result<Snapshot> {
    let (settings, busy_roles) = (desk.settings()?, assessment::busy_roles(desk)?);
    let links = settings.links_by_enablement();
    let mut queues = Vec::new();
    for (id, lane) in lanes::waiting(desk)? {
        let Some(&link) = links.get(&id).filter(|link| link.connection.policy.automatic) else { continue };
        // How many events it could begin something new for.
        let room = match link.is_immediate() {
            true => lane.room(),
            false if busy_roles.contains(&link.stand_in.id) => 0,
            false => usize::MAX,
        };
        queues.push((lane.pending_in(Line::Fresh).min(room), Line::Fresh, link, lane.clone(), room));
        queues.push((lane.pending_in(Line::Replies), Line::Replies, link, lane, room));
    }
    // The short ones go first, and leave what they do not need to the others.
    queues.retain(|(wanted, ..)| *wanted > 0);
    queues.sort_by_key(|(wanted, ..)| *wanted);

    let (now, mut facts, mut replies) = (desk.lookup().now(), Vec::new(), Replies::default());
    for (index, (wanted, line, link, lane, room)) in queues.iter().enumerate() {
        let share = EVENTS.saturating_sub(facts.len()).div_ceil(queues.len() - index);
        for entry @ (seq, _) in lane.front(desk, *line, share.min(*wanted))? {
            if link.connection.provider_id == PROJECT && cancel_if_lapsed(desk, seq)? {
                continue;
            }
            let binding = match if *line == Line::Replies { replies.target(desk, seq)? } else { Target::Nothing } {
                Target::Work(binding) => Some(binding),
                Target::Nothing if *room > 0 => None,
                // It goes into the same batch as what it replies to.
                Target::Undecided if *room > 0 && !link.is_immediate() => None,
                Target::Nothing | Target::Undecided | Target::InBatch => continue,
            };
            facts.push((seq, Fact { not_before: entry.1.min(now), ..fact(*link, entry, binding) }));
        }
    }
    facts.sort_by_key(|(seq, _)| *seq);
    let (context, state) = context(desk)?;
    Ok(Snapshot {
        id: new_id(desk),
        context,
        now,
        force: state.force,
        events: facts.into_iter().map(|(_, fact)| fact).collect(),
    })
}

/// An assignment may have lapsed while it waited.
fn cancel_if_lapsed(desk: &mut Scope<'_, '_>, seq: Seq) -> Result<bool> {
    let has_lapsed = projects::objection(desk, seq, projects::Scrutiny::Coverage)?.is_some();
    if has_lapsed {
        event::decide(desk, seq, Fate::Cancel)?;
        tell(desk, &DeskEvent::Nudge)?;
    }
    Ok(has_lapsed)
}

fn fact(link: Link<'_>, (seq, received_at): Entry, binding: Option<Binding>) -> Fact {
    let is_direct = link.is_immediate() && binding.is_none();
    Fact {
        id: Id::of::<EventMachine>(seq),
        kind: match link.connection.provider_id.as_str() {
            CALENDAR => FactKind::Calendar,
            PROJECT => FactKind::Assignment,
            _ => FactKind::Connection,
        },
        source_key: link.enablement.0.to_string().into(),
        received_at,
        not_before: received_at,
        processing_mode: if link.is_immediate() { ProcessingMode::Immediate } else { ProcessingMode::Silent },
        requires_action: true,
        binding,
        dispatch: is_direct.then(|| Dispatch { role_id: link.stand_in.id.clone() }),
        arrangement: false,
    }
}

/// Where a reply belongs.
#[derive(Clone)]
enum Target {
    Work(Binding),
    /// With an event that a batch has yet to decide about.
    InBatch,
    /// With an event that is pending itself.
    Undecided,
    Nothing,
}

/// The targets of the pending replies seen so far, which later replies to those share.
#[derive(Default)]
struct Replies(BTreeMap<Seq, Target>);

impl Replies {
    fn target(&mut self, desk: &mut Scope<'_, '_>, reply: Seq) -> Result<Target> {
        let target = match desk.stored::<EventMachine>(reply)?.follows {
            None => Target::Nothing,
            Some(Antecedent::Work(work)) => bound_to(desk, work)?,
            Some(Antecedent::Event(seq)) => match (desk.stored::<EventMachine>(seq)?, self.0.get(&seq)) {
                (EventMachine { work: Some(work), .. }, _) => bound_to(desk, work)?,
                (_, Some(shared @ (Target::Work(_) | Target::InBatch))) => shared.clone(),
                (EventMachine { state: EventState::Assessing, .. }, _) => Target::InBatch,
                (EventMachine { state: EventState::Pending, .. }, _) => Target::Undecided,
                _ => Target::Nothing,
            },
        };
        self.0.insert(reply, target.clone());
        Ok(target)
    }
}

fn bound_to(desk: &mut Scope<'_, '_>, seq: Seq) -> Result<Target> {
    let work: Work = desk.stored(seq)?;
    let binding =
        Binding { work_id: Id::of::<Work>(seq), revision: work.revision.to_string(), awaiting_user: work.is_asking() };
    Ok(Target::Work(binding))
}
