//! Agents who ask for things to be sent, an owner who grants that or not, and a service that counts what it is given.

use std::collections::BTreeMap;

use quittance_engine::{
    AttemptId, Json, Seq,
    machines::{
        Machine, SmolStr,
        command::{Command, Relation},
    },
    read::Change,
};
use quittance_standins::{
    Id,
    delivery::{DeliveryMachine, DeliveryRef, DeliverySummary, Drafted},
    provider::{Action, Draft, REPLY},
};
use quittance_store::Incarnation;

use super::{Cause, OWNER, Request, agents::Agent, talks::START};
use crate::sim::{
    Checked, Simulation,
    callers::Message,
    ledger::{Entry, Number, pick},
    machines::{Origin, command_of, stray},
    recipe::Recipe,
    world::{End, Phase, Style},
};

/// The only recipient that the standing grant covers.
pub(in crate::sim) const SENDER: &str = "the sender";
/// Enough for an event, its turn and that turn's start.
const ROUNDS: usize = 4;

#[derive(Clone)]
pub(in crate::sim) struct Delivery {
    /// Tells it from one that has its number in another life of the store.
    pub serial: usize,
    /// As it was when it was drafted.
    pub shown: DeliverySummary,
    pub state: SmolStr,
    pub question: Option<Number>,
    /// Its commands, with the question before each.
    pub commands: Vec<(Number, Option<Number>)>,
    /// The life of the store in which its owner said that it had not been sent.
    pub released_in: Option<Incarnation>,
}

/// What no restore takes back.
#[derive(Clone, Default)]
pub(in crate::sim) struct Outside {
    drafted: usize,
    /// The serial of each attempt's delivery, unless the attempt is known to have sent nothing.
    pub handed: BTreeMap<AttemptId, usize>,
}

