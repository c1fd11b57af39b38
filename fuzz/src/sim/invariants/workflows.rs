//! Where a workflow stands must follow from what its body, its steps and its callers have done.

use quittance_engine::{CommandState, ErrorCode, Result, Seq, decide::Reply, read::Change};
use quittance_workflows::{
    WorkflowMachine,
    protocol::{Ending, WorkflowState},
};

use super::{CANCEL, DURABLE_FIRST, ENDS_AS_ASKED, ENDS_LAST, ONCE_IN_ORDER, ONE_EXECUTION, UNKNOWN_HOLDS};
use crate::sim::{
    Checked, Simulation, ensure,
    ledger::Entry,
    machines::Origin,
    workflows::{Request, Workflow},
};

impl Simulation<'_> {
    /// Holds one transition against the model as it was before.
    pub(in crate::sim) fn check_workflow_change(&self, number: usize, change: &Change) -> Checked {
        let Workflow { id, parent, past, .. } = &self.machines.workflows[number];
        let cause = change.step.cause.as_str();
        ensure!(change.step.from.is_some() || past.seq.is_none(), ONE_EXECUTION, "{id} was started twice");
        ensure!(past.ended().is_none(), ENDS_LAST, "{id} had ended, and took {cause}");
        let has_reason = match cause {
            "cancel" => {
                past.cancel_asked || parent.is_some_and(|parent| self.machines.workflows[parent].past.is_stopping)
            }
            "abandon" => past.abandon_asked,
            // A worker that reports a pass as done, having been refused, looks like one that is no workflow.
            "stall" => past.may_stall || past.cancel_asked,
            _ => true,
        };
        ensure!(has_reason, ENDS_AS_ASKED, "{id} took {cause}, which nothing called for");
        Ok(())
    }

    /// The feed says only that it took a signal, which must be the batch's next whose key is not spent.
    pub(in crate::sim) fn take_signal(&mut self, number: usize) -> Checked {
        let Workflow { id, deciding, past, .. } = &mut self.machines.workflows[number];
        let next = deciding.iter().position(|signal| past.taken_as(signal).is_none());
        ensure!(next.is_some(), ONCE_IN_ORDER, "{id} took a signal whose key was spent");
        past.signals.extend(next.map(|next| deciding.remove(next)));
        Ok(())
    }

    pub(in crate::sim) fn compare_workflow(&mut self, number: usize) -> Checked {
        let past = &self.machines.workflows[number].past;
        let Some(seq) = past.seq.filter(|_| !past.is_closed) else { return Ok(()) };
        self.check_undos_keep_their_order(number)?;
        if past.is_open() {
            return self.check_unknown_holds(number);
        }
        self.check_end(number, seq)?;
        self.machines.workflows[number].past.is_closed = true;
        Ok(())
    }

    pub(in crate::sim) fn check_workflow_reply(
        &self,
        number: usize,
        request: &Request,
        reply: &Result<Reply>,
    ) -> Checked {
        let Workflow { id, past, .. } = &self.machines.workflows[number];
        let code = reply.as_ref().err().map(|error| error.code);
        if let Ok(Reply::Machine(seq) | Reply::MachineAgain(seq)) = reply {
            ensure!(past.seq == Some(*seq), DURABLE_FIRST, "a caller was told of {id}, and the disk differs");
        }
        match request {
            Request::Start => {
                ensure!(
                    matches!(code, None | Some(ErrorCode::Overloaded)),
                    ONE_EXECUTION,
                    "starting {id} met {code:?}"
                );
            }
            Request::StartWithOtherInput => {
                ensure!(code == Some(ErrorCode::Conflict), ONE_EXECUTION, "other input for {id} was no conflict");
            }
            Request::Signal(signal) if code.is_none() => {
                ensure!(past.signals.contains(signal), ONCE_IN_ORDER, "{signal:?} was acknowledged, and {id} lacks it");
            }
            Request::Signal(signal) => {
                let may_refuse = past.ending.is_some() || past.taken_as(signal).is_some_and(|taken| taken != signal);
                ensure!(may_refuse, ONCE_IN_ORDER, "{id} refused {signal:?}");
            }
            Request::Cancel => ensure!(past.ending.is_some(), CANCEL, "{id} was cancelled, and its body goes on"),
            Request::Resume | Request::CancelPass(_) | Request::ResolvePass(_) => {}
        }
        Ok(())
    }

    fn check_unknown_holds(&self, number: usize) -> Checked {
        let Workflow { id, past, .. } = &self.machines.workflows[number];
        let is_unknown = |entry: &Entry| {
            matches!(entry.origin, Some(Origin::Step(of) | Origin::Undo(of)) if of == number)
                && entry.receipt().is_some_and(|receipt| receipt.state == CommandState::RecoveryRequired)
        };
        match (past.state, self.ledger.commands.iter().position(is_unknown)) {
            (Some(WorkflowState::RecoveryRequired), None) => {
                let is_pass = self.passes_of(number)?.iter().any(|pass| pass.state == CommandState::RecoveryRequired);
                ensure!(is_pass, UNKNOWN_HOLDS, "{id} is recovery_required, and nothing of it is unknown");
            }
            (state, Some(step)) => {
                let says_so = matches!(state, Some(WorkflowState::RecoveryRequired | WorkflowState::Stalled));
                ensure!(says_so, UNKNOWN_HOLDS, "c{step} is unknown, and {id} is {state:?}");
            }
            _ => {}
        }
        Ok(())
    }

    fn check_end(&self, number: usize, seq: Seq) -> Checked {
        let workflow @ Workflow { id, owner, past, .. } = &self.machines.workflows[number];
        let (ended, ending) = (past.ended(), past.ending);
        ensure!(ended == ending, ENDS_AS_ASKED, "{id} ended as {ended:?}, and not as {ending:?}");
        let receipt = self.host.reader.machine_state::<WorkflowMachine>(*owner, seq)?.receipt(seq);
        let result = (ended == Some(Ending::Settled)).then(|| workflow.token());
        ensure!(receipt.result == result, ENDS_AS_ASKED, "{id} ended with the result {:?}", receipt.result);
        self.check_all_has_ended(number, "ended")?;
        self.check_all_is_undone(number, &receipt)
    }

    pub(super) fn check_all_has_ended(&self, number: usize, deed: &str) -> Checked {
        let Workflow { id, past, .. } = &self.machines.workflows[number];
        for (label, begun) in &past.begun {
            ensure!(self.outcome_of(*begun).is_some(), ENDS_LAST, "{id} {deed} while #{label} had not ended");
        }
        ensure!(past.open_timers == 0, ENDS_LAST, "{id} {deed} while a timer of its was set");
        Ok(())
    }
}
