//! Work as the origin of its task's commands.

use quittance_engine::{
    Briefing, Clearance, CommandState, Confinement, Followed, Json, Kind, Lookup, Result, Scope, Seq, StopReason,
    machines::{
        Diagram, Term,
        command::{Command, Progress, Relation},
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
    Id, arrangements,
    continuation::{Continuation, ContinuationEvent},
    delivery::DeliveryMachine,
    desk::desk_of,
    event::{self, EventMachine, Fate},
    lanes, notifications,
    once::fingerprint,
    preface::{self, Preface},
    projects::{self, Scrutiny},
    prompt,
    records::Records,
    settings::Settings,
    tools::{self, Verdict},
};

const ENDED: &str = "its connection has ended, or is no longer automatic";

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
            Effect::Notify(news) => notifications::post(&mut desk_of(scope)?, own, news),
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
        if tools::is_review(&command) {
            let has_ended = command.has_moved && !command.state.is_pending();
            let verdict = Verdict::of(command.state, command.result.as_ref()).text;
            let text = format!("{}: {verdict}", command.accepted.title.as_deref().unwrap_or_default());
            let message = Message {
                from: Some(Id::of::<Command>(command.seq)),
                ..Message::new(MessageKind::Verdict, &text, store.now())
            };
            return Ok(has_ended.then_some(WorkEvent::Noted(message)));
        }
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
        let settings = store.settings()?;
        let profile = self.agent(&settings, store).ok().and_then(|it| store.profile(&it.execution.runtime));
        Ok(profile.is_some_and(|profile| profile.needs_host_grant))
    }

    fn before_launch(&self, command: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Clearance> {
        let settings = store.settings()?;
        let objection = match self.turn(command.seq) {
            _ if self.stopped_at >= Some(command.seq) => Some("its work has been cancelled"),
            Some(turn) => self.objection(turn, &settings, store)?,
            None => self.lost_authority(&settings, store)?,
        };
        if let Some(reason) = objection {
            return Ok(Clearance::Cancel(reason.into()));
        }
        let stand_in = &*self.agent(&settings, store)?;
        if tools::is_review(&command) {
            let confinement =
                (!stand_in.unconfined).then(|| Confinement { may_write: false, readable: stand_in.readable.clone() });
            return Ok(Clearance::Brief(Briefing {
                confinement,
                oversight: Some(Default::default()),
                ..Briefing::default()
            }));
        }
        if !preface::may_brief(store, &command.accepted.runtime)? {
            // An arrangement's command has a grant of its own, and needs nothing of the settings.
            let stands_alone = self.kind == WorkKind::Scheduled;
            return Ok(if stands_alone {
                Clearance::Go(None)
            } else {
                Clearance::Cancel(preface::UNTRUSTED_SETTINGS.into())
            });
        }
        let remembers = store.profile(&command.accepted.runtime).is_some_and(|profile| profile.converses);
        let recent = history::recent(store, &self.log, command.seq, remembers)?;
        // Delegates get the advice for all that is connected, which names no account and grants nothing.
        let sources = self.own_sources().filter(|_| self.kind == WorkKind::Outside);
        let (duty, asks_first, memories) = (self.kind.duty(), self.asks_first(stand_in), self.memory_scopes(&settings));
        let preface = Preface { settings: &settings, stand_in, duty, recent, asks_first, sources, memories };
        let mut briefing = preface.brief(store, command.seq)?;
        if self.kind == WorkKind::Review || self.kind == WorkKind::Coordinator {
            briefing.oversight = Some(Default::default());
        }
        // Whoever wrote the instructions has shown a grant only for the stand-in's own runtime.
        let is_scheduled = self.kind == WorkKind::Scheduled
            || self.turn(command.seq).is_some_and(|turn| matches!(turn.cause, Cause::Run(_)));
        if is_scheduled && command.accepted.runtime != stand_in.execution.runtime {
            (briefing.input, briefing.policy) = (None, None);
        }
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

impl Work {
    /// Why a turn that has not begun may not.
    fn objection(&self, turn: &Turn, settings: &Settings, records: &mut impl Records) -> Result<Option<&'static str>> {
        if let Some(reason) = self.lost_authority(settings, records)? {
            return Ok(Some(reason));
        }
        // Another connection may have come to cover its project.
        if let (Some(event), Cause::Events) = (self.assignment, turn.cause) {
            let stand_in = settings.stand_in(&self.role)?;
            let is_automatic =
                self.group.sources.iter().all(|it| stand_in.covering(it).is_some_and(|it| it.policy.automatic));
            return Ok(projects::objection(records, event, Scrutiny::Coverage)?.or((!is_automatic).then_some(ENDED)));
        }
        Ok(match turn.cause {
            _ if turn.leader.is_some() && turn.leader != Some(fingerprint(&self.agent(settings, records)?)?) => {
                Some("its group's leader has been configured anew since it was sent")
            }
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
                (!lanes.is_empty()).then_some(ENDED)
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
pub fn said_in(result: &Json) -> String {
    #[derive(Deserialize)]
    struct Said {
        #[serde(alias = "stdout")]
        text: String,
    }

    let said = result.decode::<Option<String>>().map(Option::unwrap_or_default);
    said.or_else(|_| result.decode().map(|Said { text }| text)).unwrap_or_else(|_| result.as_str().into())
}
