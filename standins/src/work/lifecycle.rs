//! The work machine's transitions.

use quittance_engine::{
    CommandState, Failure, Refusal, Seq, TaskId,
    machines::{Step, command::Progress},
};

use super::{Cause, Entry, Group, Message, Turn, Work};
use crate::{lanes::Seat, notifications};

#[derive(Clone, Debug)]
pub enum WorkEvent {
    /// It has submitted a command.
    Opened {
        turn: Turn,
        task_id: TaskId,
        group: Group,
        message: Message,
    },
    /// It could not.
    Refused {
        group: Group,
        error: Failure,
    },
    /// The owner has sent a command to its task themselves.
    Joined {
        command: Seq,
        message: Message,
    },
    Receipt(Receipt),
    /// Something to show the owner, and to tell the agent at its next turn.
    Noted(Message),
    /// These replies are its own, and wait for a turn.
    Deferred {
        group: Group,
        events: Vec<Seq>,
    },
    /// Its backlog now begins at this row.
    Resumed(u64),
    Regrouped(Group),
    Stop,
    /// Its task has been deleted, and what was said goes with that.
    Forget,
    /// It is time to erase more of what is forgotten.
    Erase,
}

/// A change in a turn.
#[derive(Clone, Debug)]
pub struct Receipt {
    /// The command that began it.
    pub command: Seq,
    pub progress: Progress,
    /// Whether someone has asked that it stop.
    pub is_called_off: bool,
    /// Once it is over, what the agent said last.
    pub reply: Option<Message>,
    pub error: Option<Failure>,
}

pub enum Effect {
    Keep(u64, Entry),
    Erase(std::ops::Range<u64>),
    Cancel(Seq),
    LeaveSeat(Seat),
    /// No work began on these events after all.
    CancelEvents(Vec<Seq>),
    /// Pass this on to its stand-in's conversation.
    Report(CommandState, String),
    Notify(News),
    TellContinuation(Seq, Progress),
    TellRun(Seq, Progress),
    /// It has room for the replies that were held back.
    MakeRoom,
    Shelve(u64, Vec<Seq>),
    DropBacklog(std::ops::Range<u64>),
}

impl WorkEvent {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Opened { .. } => "turn",
            Self::Refused { .. } => "refuse",
            Self::Joined { .. } => "message",
            Self::Receipt(_) => "receipt",
            Self::Noted(_) => "note",
            Self::Regrouped(_) => "organize",
            Self::Deferred { .. } => "defer",
            Self::Resumed(_) => "resume",
            Self::Stop => "cancel",
            Self::Forget => "delete",
            Self::Erase => "erase",
        }
    }
}

impl Work {
    pub(super) fn take(&self, event: &WorkEvent) -> Result<Step<Self>, Refusal> {
        let (mut next, mut effects) = (self.clone(), Vec::new());
        match event.clone() {
            WorkEvent::Opened { turn, task_id, group, message } => {
                match turn.cause {
                    Cause::Owner => next.set_request(Some(turn.command), &mut effects),
                    Cause::Result => next.unprompted_turns += 1,
                    _ => {}
                }
                effects.push(next.log.append(message, Some(turn.command)));
                next.turns.push(turn);
                (next.task_id, next.group, next.revision) = (Some(task_id), group, self.revision + 1);
            }
            WorkEvent::Refused { group, error } => {
                (next.group, next.ended, next.error) = (group, Some(CommandState::Failed), Some(error));
                effects.push(Effect::Notify(News { turn: None, state: CommandState::Failed, has_waited: false }));
            }
            WorkEvent::Joined { command, message } => {
                next.set_request(Some(command), &mut effects);
                effects.push(next.log.append(message, Some(command)));
            }
            WorkEvent::Receipt(receipt) => next.follow(receipt, &mut effects),
            WorkEvent::Noted(message) => effects.push(next.log.append(message, None)),
            WorkEvent::Deferred { group, events } => {
                effects.push(Effect::Shelve(self.backlog.end, events));
                (next.group, next.backlog.end) = (group, self.backlog.end + 1);
            }
            WorkEvent::Resumed(first) => next.backlog.start = first,
            WorkEvent::Regrouped(group) => (next.group, next.revision) = (group, self.revision + 1),
            WorkEvent::Forget => {
                (next.request, next.error) = (None, None);
                next.log.forget();
                effects.push(next.log.erase());
            }
            WorkEvent::Erase if !self.log.is_erasing() => return Ok(Step::Ignored),
            WorkEvent::Erase => effects.push(next.log.erase()),
            WorkEvent::Stop if self.turns.is_empty() && self.request.is_none() => return Ok(Step::Ignored),
            WorkEvent::Stop => {
                (next.request, next.backlog.start) = (None, self.backlog.end);
                next.stopped_at = self.stopped_at.max(self.request);
                effects.push(Effect::DropBacklog(self.backlog.clone()));
                effects.extend(self.request.filter(|&request| self.turn(request).is_none()).map(Effect::Cancel));
                effects.extend(self.turns.iter().flat_map(Turn::commands).map(Effect::Cancel));
            }
        }
        Ok(Step::Moved { next, effects })
    }

