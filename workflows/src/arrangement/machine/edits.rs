//! An owner's changes to an arrangement. Each makes a new version, and withdraws the runs that have not begun.

use std::sync::Arc;

use quittance_engine::{ErrorCode, Failure, Fingerprint, Json, Refusal, Seq, machines::Moment};

use super::{ArrangementMachine, Definition, Effect, Outcome, Standing};

impl Definition {
    fn secrets(&self) -> Option<Fingerprint> {
        Fingerprint::of(&"secrets".into(), &Json::encode(self.command.as_ref()?.secrets.as_ref()?).ok()?).ok()
    }
}

impl ArrangementMachine {
    pub(super) fn create(&mut self, definition: &Arc<Definition>, moment: Moment) -> Outcome {
        let is_as_asked = definition.secrets().is_none_or(|secrets| self.secrets == Some(secrets))
            && !(definition.enabled == Some(false) && self.is_enabled);
        match &self.plan {
            Some(plan) if plan.fingerprint == definition.plan.fingerprint && is_as_asked => Ok(None),
            Some(_) => Err(ErrorCode::Conflict.because(format!(
                "the arrangement {:?} exists with another definition; update it, or use a new id",
                self.id
            ))),
            None => {
                (self.cursor, self.is_enabled) = (moment.now, true);
                self.define(definition, moment)
            }
        }
    }

    pub(super) fn update(&mut self, definition: &Arc<Definition>, moment: Moment) -> Outcome {
        let is_same = self.plan()?.fingerprint == definition.plan.fingerprint
            && definition.enabled.is_none_or(|enabled| enabled == self.is_enabled)
            && definition.command.as_ref().is_none_or(|command| command.secrets.is_none());
        // The same update again, after its reply was lost.
        if is_same && definition.expected_version.is_some_and(|expected| expected.saturating_add(1) == self.version) {
            return Ok(None);
        }
        self.check_version(definition.expected_version)?;
        self.define(definition, moment)
    }

    pub(super) fn pause(&mut self, expected_version: Option<u64>) -> Outcome {
        self.plan()?;
        self.check_version(expected_version)?;
        // One that is paused can still have runs that were asked for by hand.
        if !self.is_enabled && self.unfinished.is_empty() {
            return Ok(None);
        }
        self.is_enabled = false;
        Ok(Some(self.new_version("paused")))
    }

    pub(super) fn pause_for(&mut self, failed: Seq) -> Vec<Effect> {
        (self.is_enabled, self.paused_by) = (false, Some(failed));
        self.new_version("paused by a failure")
    }

    pub(super) fn resume(&mut self, expected_version: Option<u64>, is_trusted: bool, moment: Moment) -> Outcome {
        let plan = self.plan()?;
        self.check_version(expected_version)?;
        if self.is_enabled {
            return Ok(None);
        }
        self.enable(moment)?;
        // It changes nothing that a run has frozen, so runs that were asked for meanwhile stand.
        self.version += 1;
        Ok(Some(vec![Effect::CheckGrant { plan, is_trusted }]))
    }

    pub(super) fn delete(&mut self, expected_version: Option<u64>) -> Outcome {
        self.plan()?;
        self.check_version(expected_version)?;
        (self.plan, self.next, self.is_enabled, self.paused_by) = (None, None, false, None);
        self.secrets = None;
        let mut effects = self.new_version("deleted");
        effects.push(Effect::DropCommand);
        Ok(Some(effects))
    }

    fn define(&mut self, definition: &Arc<Definition>, moment: Moment) -> Outcome {
        let (plan, earlier) = (&definition.plan, self.plan.replace(Arc::clone(&definition.plan)));
        match earlier.filter(|earlier| earlier.timing.is_like(&plan.timing)) {
            Some(earlier) if earlier.jitter_ms == plan.jitter_ms => {}
            Some(_) => self.aim_past_cursor(moment)?,
            None => {
                (self.anchor, self.cursor) = (moment.now, self.cursor.max(moment.now));
                self.aim_past_cursor(moment)?;
                self.next.ok_or_else(|| plan.timing.never_fires())?;
            }
        }
        match definition.enabled {
            Some(true) if !self.is_enabled => self.enable(moment)?,
            Some(false) => self.is_enabled = false,
            Some(true) | None => {}
        }
        self.secrets = definition.secrets().or(self.secrets);
        let mut effects = self.new_version("changed");
        effects.push(Effect::KeepCommand(Arc::clone(definition)));
        Ok(Some(effects))
    }

    /// The slots of a pause were not missed. A one-time slot is kept, or resuming could only ever do nothing.
    fn enable(&mut self, moment: Moment) -> Result<(), Refusal> {
        (self.is_enabled, self.paused_by) = (true, None);
        if self.plan()?.timing.is_one_time() {
            return Ok(());
        }
        self.cursor = self.cursor.max(moment.now);
        self.aim_past_cursor(moment)
    }

    fn check_version(&self, expected: Option<u64>) -> Result<(), Refusal> {
        let Some(expected) = expected.filter(|expected| *expected != self.version) else { return Ok(()) };
        let why = if self.next.is_none() { "its one slot has been claimed" } else { "read it again" };
        let (id, version) = (&self.id, self.version);
        Err(ErrorCode::Conflict
            .because(format!("the arrangement {id:?} is at version {version}, not {expected}; {why}")))
    }

    fn new_version(&mut self, change: &str) -> Vec<Effect> {
        self.version += 1;
        self.edited_in = self.version;
        let reason = Failure::new("arrangement_changed", format!("its arrangement was {change} before it began"));
        let effects = self.unfinished.iter().map(|(run, _)| Effect::Withdraw(*run, reason.clone())).collect();
        self.unfinished.retain(|(_, standing)| *standing != Standing::Waiting);
        effects
    }
}
