//! Making work, and giving it turns.

use quittance_engine::{
    CommandState, Error, ErrorCode, Fingerprint, Identity, NewCommand, Result, Scope, Seq, Ties, machines::SmolStr,
    request::CommandRef,
};

use super::{Cause, Group, Message, MessageKind, Started, Turn, Work, WorkEvent, WorkKind};
use crate::{
    Id,
    event::{self, EventMachine, EventState, Fate},
    lanes,
    once::fingerprint,
    projects,
    prompt::{self, Purpose},
    provider::Source,
    records::Records,
    settings::PRIMARY,
};

const TITLE_BYTES: usize = 120;
/// No turn is added to work that has this many open.
const MOST_TURNS: usize = 64;
/// Results stop waking a conversation after this many, so that no agent keeps itself going without its owner.
const UNPROMPTED_TURNS: usize = 32;

/// Who asks for a turn.
#[derive(Clone)]
pub enum Sender {
    Owner {
        is_trusted: bool,
    },
    /// A plan, for an event that needs no assessment.
    Dispatch,
    /// A plan, for replies.
    Reply,
    Assessment {
        asks_first: bool,
    },
    Conversation,
    Result(Message),
    Continuation {
        machine: Seq,
        request: Seq,
    },
}

#[derive(Clone)]
pub struct Request {
    pub sender: Sender,
    pub text: String,
    /// They become the work's, and go with the turn.
    pub events: Vec<Seq>,
}

impl From<Sender> for Request {
    fn from(sender: Sender) -> Self {
        Self { sender, text: String::new(), events: Vec::new() }
    }
}

/// New work for some events of one stand-in's. They become its own with its first turn.
pub fn for_events(desk: &mut Scope<'_, '_>, events: &[Seq], title: Option<&str>) -> Result<Seq> {
    let seq = *events.first().ok_or_else(|| Error::bad_request("the work needs at least one event"))?;
    let first: EventMachine = desk.stored(seq)?;
    let content = first.content(desk, seq)?;
    let title = title_of([title.unwrap_or_default(), &content.text, &first.id]);
    let assignment = projects::id_in(&first.source).map(|_| seq);
    let work = Work { assignment, ..Work::new(first.role, WorkKind::Outside, title, desk.lookup().now()) };
    check_may_take(desk, &work, events)?;
    Ok(desk.create(None, work)?.seq)
}

pub(super) fn check_may_take(desk: &mut Scope<'_, '_>, work: &Work, events: &[Seq]) -> Result<()> {
    for &seq in events.iter().filter(|&&seq| work.assignment != Some(seq)) {
        if work.assignment.is_some() || projects::id_in(&desk.stored::<EventMachine>(seq)?.source).is_some() {
            let message = "an assignment shares its work with no other event; give each new work of its own";
            return Err(Error::bad_request(message));
        }
    }
    Ok(())
}

/// New work that a conversation hands off. It may read these sources, and never any other.
pub fn delegate(desk: &mut Scope<'_, '_>, role: SmolStr, titles: [&str; 2], sources: &[Source]) -> Result<Seq> {
    let group = Group::default().with(sources, 0, false);
    let work = Work { group, ..Work::new(role, WorkKind::Delegated, title_of(titles), desk.lookup().now()) };
    Ok(desk.create(None, work)?.seq)
}

/// A stand-in's conversation, which is made when it is first needed.
pub(super) fn conversation(desk: &mut Scope<'_, '_>, role: &SmolStr) -> Result<Seq> {
    let work =
        Work::new(role.clone(), WorkKind::Conversation, format!("Conversation with {role}"), desk.lookup().now());
    Ok(desk.create(Some(&Identity { name: role.clone(), fingerprint: Fingerprint::NONE }), work)?.seq)
}

/// The first line of the first text that has one.
pub(super) fn title_of<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let line = texts.into_iter().flat_map(str::lines).map(str::trim).find(|line| !line.is_empty());
    prompt::beginning(line.unwrap_or("Work"), TITLE_BYTES).into()
}

/// Adds a message to a stand-in's conversation, and calls no model.
pub fn note(desk: &mut Scope<'_, '_>, role: &SmolStr, message: Message) -> Result<()> {
    let conversation = conversation(desk, role)?;
    desk.send::<Work>(conversation, &WorkEvent::Noted(message))
}

