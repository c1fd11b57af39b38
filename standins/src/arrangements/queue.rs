//! The due runs that wait for a plan, oldest first.

use std::sync::Arc;

use quittance_engine::{Result, Scope, Seq, Shelf, machines::Term};
use quittance_workflows::arrangement::{
    RunMachine,
    delegation::{DueRun, Verdict},
};

use super::stand_in_of;
use crate::{
    Id,
    desk::{DeskEvent, tell},
    records::{ONLY, Records},
    settings::PRIMARY,
    work::{self, Message, MessageKind},
};

const DUE: Shelf<Vec<Seq>> = Shelf::new("due");
/// The arrangements whose latest run was blocked, by id.
const BLOCKED: Shelf<()> = Shelf::new("blocked");

const RUNS_A_SNAPSHOT: usize = 100;

pub fn add(desk: &mut Scope<'_, '_>, run: Seq) -> Result<()> {
    change(desk, |due| due.push(run))?;
    tell(desk, &DeskEvent::Nudge)
}

/// As many as one snapshot holds.
pub fn front(records: &mut impl Records) -> Result<Vec<DueRun>> {
    let due = records.desk_row(&DUE, &ONLY)?;
    let runs = due.iter().map(|&seq| Ok(records.stored::<RunMachine>(seq)?.due(seq)));
    runs.filter_map(Result::transpose).take(RUNS_A_SNAPSHOT).collect()
}

/// Ends the runs at the front whose stand-in is disabled or gone, whichever Router there is.
pub fn sweep(desk: &mut Scope<'_, '_>) -> Result<()> {
    let settings = desk.settings()?;
    for run in front(desk)? {
        if let Err(verdict) = stand_in_of(&settings, &run) {
            desk.begin_cascade();
            decide(desk, &run, verdict)?;
            tell(desk, &DeskEvent::Nudge)?;
        }
    }
    Ok(())
}

/// Takes a run out of the queue, with a verdict.
pub fn decide(desk: &mut Scope<'_, '_>, run: &DueRun, verdict: Verdict) -> Result<()> {
    change(desk, |due| due.retain(|&seq| seq != run.seq))?;
    notify(desk, run, &verdict)?;
    run.decide(desk, verdict)
}

/// Tells the owner of a blocked run, but only of the first in a row.
pub fn notify(desk: &mut Scope<'_, '_>, run: &DueRun, verdict: &Verdict) -> Result<()> {
    let key = Term::Text(run.automation_id.clone());
    match (verdict, desk.lookup().row(&BLOCKED, &key)?) {
        (Verdict::Blocked(reason), None) => {
            desk.put(&BLOCKED, &key, ());
            let role = if desk.settings()?.stand_in(&run.role).is_ok() { run.role.clone() } else { PRIMARY.into() };
            let text = format!("The scheduled run {:?} did not start: {}.", run.id, reason.message);
            let message = Message::new(MessageKind::Notice, &text, desk.lookup().now());
            work::note(desk, &role, Message { from: Some(Id::of::<RunMachine>(run.seq)), ..message })?;
        }
        (Verdict::Submitted | Verdict::Taken, Some(_)) => desk.remove(&BLOCKED, &key),
        _ => {}
    }
    Ok(())
}

fn change(desk: &mut Scope<'_, '_>, change: impl FnOnce(&mut Vec<Seq>)) -> Result<()> {
    let mut due = Arc::unwrap_or_clone(desk.desk_row(&DUE, &ONLY)?);
    change(&mut due);
    desk.keep(&DUE, &ONLY, due);
    Ok(())
}
