//! One stand-in's calendar, as an agent is shown it.

use quittance_engine::{
    Result, Timestamp,
    machines::SmolStr,
    read::{Among, Page, Records},
};
use serde::{Deserialize, Serialize};

use super::{
    ArrangementMachine,
    machine::{ONLY_ROW, TEMPLATE},
    protocol::{Calendar, CalendarTemplate, Schedule},
};

/// An entry of a calendar.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Its automation's id.
    pub entry_id: SmolStr,
    /// What its events say.
    pub text: String,
    /// What it is, if not a text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<CalendarTemplate>,
    /// When it falls due.
    pub schedule: Schedule,
    /// The zone of a cron expression.
    pub timezone: SmolStr,
    /// Its next slot, unless it is paused or spent.
    pub next_run_at: Option<Timestamp>,
}

impl ArrangementMachine {
    /// Whether it is an entry of that stand-in's calendar.
    pub fn is_in_calendar_of(&self, role: &str) -> bool {
        self.plan.as_ref().is_some_and(|plan| plan.is_calendar() && plan.role.as_deref() == Some(role))
    }

    /// Its next slot, unless it is paused or spent.
    pub fn next_run_at(&self) -> Option<Timestamp> {
        self.next.filter(|_| self.is_enabled).map(|next| next.slot)
    }
}

/// A page of a stand-in's entries, newest first.
pub fn entries(records: &Records<'_>, role: &str, cursor: Option<&str>, limit: usize) -> Result<Page<Entry>> {
    records.page(Among::All, cursor, Some(limit), |seq, machine: ArrangementMachine| {
        if !machine.is_in_calendar_of(role) {
            return Ok(None);
        }
        let (plan, next_run_at) = (machine.plan()?, machine.next_run_at());
        let calendar = records.row_of(seq, &TEMPLATE, &ONLY_ROW)?.and_then(|template| template.calendar);
        let (schedule, timezone) = (plan.timing.schedule(), plan.timing.zone.clone());
        let entry = |Calendar { text, template }| Entry {
            entry_id: machine.id,
            text,
            template,
            schedule,
            timezone,
            next_run_at,
        };
        Ok(calendar.map(|calendar| (entry(calendar), plan.input_bytes)))
    })
}
