//! Keeps the list of what needs a person, and submits an alert for each newcomer.

use quittance_machines::{Concern, Machine, MachineRef, SmolStr, command::Command};

use super::{Sponsor, Txn};
use crate::{
    ALERT_LABEL, Alert, CommandKey, NewCommand, OwnerId, Receipt, Result, Seq,
    board::TaskKey,
    read::{Attention, summary},
    tables::ATTENTION,
};

/// A machine whose concern has just appeared.
pub(super) type Raised = (OwnerId, MachineRef, Concern);

impl Txn<'_> {
    pub(super) fn index_concern<M: Machine>(&mut self, owner: OwnerId, seq: Seq, before: Option<&M>, after: &M) {
        let (before, after) = (before.and_then(M::concern), after.concern());
        if before == after {
            return;
        }
        let (key, kind, is_listed) =
            ((owner.0, seq.0), SmolStr::new_static(M::KIND), |it: &Concern| *it != Concern::Failure);
        match after.filter(is_listed) {
            Some(concern) => self.rows.put(&ATTENTION, &key, (kind.clone(), concern, self.now)),
            None if before.as_ref().is_some_and(is_listed) => self.rows.delete(&ATTENTION, &key),
            None => {}
        }
        if self.catalog.settings.on_attention.is_some() {
            self.raised.extend(after.map(|concern| (owner, MachineRef { kind, seq }, concern)));
        }
    }

    /// Submits the alerts of the unit of work that is ending, and gives their tasks.
    pub(super) fn raise_alerts(&mut self) -> Result<Vec<TaskKey>> {
        let (raised, mut tasks) = (std::mem::take(&mut self.raised), Vec::new());
        let all: std::collections::BTreeSet<_> =
            raised.iter().map(|(owner, machine, _)| (*owner, machine.seq)).collect();
        for (owner, machine, concern) in raised {
            self.begin_cascade();
            // What happened is true whether or not anyone can be told.
            match self.try_part(|txn| txn.alert(owner, &machine, concern, |origin| all.contains(&(owner, origin))))? {
                Ok(task) => tasks.extend(task),
                Err(refusal) => tracing::warn!(code = ?refusal.code, "the on_attention command was refused"),
            }
        }
        Ok(tasks)
    }

    fn alert(
        &mut self,
        owner: OwnerId,
        MachineRef { kind, seq }: &MachineRef,
        concern: Concern,
        is_raised: impl Fn(Seq) -> bool,
    ) -> Result<Option<TaskKey>> {
        let (kind, seq) = (self.catalog.kind(kind)?, *seq);
        let outline = kind.staged_outline(self, owner, seq)?.filter(|outline| outline.concern == Some(concern));
        let (Some(outline), Some(on_attention)) = (outline, &self.catalog.settings.on_attention) else {
            return Ok(None);
        };
        let record = (kind.name() == Command::KIND).then(|| self.command(CommandKey { owner, seq })).transpose()?;
        let command = record.as_ref().map(|record| &record.machine);
        let is_told_by_origin =
            concern == Concern::Failure && outline.parent.as_ref().is_some_and(|origin| is_raised(origin.seq));
        if is_told_by_origin || command.is_some_and(|command| command.accepted.policy.alerts) {
            return Ok(None);
        }

        // An attempt that goes in and out of doubt is one matter.
        let occasion = command.map_or(outline.latest.0, |command| command.generation.0.into());
        let word = serde_variant::to_variant_name(&concern).unwrap_or_default();
        let id = format!("attention:{seq}:{word}:{occasion}");
        let mut attention = Attention::new(summary(kind, seq, outline), concern, self.now);
        if let Some(error) = command.and_then(|command| command.error.as_ref()).filter(|_| concern == Concern::Failure)
        {
            attention.message.clone_from(&error.message);
        }
        let alert = Alert { owner, attention, receipt: command.map(|command| Receipt::new(seq, command, None)) };
        let new = NewCommand {
            labels: [(ALERT_LABEL.into(), word.into())].into(),
            automatic: true,
            ..NewCommand::new(id.as_str(), id.as_str(), on_attention.runtime.clone(), (on_attention.input)(&alert))
        };
        let mut new = self.admit(owner, new)?;
        new.policy.alerts = true;
        if self.rows.get(&crate::tables::TASK_IDS, &new.task_digest)?.is_some() {
            return Ok(None);
        }
        let sponsor = Sponsor { origin: None, tag: None, host_grant: true, is_from_backup: false, scheduler: None };
        Ok(Some((owner, self.submit_for_machine(owner, new, sponsor)?.seq)))
    }
}
