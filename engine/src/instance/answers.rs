//! The answers that carry an instance's commands on. Each is a command, which the instance knows by its asker's name.

use quittance_machines::{Machine, SmolStr, Term, command::Relation};

use super::context::Deed;
use crate::{CommandState, Followed, Lookup, Result, Scope, Seq, Shelf, questions::is_question};

/// By name. Those that have finished go when another comes.
const ANSWERS: Shelf<Vec<Seq>> = Shelf::new("answers");

pub(super) fn is_new(command: Followed<'_>, name: &SmolStr, store: &mut Lookup<'_, '_>) -> Result<bool> {
    let is_due = command.state == CommandState::Queued && command.relation() == Some(Relation::Answers);
    Ok(is_due && !is_question(&command.accepted.runtime) && !known(store, name)?.contains(&command.seq))
}

pub(super) fn note(name: SmolStr, answer: Seq) -> Deed {
    Box::new(move |scope| {
        let mut open = vec![answer];
        for earlier in known(&mut scope.lookup(), &name)? {
            open.extend((!scope.lookup().command(earlier)?.is_finished()).then_some(earlier));
        }
        scope.put(&ANSWERS, &Term::Text(name), open);
        Ok(())
    })
}

pub(super) fn cancel(scope: &mut Scope<'_, '_>, name: &str) -> Result<()> {
    known(&mut scope.lookup(), name)?.into_iter().try_for_each(|answer| scope.cancel_numbered(answer))
}

fn known(store: &mut Lookup<'_, '_>, name: &str) -> Result<Vec<Seq>> {
    Ok(store.row(&ANSWERS, &Term::Text(name.into()))?.as_deref().cloned().unwrap_or_default())
}
