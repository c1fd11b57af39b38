//! Callers who start, signal, cancel and resume workflows, and owners who meddle with their passes and their code.

use std::{fmt, rc::Rc};

use quittance_engine::{
    CommandKey, CommandState, Decision, Json, Receipt, WaitingOn,
    decide::{Action, Input},
    request::{CommandRef, Resolve},
};
use quittance_workflows::protocol::{SignalWorkflow, StartWorkflow, WorkflowRef, WorkflowState};

use super::{
    Signal, Workflow,
    ambush::Ambush,
    body::Edition,
    program::{Program, SIGNALS},
};
use crate::sim::{
    Checked, Simulation,
    callers::{Message, user},
    ledger::{OWNERS, pick},
};

/// More at once would each get too few steps to come far.
const OPEN_WORKFLOWS: usize = 3;

pub(in crate::sim) enum Request {
    Start,
    StartWithOtherInput,
    Signal(Signal),
    Cancel,
    Resume,
    CancelPass(CommandRef),
    ResolvePass(Box<Resolve>),
}

impl Simulation<'_> {
    pub(in crate::sim) fn start_workflow(&mut self, seed: u16) {
        let workflows = &mut self.machines.workflows;
        if workflows.iter().filter(|workflow| workflow.past.is_open()).count() >= OPEN_WORKFLOWS {
            return;
        }
        let (number, owner, program) = (workflows.len(), OWNERS[usize::from(seed % 2)], Program::from_seed(seed));
        let (edition, ambush) = (Edition::from_choice(seed.into()), Ambush::from_choice(usize::from(seed / 10)));
        self.narrator.say(format_args!("w{number} is a workflow of user {owner} {program}; its code is {edition:?}"));
        workflows.push(Workflow {
            edition,
            ambush,
            ..Workflow::new(owner, format!("w{number}").into(), Rc::new(program), None)
        });
        self.inbox.push(Message::Workflow(number, Request::Start));
    }

    /// The low bits of `twist` choose the call, and the high ones its details.
    pub(in crate::sim) fn call_workflow(&mut self, choice: u8, twist: u8) -> Checked {
        let (call, detail) = (twist % 16, usize::from(twist >> 4));
        let is_fitting = |workflow: &Workflow| match call {
            5..=7 => workflow.past.state == Some(WorkflowState::Stalled),
            8 => workflow.past.seq.is_none(),
            _ => workflow.past.is_open(),
        };
        let Some(number) = pick(&self.machines.workflows, choice, is_fitting) else { return Ok(()) };
        let pass = if call >= 12 { self.passes_of(number)?.into_iter().cycle().nth(detail) } else { None };
        let workflow = &mut self.machines.workflows[number];
        let request = match (call, pass) {
            (8, _) => workflow.parent.is_none().then_some(Request::Start),
            _ if workflow.past.seq.is_none() => None,
            (0..=2, _) => Some(Request::Signal(workflow.invent_signal(SIGNALS[detail % 2], detail >= 4))),
            (3, _) => workflow.sent.iter().rev().cycle().nth(detail / 4).map(|sent| {
                let value = if detail.is_multiple_of(4) { usize::MAX } else { sent.value };
                Request::Signal(Signal { value, ..*sent })
            }),
            (4, _) => Some(Request::Cancel),
            (5..=7, _) => Some(Request::Resume),
            (9, _) if workflow.parent.is_none() => {
                Some(if detail < 8 { Request::Start } else { Request::StartWithOtherInput })
            }
            (_, Some(pass)) if pass.state == CommandState::RecoveryRequired => Some(resolution(&pass, call < 15)),
            (15, Some(pass)) => Some(Request::CancelPass(pass.command())),
            _ => {
                workflow.edition = Edition::from_choice(detail);
                self.narrator.say(format_args!("the code of {} is now {:?}", workflow.id, workflow.edition));
                None
            }
        };
        self.inbox.extend(request.map(|request| Message::Workflow(number, request)));
        Ok(())
    }

    /// It is sent no more signals than its program listens for, so one that is lost leaves it stuck.
    pub(in crate::sim) fn help_workflow(&mut self, number: usize) -> Checked {
        let mut requests = Vec::new();
        for pass in self.passes_of(number)? {
            if pass.state == CommandState::RecoveryRequired {
                requests.push(resolution(&pass, !number.is_multiple_of(2)));
            }
        }
        self.poll_for_passes(number)?;
        let workflow = &mut self.machines.workflows[number];
        if workflow.past.state == Some(WorkflowState::Stalled) {
            workflow.edition = Edition::Original;
            requests.push(Request::Resume);
        }
        for name in SIGNALS {
            let wanted = workflow.program.stages.iter().filter(|stage| stage.signal == Some(name)).count();
            let taken = workflow.past.signals.iter().filter(|signal| signal.name == name).count();
            if taken < wanted && workflow.past.state == Some(WorkflowState::Waiting) {
                requests.push(Request::Signal(workflow.invent_signal(name, true)));
            }
        }
        self.inbox.extend(requests.into_iter().map(|request| Message::Workflow(number, request)));
        Ok(())
    }

    pub(super) fn poll_for_passes(&mut self, number: usize) -> Checked {
        let program = &self.machines.workflows[number].program;
        if program.is_in_a_worker
            && self.passes_of(number)?.iter().any(|pass| pass.waiting_on == Some(WaitingOn::Worker))
        {
            self.poll(program.runtime());
        }
        Ok(())
    }

    /// The core's input for a request that is being decided. The model notes what it may now lead to.
    pub(in crate::sim) fn workflow_input(&mut self, number: usize, request: &Request) -> Checked<Input> {
        let workflow = &mut self.machines.workflows[number];
        let (workflow_id, runtime, input) = (workflow.id.clone(), workflow.program.runtime(), workflow.token());
        let action = match request {
            Request::Start => Action::Machine(
                StartWorkflow { workflow_id, runtime, input, wait_ms: None, traceparent: None }.action()?,
            ),
            Request::StartWithOtherInput => Action::Machine(
                StartWorkflow { workflow_id, runtime, input: Json::null(), wait_ms: None, traceparent: None }
                    .action()?,
            ),
            Request::Signal(signal) => {
                workflow.deciding.push(*signal);
                let (name, request_id) = (signal.name.into(), signal.key.map(|key| format!("k{key}").into()));
                Action::Machine(SignalWorkflow { workflow_id, name, value: Some(signal.value()), request_id }.action()?)
            }
            Request::Cancel => {
                workflow.past.cancel_asked = true;
                Action::Machine(WorkflowRef { workflow_id }.cancel())
            }
            Request::Resume => Action::Machine(WorkflowRef { workflow_id }.resume()),
            Request::CancelPass(pass) => {
                workflow.past.cancel_asked = true;
                Action::Cancel(pass.clone())
            }
            Request::ResolvePass(request) => {
                workflow.past.abandon_asked |= request.decision == Decision::Abandon;
                Action::Resolve(request.clone(), None)
            }
        };
        Ok(Input::Request { caller: user(workflow.owner), owner: workflow.owner, action })
    }

    pub(in crate::sim) fn passes_of(&self, number: usize) -> Checked<Vec<Receipt>> {
        let Workflow { owner, past, .. } = &self.machines.workflows[number];
        past.passes.iter().map(|&seq| Ok(self.host.reader.receipt(CommandKey { owner: *owner, seq })?)).collect()
    }
}

impl Workflow {
    fn invent_signal(&mut self, name: &'static str, has_key: bool) -> Signal {
        let value = self.sent.len();
        let signal = Signal { name, key: has_key.then_some(value), value };
        self.sent.push(signal);
        signal
    }
}

fn resolution(pass: &Receipt, would_release: bool) -> Request {
    let decision = if would_release && pass.restored { Decision::Release } else { Decision::Abandon };
    let mut request = Resolve::abandon(pass, "r");
    request.decision = decision;
    Request::ResolvePass(Box::new(request))
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start => write!(f, "start"),
            Self::StartWithOtherInput => write!(f, "start with other input"),
            Self::Signal(signal) => write!(f, "{signal:?}"),
            Self::Cancel => write!(f, "cancel"),
            Self::Resume => write!(f, "resume"),
            Self::CancelPass(pass) => write!(f, "cancel {}", pass.command_id),
            Self::ResolvePass(request) => write!(f, "{:?} {}", request.decision, request.command_id),
        }
    }
}
