//! `create_task` and `continue_task`: handing work off.

use std::collections::BTreeSet;

use quittance_engine::{
    Error, ErrorCode, Result, Scope, Seq, TaskId,
    limits::{PAGE_ITEMS, check_size},
};

use super::{
    Actor, Change, Post, Tool,
    actor::{batch_events, denied, select},
};
use crate::{
    Id,
    event::{EventMachine, EventState},
    provider::Source,
    records::Records,
    work::{self, Request, Sender, Work},
};

const INSTRUCTION_BYTES: usize = 32 << 10;

crate::messages! {
    pub struct CreateTask {
        /// What is to be done, with all that whoever does it needs to know.
        instructions: String,
        /// A short name for it.
        #[serde(default)]
        title: String,
        /// In an assessment, the recordId of each event that it is for. Without this it is all that are left.
        #[serde(default, alias = "messageIds")]
        record_ids: Vec<String>,
        /// In a conversation, the sources that it may read, as list_sources gives them. It is then confined.
        #[serde(default)]
        read_sources: Vec<Source>,
    }

    pub struct ContinueTask {
        /// The work, as read_work lists it.
        work_id: Id,
        /// What is new, and what is to be done about it.
        instructions: String,
        /// In an assessment, the recordId of each event that belongs to it. Without this it is all that are left.
        #[serde(default, alias = "messageIds")]
        record_ids: Vec<String>,
    }

    /// The work is accepted, which is not to say that it is done.
    pub struct HandedOff {
        work_id: Id,
        task_id: Option<TaskId>,
        /// An earlier call gave it these events, so this one's instructions were not passed on.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        already_handed_off: bool,
    }
}

impl Tool for CreateTask {
    const NAME: &'static str = "create_task";
    const DESCRIPTION: &'static str = "Starts new work in a task of its own, and returns at once. Its result goes to the \
        conversation with your owner. Repeating a call starts nothing more.";
    type Output = HandedOff;

    fn is_offered(actor: &Actor) -> bool {
        actor.is_batch() || actor.is_conversation()
    }
}

impl Tool for ContinueTask {
    const NAME: &'static str = "continue_task";
    const DESCRIPTION: &'static str = "Gives existing work another turn, and returns at once. It waits behind any question \
        that the work has open. Repeating a call adds nothing more.";
    type Output = HandedOff;

    fn is_offered(actor: &Actor) -> bool {
        CreateTask::is_offered(actor)
    }
}

impl Change for CreateTask {
    fn apply(self, desk: &mut Scope<'_, '_>, actor: &Actor) -> Result<HandedOff> {
        let request = match prepare(desk, actor, &self.instructions, &self.record_ids)? {
            Handover::New(request) => request,
            Handover::Made(work) => return handed_off(desk, work, true),
        };
        let own = actor.sources();
        let is_grantable =
            |source: &Source| actor.is_conversation() && !source.is_wildcard() && own.binary_search(source).is_ok();
        if !self.read_sources.iter().all(is_grantable) {
            return Err(denied("readSources takes, in a conversation, single sources that list_sources gives"));
        }
        let work = match actor.is_batch() {
            true => work::for_events(desk, &request.events, Some(&self.title))?,
            false => work::delegate(desk, actor.role.clone(), [&self.title, &self.instructions], &self.read_sources)?,
        };
        work::begin_turn(desk, work, request)?;
        handed_off(desk, work, false)
    }
}

impl Change for ContinueTask {
    fn apply(self, desk: &mut Scope<'_, '_>, actor: &Actor) -> Result<HandedOff> {
        let (work, found) = actor.overseen(desk, &self.work_id)?;
        if !actor.may_continue(&found) {
            return Err(denied("that work is another stand-in's or a review, so you may only read it"));
        }
        match prepare(desk, actor, &self.instructions, &self.record_ids)? {
            Handover::New(request) => work::begin_turn(desk, work, request).and_then(|_| handed_off(desk, work, false)),
            Handover::Made(earlier) if earlier == work => handed_off(desk, work, true),
            Handover::Made(earlier) => Err(taken(earlier)),
        }
    }
}

enum Handover {
    New(Request),
    /// An earlier call, in other words, gave these events to this work.
    Made(Seq),
}

fn prepare(desk: &mut Scope<'_, '_>, actor: &Actor, instructions: &str, names: &[String]) -> Result<Handover> {
    check_size("instructions", instructions.len(), INSTRUCTION_BYTES, "bytes")?;
    check_size("recordIds", names.len(), PAGE_ITEMS, "events")?;
    if instructions.trim().is_empty() {
        return Err(Error::bad_request("instructions is empty"));
    }
    let text = instructions.into();
    let (batch, asks_first) = match &actor.post {
        Post::Batch(seq, batch) => (batch_events(desk, *seq)?, batch.asks_first),
        Post::Work(..) if names.is_empty() => {
            return Ok(Handover::New(Request { text, ..Sender::Conversation.into() }));
        }
        Post::Work(..) => return Err(denied("only an assessment has events to give; leave recordIds out")),
    };
    let batch: Vec<_> =
        batch.into_iter().filter(|(_, event)| event.state != EventState::Cancelled || event.work.is_some()).collect();
    let mut chosen = names.iter().map(|name| select(&batch, name)).collect::<Result<Vec<_>>>()?;
    if names.is_empty() {
        let is_any_left = batch.iter().any(|(_, event)| event.work.is_none());
        chosen.extend(batch.iter().filter(|(_, event)| event.work.is_none() || !is_any_left));
    }
    let works: BTreeSet<_> = chosen.iter().map(|(_, EventMachine { work, .. })| *work).collect();
    match works.last().copied().flatten() {
        Some(work) if works.len() == 1 => Ok(Handover::Made(work)),
        Some(work) => Err(taken(work)),
        None => {
            let events = chosen.iter().map(|(seq, _)| *seq).collect::<BTreeSet<_>>().into_iter().collect();
            Ok(Handover::New(Request { sender: Sender::Assessment { asks_first }, text, events }))
        }
    }
}

fn taken(work: Seq) -> Error {
    Error::new(ErrorCode::Conflict, format!("some of those events belong to {} already", Id::of::<Work>(work)))
}

fn handed_off(desk: &mut Scope<'_, '_>, work: Seq, already_handed_off: bool) -> Result<HandedOff> {
    Ok(HandedOff { work_id: Id::of::<Work>(work), task_id: desk.stored::<Work>(work)?.task_id, already_handed_off })
}
