//! Callers who submit, repeat, conflict, cancel and resolve whenever they please.

use std::{fmt, time::Duration};

use quittance_engine::{
    Answer, AttemptId, Caller, CommandState, Decision, Evidence, Generation, Json, Liveness, Native, NewCommand,
    OwnerId, RuntimeName, Seq,
    decide::{Action, Input, MachineAction, PollId, PrunePass, Submission, TaskEdit},
    request::{CommandRef, Resolve},
};

use super::{
    Checked, Simulation, arrangements,
    errand::{Errand, Event, Gate},
    instances,
    ledger::{Entry, ErrandEntry, Number, OWNERS},
    operator,
    recipe::Recipe,
    standins,
    step::Call,
    workers::{poll_input, report_input},
    workflows,
    world::{QUESTION, Style},
};
use crate::disk::Disk;

/// The one task that is never deleted, since an errand could not submit to it afterwards.
const ERRANDS_TASK: &str = "t0";

/// Something on its way to the writer.
pub(super) enum Message {
    Request(Number, Request),
    Report { attempt: AttemptId, evidence: Evidence, is_echo: bool },
    Poll(PollId, RuntimeName),
    Prune,
    Operator(operator::Request),
    Workflow(usize, workflows::Request),
    Pass(AttemptId, workflows::Word),
    Instance(usize, instances::Request),
    Arrangement(usize, arrangements::Request),
    StandIns(standins::Request),
    Sources(super::sources::Request),
}

pub(super) enum Request {
    Submit,
    SubmitOtherInput,
    StartErrand(Gate),
    BotchErrand,
    SetGate(Seq, Gate),
    Cancel,
    /// Another user tries to cancel it.
    Trespass,
    Resolve {
        request: Box<Resolve>,
        liveness: Option<Liveness>,
        is_faithful: bool,
    },
    DeleteTask,
}

pub(super) fn user(owner: OwnerId) -> Caller {
    Caller::User { owner, host_grant: false }
}

