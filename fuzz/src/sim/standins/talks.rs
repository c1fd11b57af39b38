//! An owner who talks to their stand-ins, and says yes or no to what those propose.

use quittance_engine::{Json, NewCommand, Seq, request::CommandRef};
use quittance_standins::{
    Id,
    continuation::{Continuation, ResolveProposal},
    work::{self, Converse, GetConversation},
};

use super::{Cause, OWNER, Request, pick_among, settings::ROLES};
use crate::sim::{
    Checked, Simulation,
    callers::{self, Message},
    ledger::{Entry, Number},
    machines::Origin,
    world::Style,
};

/// Enough for a message, a launch, a proposal and its confirmation, behind one earlier turn.
const CONSULTING_ROUNDS: usize = 8;
/// The twist with which a job starts, and says that it has.
pub(super) const START: u8 = 224;

impl Simulation<'_> {
    pub(super) fn talk(&mut self, what: u8, choice: u8) -> Checked<Option<Request>> {
        let past = &self.machines.office.past;
        let proposal = pick_among(&past.proposals, choice, |proposal| proposal.state == "proposed");
        match (what % 8, proposal) {
            (0..=2, Some(proposal)) => self.resolve_proposal(proposal, !what.is_multiple_of(8))?,
            (3 | 4, _) => self.send_directly(choice),
            _ => return Ok(Some(message_to(ROLES[usize::from(choice) % ROLES.len()], usize::from(what >> 4)))),
        }
        Ok(None)
    }

    pub(super) fn consult(&mut self, who: u8, what: u8) -> Checked {
        let role = ROLES[usize::from(who) % ROLES.len()];
        for _ in 0..CONSULTING_ROUNDS {
            if self.machines.office.past.settings.stand_in(role).is_err() || !self.press_on(role, what)? {
                break;
            }
            self.commit(0, None)?;
        }
        Ok(())
    }

    /// Makes the next move towards a continuation, if there is one to make.
    fn press_on(&mut self, role: &str, what: u8) -> Checked<bool> {
        let conversation = self.look(|records| GetConversation { role_id: Some(role.into()) }.read(records))?;
        let conversation = conversation.and_then(|shown| shown.work_id.seq::<work::Work>());
        let past = &self.machines.office.past;
        let is_next = |&number: &Number| {
            self.ledger.commands[number].is_open() && self.turn_of(number).is_some_and(|it| Some(it.of) == conversation)
        };
        let Some(number) = (0..self.ledger.commands.len()).find(is_next) else {
            self.inbox.push(Message::StandIns(message_to(role, 16 + self.ledger.commands.len())));
            return Ok(true);
        };
        let mut proposals = past.proposals.iter().filter(|(_, it)| Some(it.conversation) == conversation);
        let agent = past.agents.iter().rfind(|agent| agent.command == number).cloned();
        match (self.turn_of(number).map(|turn| turn.cause), agent) {
            (Some(Cause::Continuation(_)), _) => return Ok(false),
            (_, Some(agent)) if self.is_at_work(&agent) => {
                if let Some((&proposal, _)) = proposals.find(|(_, it)| it.state == "proposed") {
                    self.resolve_proposal(proposal, true)?;
                } else if self.turn_of(number).is_some_and(|turn| past.may_lead_to_continuation(turn)) {
                    let call = self.call_of(agent, what & 0x78).map(|call| self.make_call(call));
                    self.inbox.extend(call.map(Message::StandIns));
                } else {
                    self.move_job(agent.attempt.id, 0);
                }
            }
            (_, Some(agent)) if self.world.movable().contains(&agent.attempt.id) => {
                self.move_job(agent.attempt.id, START);
            }
            _ => self.help(number),
        }
        Ok(!self.inbox.is_empty() || !self.world.movable().is_empty())
    }

    fn resolve_proposal(&mut self, proposal: Seq, accept: bool) -> Checked {
        let answer = ResolveProposal { proposal_id: Id::of::<Continuation>(proposal), accept }.answer()?;
        let mut turns = self.machines.office.past.turns.iter();
        let asker = turns.find(|(_, turn)| turn.of == proposal).map(|(number, _)| *number);
        self.submit_as_owner(NewCommand { runtime: Some(Style::Question.runtime()), ..answer }, Style::Question, asker);
        Ok(())
    }

    /// A command for the task of some work, past the calls of stand-ins.
    fn send_directly(&mut self, choice: u8) {
        let works = &self.machines.office.past.works;
        let Some(task) = pick_among(works, choice, |_| true).and_then(|work| works[&work].task.clone()) else { return };
        let (id, style) = (format!("c{}", self.ledger.commands.len()), Style::ALL[usize::from(choice >> 6)]);
        self.submit_as_owner(NewCommand::new(task, id, style.runtime(), Json::string("Direct.")), style, None);
    }

    fn submit_as_owner(&mut self, request: NewCommand, style: Style, answers: Option<Number>) {
        let name = CommandRef::new(request.task_id.clone(), request.command_id.clone().unwrap_or_else(|| "".into()));
        let number = self.ledger.named(OWNER, &name).unwrap_or(self.ledger.commands.len());
        if number == self.ledger.commands.len() {
            self.narrator.say(format_args!("c{number} is {} in task {}", name.command_id, name.task_id));
            let entry = Entry::new(OWNER, name, request, style);
            self.ledger.commands.push(Entry { answers, origin: Some(Origin::StandIn), ..entry });
        }
        self.inbox.push(Message::Request(number, callers::Request::Submit));
    }
}

impl super::Past {
    /// Whether it serves its owner's latest message, and has proposed nothing.
    fn may_lead_to_continuation(&self, turn: &super::Turn) -> bool {
        let has_proposed = self.proposals.values().any(|proposal| proposal.asked_in == turn.seq);
        matches!(turn.cause, Cause::Owner | Cause::Direct) && !has_proposed
    }
}

fn message_to(role: &str, number: usize) -> Request {
    let (message, request_id) = (format!("Message {number}."), Some(format!("{role} {number}")));
    Request::Converse(Converse { message, role_id: Some(role.into()), request_id })
}
