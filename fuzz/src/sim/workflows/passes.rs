//! Passes. They drive the real [`Replay`] as the real runner does, and die, dawdle or outstay their attempt.

use std::{any::Any, collections::BTreeMap, fmt, rc::Rc, sync::Arc};

use quittance_engine::{
    Attempt, AttemptId, Binding, Evidence, Failure, Json, Launch, Liveness, Outcome, OwnerId, Result, Seq,
    decide::{Action, Input, MachineAction, Reply},
};
use quittance_workflows::{
    News, Next, Replay,
    protocol::{BodyEnd, PassContext},
};

use super::{
    Topic,
    body::{Body, Edition},
    program::{EMBEDDED_BODY, Task, WORKERS_BODY},
};
use crate::sim::{
    Checked, Simulation,
    callers::{Message, user},
    workers::report_input,
};

/// The twist of a pass that leaves memory as soon as it is blocked.
const EVICTED: u8 = 1;

#[derive(Default)]
pub(in crate::sim) struct Passes(BTreeMap<AttemptId, Pass>);

struct Pass {
    workflow: usize,
    attempt: Attempt,
    /// Whether it was told at its launch that there is no journal to read.
    is_blank: bool,
    phase: Phase,
    /// Announced, and not yet heard.
    news: Vec<Arc<News>>,
    /// What its [`Word::Request`] asks, until that is decided.
    request: Option<MachineAction>,
    awaits_reply: bool,
    /// Whether the disk shows that it may no longer speak for its workflow.
    is_fenced: bool,
}

enum Phase {
    /// A worker has it, and has not had `started` acknowledged.
    Delivered,
    Permitted,
    Open(Box<Session>),
    /// Its worker outlived the host that held its session.
    CutOff,
}

struct Session {
    replay: Replay,
    body: Body,
    /// How many of the body's operations the replay has been told of.
    named: usize,
    given: Vec<Topic>,
}

/// What a pass sends to the writer.
pub(in crate::sim) enum Word {
    Request { verb: &'static str, is_last: bool, was_fenced: bool },
    Report { evidence: Evidence, is_workers: bool },
}

pub(in crate::sim) fn is_pass(attempt: &Attempt) -> bool {
    matches!(attempt.runtime.as_str(), EMBEDDED_BODY | WORKERS_BODY)
}

pub(in crate::sim) fn pass_name(attempt: AttemptId) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "pass {} attempt {}", attempt.command.seq, attempt.generation))
}

fn is_workers(attempt: &Attempt) -> bool {
    attempt.runtime.as_str() == WORKERS_BODY
}

fn report(attempt: &Attempt, evidence: Evidence) -> Message {
    Message::Pass(attempt.id, Word::Report { evidence, is_workers: is_workers(attempt) })
}

fn interrupted() -> Outcome {
    Outcome::Interrupted(Failure::new(Failure::INTERRUPTED, "simulated"), None)
}

impl Passes {
    /// The passes that are out for a workflow, or for one command of its, are over.
    pub fn fence(&mut self, workflow: usize, command: Option<Seq>) {
        for (attempt, pass) in &mut self.0 {
            pass.is_fenced |= pass.workflow == workflow && command.is_none_or(|seq| seq == attempt.command.seq);
        }
    }

    pub fn host_died(&mut self) {
        self.0.retain(|_, pass| is_workers(&pass.attempt));
        for pass in self.0.values_mut() {
            (pass.request, pass.awaits_reply) = (None, false);
            if matches!(pass.phase, Phase::Open(_)) {
                pass.phase = Phase::CutOff;
            }
        }
    }
}

