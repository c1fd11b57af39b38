//! Checks requests about arrangements, and turns them into what the engine's core takes.

use std::sync::Arc;

use quittance_engine::{
    Address, Caller, Error, Identity, Json, Result, Secrets,
    decide::MachineAction,
    limits::{SECRETS_BYTES, check_id, check_input, check_size, check_text},
    machines::SmolStr,
};

use super::{
    machine::{ArrangementMachine, Definition, Event, Plan},
    protocol::{
        Automation, Backfill, Calendar, CatchUp, CommandTemplate, DeleteAutomation, Overlap, RunNow, Schedule, Toggle,
    },
    timetable::Timing,
};

const EXPRESSION_BYTES: usize = 1024;
const CALENDAR_TEXT_BYTES: usize = 32 << 10;

impl Automation {
    /// [`create`](super::api::create) as the engine's core takes it.
    pub fn create(self) -> Result<MachineAction> {
        let blank = ArrangementMachine::blank(self.id.clone());
        self.define(Some(blank), Event::Create)
    }

    /// [`update`](super::api::update) as the engine's core takes it.
    pub fn update(self) -> Result<MachineAction> {
        self.define(None, Event::Update)
    }

    /// Refuses what could never be stored, whatever is stored now. It is too slow for a transaction unless it passes.
    pub fn check(&self) -> Result<()> {
        self.clone().definition().map(drop)
    }

    fn define(self, blank: Option<ArrangementMachine>, event: fn(Arc<Definition>) -> Event) -> Result<MachineAction> {
        let secret_bytes = self.command.iter().flat_map(|command| &command.secrets).map(Secrets::bytes).sum();
        check_size("automation.command.secrets", secret_bytes, SECRETS_BYTES, "bytes")?;
        let (id, definition) = (self.id.clone(), self.definition()?);
        let bytes = definition.plan.input_bytes + secret_bytes;
        Ok(MachineAction::redefine(id, blank, event(definition)).weighing(bytes))
    }

    pub(super) fn definition(self) -> Result<Arc<Definition>> {
        check_id("automation.id", &self.id)?;
        check_text("automation.name", Some(&self.name))?;
        self.role_id.iter().try_for_each(|role| check_id("automation.roleId", role))?;
        let timing = checked_timing(self.schedule, self.timezone.as_deref())?;
        match (self.catch_up, self.catch_up_window_ms) {
            (CatchUp::All, None) => return Err(Error::bad_request("catchUp \"all\" needs catchUpWindowMs")),
            (CatchUp::None, Some(_)) => return Err(Error::bad_request("catchUp \"none\" takes no catchUpWindowMs")),
            _ => {}
        }
        let (command, calendar) = (self.command, self.calendar);
        let (runtime, content) = match (&command, &calendar) {
            (Some(command), None) => (command.runtime.clone(), command.input.clone()),
            (None, Some(calendar)) => ("calendar".into(), checked_entry(calendar, &self.role_id, self.overlap)?),
            (Some(_), Some(_)) => return Err(Error::bad_request("automation takes command or calendar, not both")),
            (None, None) => return Err(Error::bad_request("automation needs command, or roleId with calendar")),
        };
        let mut plan = Plan {
            name: if self.name.is_empty() { self.id.into() } else { self.name },
            timing,
            overlap: if calendar.is_some() { Overlap::Allow } else { self.overlap },
            catch_up: self.catch_up,
            catch_up_window_ms: self.catch_up_window_ms,
            jitter_ms: self.jitter_ms,
            hold_on_unknown: self.hold_on_unknown,
            pause_on_failure: self.pause_on_failure,
            runtime: command.as_ref().map(|command| command.runtime.clone()),
            task_id: command.as_ref().and_then(|command| command.task_id.clone()),
            role: self.role_id,
            is_review: calendar.as_ref().is_some_and(|calendar| calendar.template.is_some()),
            input_bytes: 0,
            fingerprint: check_input("automation.command.input", &runtime, &content)?,
        };
        let options = command.clone().map(|command| CommandTemplate { input: Json::null(), secrets: None, ..command });
        plan.fingerprint = check_input("automation", &runtime, &encoded(&(&plan, options))?)?;
        plan.input_bytes = content.as_str().len();
        let expected_version = (self.version > 0).then_some(self.version);
        Ok(Arc::new(Definition { plan: plan.into(), command, calendar, enabled: self.enabled, expected_version }))
    }
}

