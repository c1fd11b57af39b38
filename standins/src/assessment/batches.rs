//! Beginning batches, and the list of those that are not finished.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use quittance_engine::{
    Error, ErrorCode, NewCommand, Result, Scope, Seq, Shelf, Ties, machines::SmolStr, request::CommandRef,
};

use super::{Assessment, AssessmentEvent};
use crate::{
    event::{self, EventMachine, Fate},
    prompt::{self, Purpose},
    records::{ONLY, Records},
    settings::{PRIMARY, StandIn},
    work::submit_to_kept_task,
};

/// A batch's events, oldest first.
pub const EVENTS: Shelf<Vec<Seq>> = Shelf::new("events");
const UNFINISHED: Shelf<Vec<Seq>> = Shelf::new("batches");

/// With this many of a stand-in's batches waiting for a check, another would most likely fail too.
const HELD_BATCHES: usize = 8;

pub fn unfinished(records: &mut impl Records) -> Result<Vec<(Seq, Assessment)>> {
    records.desk_row(&UNFINISHED, &ONLY)?.iter().map(|&seq| Ok((seq, records.stored(seq)?))).collect()
}

/// The stand-ins that cannot begin a batch now.
pub fn busy_roles(records: &mut impl Records) -> Result<BTreeSet<SmolStr>> {
    let mut load = BTreeMap::<_, usize>::new();
    for (_, batch) in unfinished(records)? {
        *load.entry(batch.role.clone()).or_default() += if batch.is_held() { 1 } else { HELD_BATCHES };
    }
    Ok(load.into_iter().filter(|(_, load)| *load >= HELD_BATCHES).map(|(role, _)| role).collect())
}

pub fn outdate_all(desk: &mut Scope<'_, '_>) -> Result<()> {
    tell_all(desk, &AssessmentEvent::Outdate)
}

pub fn check_all(desk: &mut Scope<'_, '_>) -> Result<()> {
    tell_all(desk, &AssessmentEvent::Check)
}

/// The newest goes first, so that the oldest's events end up at the front of their lanes.
fn tell_all(desk: &mut Scope<'_, '_>, event: &AssessmentEvent) -> Result<()> {
    desk.desk_row(&UNFINISHED, &ONLY)?.iter().rev().try_for_each(|&seq| desk.send::<Assessment>(seq, event))
}

pub(super) fn change_unfinished(desk: &mut Scope<'_, '_>, change: impl FnOnce(&mut Vec<Seq>)) -> Result<()> {
    let mut batches = Arc::unwrap_or_clone(desk.desk_row(&UNFINISHED, &ONLY)?);
    change(&mut batches);
    desk.keep(&UNFINISHED, &ONLY, batches);
    Ok(())
}

/// Makes a batch for each stand-in that has any of these pending events, and gives the first.
pub fn begin(desk: &mut Scope<'_, '_>, events: &[Seq], instructions: Option<&str>, is_trusted: bool) -> Result<Seq> {
    let (settings, busy, mut by_role) = (desk.settings()?, busy_roles(desk)?, BTreeMap::<_, Vec<_>>::new());
    for &seq in events {
        by_role.entry(desk.stored::<EventMachine>(seq)?.role).or_default().push(seq);
    }
    let mut first = None;
    for (role, events) in by_role {
        if busy.contains(&role) {
            let message = format!("the stand-in {role:?} has a batch that is not over");
            return Err(Error::new(ErrorCode::StaleContext, message));
        }
        let stand_in = settings.stand_in(&role)?;
        // Unlike events, instructions are obeyed.
        if instructions.is_some() {
            desk.on_behalf(is_trusted).check_runtime(&stand_in.execution.runtime)?;
        }
        first = first.or(Some(begin_one(desk, stand_in, events, instructions)?));
    }
    first.ok_or_else(|| Error::bad_request("assess needs eventIds"))
}

fn begin_one(desk: &mut Scope<'_, '_>, stand_in: &StandIn, mut events: Vec<Seq>, more: Option<&str>) -> Result<Seq> {
    // Those that do not fit stay pending, for the next batch. The lanes take turns, so that those are a flood's own.
    let (mut turns, mut ranked) = (BTreeMap::<_, usize>::new(), Vec::new());
    for &seq in &events {
        let turn = turns.entry(desk.stored::<EventMachine>(seq)?.enablement).or_default();
        *turn += 1;
        ranked.push((*turn, seq));
    }
    ranked.sort_unstable();
    events = ranked.into_iter().map(|(_, seq)| seq).collect();
    let mut fitting: Vec<_> = events.iter().copied().zip(prompt::excerpts(desk, &events)?).collect();
    fitting.sort_unstable_by_key(|(seq, _)| *seq);
    let (events, excerpts): (Vec<_>, Vec<_>) = fitting.into_iter().unzip();
    let message = ["Assess these events."].into_iter().chain(more).collect::<Vec<_>>().join("\n\n");
    let input = prompt::input(stand_in, Purpose::Assessment, &message, &excerpts)?;

    let task_id = match (desk.owner_id(), stand_in.id.as_str()) {
        (owner, PRIMARY) => format!("stand-in-coordinator-{owner}"),
        (owner, role) => format!("stand-in-coordinator-{owner}-role-{role}"),
    };
    let sources = event::sources_of(desk, &events)?;
    let asks_first = stand_in.asks_before_acting(&sources);
    let ids = CommandRef::new(task_id, "unsubmitted");
    let seq =
        desk.create(None, Assessment::new(stand_in.id.clone(), ids.clone(), events.len(), sources, asks_first))?.seq;
    let ties = Ties { awaits_runner: true, due_at: event::due_at(desk, &events)?, ..Ties::default() };
    events.iter().try_for_each(|&event| event::decide(desk, event, Fate::Assess(seq)))?;
    change_unfinished(desk, |batches| batches.push(seq))?;

    let command = NewCommand {
        title: Some(format!("Assessments by {}", stand_in.id)),
        automatic: true,
        ..NewCommand::new(ids.task_id, format!("assessment:{seq}"), stand_in.execution.runtime.clone(), input)
    };
    let mut batch = desk.as_machine::<Assessment>(seq);
    batch.put(&EVENTS, &ONLY, events);
    let outcome = match submit_to_kept_task(&mut batch, command, &ties)? {
        Ok((ids, _)) => AssessmentEvent::Submitted(ids),
        Err(refusal) => AssessmentEvent::Refused(refusal.into()),
    };
    desk.send::<Assessment>(seq, &outcome).map(|()| seq)
}
