//! The weekly review: an entry of the primary's calendar, each run of which is work that can only read that week.

use quittance_engine::{Error, Failure, NewCommand, Result, Scope};
use quittance_workflows::arrangement::{
    RunMachine,
    delegation::{DueRun, Verdict},
    protocol::{Automation, Schedule},
};

use super::calendar;
use crate::{
    prompt::{self, Purpose},
    settings::{PRIMARY, StandIn},
    work::{self, Work},
};

const ID: &str = "weekly-review";
const MONDAY_AT_NINE: &str = "0 9 * * 1";
const TIMEZONE: &str = "Asia/Shanghai";

/// A weekly review, by default on Mondays at 09:00 in Shanghai.
pub fn automation(schedule: Option<Schedule>, timezone: Option<&str>) -> Automation {
    Automation {
        name: "Weekly review".into(),
        timezone: Some(timezone.unwrap_or(TIMEZONE).into()),
        ..Automation::weekly_review(ID, schedule.unwrap_or_else(|| Schedule::cron(MONDAY_AT_NINE)), PRIMARY)
    }
}

pub(super) fn check(author: &Scope<'_, '_>, stand_in: &StandIn) -> Result<()> {
    if stand_in.id != PRIMARY {
        return Err(Error::bad_request(format!("only the stand-in {PRIMARY:?} has a weekly review")));
    }
    calendar::check_grant(author, stand_in)
}

pub(super) fn begin(desk: &mut Scope<'_, '_>, run: &DueRun, stand_in: &StandIn) -> Result<Verdict> {
    if calendar::link(stand_in).is_some_and(|link| !link.connection.policy.automatic) {
        return Ok(Verdict::Blocked(Failure::new("not_automatic", "its calendar is not automatic")));
    }
    // It may have begun to run on the host since the review was set.
    check(&desk.of::<RunMachine>(run.seq)?, stand_in)?;
    let message = format!("Review the seven days before {}.", run.scheduled_for);
    let (ids, input) = (run.ids.clone(), prompt::input(stand_in, Purpose::Review, &message, &[])?);
    let command = NewCommand::new(ids.task_id, ids.command_id, stand_in.execution.runtime.clone(), input);
    let review = Work::reviewing(run, desk.lookup().now());
    let command = NewCommand { title: Some(review.title.clone()), automatic: true, ..command };
    let review = desk.create(None, review)?.seq;
    work::begin_run(desk, run, command, Some(review), true).map(|()| Verdict::Submitted)
}
