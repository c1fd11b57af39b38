//! Deliveries as their owner sees them.

use quittance_engine::{
    CommandId, Failure, Result, Seq, TaskId,
    limits::check_id,
    machines::{Machine, SmolStr},
    read::{self, Among, Page},
};

use super::{DRAFT, DeliveryMachine, Phase};
use crate::{
    Id,
    event::EventMachine,
    provider::Source,
    records::{ONLY, Records},
    work::Work,
};

crate::messages! {
    /// Something that a stand-in has asked to send.
    pub struct DeliverySummary {
        /// Its id.
        pub delivery_id: Id,
        /// `declined`, `lapsed` or a receipt's state. `settled` means that the service took it, not that anyone has read it.
        pub state: SmolStr,
        /// The stand-in.
        pub role_id: SmolStr,
        /// The work that asked.
        pub work_id: Id,
        /// The event that it answers.
        pub record_id: Option<Id>,
        /// What it goes through.
        pub source: Source,
        /// Which of that source's actions it is.
        pub action: SmolStr,
        /// Everyone that it goes to. Pruning empties this.
        pub recipients: Vec<String>,
        /// All that they see. Pruning empties this.
        pub content: String,
        /// Whether it went on the standing grant, with no question.
        pub granted: bool,
        /// The task of its command or, while it has none, of its question.
        pub task_id: TaskId,
        /// That command.
        pub command_id: CommandId,
        /// Why it was not sent, or what is known of an unknown outcome.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub error: Option<Failure>,
    }

    /// Names one delivery.
    pub struct DeliveryRef {
        /// Its id.
        pub delivery_id: Id,
    }

    /// Asks for deliveries, newest first.
    #[derive(Default)]
    pub struct ListDeliveries {
        /// Only those of this work.
        pub work_id: Option<Id>,
        /// Only those in this state.
        pub state: Option<SmolStr>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }
}

impl DeliveryRef {
    /// The delivery that it names.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<DeliverySummary> {
        let (seq, delivery) = records.identified(&self.delivery_id)?;
        shown(records, seq, delivery)
    }
}

impl ListDeliveries {
    /// Answers it.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<Page<DeliverySummary>> {
        self.state.iter().try_for_each(|state| check_id("state", state))?;
        let work = self.work_id.as_ref().map(|id| records.identified::<Work>(id)).transpose()?;
        let among = self.state.as_deref().map_or(Among::All, Among::State);
        records.page(among, self.cursor.as_deref(), self.limit, |seq, delivery: DeliveryMachine| {
            let is_wanted = work.as_ref().is_none_or(|(work, _)| *work == delivery.work);
            let summary = is_wanted.then(|| shown(records, seq, delivery)).transpose()?;
            Ok(summary.map(|summary| (summary.content.len(), summary)).map(|(bytes, summary)| (summary, bytes)))
        })
    }
}

fn shown(records: &read::Records<'_>, seq: Seq, delivery: DeliveryMachine) -> Result<DeliverySummary> {
    let draft = records.row_of(seq, &DRAFT, &ONLY)?.map(|draft| (draft.recipients, draft.content));
    let (recipients, content) = draft.unwrap_or_default();
    let ids = if let Phase::Sending(_) = delivery.phase { delivery.command(seq) } else { delivery.question(seq) };
    Ok(DeliverySummary {
        delivery_id: Id::of::<DeliveryMachine>(seq),
        state: delivery.state_name().into(),
        role_id: delivery.role,
        work_id: Id::of::<Work>(delivery.work),
        record_id: delivery.original.map(Id::of::<EventMachine>),
        source: delivery.source,
        action: delivery.action,
        recipients,
        content,
        granted: delivery.round == 0,
        task_id: ids.task_id,
        command_id: ids.command_id,
        error: delivery.error,
    })
}
