//! Carries out an arrangement's effects.

use quittance_engine::{
    Error, ErrorCode, Failure, Fingerprint, Identity, Kind, Lookup, NewCommand, Result, Scope, Seq, Shelf,
    machines::{Diagram, Machine, SmolStr, Term, diagram},
    request::CommandRef,
};
use serde::{Deserialize, Serialize};

use super::{ArrangementMachine, Definition, Effect, Event, Occasion, Plan};
use crate::arrangement::{
    delegation::{Duty, delegate},
    protocol::{Calendar, CommandTemplate, Trigger},
    run::{RunEvent, RunMachine, run_id},
};

/// The one row is the command.
pub const TEMPLATE: Shelf<Template> = Shelf::new("command");
/// The latest runs, in a ring, so that a new one replaces the oldest with one write.
pub const HISTORY: Shelf<Seq> = Shelf::new("history");
pub const ONLY_ROW: Term = Term::Number(0);

/// Field names are part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Template {
    /// The fingerprint of the plan that it came with.
    pub plan: Fingerprint,
    pub name: String,
    pub command: Option<CommandTemplate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calendar: Option<Calendar>,
}

impl Template {
    pub fn read(store: &mut Lookup<'_, '_>, arrangement: Seq) -> Result<std::sync::Arc<Self>> {
        store
            .row_of(arrangement, &TEMPLATE, &ONLY_ROW)?
            .ok_or_else(|| Error::damaged("an arrangement's command is missing"))
    }

    pub fn command_of_run(&self, ids: CommandRef, is_automatic: bool) -> Result<NewCommand> {
        let CommandTemplate {
            task_id: _,
            runtime,
            input,
            title,
            labels,
            secrets,
            not_before,
            priority,
            timeout_ms,
            retry,
            idempotent,
            automatic,
        } = self.command.clone().ok_or_else(|| Error::damaged("an arrangement's command is missing"))?;
        let automatic = automatic || is_automatic;
        let (title, secrets) = (title.or_else(|| Some(self.name.clone())), secrets.unwrap_or_default());
        let plain = NewCommand::new(ids.task_id, ids.command_id, runtime, input);
        Ok(NewCommand {
            title,
            labels,
            secrets,
            not_before,
            priority,
            timeout_ms,
            retry,
            idempotent,
            automatic,
            ..plain
        })
    }
}

impl Kind for ArrangementMachine {
    // A new command comes with its caller's authority, and whatever starts a run checks the caller's own grant.
    const EVENTS_ARE_DATA: bool = true;
    const TIMER_NEEDS_FULL_HOST: bool = true;

    fn perform(effect: Effect, scope: &mut Scope<'_, '_>) -> Result<()> {
        match effect {
            Effect::KeepCommand(definition) => keep_command(scope, &definition)?,
            Effect::DropCommand => scope.remove(&TEMPLATE, &ONLY_ROW),
            Effect::CheckGrant { plan, is_trusted } => check_grant(&mut scope.on_behalf(is_trusted), &plan)?,
            Effect::Offer(occasion) => offer(scope, &occasion)?,
            Effect::Record { place, run } => scope.put(&HISTORY, &Term::Number(place), run),
            Effect::Launch(run) => scope.send::<RunMachine>(run, &RunEvent::Launch)?,
            Effect::Skip(run, reason) => scope.send::<RunMachine>(run, &RunEvent::Skip(reason))?,
            Effect::SkipFor { run, earlier } => {
                let earlier = stored::<RunMachine>(&mut scope.lookup(), earlier)?;
                let reason = Failure::new("overlap", format!("the run {} had not finished", earlier.id()));
                scope.send::<RunMachine>(run, &RunEvent::Skip(reason))?;
            }
            Effect::Withdraw(run, reason) => scope.send::<RunMachine>(run, &RunEvent::Withdraw(reason))?,
            Effect::Stop(run) => scope.send::<RunMachine>(run, &RunEvent::Stop)?,
        }
        Ok(())
    }

    fn diagram() -> Diagram {
        diagram::<Self>()
    }
}

