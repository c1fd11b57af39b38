//! The primary's conversation keeps its own calendar.
//!
//! An entry only ever makes events, which are confined like any others, so adding one grants nothing.

use quittance_engine::{Error, Result, Scope, Timestamp, limits::check_id, machines::SmolStr, read, wall_clock};
use quittance_workflows::arrangement::{
    ArrangementMachine,
    calendar::{self, Entry},
    delegation,
    protocol::{Automation, Schedule},
};
use serde::{Deserialize, Serialize};

use super::{Actor, Change, Query, Tool};
use crate::{arrangements::review, once::fingerprint, records::Records, settings::PRIMARY};

const ENTRIES_A_PAGE: usize = 50;
const NAME_BYTES: usize = 80;
const ID_DIGITS: usize = 16;

crate::messages! {
    pub struct ListCalendar {
        /// The nextCursor of the page before.
        cursor: Option<String>,
    }

    pub struct AddCalendarEntry {
        /// What you will be told when it falls due. Say all that you will need, since this conversation is not at hand then.
        text: String,
        /// When it falls due.
        schedule: Schedule,
        /// The IANA zone of a cron expression; UTC by default.
        timezone: Option<SmolStr>,
    }

    pub struct AddWeeklyReview {
        /// When it runs; on Mondays at 09:00 by default.
        schedule: Option<Schedule>,
        /// The IANA zone of a cron expression; Asia/Shanghai by default.
        timezone: Option<SmolStr>,
    }

    pub struct CancelCalendarEntry {
        /// The entry, as list_calendar gives it.
        entry_id: SmolStr,
    }

    pub struct Added {
        entry_id: SmolStr,
        next_run_at: Option<Timestamp>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        warning: Option<String>,
    }

    pub struct Cancelled {
        cancelled: bool,
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entries {
    now: Timestamp,
    entries: Vec<Entry>,
    next_cursor: Option<String>,
}

fn keeps_a_calendar(actor: &Actor) -> bool {
    actor.is_conversation() && actor.role == PRIMARY
}

impl Tool for ListCalendar {
    const NAME: &'static str = "list_calendar";
    const DESCRIPTION: &'static str = "Gives the present time, and your calendar's entries, newest first.";
    type Output = Entries;

    fn is_offered(actor: &Actor) -> bool {
        keeps_a_calendar(actor)
    }
}

impl Tool for AddCalendarEntry {
    const NAME: &'static str = "add_calendar_entry";
    const DESCRIPTION: &'static str = "Puts something in your calendar, for one time or on a schedule. Each time that it \
        falls due, you get its text as an event. The same entry again adds nothing.";
    type Output = Added;

    fn is_offered(actor: &Actor) -> bool {
        keeps_a_calendar(actor)
    }
}

impl Tool for AddWeeklyReview {
    const NAME: &'static str = "add_weekly_review";
    const DESCRIPTION: &'static str = "Puts the weekly review in your calendar, once your owner has agreed to it and to its \
        time. Each run reads the seven days before it, and reports here. To change its time, cancel it first.";
    type Output = Added;

    fn is_offered(actor: &Actor) -> bool {
        keeps_a_calendar(actor)
    }
}

impl Tool for CancelCalendarEntry {
    const NAME: &'static str = "cancel_calendar_entry";
    const DESCRIPTION: &'static str = "Takes an entry out of your calendar. Work that has already come of it goes on.";
    type Output = Cancelled;

    fn is_offered(actor: &Actor) -> bool {
        keeps_a_calendar(actor)
    }
}

impl Query for ListCalendar {
    fn read(self, records: &read::Records<'_>, actor: &Actor) -> Result<Entries> {
        let page = calendar::entries(records, &actor.role, self.cursor.as_deref(), ENTRIES_A_PAGE)?;
        Ok(Entries { now: wall_clock(), entries: page.items, next_cursor: page.next_cursor })
    }
}

impl AddCalendarEntry {
    /// Its id comes from what it says, so that a later turn cannot add it twice either.
    fn automation(&self) -> Result<Automation> {
        let timezone = self.timezone.clone().or(Some("UTC".into()));
        let digest = fingerprint(&(&self.text, &self.schedule, &timezone))?.to_string();
        let id = format!("calendar-{}", &digest[digest.len().saturating_sub(ID_DIGITS)..]);
        let name = crate::prompt::beginning(self.text.trim().lines().next().unwrap_or_default(), NAME_BYTES).into();
        Ok(Automation { name, timezone, ..Automation::calendar(id, self.schedule.clone(), PRIMARY, &self.text) })
    }
}

impl Change for AddCalendarEntry {
    fn check(&self) -> Result<()> {
        self.automation()?.check()
    }

    fn apply(self, desk: &mut Scope<'_, '_>, actor: &Actor) -> Result<Added> {
        add(desk, actor, self.automation()?)
    }
}

impl Change for AddWeeklyReview {
    fn check(&self) -> Result<()> {
        review::automation(self.schedule.clone(), self.timezone.as_deref()).check()
    }

    fn apply(self, desk: &mut Scope<'_, '_>, actor: &Actor) -> Result<Added> {
        add(desk, actor, review::automation(self.schedule, self.timezone.as_deref()))
    }
}

fn add(desk: &mut Scope<'_, '_>, actor: &Actor, automation: Automation) -> Result<Added> {
    let (entry_id, seq) = (automation.id.clone(), delegation::create(desk, automation)?);
    let next_run_at = desk.stored::<ArrangementMachine>(seq)?.next_run_at();
    let warning = match (actor.stand_in()?.enabled, next_run_at) {
        (_, None) => Some("this entry was there already, and is paused or past"),
        (false, _) => Some("you are not enabled, and get no events until you are"),
        (true, _) => None,
    };
    Ok(Added { entry_id, next_run_at, warning: warning.map(Into::into) })
}

impl Change for CancelCalendarEntry {
    fn apply(self, desk: &mut Scope<'_, '_>, actor: &Actor) -> Result<Cancelled> {
        check_id("entryId", &self.entry_id)?;
        match desk.named::<ArrangementMachine>(&self.entry_id)? {
            Some(seq) if desk.stored::<ArrangementMachine>(seq)?.is_in_calendar_of(&actor.role) => {
                delegation::delete(desk, seq).map(|()| Cancelled { cancelled: true })
            }
            _ => Err(Error::not_found(format_args!("calendar entry {:?}", self.entry_id))),
        }
    }
}