impl Simulation<'_> {
    pub(super) fn grant(&mut self, how: u8) -> Request {
        let mut settings = self.machines.office.past.settings.clone();
        let stand_ins = [&mut settings.primary].into_iter().chain(&mut settings.roles);
        stand_ins.flat_map(|it| &mut it.connections).for_each(|it| it.policy.auto_reply = !how.is_multiple_of(3));
        Request::Save(Box::new(settings))
    }

    /// All goes well until some work is under way, and its agent then asks for a delivery.
    pub(super) fn correspond(&mut self, who: u8, what: u8) -> Checked<Option<Request>> {
        for _ in 0..ROUNDS {
            let past = &self.machines.office.past;
            let is_on_events = |agent: &&Agent| {
                self.turn_of(agent.command).is_some_and(|it| it.cause != Cause::Batch && !it.events.is_empty())
            };
            let agents: Vec<_> = past.agents.iter().filter(is_on_events).cloned().collect();
            let chosen = pick(&agents, who, |agent| self.is_at_work(agent)).map(|index| &agents[index]);
            if let Some(agent) = chosen.filter(|agent| self.is_at_work(agent) || who > 230) {
                return Ok(self.draft(agent.clone(), what));
            }
            match agents.iter().rfind(|agent| self.world.movable().contains(&agent.attempt.id)) {
                Some(agent) => self.move_job(agent.attempt.id, START),
                None if self.ledger.commands.iter().any(Entry::waits_for_a_worker) => {
                    self.poll(Style::Worker.runtime());
                }
                None => {
                    let page = self.machines.office.page(1, 0, self.clock.wall);
                    self.inbox.push(Message::StandIns(page));
                }
            }
            self.commit(0, None)?;
        }
        Ok(None)
    }

    /// Its texts are few, so that later turns ask for the same.
    fn draft(&mut self, agent: Agent, what: u8) -> Option<Request> {
        let (past, turn) = (&self.machines.office.past, self.turn_of(agent.command)?);
        let mut own = past.events.iter().filter(|(_, event)| event.work == Some(turn.of));
        let (&event, record) = if what & 64 == 0 { own.next() } else { own.next_back() }?;
        let (tool, recipient) = match what % 8 {
            0 => ("run_action", "the world"),
            1 => (REPLY, "a list"),
            _ => (REPLY, SENDER),
        };
        let content = format!("Text {} to {recipient}.", what >> 3 & 7);
        let (source, payload) = (record.link.1.clone(), Json::string(&content));
        let arguments = Json::string(&format!("{content} For event:{event}."));
        let drafted = Drafted {
            action: Action { source, action: tool.into(), input: payload.clone(), original: None },
            original: (tool == REPLY).then_some(event),
            draft: Draft { recipients: vec![recipient.into()], content, only_to_sender: recipient == SENDER, payload },
            needs_owner: false,
        };
        Some(self.make_call(agent.sends(tool, arguments, drafted)))
    }

    pub(super) fn note_for_deliveries(&mut self, seq: Seq, change: &Change) -> Checked {
        if change.kind == DeliveryMachine::KIND {
            self.note_delivery(seq, change)
        } else if change.kind == Command::KIND
            && change.step.from.is_none()
            && !self.machines.office.past.deliveries.is_empty()
        {
            self.note_deliverys_command(seq, change)
        } else {
            Ok(())
        }
    }

    fn note_delivery(&mut self, seq: Seq, change: &Change) -> Checked {
        let (step, life) = (&change.step, self.host.store.incarnation());
        if step.from.is_none() {
            let shown =
                self.look(|records| DeliveryRef { delivery_id: Id::of::<DeliveryMachine>(seq) }.read(records))?;
            self.check_is_no_repeat(&shown)?;
            let office = &mut self.machines.office;
            office.outside.drafted += 1;
            let (serial, state) = (office.outside.drafted, step.to.clone());
            let new = Delivery { serial, shown, state, question: None, commands: Vec::new(), released_in: None };
            office.past.deliveries.insert(seq, new);
        }
        self.check_step_of_delivery(seq, change)?;
        let delivery = self.machines.office.past.deliveries.get_mut(&seq).ok_or_else(|| stray(change))?;
        if delivery.state == "recovery_required" && step.to == "queued" {
            delivery.released_in = Some(life);
        }
        delivery.state = step.to.clone();
        Ok(())
    }

    fn note_deliverys_command(&mut self, seq: Seq, change: &Change) -> Checked {
        let command: Command = self.host.reader.machine_state(OWNER, seq)?;
        let origin = command.accepted.origin.as_ref().filter(|origin| origin.kind == DeliveryMachine::KIND);
        let Some(origin) = origin.filter(|_| command.relation() != Some(Relation::Answers)) else { return Ok(()) };
        let is_question = command.accepted.runtime == Style::Question.runtime();
        let recipe = if is_question { Recipe::QUESTION } else { Recipe { style: Style::Courier, options: 0 } };
        let input = Json::encode(&DeliveryRef { delivery_id: Id::of::<DeliveryMachine>(origin.seq) });
        let number = self.adopt(OWNER, command_of(change), Origin::Delivery, recipe, input.map_err(|_| stray(change))?);
        let delivery = self.machines.office.past.deliveries.get_mut(&origin.seq).ok_or_else(|| stray(change))?;
        if is_question {
            delivery.question = Some(number);
        } else {
            delivery.commands.push((number, delivery.question.take()));
        }
        Ok(())
    }

    /// The courier says once how it went, and that word dies with the host. A twist of 0 has the service take it.
    pub(in crate::sim) fn move_courier(&mut self, attempt: AttemptId, twist: u8) {
        let Some(job) = self.world.jobs.get_mut(&attempt) else { return };
        job.phase = match (job.phase, twist % 8) {
            (unchanged, _) if job.is_forgotten => unchanged,
            (Phase::Handed, 0..=5) if job.stop_asked => Phase::Ended(End::Stopped),
            (Phase::Handed | Phase::Running, 4 | 5) => Phase::Ended(End::Failed),
            (Phase::Handed, _) => Phase::Running,
            (Phase::Running, 0..=3) => Phase::Ended(End::Succeeded),
            (Phase::Running, _) => Phase::Vanished,
            (unchanged, _) => unchanged,
        };
        self.narrator.say(format_args!("  c{} is really {:?}", job.command, job.phase));
        if matches!(job.phase, Phase::Ended(End::Failed | End::Stopped)) {
            self.machines.office.outside.handed.remove(&attempt);
        }
        if job.phase == Phase::Running {
            self.tally.executions += 1;
        } else {
            job.leave();
            self.inbox.push(Message::Report { attempt, evidence: job.examine(attempt), is_echo: false });
        }
    }
}