/// A calendar entry's text, as what its fingerprint covers.
fn checked_entry(Calendar { text, template }: &Calendar, role: &Option<SmolStr>, overlap: Overlap) -> Result<Json> {
    check_size("automation.calendar.text", text.len(), CALENDAR_TEXT_BYTES, "bytes")?;
    let flaw = match overlap {
        _ if template.is_some() && !text.is_empty() => "calendar takes text or template, not both",
        _ if role.is_none() => "calendar needs roleId, the stand-in whose calendar it is",
        _ if text.trim().is_empty() && template.is_none() => "calendar.text is empty",
        Overlap::Skip | Overlap::Allow => return Ok(Json::string(text)),
        _ => "overlap does not apply to a calendar entry, whose every run is an event",
    };
    Err(Error::bad_request(format!("automation.{flaw}")))
}

impl Toggle {
    /// The same request from `caller`, as the engine's core takes it.
    pub fn action(self, caller: &Caller) -> Result<MachineAction> {
        let (expected_version, is_trusted) = (self.expected_version, caller.has_host_grant());
        let event = match self.enabled {
            true => Event::Resume { expected_version, is_trusted },
            false => Event::Pause { expected_version },
        };
        signal(self.automation_id, None, event)
    }
}

impl DeleteAutomation {
    /// The same request as the engine's core takes it.
    pub fn action(self) -> Result<MachineAction> {
        signal(self.automation_id, None, Event::Delete { expected_version: self.expected_version })
    }
}

impl RunNow {
    /// The same request from `caller`, as the engine's core takes it.
    pub fn action(self, caller: &Caller) -> Result<MachineAction> {
        let Self { automation_id, request_id, overlap } = self;
        check_id("requestId", &request_id)?;
        signal(automation_id, None, Event::RunNow { request_id, overlap, is_trusted: caller.has_host_grant() })
    }
}

impl Backfill {
    /// The same request from `caller`, as the engine's core takes it.
    pub fn action(self, caller: &Caller) -> Result<MachineAction> {
        let Self { automation_id, from, to, request_id } = self;
        request_id.iter().try_for_each(|id| check_id("requestId", id))?;
        if from > to {
            return Err(Error::bad_request(format!("from is {from}, which is after to, {to}")));
        }
        let fingerprint = check_input("from", &"backfill".into(), &encoded(&(from, to))?)?;
        let identity = request_id.map(|name| Identity { name, fingerprint });
        signal(automation_id, identity, Event::Backfill { from, to, is_trusted: caller.has_host_grant() })
    }
}

/// Also refuses a cron expression that matches no date, since finding that out is too slow for the writer.
pub(super) fn checked_timing(schedule: Schedule, timezone: Option<&str>) -> Result<Timing> {
    timezone.iter().try_for_each(|zone| check_id("timezone", zone))?;
    let Schedule::Cron { expression } = &schedule else { return Ok(Timing::new(schedule, timezone)?) };
    check_size("schedule.expression", expression.len(), EXPRESSION_BYTES, "bytes")?;
    let (timing, epoch) = (Timing::new(schedule, timezone)?, Default::default());
    timing.timetable(epoch)?.next_after(epoch).ok_or_else(|| timing.never_fires())?;
    Ok(timing)
}

fn signal(id: SmolStr, identity: Option<Identity>, event: Event) -> Result<MachineAction> {
    check_id("automationId", &id)?;
    Ok(MachineAction::signal_once::<ArrangementMachine>(Address::Name(id), identity, event))
}

fn encoded(value: &impl serde::Serialize) -> Result<Json> {
    Json::encode(value).map_err(|error| Error::bad_request(error.to_string()))
}