/// Returns a turn's result to the conversation. Only work that it delegated wakes it, and none that has read outside text.
pub(super) fn report(desk: &mut Scope<'_, '_>, seq: Seq, state: CommandState, text: &str) -> Result<()> {
    let (work, message) = (desk.stored::<Work>(seq)?, Message::new(MessageKind::Result, text, desk.lookup().now()));
    let message = Message { from: Some(Id::of::<Work>(seq)), state: Some(state), ..message };
    if work.kind == WorkKind::Delegated && work.group.sources.is_empty() {
        let conversation = conversation(desk, &work.role)?;
        let text = format!("Work that you handed off has ended.\n\n{}", prompt::untrusted(&[&message])?);
        let request = Request { text, ..Sender::Result(message.clone()).into() };
        let may_wake = desk.stored::<Work>(conversation)?.unprompted_turns < UNPROMPTED_TURNS;
        if may_wake && desk.try_part(|desk| begin_turn(desk, conversation, request))?.is_ok() {
            return Ok(());
        }
    }
    note(desk, &work.role, message)
}

/// Like [`begin_turn`], where nobody is there to hear a refusal. It goes on the work, whose events are cancelled.
pub fn begin_unattended_turn(desk: &mut Scope<'_, '_>, seq: Seq, request: Request) -> Result<()> {
    let events = request.events.clone();
    let Err(refusal) = desk.try_part(|desk| begin_turn(desk, seq, request))? else { return Ok(()) };
    let group = take_events(desk, seq, &events, false)?;
    events.into_iter().try_for_each(|event| event::decide(desk, event, Fate::Cancel))?;
    desk.send::<Work>(seq, &WorkEvent::Refused { group, error: refusal.into() })
}

/// Submits a command to the work's task, with the authority of whoever saved the settings.
pub fn begin_turn(desk: &mut Scope<'_, '_>, seq: Seq, Request { sender, text, events }: Request) -> Result<Started> {
    let (settings, work) = (desk.settings()?, desk.stored::<Work>(seq)?);
    let stand_in = &*work.agent(&settings, desk)?;
    if let Sender::Owner { is_trusted } = sender {
        desk.on_behalf(is_trusted).check_runtime(&stand_in.execution.runtime)?;
    }
    if work.turns.len() >= MOST_TURNS {
        let message = format!("{} has {MOST_TURNS} turns that are not over", Id::of::<Work>(seq));
        return Err(Error::new(ErrorCode::Overloaded, message));
    }
    // A plan's events have been checked with their work.
    if !matches!(sender, Sender::Dispatch) {
        check_may_take(desk, &work, &events)?;
    }
    let (cause, kind) =
        (sender.cause(), if let Sender::Owner { .. } = sender { MessageKind::Owner } else { MessageKind::Request });
    let purpose = match (work.kind, cause) {
        (_, Cause::Continuation { .. }) => Purpose::Continuation,
        (WorkKind::Conversation | WorkKind::Coordinator, _) => Purpose::Conversation,
        (WorkKind::Review, _) => Purpose::Review,
        _ => Purpose::Work,
    };
    let excerpts = prompt::excerpts(desk, &events)?;
    let input = prompt::input(stand_in, purpose, &sender.introduce(&text, events.len() - excerpts.len())?, &excerpts)?;

    let seat = match (&sender, events.first()) {
        (Sender::Dispatch, Some(&event)) => {
            let lane = desk.stored::<EventMachine>(event)?.enablement;
            Some(lanes::take_seat(desk, lane)?)
        }
        _ => None,
    };
    let task_id = work.task_id.clone().unwrap_or_else(|| first_task_id(desk, seq, &work).into());
    let command = NewCommand {
        title: Some(work.title.clone()),
        automatic: cause != Cause::Owner,
        priority: -i32::from(seat.is_some_and(|seat| seat.yields)),
        ..NewCommand::new(task_id, format!("turn:{seq}:{}", work.log.length), stand_in.execution.runtime.clone(), input)
    };
    let due_at = if cause == Cause::Events { event::due_at(desk, &events)? } else { None };
    let ties = Ties { awaits_runner: cause != Cause::Owner, keeps_task: true, due_at, ..Ties::default() };
    let (ids, command) = submit_to_kept_task(&mut desk.as_machine::<Work>(seq), command, &ties)??;

    let group = take_events(desk, seq, &events, matches!(sender, Sender::Assessment { asks_first: true }))?;
    let record_ids = events.iter().copied().map(Id::of::<EventMachine>).collect();
    let message = match sender {
        Sender::Result(message) => message,
        _ => Message { record_ids, ..Message::new(kind, &text, desk.lookup().now()) },
    };
    let leader = work.coordinated().map(|_| fingerprint(stand_in)).transpose()?;
    let turn = Turn { events, seat, leader, ..Turn::new(command, cause) };
    desk.send::<Work>(seq, &WorkEvent::Opened { turn, task_id: ids.task_id.clone(), group, message })?;
    Ok(Started { work_id: Id::of::<Work>(seq), task_id: ids.task_id, command_id: ids.command_id })
}

