//! The built-in source that every stand-in has. Each run of one of its entries is one event, with the run's id, and
//! is unfinished for as long as that event is undecided.

use std::sync::LazyLock;

use quittance_engine::{Error, ErrorCode, Failure, Result, Scope};
use quittance_workflows::arrangement::{
    RunMachine,
    delegation::{DueRun, Verdict},
};

use super::{queue::notify, stand_in_of};
use crate::{
    desk::desk_of,
    event::{self, EventMachine, EventState, Fate},
    intake,
    provider::{Event, Source},
    records::Records,
    settings::{Connection, Enablement, Link, Policy, StandIn},
};

/// Its provider, and its one kind of source.
pub const CALENDAR: &str = "calendar";

/// An entry was made for its time, so by default it waits for no window.
static BY_DEFAULT: LazyLock<Connection> =
    LazyLock::new(|| Connection::new(source(), Policy { immediate: Some(true), ..Policy::default() }));

/// The source that a connection names to set the calendar's policy.
pub fn source() -> Source {
    Source { provider_id: CALENDAR.into(), profile: None, kind: CALENDAR.into(), id: "".into() }
}

pub(crate) fn check_source(given: &Source) -> Result<()> {
    let message = || format!("kind must be {CALENDAR:?} for the provider {CALENDAR}, with no profile or id");
    if *given == source() { Ok(()) } else { Err(Error::bad_request(message())) }
}

/// An enabled stand-in's tie to its calendar. Listing it among the connections, or ceasing to, changes only its policy.
pub(crate) fn link(stand_in: &StandIn) -> Option<Link<'_>> {
    let listed = stand_in.connections.iter().find(|connection| connection.provider_id == CALENDAR);
    let digest = blake3::hash(stand_in.id.as_bytes());
    // Far above those that saves count up.
    let enablement = Enablement(u64::from_le_bytes(*digest.as_bytes().first_chunk()?) | 1 << 63);
    stand_in.enabled.then(|| Link { stand_in, connection: listed.unwrap_or(&BY_DEFAULT), enablement })
}

/// A calendar needs no connection, so only the host grant keeps just anyone from setting off a stand-in on the host.
pub(super) fn check_grant(author: &Scope<'_, '_>, stand_in: &StandIn) -> Result<()> {
    let refusal = author.check_runtime(&stand_in.execution.runtime).err();
    refusal.filter(|refusal| refusal.code == ErrorCode::PermissionDenied).map_or(Ok(()), Err)
}

pub(super) fn post(desk: &mut Scope<'_, '_>, run: &DueRun) -> Result<()> {
    let settings = desk.settings()?;
    let stand_in = match stand_in_of(&settings, run) {
        Ok(stand_in) => stand_in,
        Err(verdict) => return decide(desk, run, verdict),
    };
    let mut author = desk.of::<RunMachine>(run.seq)?;
    let is_trusted = !author.is_revoked()?;
    if let Err(refusal) = check_grant(&author.on_behalf(is_trusted), stand_in) {
        return decide(desk, run, Verdict::Blocked(refusal.into()));
    }
    let event = Event::new(run.id.clone(), run.text(&mut desk.lookup())?, run.scheduled_for);
    // No cutoff applies: a slot that is caught up or backfilled is still wanted.
    intake::store_for(desk, link(stand_in), &source(), &[event], |_, _| true).map(drop)
}

pub(super) fn recall(desk: &mut Scope<'_, '_>, run: &DueRun, verdict: Verdict) -> Result<()> {
    let seq =
        intake::find(desk, &run.role, &source(), &run.id)?.ok_or_else(|| Error::damaged("a run's event is missing"))?;
    if desk.stored::<EventMachine>(seq)?.state != EventState::Pending {
        return Ok(());
    }
    decide(desk, run, verdict)?;
    event::decide(desk, seq, Fate::Cancel)
}

/// Ends the run of a calendar's event, if this is the fate that decides the event.
pub(crate) fn follow(scope: &mut Scope<'_, '_>, event: &EventMachine, fate: Fate) -> Result<()> {
    let verdict = match fate {
        _ if event.source.provider_id != CALENDAR => return Ok(()),
        Fate::Assess(_) | Fate::Return(_) | Fate::Reroute(..) | Fate::Move(_) => return Ok(()),
        Fate::Handle(_) | Fate::Ignore => Verdict::Taken,
        Fate::Cancel => Verdict::Cancelled(Failure::new("stand_in_disabled", "its stand-in was disabled or removed")),
    };
    let seq = scope.number_of::<RunMachine>(&event.id)?;
    scope.stored::<RunMachine>(seq)?.due(seq).map_or(Ok(()), |run| decide(&mut desk_of(scope)?, &run, verdict))
}

fn decide(desk: &mut Scope<'_, '_>, run: &DueRun, verdict: Verdict) -> Result<()> {
    notify(desk, run, &verdict)?;
    run.decide(desk, verdict)
}