fn check_grant(caller: &mut Scope<'_, '_>, plan: &Plan) -> Result<()> {
    match (&plan.runtime, &plan.role) {
        (Some(runtime), _) => caller.check_runtime(runtime),
        (None, role) => role.iter().try_for_each(|role| (delegate(caller)?.check)(caller, role, calendar_duty(plan))),
    }
}

fn calendar_duty(plan: &Plan) -> Duty {
    if plan.is_review { Duty::Review } else { Duty::Event }
}

fn keep_command(scope: &mut Scope<'_, '_>, Definition { plan, command, calendar, .. }: &Definition) -> Result<()> {
    let mut template = Template {
        plan: plan.fingerprint,
        name: plan.name.clone(),
        command: command.clone(),
        calendar: calendar.clone(),
    };
    let ids = CommandRef::new(plan.task_id.clone().unwrap_or_else(|| "arrangement-run:check".into()), "run");
    let sample = command.is_some().then(|| template.command_of_run(ids, false)).transpose()?;
    match (&plan.role, sample) {
        (Some(role), Some(sample)) => (delegate(scope)?.check)(scope, role, Duty::Command(sample.into()))?,
        (Some(role), None) => (delegate(scope)?.check)(scope, role, calendar_duty(plan))?,
        (None, Some(sample)) => scope.check_command(sample).map_err(|mut error| {
            error.message = format!("command: {}", error.message);
            error
        })?,
        (None, None) => {}
    }
    let earlier = scope.lookup().row(&TEMPLATE, &ONLY_ROW)?;
    if let Some((command, earlier)) = template.command.as_mut().zip(earlier.as_ref().and_then(|it| it.command.as_ref()))
    {
        keep_secrets(command, earlier)?;
    }
    scope.put(&TEMPLATE, &ONLY_ROW, template);
    Ok(())
}

fn keep_secrets(command: &mut CommandTemplate, earlier: &CommandTemplate) -> Result<()> {
    if command.secrets.is_some() || earlier.secrets.as_ref().is_none_or(|secrets| secrets.0.is_empty()) {
        return Ok(());
    }
    // Pointing the command at something else would be a way to read them.
    let work = |command: &CommandTemplate| Fingerprint::of(&command.runtime, &command.input).ok();
    if work(command) != work(earlier) {
        let message = "command has another runtime or input, so it needs its secrets again, or {} for none";
        return Err(Error::bad_request(message));
    }
    command.secrets.clone_from(&earlier.secrets);
    Ok(())
}

fn offer(scope: &mut Scope<'_, '_>, occasion: &Occasion) -> Result<()> {
    let own = scope.machine();
    let arrangement = stored::<ArrangementMachine>(&mut scope.lookup(), own)?;
    let Some(id) = unspent_id(&mut scope.lookup(), &arrangement.id, occasion)? else { return Ok(()) };
    let plan = arrangement.plan()?;
    let identity = Identity { name: id.clone(), fingerprint: plan.fingerprint };
    let run = RunMachine::new(id, own, &arrangement, occasion);
    let run = scope.start(Some(&identity), run, &RunEvent::Begin)?.seq;
    scope.send::<ArrangementMachine>(own, &Event::Admit { run, admission: occasion.admission })
}

/// A run is named after its occasion, so that none runs twice: not by a backfill, a repeated request, or an
/// arrangement that is made again. A slot whose runs all ended before anything began may have another.
fn unspent_id(store: &mut Lookup<'_, '_>, arrangement: &str, occasion: &Occasion) -> Result<Option<SmolStr>> {
    let mut earlier_runs = 0;
    loop {
        let id = run_id(arrangement, occasion, earlier_runs);
        let earlier = match store.find::<RunMachine>(&id) {
            Err(error) if error.code == ErrorCode::NotFound => return Ok(Some(id)),
            found => stored::<RunMachine>(store, found?)?,
        };
        if occasion.trigger == Trigger::Manual || !earlier.came_to_nothing() {
            return Ok(None);
        }
        earlier_runs += 1;
    }
}

/// A machine that another refers to.
pub fn stored<M: Machine>(store: &mut Lookup<'_, '_>, seq: Seq) -> Result<M> {
    store.machine(seq)?.ok_or_else(|| Error::damaged(format!("the {} {seq} is missing", M::KIND)))
}