impl Simulation<'_> {
    pub(in crate::sim) fn launch_pass(&mut self, attempt: Attempt, launch: &Launch) -> Checked {
        let workflow = self.workflow_numbered(attempt.id.command.owner, Replay::workflow_of(&attempt)?);
        let context = launch.context.as_ref().and_then(|context| context.decode::<PassContext>().ok());
        let is_blank = context.as_ref().is_some_and(|context| context.is_blank);
        let workflow = self.check_pass_launch(workflow, context)?;
        self.narrator.say(format_args!("  {} runs {}", pass_name(attempt.id), self.machines.workflows[workflow].id));
        let phase = if is_workers(&attempt) { Phase::Delivered } else { Phase::Permitted };
        let pass = Pass {
            workflow,
            attempt,
            is_blank,
            phase,
            news: Vec::new(),
            request: None,
            awaits_reply: false,
            is_fenced: false,
        };
        self.passes.0.insert(pass.attempt.id, pass);
        Ok(())
    }

    pub(in crate::sim) fn attend_pass(&mut self, attempt: &Attempt) {
        match self.passes.0.get_mut(&attempt.id) {
            Some(pass) => pass.attempt.stop_wanted |= attempt.stop_wanted,
            None => self.inbox.push(report(attempt, Evidence::unknown(Liveness::Gone, "nothing runs it"))),
        }
    }

    pub(in crate::sim) fn announce_to_passes(
        &mut self,
        owner: OwnerId,
        machine: Seq,
        notice: Arc<dyn Any + Send + Sync>,
    ) {
        let (Ok(news), workflow) = (notice.downcast::<News>(), self.workflow_numbered(owner, machine)) else { return };
        let listeners = self.passes.0.values_mut().filter(|pass| Some(pass.workflow) == workflow);
        listeners.for_each(|pass| pass.news.push(Arc::clone(&news)));
    }

    pub(in crate::sim) fn move_some_pass(&mut self, choice: u8, twist: u8) -> Checked {
        let chosen = self.passes.0.keys().cycle().nth(choice.into()).copied();
        chosen.into_iter().try_for_each(|attempt| self.move_pass(attempt, twist))
    }

    /// Those that are fenced keep still, to speak at a worse moment.
    pub(in crate::sim) fn move_every_pass(&mut self) -> Checked {
        (0..self.machines.workflows.len()).try_for_each(|workflow| self.poll_for_passes(workflow))?;
        let attempts: Vec<_> = self.passes.0.iter().filter(|(_, pass)| !pass.is_fenced).map(|(id, _)| *id).collect();
        // Half of them linger, and so hear news as it comes.
        attempts.into_iter().try_for_each(|attempt| self.move_pass(attempt, attempt.command.seq.0 as u8 & EVICTED))
    }

    pub(in crate::sim) fn finish_every_pass(&mut self) -> Checked {
        let attempts: Vec<_> = self.passes.0.keys().copied().collect();
        attempts.into_iter().try_for_each(|attempt| self.move_pass(attempt, EVICTED))
    }

    /// The low bits of `twist` say what it does when blocked, and the high ones what befalls it.
    fn move_pass(&mut self, id: AttemptId, twist: u8) -> Checked {
        let Some(mut pass) = self.passes.0.remove(&id) else { return Ok(()) };
        let (fate, running) = (twist >> 3, Evidence::Running(Binding::default()));
        let mut end = None;
        match (&pass.phase, fate) {
            (Phase::Open(_), 28 | 29) => {
                self.narrator.say(format_args!("  {} is given up for lost, and goes on", pass_name(id)));
                self.inbox.push(report(&pass.attempt, Evidence::Ended(interrupted())));
            }
            _ if pass.awaits_reply => {}
            (_, 31) if is_workers(&pass.attempt) => {
                self.narrator.say(format_args!("  {} dies with its worker", pass_name(id)));
                return Ok(());
            }
            (Phase::Delivered, _) | (_, 24..=26) if is_workers(&pass.attempt) => {
                self.inbox.push(report(&pass.attempt, running));
            }
            (Phase::CutOff, _) | (_, 30) => end = Some(interrupted()),
            (_, 27) => {
                self.narrator.say(format_args!("  {} ends with no word for its workflow", pass_name(id)));
                self.machines.workflows[pass.workflow].past.may_stall = true;
                end = Some(Outcome::Succeeded(Json::null()));
            }
            (_, ..12) if pass.attempt.stop_wanted => end = Some(Outcome::Stopped(None)),
            _ => match self.run_body(&mut pass, twist) {
                // What a fenced pass reads may have been pruned, or added to since.
                Err(_) if pass.is_fenced => end = Some(interrupted()),
                ran => ran?,
            },
        }
        match end {
            Some(outcome) => self.inbox.push(report(&pass.attempt, Evidence::Ended(outcome))),
            None => drop(self.passes.0.insert(id, pass)),
        }
        Ok(())
    }

    /// Goes on until it needs the writer, or is blocked.
    fn run_body(&mut self, pass: &mut Pass, twist: u8) -> Checked {
        let (id, workflow) = (pass.attempt.id, &self.machines.workflows[pass.workflow]);
        if matches!(pass.phase, Phase::Permitted) {
            let body = Body::new(Rc::clone(&workflow.program), workflow.edition, workflow.token());
            // It listens only from here on.
            pass.news.clear();
            let replay = match pass.is_blank {
                true => Replay::blank(&pass.attempt, false)?,
                false => Replay::load(&self.host.reader, &pass.attempt, false)?,
            };
            pass.phase = Phase::Open(Box::new(Session { replay, body, named: 0, given: Vec::new() }));
        }
        let Phase::Open(session) = &mut pass.phase else { return Ok(()) };
        // News can be on its way while a pass makes up its mind to leave.
        if twist & 0b110 != 0b110 {
            pass.news.drain(..).for_each(|news| session.replay.hear(&news));
        }
        loop {
            self.name_operations(pass.workflow, session)?;
            let signals = session.body.signals();
            let Some(next) = session.body.end.is_none().then(|| session.replay.next(&signals)).flatten() else { break };
            let delivery = match next {
                Next::Ready(delivery) => delivery,
                Next::Stored(read) => read(&self.host.reader, id.command.owner)?,
            };
            let topic = session.body.topic_of(&delivery);
            self.narrator.say(format_args!("  {} is given {topic:?}, {:?}", pass_name(id), delivery.state));
            let topic = match topic {
                // Another pass may have added to the journal, and nothing that this one does next can count.
                Some(topic) if pass.is_fenced => topic,
                _ => self.check_delivery_to_body(pass.workflow, topic, &delivery, &mut session.given)?,
            };
            session.body.take(topic, delivery.state);
        }
        let Session { replay, body, .. } = &mut **session;
        let has_stalled = matches!(body.end, Some(BodyEnd::Stalled(_)));
        self.machines.workflows[pass.workflow].past.may_stall |= has_stalled;
        let (verb, request, is_last) = match (replay.declare().filter(|_| !has_stalled), body.end.clone()) {
            (Some(declaration), _) => ("declares", declaration, false),
            (None, Some(end)) => (if has_stalled { "stalls" } else { "ends" }, replay.end(end)?, true),
            (None, None) if twist & EVICTED != 0 => ("suspends", replay.suspend(&body.signals()), true),
            (None, None) => return Ok(()),
        };
        (pass.request, pass.awaits_reply) = (Some(request), true);
        self.inbox.push(Message::Pass(id, Word::Request { verb, is_last, was_fenced: pass.is_fenced }));
        Ok(())
    }

    fn name_operations(&self, workflow: usize, Session { replay, body, named, .. }: &mut Session) -> Checked {
        let workflow = &self.machines.workflows[workflow];
        while let Some(&label) = body.begun.get(*named) {
            let is_changed = body.edition == Edition::OtherInput && workflow.past.begun(label).is_some();
            let input = if is_changed { Json::null() } else { workflow.token() };
            let begun = replay.begin(workflow.program.operation(label, input));
            workflow.check_naming(label, is_changed, &begun)?;
            *named += 1;
            if let Err(fault) = begun {
                body.end = Some(BodyEnd::Stalled(fault.into()));
            }
        }
        Ok(())
    }

    pub(in crate::sim) fn pass_input(&mut self, attempt: AttemptId, word: &Word) -> Input {
        let pass = match word {
            Word::Report { evidence, is_workers: true } => return report_input(attempt, evidence),
            Word::Report { evidence, .. } => return Input::Report { attempt, evidence: evidence.clone() },
            Word::Request { .. } => self.passes.0.get_mut(&attempt),
        };
        let Some(Pass { workflow, phase: Phase::Open(session), request, .. }) = pass else { return Input::Wake };
        let workflow = &mut self.machines.workflows[*workflow];
        for &label in &session.body.begun {
            if let Task::Sleep { ms } = workflow.program.operations[label].task {
                let due = self.clock.wall.plus_ms(ms);
                workflow.past.sleeps.entry(label).and_modify(|known| *known = due.min(*known)).or_insert(due);
            }
        }
        let owner = workflow.owner;
        request.take().map_or(Input::Wake, |request| Input::Request {
            caller: user(owner),
            owner,
            action: Action::Machine(request),
        })
    }

    pub(in crate::sim) fn answer_pass(&mut self, id: AttemptId, word: &Word, reply: &Result<Reply>) -> Checked {
        let Some(pass) = self.passes.0.get_mut(&id) else { return Ok(()) };
        match (word, reply) {
            (Word::Request { is_last, was_fenced, .. }, _) => {
                self.machines.workflows[pass.workflow].check_reply_to_pass(id, *was_fenced, pass.is_fenced, reply)?;
                pass.awaits_reply = false;
                if *is_last || reply.is_err() {
                    self.inbox.push(report(&pass.attempt, Evidence::Ended(Outcome::Succeeded(Json::null()))));
                    self.passes.0.remove(&id);
                }
            }
            (Word::Report { evidence: Evidence::Running(_), .. }, Ok(Reply::Worker(answer))) => {
                pass.attempt.stop_wanted |= answer.cancel;
                match (&pass.phase, answer.accepted) {
                    (Phase::Delivered, true) => pass.phase = Phase::Permitted,
                    (Phase::Delivered, false) => drop(self.passes.0.remove(&id)),
                    _ => {}
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request { verb, .. } => f.write_str(verb),
            Self::Report { evidence, .. } => write!(f, "reports {}", evidence.name()),
        }
    }
}
