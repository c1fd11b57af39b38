//! Sample work and events, from which the diagram is made.

use quittance_engine::{
    CommandState, Seq, Timestamp,
    machines::{Explorable, command::Progress},
};

use super::{Cause, Group, Message, MessageKind, Turn, Work, WorkEvent, WorkKind, lifecycle::Receipt};

impl Explorable for Work {
    fn samples() -> Vec<Self> {
        vec![Self::new("sample".into(), WorkKind::Outside, "sample".into(), Timestamp::default())]
    }

    /// It has a second turn only where that shows in its state, and other events only between turns, which keeps the
    /// instances few.
    fn sample_events(&self) -> Vec<WorkEvent> {
        use CommandState::{AwaitingUser, Dispatching, RecoveryRequired};
        let (group, message) = (Group::default(), Message::new(MessageKind::Notice, "", self.created_at));
        let opened = |command| WorkEvent::Opened {
            turn: Turn::new(command, Cause::Events),
            task_id: "sample".into(),
            group: group.clone(),
            message: message.clone(),
        };
        let receipt = |command, progress| {
            WorkEvent::Receipt(Receipt { command, progress, is_called_off: false, reply: None, error: None })
        };
        let successors = |turn: &Turn| turn.progress.sample_successors().into_iter();
        match &self.turns[..] {
            [] => {
                // A command that its owner sent to its task is first followed at its launch.
                let launched = Progress { state: Dispatching, may_have_begun: true, ..Progress::QUEUED };
                let own = [
                    opened(Seq(1)),
                    WorkEvent::Refused { group: group.clone(), error: "sample".into() },
                    WorkEvent::Joined { command: Seq(1), message: message.clone() },
                    WorkEvent::Noted(message.clone()),
                    WorkEvent::Regrouped(group.clone()),
                    WorkEvent::Forget,
                    WorkEvent::Stop,
                ];
                own.into_iter().chain(self.task_id.is_some().then(|| receipt(Seq(1), launched))).collect()
            }
            [turn] => {
                let second = matches!(turn.progress.state, Dispatching | AwaitingUser).then(|| opened(Seq(2)));
                successors(turn)
                    .map(|next| receipt(turn.command, next))
                    .chain(second)
                    .chain([WorkEvent::Stop])
                    .collect()
            }
            // Behind another it cannot launch, but after a restore it is held for its owner.
            [.., last] => {
                let is_possible = |next: &Progress| matches!(next.state, RecoveryRequired | CommandState::Abandoned);
                successors(last).filter(is_possible).map(|next| receipt(last.command, next)).collect()
            }
        }
    }
}
