//! An instance's diary must have every event once, in order, however often it was parked.

use quittance_engine::{ErrorCode, Result, decide::Reply};

use super::{DURABLE_FIRST, ONCE_IN_ORDER, ONE_EXECUTION, ONE_TRANSACTION, REFUSAL, TIMERS};
use crate::sim::{
    Checked, Simulation, ensure,
    instances::{Clerk, Deed, Heard, Instance, Request, Word},
};

impl Simulation<'_> {
    pub(in crate::sim) fn compare_instance(&mut self, number: usize) -> Checked {
        let Instance { owner, id, past, .. } = &mut self.machines.instances[number];
        if let Some(seq) = past.seq.filter(|_| std::mem::take(&mut past.has_moved)) {
            let diary = self.host.reader.instance_state::<Clerk<true>>(*owner, seq)?.diary;
            ensure!(diary.starts_with(&past.diary), DURABLE_FIRST, "{id} has lost events that it took");
            diary.into_iter().skip(past.diary.len()).try_for_each(|heard| self.check_heard(number, heard))?;
        }
        let Instance { id, past, .. } = &self.machines.instances[number];
        ensure!(past.is_parked || past.owed.is_empty(), ONE_TRANSACTION, "{id} has not heard {:?}", past.owed);
        Ok(())
    }

    pub(in crate::sim) fn check_instance_reply(
        &self,
        number: usize,
        request: &Request,
        reply: &Result<Reply>,
    ) -> Checked {
        let Instance { id, past, .. } = &self.machines.instances[number];
        match (request, reply) {
            (Request::Start, Ok(reply)) => {
                let is_stored =
                    matches!(reply, Reply::Machine(seq) | Reply::MachineAgain(seq) if past.seq == Some(*seq));
                ensure!(is_stored, DURABLE_FIRST, "a caller was told of {id}, and the disk differs");
            }
            (Request::Start, Err(error)) => {
                ensure!(error.code == ErrorCode::Overloaded, ONE_EXECUTION, "starting {id}: {error}")
            }
            (Request::Send(order), Ok(_)) => {
                ensure!(
                    past.taken_as(order.key) == Some(order),
                    ONCE_IN_ORDER,
                    "{order:?} was acknowledged, and {id} lacks it"
                );
            }
            (Request::Send(order), Err(error)) => {
                let is_conflict = past.taken_as(order.key).is_some_and(|taken| taken != order);
                let may_refuse = is_conflict || past.is_parked || past.is_closed || order.deed == Deed::Botch;
                ensure!(may_refuse, ONCE_IN_ORDER, "{id} refused {order:?}: {error}");
            }
        }
        Ok(())
    }

    fn check_heard(&mut self, number: usize, heard: Heard) -> Checked {
        let Instance { id, past, .. } = &mut self.machines.instances[number];
        self.narrator.say(format_args!("  {id} has heard {heard:?}"));
        match &heard {
            Heard::Order(order, at) => {
                ensure!(past.taken_as(order.key).is_none(), ONCE_IN_ORDER, "{id} took the key {} twice", order.key);
                ensure!(order.deed != Deed::Botch, REFUSAL, "{id} took an order that asked for the impossible");
                match order.deed {
                    Deed::SetTimer { timer, ms } => drop(past.timers.insert(timer.to_string().into(), at.plus_ms(ms))),
                    Deed::CancelTimer { timer } => drop(past.timers.remove(timer.to_string().as_str())),
                    Deed::Close => past.timers.clear(),
                    _ => {}
                }
            }
            Heard::Timer(name, at) => {
                let due = past.timers.remove(name);
                ensure!(due.is_some_and(|due| due <= *at), TIMERS, "timer {name} of {id} fired at {at:?}, due {due:?}");
            }
            Heard::Command(name, word, result) => {
                let owed = past.owed.pop_front();
                let is_owed = owed.as_ref().is_some_and(|(owed_name, owed_word, command)| {
                    let has_result =
                        matches!(word, Word::Answered) || matches!(word, Word::Outcome(state) if state.is_finished());
                    let receipt =
                        self.ledger.commands[*command].receipt().filter(|receipt| has_result && !receipt.erased);
                    (owed_name, owed_word) == (name, word) && receipt.is_none_or(|receipt| receipt.result == *result)
                });
                ensure!(is_owed, ONCE_IN_ORDER, "{id} heard {heard:?}, and was owed {owed:?}");
            }
        }
        past.diary.push(heard);
        Ok(())
    }
}
