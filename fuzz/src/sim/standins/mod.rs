//! The model of one owner's stand-ins: who is connected to what, which events that gives, and which commands have them.
//!
//! Another part of stand-ins joins with a file here that makes its [`Request`]s, a [`Deed`] that the theme weighs, a
//! field of [`Past`], an arm in `feed.rs` for its kind of machine, and its way out in [`Simulation::help_stand_ins`].

mod agents;
mod deliveries;
mod feed;
mod intake;
mod owner;
mod requests;
mod router;
mod settings;
mod talks;

use std::collections::{BTreeMap, BTreeSet};

pub(super) use deliveries::{Delivery, SENDER};
use quittance_engine::{Json, OwnerId, Result, Seq, TaskId, Timestamp, machines::SmolStr, read::Records};
use quittance_standins::{
    intake::Intake,
    provider::{Event, Source},
    settings::Settings,
};
pub(super) use requests::Request;
pub(super) use settings::{WINDOW, check_input, without_cutoffs};

use super::{
    Checked, Simulation,
    callers::Message,
    ledger::{Number, OWNERS, pick},
};

pub(super) const OWNER: OwnerId = OWNERS[1];

/// The theme's own sorts of step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Deed {
    Configure,
    Push,
    Route,
    Tend,
    Talk,
    Organize,
    UseTool,
    /// All goes well until a continuation is next in its conversation, which faults alone would seldom allow.
    Consult,
    Grant,
    Correspond,
}

#[derive(Clone, Default)]
pub(super) struct Office {
    pub is_open: bool,
    pub past: Past,
    pub outside: deliveries::Outside,
    /// The requests of the batch that is being decided, in order.
    pub deciding: Vec<Request>,
    /// Its answers to questions, each with how many of those requests came before it.
    pub answering: Vec<(usize, Number)>,
    pub news: News,
    /// Every event that a source has ever given, any of which may come again.
    given: Vec<Event>,
    pages: usize,
    /// What each page that reached the disk should be answered with.
    pub intakes: BTreeMap<usize, Intake>,
}

/// What a restore takes back.
#[derive(Clone, Default)]
pub(super) struct Past {
    /// Without what the server sets.
    pub settings: Settings,
    pub spells: BTreeMap<(SmolStr, Source), Spell>,
    known: BTreeSet<(SmolStr, intake::Identity)>,
    pub events: BTreeMap<Seq, Record>,
    pub batches: BTreeMap<Seq, Batch>,
    pub works: BTreeMap<Seq, Work>,
    pub proposals: BTreeMap<Seq, Proposal>,
    pub deliveries: BTreeMap<Seq, Delivery>,
    /// By the command that began each.
    pub turns: BTreeMap<Number, Turn>,
    /// What was answered to each request that is safe to repeat.
    pub answered: BTreeMap<String, Json>,
    pub router: router::Router,
    pub agents: Vec<agents::Agent>,
    calls: Vec<agents::Call>,
    pub undo_id: Option<SmolStr>,
}

/// What the feed has shown of the latest batch.
#[derive(Clone, Default)]
pub(super) struct News {
    pub stored: Vec<Seq>,
    pub changed: BTreeSet<Seq>,
    /// Events that were cancelled, each with the turn that had it, if one did.
    pub cancelled: Vec<(Seq, Option<Number>)>,
    /// The events that the next turn or batch takes, each with the state that it was in.
    taken: Vec<(Seq, SmolStr)>,
    submitted: Option<Number>,
    confirmed: Option<Seq>,
}

/// A stand-in's time of being connected to a source.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Spell {
    /// The version of the settings that began it.
    version: u64,
    pub since: Timestamp,
}

#[derive(Clone, Default)]
pub(super) struct Record {
    /// Its stand-in and source.
    pub link: (SmolStr, Source),
    pub spell: Option<Spell>,
    pub state: SmolStr,
    /// From when another copy of the store could have routed it.
    pub due: Timestamp,
    pub batch: Option<Seq>,
    pub work: Option<Seq>,
}

#[derive(Clone, Default)]
pub(super) struct Batch {
    pub role: SmolStr,
    pub state: SmolStr,
    pub is_stale: bool,
    /// Whether its owner has asked for a check since it ended.
    pub is_checked: bool,
}