impl Sender {
    fn cause(&self) -> Cause {
        match *self {
            Self::Owner { .. } => Cause::Owner,
            Self::Dispatch | Self::Reply | Self::Assessment { .. } => Cause::Events,
            Self::Conversation => Cause::Agent,
            Self::Result(_) => Cause::Result,
            Self::Continuation { machine, request } => Cause::Continuation { machine, request },
        }
    }

    fn introduce(&self, text: &str, events_left_out: usize) -> Result<String> {
        let words = match self {
            Self::Reply => "These replies have come to this work.".into(),
            // An assessment has read outside text, and so may only be repeating it.
            Self::Assessment { .. } => {
                format!("Handle these events. An assessment suggests:\n{}", prompt::untrusted(&[text])?)
            }
            _ if text.is_empty() => "Handle these events.".into(),
            _ => text.to_owned(),
        };
        Ok(if events_left_out == 0 { words } else { format!("{words}\nread_work has {events_left_out} more of them.") })
    }
}

fn first_task_id(desk: &mut Scope<'_, '_>, seq: Seq, work: &Work) -> String {
    match (work.kind, desk.owner_id(), work.role.as_str()) {
        (WorkKind::Conversation, owner, PRIMARY) => format!("stand-in-chat-{owner}-primary"),
        (WorkKind::Conversation, owner, role) => format!("stand-in-chat-{owner}-role-{role}"),
        (WorkKind::Coordinator, ..) => format!("stand-in-project-{seq}"),
        _ => format!("stand-in-work-{seq}"),
    }
}

/// Makes these events the work's, and gives its group with them.
pub(super) fn take_events(desk: &mut Scope<'_, '_>, seq: Seq, events: &[Seq], asks_first: bool) -> Result<Group> {
    let (work, mut added) = (desk.stored::<Work>(seq)?, 0);
    for &event in events {
        let EventMachine { role, state, work: earlier, .. } = desk.stored(event)?;
        if role != work.role {
            return Err(Error::bad_request("the events must all be one stand-in's"));
        }
        if let Some(earlier) = earlier.filter(|&earlier| earlier != seq) {
            let group = desk.stored::<Work>(earlier)?.group.without(1);
            desk.send::<Work>(earlier, &WorkEvent::Regrouped(group))?;
        }
        added += usize::from(earlier != Some(seq));
        // One from the backlog is the work's already.
        if (state, earlier) != (EventState::Handled, Some(seq)) {
            event::decide(desk, event, Fate::Handle(seq))?;
        }
    }
    Ok(work.group.with(&event::sources_of(desk, events)?, added, asks_first))
}

/// Submits a command as the scope's machine. If its task has been deleted, or is someone else's, it gets a new one.
/// The inner error is a refusal.
pub fn submit_to_kept_task(
    scope: &mut Scope<'_, '_>,
    mut command: NewCommand,
    ties: &Ties,
) -> Result<Result<(CommandRef, Seq)>> {
    let mut made = scope.try_part(|scope| scope.submit_with(command.clone(), ties.clone()))?;
    if made.as_ref().is_err_and(|error| matches!(error.code, ErrorCode::Conflict | ErrorCode::CommandConflict)) {
        let first = command.task_id.as_str().split('~').next().unwrap_or_default();
        command.task_id = format!("{first}~{:016x}", scope.random()).into();
        made = scope.try_part(|scope| scope.submit_with(command.clone(), ties.clone()))?;
    }
    let ids = CommandRef::new(command.task_id, command.command_id.unwrap_or_else(|| "".into()));
    Ok(made.map(|made| (ids, made.seq)))
}
