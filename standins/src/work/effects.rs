//! Work as the origin of its task's commands.

use quittance_engine::{
    Clearance, CommandState, Confinement, Followed, Json, Kind, Lookup, Result, Scope, Seq, StopReason,
    machines::{
        Diagram, Term,
        command::{Progress, Relation},
        diagram,
    },
    read::{self, Link},
};
use quittance_workflows::arrangement::delegation;
use serde::Deserialize;

use super::{
    Cause, Message, MessageKind, OPEN_STATES, Turn, Work, WorkEvent, WorkKind,
    backlog::{self, BACKLOG},
    history::{self, ENTRIES},
    lifecycle::{Effect, Receipt},
    turns,
};
use crate::{
    arrangements,
    continuation::{Continuation, ContinuationEvent},
    delivery::DeliveryMachine,
    desk::desk_of,
    event::{self, EventMachine, Fate},
    lanes,
    prompt::{self, Preface},
    records::Records,
    settings::Settings,
};

const CONVERSATION_DUTY: &str = "This is your conversation with them. Look at the work that exists with read_work, and \
    hand anything long to create_task or continue_task with all that it needs to know. Results come back here; report \
    only what they show. Settings change only through propose_profile, and only once your owner confirms.";
const WORK_DUTY: &str = "This is one piece of work. Your last message goes to your owner, so end with what you did or \
    found, and with anything that is uncertain. read_work gives its events in full.";

impl Kind for Work {
    // Whatever chooses what runs checks its own caller's grant.
    const EVENTS_ARE_DATA: bool = true;
    const TASK_DELETED: Option<WorkEvent> = Some(WorkEvent::Forget);

    fn perform(effect: Effect, scope: &mut Scope<'_, '_>) -> Result<()> {
        let own = scope.machine();
        match effect {
            Effect::Keep(number, entry) => {
                scope.put(&ENTRIES, &Term::Number(number), entry);
                Ok(())
            }
            Effect::Erase(numbers) => {
                numbers.for_each(|number| scope.remove(&ENTRIES, &Term::Number(number)));
                Ok(())
            }
            Effect::Cancel(command) => scope.cancel_numbered(command),
            Effect::LeaveSeat(seat) => lanes::leave_seat(&mut desk_of(scope)?, seat),
            Effect::CancelEvents(events) => {
                scope.begin_cascade();
                events.into_iter().try_for_each(|event| event::decide(scope, event, Fate::Cancel))
            }
            Effect::Report(state, text) => turns::report(&mut desk_of(scope)?, own, state, &text),
            Effect::TellContinuation(seq, progress) => {
                scope.send::<Continuation>(seq, &ContinuationEvent::Receipt(progress))
            }
            Effect::TellRun(run, progress) => delegation::follow(scope, run, progress),
            Effect::Shelve(number, events) => {
                scope.put(&BACKLOG, &Term::Number(number), events);
                Ok(())
            }
            Effect::MakeRoom => backlog::resume(&mut desk_of(scope)?, own),
            Effect::DropBacklog(numbers) => backlog::cancel(scope, numbers),
        }
    }