impl Simulation<'_> {
    pub(super) fn call(&mut self, call: Call) {
        let ledger = &self.ledger;
        let stored_errand = |entry: &Entry| entry.errand.as_ref().and_then(|errand| errand.stored);
        let request = match call {
            Call::Submit { place, options } => Some((self.invent(place, options, false), Request::Submit)),
            Call::StartErrand { place, options } => {
                Some((self.invent(place, options, true), Request::StartErrand(Gate::from_byte(place >> 6))))
            }
            Call::BotchErrand { place } => Some((self.invent(place, 0, true), Request::BotchErrand)),
            Call::SetGate { command, gate } => ledger
                .pick(command, |entry| entry.is_open() && entry.errand.is_some())
                .and_then(|number| Some((number, Request::SetGate(stored_errand(&ledger.commands[number])?.0, gate)))),
            Call::Repeat { command } => ledger
                .pick(command, |_| true)
                .filter(|&number| ledger.commands[number].is_a_callers())
                .map(|number| (number, Request::Submit)),
            Call::Conflict { command } => ledger
                .pick(command, |_| true)
                .filter(|&number| ledger.commands[number].stored.is_some())
                .map(|number| (number, Request::SubmitOtherInput)),
            Call::Cancel { command } => ledger.pick(command, Entry::is_open).map(|number| (number, Request::Cancel)),
            Call::Trespass { command } => {
                ledger.pick(command, Entry::is_unfinished).map(|number| (number, Request::Trespass))
            }
            Call::Resolve { command, twist } => {
                let is_unknown = |entry: &Entry| entry.receipt().is_some_and(|receipt| receipt.evidence.is_some());
                ledger.pick(command, is_unknown).and_then(|number| Some((number, self.resolution(number, twist)?)))
            }
            Call::DeleteTask { command } => ledger
                .pick(command, |entry| !entry.is_unfinished())
                .filter(|&number| ledger.commands[number].name.task_id.as_str() != ERRANDS_TASK)
                .map(|number| (number, Request::DeleteTask)),
            Call::Answer { command } => {
                ledger.pick(command, |entry| entry.is_asking).map(|asker| (self.invent_answer(asker), Request::Submit))
            }
            Call::Prune => {
                self.inbox.push(Message::Prune);
                None
            }
        };
        self.inbox.extend(request.map(|(number, request)| Message::Request(number, request)));
    }

    /// Does what the engine's driver does: asks the runner once more, and passes on what it says.
    /// A twist of 0 abandons faithfully.
    pub(super) fn resolution(&mut self, number: Number, twist: u8) -> Option<Request> {
        let (key, receipt) = self.ledger.commands[number].stored.clone()?;
        let mut request = Resolve::abandon(&receipt, format!("r{}", twist >> 7));
        if twist % 2 == 1 && (receipt.restored || twist % 16 == 1) {
            request.decision = Decision::Release;
        }
        let is_faithful = twist % 16 != 2;
        if !is_faithful {
            request.expected_native = Some(Native { generation: Generation(99), thread_id: None, turn_id: None });
        }
        let mut liveness = None;
        if let Some(native) =
            receipt.native.filter(|_| receipt.state == CommandState::RecoveryRequired && !receipt.restored)
        {
            let attempt =
                AttemptId { incarnation: self.host.store.incarnation(), command: key, generation: native.generation };
            match self.world.ask(attempt) {
                Evidence::Unknown(uncertainty) => liveness = Some(uncertainty.liveness),
                Evidence::Unavailable { .. } => liveness = Some(Liveness::Unsure),
                decisive => {
                    self.report(attempt, decisive);
                    return None;
                }
            }
        }
        Some(Request::Resolve { request: Box::new(request), liveness, is_faithful })
    }

    fn invent(&mut self, place: u8, options: u8, is_errand: bool) -> Number {
        let number = self.ledger.commands.len();
        let (owner, style) = (OWNERS[usize::from(place % 2)], Style::ALL[usize::from(place / 2 % 4)]);
        let task = if is_errand { ERRANDS_TASK.into() } else { format!("t{}", place / 8 % 4) };
        let name = CommandRef::new(task, format!("c{number}"));
        let (recipe, is_delayed) = (Recipe { style, options }, options >> 4 & 3 == 3);
        let request = NewCommand {
            not_before: is_delayed.then(|| self.clock.wall.plus_ms(1000)),
            priority: i32::from(options >> 6),
            ..recipe.command(name.clone(), Json::string(&format!("input {number}")))
        };
        let (task, delay) = (&name.task_id, if is_delayed { ", delayed" } else { "" });
        self.narrator.say(format_args!("c{number} is a command of user {owner} in task {task}: {recipe}{delay}"));
        self.ledger.commands.push(Entry {
            errand: is_errand.then(|| ErrandEntry {
                due: self.clock.wall.plus_ms(u64::from(place % 4) * 700),
                is_botched: false,
                stored: None,
            }),
            ..Entry::new(owner, name, request, style)
        });
        number
    }

    pub(super) fn invent_answer(&mut self, asker: Number) -> Number {
        let (number, entry) = (self.ledger.commands.len(), &self.ledger.commands[asker]);
        let name = CommandRef::new(entry.name.task_id.clone(), format!("c{number}"));
        let asked = entry.receipt().and_then(|receipt| receipt.questions.first());
        let offered = asked.and_then(|question| question.options.iter().flatten().cycle().nth(number % 3));
        let answer = Answer {
            command_id: entry.name.command_id.clone(),
            question_id: asked.map_or(QUESTION.into(), |question| question.id.clone()),
            value: Json::string(offered.unwrap_or(&format!("answer {number}"))),
        };
        let request = NewCommand {
            runtime: Some(entry.style.runtime()),
            ..NewCommand::answer(name.task_id.clone(), name.command_id.clone(), answer)
        };
        self.narrator.say(format_args!("c{number} answers the question of c{asker}"));
        self.ledger.commands.push(Entry {
            answers: Some(asker),
            origin: entry.origin,
            ..Entry::new(entry.owner, name, request, entry.style)
        });
        number
    }

    /// The core's input for a message that is being decided. The ledger notes what it may now lead to.
    pub(super) fn input_for(&mut self, message: &Message) -> Checked<Input> {
        let (number, request) = match message {
            Message::Request(number, request) => (*number, request),
            Message::Operator(request) => return Ok(self.operator_input(request)),
            Message::Poll(id, runtime) => return Ok(poll_input(*id, runtime.clone())),
            Message::Workflow(workflow, request) => return self.workflow_input(*workflow, request),
            Message::Pass(attempt, word) => return Ok(self.pass_input(*attempt, word)),
            Message::Arrangement(arrangement, request) => return self.arrangement_input(*arrangement, *request),
            Message::Instance(instance, request) => return self.instance_input(*instance, request),
            Message::StandIns(request) => return self.stand_ins_input(request),
            Message::Sources(request) => return self.sources_input(request),
            Message::Report { attempt, evidence, .. } if self.is_workers(*attempt) => {
                return Ok(report_input(*attempt, evidence));
            }
            Message::Report { attempt, evidence, .. } => {
                return Ok(Input::Report { attempt: *attempt, evidence: evidence.clone() });
            }
            Message::Prune => {
                let action = Action::Prune(PrunePass::new(self.clock.wall, Duration::ZERO, None));
                return Ok(Input::Request { caller: Caller::Device, owner: OWNERS[0], action });
            }
        };
        if let Some(asker) = self.ledger.commands[number].answers {
            self.ledger.commands[asker].answer_sent = true;
            self.machines.office.answering.push((self.machines.office.deciding.len(), number));
        }
        let entry = &mut self.ledger.commands[number];
        entry.may_have_appeared = true;
        let submit = |new| Submission::new(&self.host.catalog, &Disk::key(), entry.owner, new, 0).map(Box::new);
        let due = entry.errand.as_ref().map_or(self.clock.wall, |errand| errand.due);
        let errand =
            |gate| Errand { number: number as u64, command: Some(entry.request.clone()), due, gate, seen: None };
        let mut requester = entry.owner;
        let action = match request {
            Request::Submit => Action::Submit(submit(entry.request.clone())?),
            Request::SubmitOtherInput => Action::Submit(submit(NewCommand {
                input: Some(Json::string("other input")),
                answer: None,
                ..entry.request.clone()
            })?),
            Request::StartErrand(gate) => Action::Machine(MachineAction::start(errand(*gate), Event::SetGate(*gate))),
            Request::BotchErrand => {
                let start = MachineAction::start(errand(Gate::Open), Event::Botch);
                entry.errand.iter_mut().for_each(|errand| errand.is_botched = true);
                Action::Machine(start)
            }
            Request::SetGate(seq, gate) => {
                Action::Machine(MachineAction::signal::<Errand>(*seq, Event::SetGate(*gate)))
            }
            Request::Cancel => {
                entry.cancel_asked = true;
                Action::Cancel(entry.name.clone())
            }
            Request::Trespass => {
                requester = OWNERS[usize::from(entry.owner == OWNERS[0])];
                Action::Cancel(entry.name.clone())
            }
            Request::Resolve { request, liveness, is_faithful } => {
                let is_valid = *is_faithful && *liveness != Some(Liveness::Alive);
                entry.abandon_asked |= is_valid && request.decision == Decision::Abandon;
                entry.held &= !(is_valid && request.decision == Decision::Release);
                Action::Resolve(request.clone(), *liveness)
            }
            Request::DeleteTask => Action::EditTask(entry.name.task_id.clone(), TaskEdit::Delete),
        };
        Ok(Input::Request { caller: user(requester), owner: entry.owner, action })
    }

    /// A message in words.
    pub(super) fn describe<'m>(&'m self, message: &'m Message) -> impl fmt::Display + 'm {
        fmt::from_fn(move |f| match message {
            Message::Poll(_, runtime) => write!(f, "{runtime} polls"),
            Message::Workflow(workflow, request) => write!(f, "{}: {request}", self.machines.workflows[*workflow].id),
            Message::Pass(attempt, word) => write!(f, "{} {word}", workflows::pass_name(*attempt)),
            Message::Instance(instance, request) => write!(f, "{}: {request}", self.machines.instances[*instance].id),
            Message::Arrangement(arrangement, request) => write!(f, "a{arrangement}: {request:?}"),
            Message::StandIns(request) => write!(f, "{request}"),
            Message::Sources(request) => write!(f, "{request}"),
            Message::Operator(request) => write!(f, "{request}"),
            Message::Prune => write!(f, "prune"),
            Message::Report { attempt, evidence, is_echo } => {
                match self.world.jobs.get(attempt) {
                    Some(job) => write!(f, "c{}", job.command)?,
                    None => write!(f, "from before the restore,")?,
                }
                write!(
                    f,
                    " attempt {} reports {}{}",
                    attempt.generation,
                    evidence.name(),
                    if *is_echo { " again" } else { "" }
                )?;
                if let Evidence::Unknown(uncertainty) = evidence {
                    write!(f, " ({:?})", uncertainty.liveness)?;
                }
                Ok(())
            }
            Message::Request(number, request) => match request {
                Request::Submit => write!(f, "submit c{number}"),
                Request::SubmitOtherInput => write!(f, "submit c{number} with other input"),
                Request::StartErrand(gate) => write!(f, "start an errand for c{number}, its gate {gate:?}"),
                Request::SetGate(_, gate) => write!(f, "set the gate of c{number} to {gate:?}"),
                Request::BotchErrand => write!(f, "start an errand for c{number} that is refused half-way"),
                Request::Cancel => write!(f, "cancel c{number}"),
                Request::Trespass => write!(f, "cancel c{number} as another user"),
                Request::Resolve { request, liveness, is_faithful } => {
                    let binding = if *is_faithful { "" } else { ", naming the wrong execution" };
                    let verb = if request.decision == Decision::Release { "release" } else { "abandon" };
                    write!(f, "{verb} c{number}{binding}")?;
                    liveness.iter().try_for_each(|liveness| write!(f, " (its runner says {liveness:?})"))
                }
                Request::DeleteTask => write!(f, "delete the task of c{number}"),
            },
        })
    }
}
