//! Reads arrangements and their runs. These calls block and check no caller; [`api`](super::api) has those that do.

use std::{cmp::Reverse, collections::BTreeSet};

use quittance_engine::{
    Error, ErrorCode, OwnerId, Result, Seq, Timestamp,
    limits::check_id,
    read::{Among, Page, Reader, page_limit},
};

use super::{
    machine::{ArrangementMachine, HISTORY, HISTORY_RUNS, TEMPLATE, Template, explain_hold},
    protocol::{Automation, CommandTemplate, Deleted, Hold, HoldReason, ListAutomations, ListRuns, Run},
    run::{RunMachine, manual_run_id},
};

/// Clocks are corrected by this much in ordinary service, and that is no news.
const CLOCK_SLACK_MS: u64 = 5_000;

/// One owner's arrangements, at one time of the clock.
pub struct View<'a> {
    /// What it reads with.
    pub reader: &'a Reader,
    /// Whose they are.
    pub owner: OwnerId,
    /// The wall clock.
    pub now: Timestamp,
}

impl View<'_> {
    /// One automation.
    pub fn automation(&self, id: &str) -> Result<Automation> {
        self.numbered(self.find(id)?)
    }

    /// A page of automations, newest first.
    pub fn automations(
        &self,
        ListAutomations { calendar, role_id, cursor, limit }: ListAutomations,
    ) -> Result<Page<Automation>> {
        let weighed = |seq, machine: ArrangementMachine| {
            let plan = machine
                .plan
                .filter(|plan| plan.is_calendar() == calendar && (role_id.is_none() || plan.role == role_id));
            Ok(plan.map(|plan| (seq, plan.input_bytes)))
        };
        let Page { items, next_cursor } =
            self.reader.records(self.owner)?.page(Among::All, cursor.as_deref(), limit, weighed)?;
        let is_deleted = |read: &Result<_>| read.as_ref().is_err_and(|error| error.code == ErrorCode::NotFound);
        let items = items.into_iter().map(|seq| self.numbered(seq)).filter(|read| !is_deleted(read));
        Ok(Page { items: items.collect::<Result<_>>()?, next_cursor })
    }

    /// A page of an automation's history, newest first. It outlives the automation, as receipts do.
    pub fn runs(&self, ListRuns { automation_id, cursor, limit }: ListRuns) -> Result<Page<Run>> {
        let before = cursor.map_or(Ok(u64::MAX), |cursor| cursor.parse());
        let before = before.map_err(|_| Error::bad_request("cursor is not a nextCursor of this list"))?;
        let (limit, mut runs) = (page_limit(limit)?, self.history(self.find(&automation_id)?)?);
        runs.retain(|run| run.0 < before);
        let has_more = runs.len() > limit;
        runs.truncate(limit);
        let next_cursor = runs.last().filter(|_| has_more).map(Seq::to_string);
        Ok(Page { items: runs.into_iter().map(|run| self.run(run)).collect::<Result<_>>()?, next_cursor })
    }

    /// The run that `run_now` made for that request.
    pub fn manual_run(&self, automation_id: &str, request_id: &str) -> Result<Run> {
        self.run(self.reader.find_machine::<RunMachine>(self.owner, &manual_run_id(automation_id, request_id))?)
    }

    pub(super) fn remains(&self, seq: Seq) -> Result<Deleted> {
        let machine = self.machine(seq)?;
        Ok(Deleted {
            deleted: true,
            unfinished_runs: machine.unfinished.iter().map(|(run, _)| self.run(*run)).collect::<Result<_>>()?,
            last_run: machine.last_run.map(|run| self.run(run)).transpose()?,
        })
    }

    pub(super) fn numbered(&self, seq: Seq) -> Result<Automation> {
        let mut unmatched_version = None;
        // The record and the command are two reads, and an edit may come between them.
        loop {
            let machine = self.machine(seq)?;
            let fingerprint = machine.plan()?.fingerprint;
            let row = self.reader.rows((self.owner, seq), &TEMPLATE, 0, 1)?.pop();
            if let Some((_, template)) = row.filter(|(_, template)| template.plan == fingerprint) {
                return self.shown(seq, &machine, template);
            }
            if unmatched_version.replace(machine.version) == Some(machine.version) {
                return Err(Error::damaged("an arrangement's command is missing"));
            }
        }
    }

    fn shown(&self, seq: Seq, machine: &ArrangementMachine, template: Template) -> Result<Automation> {
        let plan = machine.plan()?;
        Ok(Automation {
            id: machine.id.clone(),
            version: machine.version,
            name: plan.name.clone(),
            schedule: plan.timing.schedule(),
            timezone: Some(plan.timing.zone.clone()),
            enabled: Some(machine.is_enabled),
            command: template.command.map(|command| CommandTemplate { secrets: None, ..command }),
            role_id: plan.role.clone(),
            calendar: template.calendar,
            overlap: plan.overlap,
            catch_up: plan.catch_up,
            catch_up_window_ms: plan.catch_up_window_ms,
            jitter_ms: plan.jitter_ms,
            hold_on_unknown: plan.hold_on_unknown,
            pause_on_failure: plan.pause_on_failure,
            next_run_at: machine.next_run_at(),
            description: plan.timing.describe(),
            held: self.hold(seq, machine)?,
            last_run: machine.last_run.map(|run| self.run(run)).transpose()?,
        })
    }

    fn hold(&self, seq: Seq, machine: &ArrangementMachine) -> Result<Option<Hold>> {
        let runs_on_host =
            machine.plan()?.runtime.as_ref().is_some_and(|runtime| self.reader.needs_host_grant(runtime));
        if runs_on_host && self.reader.has_lost_grant::<ArrangementMachine>(self.owner, seq)? {
            let message = "the token that set it has been revoked, so its runs are cancelled; update it with one that has the host grant";
            return Ok(Some(Hold { reason: HoldReason::Revoked, message: message.into(), run: None }));
        }
        if let Some((reason, run)) = machine.hold() {
            let run = self.run(run)?;
            let message = explain_hold(reason, format_args!("the run {}", run.id));
            return Ok(Some(Hold { reason, message, run: Some(run) }));
        }
        if let Err(why) = machine.plan()?.timing.timetable(machine.anchor) {
            return Ok(Some(Hold { reason: HoldReason::Unreadable, message: why.message, run: None }));
        }
        let is_behind =
            machine.is_enabled && machine.next.is_some() && self.now.plus_ms(CLOCK_SLACK_MS) < machine.cursor;
        let message = || {
            format!(
                "the clock says {}, but its slots up to {} are spent; set the clock right or, if it is right now, \
                 delete the arrangement and create it again",
                self.now, machine.cursor
            )
        };
        Ok(is_behind.then(|| Hold { reason: HoldReason::ClockBehind, message: message(), run: None }))
    }

    /// Every unfinished run, and as many of the newest others as there is room for. Newest first.
    fn history(&self, seq: Seq) -> Result<Vec<Seq>> {
        let mut kept: BTreeSet<_> = self.machine(seq)?.unfinished.iter().map(|(run, _)| *run).collect();
        let mut latest = self.reader.rows((self.owner, seq), &HISTORY, 0, HISTORY_RUNS)?;
        latest.sort_unstable_by_key(|(_, run)| Reverse(*run));
        for (_, run) in latest {
            if kept.len() < HISTORY_RUNS {
                kept.insert(run);
            }
        }
        Ok(kept.into_iter().rev().collect())
    }

    fn find(&self, id: &str) -> Result<Seq> {
        check_id("automationId", id)?;
        self.reader.find_machine::<ArrangementMachine>(self.owner, id)
    }

    fn machine(&self, seq: Seq) -> Result<ArrangementMachine> {
        self.reader.machine_state(self.owner, seq)
    }

    fn run(&self, seq: Seq) -> Result<Run> {
        Ok(self.reader.machine_state::<RunMachine>(self.owner, seq)?.shown(seq))
    }
}