    fn on_receipt(&self, command: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Option<WorkEvent>> {
        let (relation, first) = (command.relation(), command.turn(command.seq));
        let is_new = command.has_moved && command.state == CommandState::Queued && command.generation.0 == 0;
        if is_new && relation != Some(Relation::Answers) && self.turn(command.seq).is_none() {
            let (_, text) = prompt::of_input(&store.payload(command.seq)?.input).unwrap_or_default();
            let message = Message::new(MessageKind::Owner, &text, store.now());
            return Ok(
                (!command.accepted.policy.automatic).then_some(WorkEvent::Joined { command: command.seq, message })
            );
        }
        let known = self.turn(first).map(|turn| turn.progress);
        if relation == Some(Relation::Steers) || known.is_none() && command.state != CommandState::Dispatching {
            return Ok(None);
        }
        let mut progress = known.unwrap_or(Progress::QUEUED).after(command.seq, &command);
        let is_unenforceable =
            command.error.as_ref().is_some_and(|error| error.code.as_deref() == Some(Confinement::UNENFORCEABLE));
        // Only a runner on this host can be believed that it refused to begin.
        let confines = store.profile(&command.accepted.runtime).is_some_and(|profile| profile.confines);
        progress.may_have_begun &= !(is_unenforceable && confines && progress.is_over() && progress.answer.is_none());
        let is_called_off = command.stop == Some(StopReason::Cancel) || progress.state == CommandState::Cancelled;
        if known == Some(progress) && !(is_called_off && self.request.is_some()) {
            return Ok(None);
        }
        let result = command.result.as_ref().filter(|_| progress.is_over());
        let reply = result.map(|result| Message::new(MessageKind::Agent, &said_in(result), store.now()));
        Ok(Some(WorkEvent::Receipt(Receipt {
            command: first,
            progress,
            is_called_off,
            reply,
            error: command.error.clone(),
        })))
    }

    fn guards_task(&self, store: &mut Lookup<'_, '_>) -> Result<bool> {
        let profile = store.settings()?.stand_in(&self.role).ok().and_then(|it| store.profile(&it.execution.runtime));
        Ok(profile.is_some_and(|profile| profile.needs_host_grant))
    }

    fn before_launch(&self, command: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Clearance> {
        let settings = store.settings()?;
        let Ok(stand_in) = settings.stand_in(&self.role) else { return Ok(Clearance::Cancel(REMOVED.into())) };
        if self.stopped_at >= Some(command.seq) {
            return Ok(Clearance::Cancel("its work has been cancelled".into()));
        }
        if let Some(reason) = self.turn(command.seq).map_or(Ok(None), |turn| self.objection(turn, &settings, store))? {
            return Ok(Clearance::Cancel(reason.into()));
        }
        if !prompt::may_brief(store, &command.accepted.runtime)? {
            // An arrangement's command has a grant of its own, and needs nothing of the settings.
            let stands_alone = self.kind == WorkKind::Scheduled;
            return Ok(if stands_alone {
                Clearance::Go(None)
            } else {
                Clearance::Cancel(prompt::UNTRUSTED_SETTINGS.into())
            });
        }
        let remembers = store.profile(&command.accepted.runtime).is_some_and(|profile| profile.converses);
        let recent = history::recent(store, &self.log, command.seq, remembers)?;
        // Delegates get the advice for all that is connected, which names no account and grants nothing.
        let sources = self.own_sources().filter(|_| self.kind == WorkKind::Outside);
        let duty = if self.kind == WorkKind::Conversation { CONVERSATION_DUTY } else { WORK_DUTY };
        let asks_first = (self.kind == WorkKind::Outside || !self.group.sources.is_empty())
            .then(|| self.group.asks_first || stand_in.asks_before_acting(&self.group.sources));
        let mut briefing =
            Preface { settings: &settings, stand_in, duty, recent, asks_first, sources }.brief(store, command.seq)?;
        // Whoever wrote the instructions has shown a grant only for the stand-in's own runtime.
        let is_scheduled = self.kind == WorkKind::Scheduled
            || self.turn(command.seq).is_some_and(|turn| matches!(turn.cause, Cause::Run(_)));
        briefing.input.take_if(|_| is_scheduled && command.accepted.runtime != stand_in.execution.runtime);
        Ok(Clearance::Brief(briefing))
    }

    fn links(&self, own: Seq, records: &read::Records<'_>) -> Result<Vec<Link>> {
        let events = records.links_to("event", &EventMachine::in_work(own), |_: &EventMachine| true)?;
        Ok([events, DeliveryMachine::links_from_work(records, own, None)?].concat())
    }

    fn links_of_command(&self, own: Seq, command: Seq, records: &read::Records<'_>) -> Result<Vec<Link>> {
        DeliveryMachine::links_from_work(records, own, Some(command))
    }

    fn diagram() -> Diagram {
        diagram::<Self>()
    }
}

const REMOVED: &str = "its stand-in has been removed";

impl Work {
    /// Why a turn that has not begun may not.
    fn objection(&self, turn: &Turn, settings: &Settings, records: &mut impl Records) -> Result<Option<&'static str>> {
        Ok(match turn.cause {
            _ if settings.stand_in(&self.role).is_err() => Some(REMOVED),
            Cause::Continuation { request, .. } if self.request != Some(request) => {
                Some("the owner has sent a newer message, or cancelled the request")
            }
            Cause::Run(_) if !settings.stand_in(&self.role)?.enabled => Some("its stand-in has been disabled"),
            Cause::Run(run) => {
                arrangements::objection(records, run)?.map(|_| "its arrangement was changed, paused or deleted")
            }
            Cause::Events => {
                let lanes = turn.events.iter().map(|&seq| Ok(records.stored::<EventMachine>(seq)?.enablement));
                let mut lanes = lanes.collect::<Result<std::collections::BTreeSet<_>>>()?;
                for link in settings.lane_links().filter(|link| link.connection.policy.automatic) {
                    lanes.remove(&link.enablement);
                }
                (!lanes.is_empty()).then_some("its connection has ended, or is no longer automatic")
            }
            _ => None,
        })
    }
}

/// Cancels the queued turns that the settings no longer allow. Any that this misses is refused at its launch.
pub fn revoke_unauthorized(desk: &mut Scope<'_, '_>) -> Result<()> {
    let settings = desk.settings()?;
    for state in OPEN_STATES {
        for seq in desk.lookup().committed_in::<Work>(state.name())? {
            let work: Work = desk.stored(seq)?;
            for turn in work.turns.iter().filter(|turn| turn.progress == Progress::QUEUED) {
                if let Some(reason) = work.objection(turn, &settings, desk)? {
                    desk.revoke(turn.command, reason.into())?;
                }
            }
        }
    }
    Ok(())
}

/// An agent's last words, out of any runner's result.
fn said_in(result: &Json) -> String {
    #[derive(Deserialize)]
    struct Said {
        #[serde(alias = "stdout")]
        text: String,
    }

    let said = result.decode::<Option<String>>().map(Option::unwrap_or_default);
    said.or_else(|_| result.decode().map(|Said { text }| text)).unwrap_or_else(|_| result.as_str().into())
}