    /// What was to go on with the earlier request no longer does.
    fn set_request(&mut self, request: Option<Seq>, effects: &mut Vec<Effect>) {
        (self.request, self.unprompted_turns) = (request, 0);
        let is_overtaken =
            |turn: &&Turn| matches!(turn.cause, Cause::Continuation { .. }) && turn.progress == Progress::QUEUED;
        effects.extend(self.turns.iter().filter(is_overtaken).map(|turn| Effect::Cancel(turn.command)));
    }

    fn follow(
        &mut self,
        Receipt { command, progress, is_called_off, reply, error }: Receipt,
        effects: &mut Vec<Effect>,
    ) {
        let (was_asking, was_full) = (self.is_asking(), self.is_full());
        // A caller's own commands are followed only from their launch, so that no number of them swells the record.
        let place = self.turns.iter().position(|turn| turn.command == command);
        let mut turn = place.map_or_else(|| Turn::new(command, Cause::Agent), |place| self.turns.remove(place));
        let is_for_request = match turn.cause {
            Cause::Continuation { request, .. } => self.request == Some(request),
            _ => self.request == Some(command),
        };
        if is_called_off && is_for_request {
            self.set_request(None, effects);
        }
        if progress.state == CommandState::Dispatching && progress.answer.is_none() {
            turn.heard = self.log.length;
        }
        if let Cause::Continuation { machine, .. } = turn.cause {
            effects.push(Effect::TellContinuation(machine, progress));
        }
        if let Cause::Run(run) = turn.cause {
            effects.push(Effect::TellRun(run, progress));
        }
        effects.extend(turn.seat.take().map(Effect::LeaveSeat));
        turn.progress = progress;
        effects.extend(turn.news().filter(|_| !self.kind.is_a_chat()).map(Effect::Notify));
        if progress.is_over() {
            self.end(turn, reply, error, effects);
        } else {
            self.turns.insert(place.unwrap_or(self.turns.len()), turn);
        }
        self.revision += u64::from(was_asking != self.is_asking());
        effects.extend((was_full && !self.is_full()).then_some(Effect::MakeRoom));
    }

    fn end(&mut self, turn: Turn, reply: Option<Message>, error: Option<Failure>, effects: &mut Vec<Effect>) {
        let Progress { state, may_have_begun, .. } = turn.progress;
        if state == CommandState::Settled {
            self.log.told = self.log.told.max(turn.heard);
        }
        let said = reply.as_ref().map(|reply| reply.text.clone()).filter(|text| !text.is_empty());
        let outcome = error.as_ref().map(|error| error.message.clone()).into_iter().chain(said).collect::<Vec<_>>();
        (self.ended, self.error) = (Some(state), error);
        if !may_have_begun {
            effects.push(Effect::CancelEvents(turn.events));
            return;
        }
        effects.extend(reply.map(|reply| self.log.append(reply, Some(turn.command))));
        effects.extend((!self.kind.is_a_chat()).then(|| Effect::Report(state, outcome.join("\n"))));
    }
}

impl Turn {
    pub(super) fn new(command: Seq, cause: Cause) -> Self {
        Self {
            command,
            progress: Progress::QUEUED,
            cause,
            events: Vec::new(),
            seat: None,
            heard: 0,
            leader: None,
            told: None,
        }
    }

    pub(super) fn commands(&self) -> impl Iterator<Item = Seq> + use<> {
        [self.command].into_iter().chain(self.progress.answer)
    }

    /// What its owner is to be told of it now. A wait that it only returns to is no news.
    fn news(&mut self) -> Option<News> {
        let Progress { state, answer, .. } = self.progress;
        let is_new_wait = notifications::is_news(state) && self.told != Some((state, answer));
        let news = News { turn: Some(self.command), state, has_waited: self.told.is_some() };
        if self.progress.is_over() {
            // One whose question was withdrawn waits no more.
            return Some(News {
                state: if state == CommandState::AwaitingUser { CommandState::Cancelled } else { state },
                ..news
            });
        }
        is_new_wait.then(|| {
            self.told = Some((state, answer));
            news
        })
    }
}

/// What a turn has come to.
#[derive(Clone, Copy, Debug)]
pub struct News {
    /// The command that began it, if one did.
    pub turn: Option<Seq>,
    pub state: CommandState,
    /// Whether it has had a marker, which is out of date now.
    pub has_waited: bool,
}
