//! Agents who call their tools, repeat their calls, and go on calling when their time is over.

use quittance_engine::{Attempt, CommandState, Json, Launch, Seq};
use quittance_standins::{Id, delivery::Drafted, event::EventMachine, settings::PRIMARY, work};
use serde::Deserialize;
use serde_json::json;

use super::{
    Cause, Request, pick_among,
    settings::{CHANNELS, ROLES, connection},
};
use crate::sim::{
    Checked, Simulation,
    ledger::{Number, pick},
};

/// One attempt of a stand-in's command.
#[derive(Clone)]
pub(in crate::sim) struct Agent {
    pub attempt: Attempt,
    pub command: Number,
}

#[derive(Clone)]
pub(in crate::sim) struct Call {
    pub agent: Agent,
    pub tool: &'static str,
    pub arguments: Json,
    /// Whether it names an event that is not its agent's to give.
    trespasses: bool,
    /// What the provider has made of it, if it asks for a delivery.
    pub drafted: Option<Drafted>,
}

impl Agent {
    pub fn sends(self, tool: &'static str, arguments: Json, drafted: Drafted) -> Call {
        Call { agent: self, tool, arguments, trespasses: false, drafted: Some(drafted) }
    }
}

/// The part of an input that the model reads.
#[derive(Deserialize)]
struct Input {
    context: Context,
}

#[derive(Deserialize)]
struct Context {
    events: Vec<Excerpt>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Excerpt {
    record_id: Id,
}

impl Simulation<'_> {
    pub(in crate::sim) fn brief_agent(&mut self, command: Number, attempt: &Attempt, launch: &Launch) -> Checked {
        let excerpts = launch.payload.input.decode::<Input>().map(|input| input.context.events).unwrap_or_default();
        let events: Vec<_> = excerpts.iter().filter_map(|excerpt| excerpt.record_id.seq::<EventMachine>()).collect();
        self.check_turn_may_launch(command, &events, launch)?;
        self.machines.office.past.agents.push(Agent { attempt: attempt.clone(), command });
        Ok(())
    }

    pub(super) fn use_tool(&mut self, who: u8, what: u8) -> Option<Request> {
        let past = &self.machines.office.past;
        if let Some(call) = past.calls.iter().rev().cycle().nth(usize::from(who % 3)).filter(|_| what % 8 == 7) {
            return Some(self.make_call(call.clone()));
        }
        let is_wanted = |agent: &Agent| {
            let has_tasks = self.turn_of(agent.command).is_some_and(|turn| turn.cause == Cause::Batch);
            self.is_at_work(agent) && (has_tasks || who.is_multiple_of(2))
        };
        let latest = &past.agents[past.agents.len().saturating_sub(8)..];
        let agent = latest[pick(latest, who, is_wanted)?].clone();
        self.call_of(agent, what).map(|call| self.make_call(call))
    }

    /// A `what` of 0 has a conversation propose something that its owner's request needs.
    pub(super) fn call_of(&self, agent: Agent, what: u8) -> Option<Call> {
        let (past, turn) = (&self.machines.office.past, self.turn_of(agent.command)?);
        let (is_batch, choice) = (turn.cause == Cause::Batch, what >> 3);
        let own = turn.events.iter().skip(usize::from(choice % 2)).take(usize::from(choice % 3 + 1)).copied();
        let foreign = past.events.keys().copied().find(|seq| !turn.events.contains(seq)).filter(|_| choice >= 30);
        let events: Vec<Seq> = own.filter(|_| is_batch).chain(foreign).collect();
        let record_ids: Vec<_> = events.into_iter().map(Id::of::<EventMachine>).collect();
        let instructions = format!("Call {}.", past.calls.len());
        let work = pick_among(&past.works, choice, |work| work.role == turn.role).map(Id::of::<work::Work>);
        let (tool, arguments) = match what % 8 {
            0 | 1 if !is_batch => {
                let connections = (choice % 4 == 3).then(|| [connection(CHANNELS[0], choice % 8 == 3)]);
                let role = (turn.role == PRIMARY && choice % 3 == 2).then_some(ROLES[1]);
                let arguments = json!({
                    "roleId": role,
                    "instructions": instructions,
                    "connections": connections,
                    "continueCurrentRequest": choice < 24,
                });
                ("propose_profile", arguments)
            }
            0..=3 => ("create_task", json!({ "instructions": instructions, "recordIds": record_ids })),
            4 | 5 => {
                ("continue_task", json!({ "workId": work, "instructions": instructions, "recordIds": record_ids }))
            }
            _ => ("notify", json!({ "text": instructions })),
        };
        let trespasses = foreign.is_some() && tool.ends_with("_task");
        Some(Call { agent, tool, arguments: Json::encode(&arguments).ok()?, trespasses, drafted: None })
    }

    pub(super) fn make_call(&mut self, call: Call) -> Request {
        let is_doomed = call.trespasses || self.is_powerless(&call.agent);
        self.machines.office.past.calls.push(call.clone());
        Request::Tool { call: Box::new(call), is_doomed }
    }

    pub(super) fn is_at_work(&self, agent: &Agent) -> bool {
        let receipt = self.ledger.commands[agent.command].receipt();
        receipt.is_some_and(|receipt| receipt.state == CommandState::Started) && !self.is_powerless(agent)
    }

    /// Whether its authority has ended for good.
    fn is_powerless(&self, Agent { attempt, command }: &Agent) -> bool {
        let is_over = self.ledger.commands[*command].receipt().is_none_or(|receipt| {
            receipt.state.is_finished() || receipt.state == CommandState::Queued || receipt.stop_requested.is_some()
        });
        let is_replaced = self.world.jobs.iter().any(|(later, job)| job.command == *command && *later > attempt.id);
        let batch = self.turn_of(*command).and_then(|turn| self.machines.office.past.batches.get(&turn.of));
        is_over
            || is_replaced
            || attempt.id.incarnation != self.host.store.incarnation()
            || batch.is_some_and(|batch| batch.is_stale)
    }
}
