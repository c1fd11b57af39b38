//! Sample work and events, from which the diagram is made.

use quittance_engine::{Seq, Timestamp, machines::Explorable};

use super::{Cause, Group, Message, MessageKind, Turn, Work, WorkEvent, WorkKind, lifecycle::Receipt};

impl Explorable for Work {
    fn samples() -> Vec<Self> {
        vec![Self::new("sample".into(), WorkKind::Outside, "sample".into(), Timestamp::default())]
    }

    /// It has one turn at a time, and other events only between turns, which keeps the instances few.
    fn sample_events(&self) -> Vec<WorkEvent> {
        let (command, group) = (Seq(1), Group::default());
        let receipt = |progress| Receipt { command, progress, is_called_off: false, reply: None, error: None };
        if let Some(turn) = self.turns.first() {
            let receipts = turn.progress.sample_successors().into_iter().map(receipt).map(WorkEvent::Receipt);
            return receipts.chain([WorkEvent::Stop]).collect();
        }
        let (turn, message) =
            (Turn::new(command, Cause::Events), Message::new(MessageKind::Notice, "", self.created_at));
        vec![
            WorkEvent::Opened { turn, task_id: "sample".into(), group: group.clone(), message: message.clone() },
            WorkEvent::Refused { group: group.clone(), error: "sample".into() },
            WorkEvent::Joined { command, message: message.clone() },
            WorkEvent::Noted(message),
            WorkEvent::Regrouped(group),
            WorkEvent::Stop,
        ]
    }
}
