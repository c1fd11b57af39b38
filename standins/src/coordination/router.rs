//! The built-in Router: a pure function from a snapshot to a plan. It never sees what an event says.

use std::{collections::BTreeMap, time::Duration};

use quittance_engine::Timestamp;

use super::{
    commit::ACTIONS,
    protocol::{Action, Binding, Commit, Fact, ProcessingMode, Snapshot},
};
use crate::Id;

/// Routes the events that are due. A source's window opens with its earliest pending event, and lasts for `window`.
pub fn plan(snapshot: &Snapshot, window: Duration) -> Commit {
    let mut sources = BTreeMap::<_, Vec<&Fact>>::new();
    snapshot.events.iter().for_each(|fact| sources.entry(&fact.source_key).or_default().push(fact));

    let (mut due, mut next_wake_at) = (Vec::new(), None);
    for facts in sources.values() {
        let opened = facts.iter().map(|fact| fact.received_at).min().unwrap_or_default();
        // A window that opens in the future was cut short by a clock that went back.
        let closes = if snapshot.force || opened > snapshot.now { Timestamp::default() } else { opened.plus(window) };
        for (turn, &fact) in facts.iter().enumerate() {
            let is_silent = fact.processing_mode == ProcessingMode::Silent;
            match if is_silent { closes.max(fact.not_before) } else { fact.not_before } {
                due_at if due_at <= snapshot.now => due.push((turn, fact)),
                due_at => next_wake_at = next_wake_at.into_iter().chain([due_at]).min(),
            }
        }
    }
    // The sources take turns, so that a flood from one does not fill the plan.
    due.sort_by_key(|(turn, _)| *turn);

    Commit {
        context_id: snapshot.context.id,
        snapshot_id: snapshot.id.clone(),
        actions: actions(due.into_iter().map(|(_, fact)| fact)),
        next_wake_at,
        assessment_instructions: None,
    }
}

fn actions<'a>(due: impl Iterator<Item = &'a Fact>) -> Vec<Action> {
    let (mut assessed, mut dispatches) = (Vec::new(), Vec::new());
    let mut replies = BTreeMap::<&Id, (&Binding, Vec<Id>)>::new();
    for fact in due {
        match (&fact.dispatch, &fact.binding) {
            _ if fact.arrangement => dispatches.push(Action::DispatchArrangement { event_ids: vec![fact.id.clone()] }),
            (Some(to), _) => {
                dispatches.push(Action::DispatchWork { event_ids: vec![fact.id.clone()], role_id: to.role_id.clone() });
            }
            (None, None) => assessed.push(fact.id.clone()),
            (None, Some(binding)) => {
                replies.entry(&binding.work_id).or_insert((binding, Vec::new())).1.push(fact.id.clone())
            }
        }
    }
    let replies = replies.into_values().map(|(binding, event_ids)| match binding.clone() {
        Binding { work_id, awaiting_user: true, .. } => Action::WaitForWork { event_ids, work_id },
        Binding { work_id, revision, .. } => Action::ContinueWork { event_ids, work_id, work_revision: revision },
    });
    let assess = (!assessed.is_empty()).then_some(Action::Assess { event_ids: assessed });
    // What does not fit is in the next snapshot, which follows any commit that did something.
    assess.into_iter().chain(replies.take(ACTIONS / 2)).chain(dispatches).take(ACTIONS).collect()
}