#[derive(Clone, Default)]
pub(super) struct Work {
    pub role: SmolStr,
    pub state: SmolStr,
    task: Option<TaskId>,
    /// Its turn that was launched last.
    serving: Seq,
}

#[derive(Clone)]
pub(super) struct Proposal {
    conversation: Seq,
    /// The turn that made it.
    asked_in: Seq,
    pub state: SmolStr,
}

#[derive(Clone)]
pub(super) struct Turn {
    seq: Seq,
    pub role: SmolStr,
    /// The work, batch or proposal that it belongs to.
    pub of: Seq,
    pub cause: Cause,
    pub events: Vec<Seq>,
    /// Whether its owner has cancelled its work.
    pub is_stopped: bool,
    /// Whether there has ever been a reason not to launch it.
    pub was_barred: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    Owner,
    /// The owner sent it to the work's task themselves.
    Direct,
    Automatic,
    Continuation(Seq),
    Batch,
    Question,
}

impl Office {
    pub fn unfinished(&self) -> Option<String> {
        let Past { events, batches, works, proposals, deliveries, .. } = &self.past;
        let events = events.iter().map(|(seq, it)| ("event", seq, &it.state));
        let batches = batches.iter().map(|(seq, it)| ("assessment", seq, &it.state));
        let works = works.iter().map(|(seq, it)| ("work", seq, &it.state));
        let proposals = proposals.iter().map(|(seq, it)| ("continuation", seq, &it.state));
        let deliveries = deliveries.iter().map(|(seq, it)| ("delivery", seq, &it.state));
        let stuck =
            events.chain(batches).chain(works).chain(proposals).chain(deliveries).find(|(.., state)| is_open(state));
        stuck.map(|(kind, seq, state)| format!("{kind}:{seq} is stuck as {state}"))
    }

    pub fn end_batch(&mut self) {
        self.deciding.clear();
        self.answering.clear();
        self.news = News::default();
    }
}

/// Whether a machine of stand-ins that is in this state has more to do.
pub(super) fn is_open(state: &str) -> bool {
    let receipts = ["queued", "dispatching", "started", "awaiting_user", "recovery_required"];
    receipts.contains(&state) || ["pending", "assessing", "proposed", "drafted"].contains(&state)
}

/// One of the machines that pass `filter`, or else of all.
fn pick_among<T>(machines: &BTreeMap<Seq, T>, choice: u8, filter: impl Fn(&T) -> bool) -> Option<Seq> {
    let all: Vec<_> = machines.iter().collect();
    pick(&all, choice, |(_, machine)| filter(machine)).map(|index| *all[index].0)
}

impl Simulation<'_> {
    pub(super) fn do_deed(&mut self, deed: Deed, a: u8, b: u8) -> Checked {
        self.machines.office.is_open = true;
        let request = match deed {
            _ if self.machines.office.past.settings.version == 0 => Some(self.machines.office.past.edit(a, b)),
            Deed::Configure => Some(self.machines.office.past.edit(a, b)),
            Deed::Push => Some(self.machines.office.page(a, b, self.clock.wall)),
            Deed::Route => Some(self.machines.office.past.route(a, b)),
            Deed::Tend => self.tend(a, b)?,
            Deed::Talk => self.talk(a, b)?,
            Deed::Organize => self.organize(a, b)?,
            Deed::UseTool => self.use_tool(a, b),
            Deed::Grant => Some(self.grant(a)),
            Deed::Correspond => self.correspond(a, b)?,
            Deed::Consult => return self.consult(a, b),
        };
        self.inbox.extend(request.map(Message::StandIns));
        Ok(())
    }

    /// Reads as the owner would.
    pub(super) fn look<T>(&self, read: impl FnOnce(&Records<'_>) -> Result<T>) -> Checked<T> {
        Ok(read(&self.host.reader.records(OWNER)?)?)
    }

    /// The turn that a command began, or carries on as an answer.
    pub(super) fn turn_of(&self, command: Number) -> Option<&Turn> {
        let asker = self.ledger.commands[command].answers;
        asker.map_or(self.machines.office.past.turns.get(&command), |asker| self.turn_of(asker))
    }
}
