//! `quittance schedule show`

use std::num::NonZeroUsize;

use quittance::{
    CommandState, ProcessInput, ProcessRunner, Timestamp,
    arrangement::protocol::{
        Automation, CommandTemplate, HoldReason, ListRuns, Preview, Run, RunStatus, Schedule, Trigger,
    },
    limits::PAGE_ITEMS,
    rpc::methods,
};
use serde::{Deserialize, Serialize};

use super::{
    clock::{length, local, upcoming},
    get, warn_if_unserved,
};
use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    show::way_out,
    terminal::{name_of, plain, print, print_json, shell_word, table},
};

const LATER_TIMES: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// The schedule's name
    name: String,
    /// The most past runs to show
    #[arg(long, value_name = "N", default_value = "10")]
    runs: NonZeroUsize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    automation: Automation,
    next_times: Vec<Timestamp>,
    runs: Vec<Run>,
}

pub async fn show(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    let automation = get(session, &args.name).await?;
    let request =
        ListRuns { automation_id: args.name.into(), cursor: None, limit: Some(PAGE_ITEMS.min(args.runs.get())) };
    let runs = session.call::<methods::ListRuns>(&request).await?.items;
    let next_times = next_times(session, &automation).await?;
    if common.json {
        return print_json(&Shown { automation, next_times, runs });
    }
    print(&table(details(&automation, &next_times)))?;
    let mut rows = vec![["SCHEDULED FOR", "STATUS", "NOTE"].map(String::from)];
    for run in &runs {
        rows.push([local(run.scheduled_for), name_of(&run.status), note(session, run).await?]);
    }
    print(&if runs.is_empty() { "\nIt has not run yet.\n".into() } else { format!("\n{}", table(rows)) })?;
    let in_the_way = automation.held.as_ref().filter(|hold| hold.reason == HoldReason::UnknownOutcome);
    let unknown = in_the_way.and_then(|hold| hold.run.as_ref()).into_iter().chain(&runs);
    if let Some(run) = unknown.into_iter().find(|run| run.state == CommandState::RecoveryRequired.name()) {
        let receipt = session.call::<methods::GetCommand>(&run.command().into()).await?;
        print(&format!("\nThe outcome of {} is unknown.\n{}\n", plain(&run.id), way_out(&receipt, common)))?;
    } else if let Some(run) = runs.iter().find(|run| run.submitted) {
        print(&format!("\nFor the last run's output:\n  {}\n", common.suggest("show", &run.command())))?;
    }
    warn_if_unserved(common)
}

/// One line on what is to come.
pub fn summary(automation: &Automation) -> String {
    let next = automation
        .next_run_at
        .map_or(format!("It is {}", standing(automation)), |at| format!("Next: {}", upcoming(at)));
    plain(&format!("{}: {}. {next}.", automation.id, in_words(automation))) + "\n"
}

pub fn standing(automation: &Automation) -> &'static str {
    match (automation.enabled, &automation.held, automation.next_run_at) {
        (Some(false), ..) => "paused",
        (_, Some(_), _) => "held",
        (_, _, None) => "spent",
        _ => "active",
    }
}

pub fn terse_schedule(automation: &Automation) -> String {
    match &automation.schedule {
        Schedule::Cron { expression } => format!("{expression} ({})", automation.timezone.as_deref().unwrap_or("UTC")),
        Schedule::Interval { .. } => automation.description.to_lowercase(),
        Schedule::OneTime { .. } => "once".into(),
    }
}

fn in_words(automation: &Automation) -> String {
    match automation.schedule {
        Schedule::Cron { .. } => {
            format!("{}, in {}", automation.description, automation.timezone.as_deref().unwrap_or("UTC"))
        }
        Schedule::Interval { .. } => automation.description.clone(),
        Schedule::OneTime { execute_at } => format!("Once, on {}", local(execute_at)),
    }
}

async fn next_times(session: &mut Session, automation: &Automation) -> Result<Vec<Timestamp>> {
    let is_unreadable = automation.held.as_ref().is_some_and(|hold| hold.reason == HoldReason::Unreadable);
    let Some(next) = automation.next_run_at.filter(|_| !is_unreadable) else { return Ok(Vec::new()) };
    let (schedule, timezone) = (automation.schedule.clone(), automation.timezone.clone());
    let request = Preview { schedule, timezone, after: Some(next), count: Some(LATER_TIMES) };
    Ok([next].into_iter().chain(session.call::<methods::PreviewSchedule>(&request).await?.times).collect())
}

fn details(automation: &Automation, next_times: &[Timestamp]) -> Vec<[String; 2]> {
    let mut rows = vec![("name", automation.id.to_string())];
    rows.extend((automation.name != automation.id).then(|| ("title", automation.name.clone())));
    let why = automation.held.as_ref().map_or(String::new(), |hold| format!(": {}", hold.message));
    rows.extend([("state", format!("{}{why}", standing(automation))), ("schedule", in_words(automation))]);
    if let Schedule::Cron { expression } = &automation.schedule {
        rows.push(("cron", expression.clone()));
    }
    rows.extend(automation.role_id.as_ref().map(|role| ("stand-in", role.to_string())));
    rows.extend(
        automation.calendar.as_ref().map(|calendar| {
            ("calendar", calendar.template.map_or(calendar.text.clone(), |template| name_of(&template)))
        }),
    );
    rows.extend(automation.command.iter().flat_map(what_it_runs));
    let window = automation.catch_up_window_ms.map_or(String::new(), |ms| format!(", within {}", length(ms)));
    rows.extend([("overlap", name_of(&automation.overlap)), ("catch up", name_of(&automation.catch_up) + &window)]);
    rows.extend(automation.jitter_ms.map(|ms| ("jitter", length(ms))));
    rows.extend(automation.command.as_ref().and_then(|command| command.timeout_ms).map(|ms| ("timeout", length(ms))));
    rows.extend(automation.hold_on_unknown.then(|| ("on unknown", "hold".into())));
    rows.extend(automation.pause_on_failure.then(|| ("on failure", "pause".into())));
    rows.extend(next_times.iter().enumerate().map(|(place, at)| (if place == 0 { "next" } else { "" }, upcoming(*at))));
    rows.into_iter().map(|(label, value)| [label.into(), value]).collect()
}

fn what_it_runs(command: &CommandTemplate) -> Vec<(&'static str, String)> {
    #[derive(Deserialize)]
    struct Request {
        prompt: String,
    }

    let program = command.input.decode::<ProcessInput>().ok().filter(|program| !program.argv.is_empty());
    match program.filter(|_| command.runtime.as_str() == ProcessRunner::RUNTIME) {
        Some(program) => {
            let words = program.argv.iter().map(|word| shell_word(word)).collect::<Vec<_>>();
            [("command", words.join(" "))].into_iter().chain(program.cwd.map(|cwd| ("directory", cwd))).collect()
        }
        None => {
            let prompt = command.input.decode().ok().map(|Request { prompt }| ("prompt", prompt));
            [("runtime", command.runtime.to_string())].into_iter().chain(prompt).collect()
        }
    }
}

/// What a run that has no command yet waits for.
pub fn awaited(run: &Run) -> &'static str {
    if run.is_due() { "its stand-in" } else { "an earlier run" }
}

/// What is out of the ordinary about a run.
async fn note(session: &mut Session, run: &Run) -> Result<String> {
    let origin = match (run.trigger, run.missed_since) {
        (_, Some(since)) => Some(format!("missed since {}", local(since))),
        (Trigger::CatchUp, _) => Some("late".into()),
        (Trigger::Manual, _) => Some("by hand".into()),
        (Trigger::Backfill, _) => Some("backfill".into()),
        (Trigger::Schedule, _) => None,
    };
    let why = match (&run.reason, run.status) {
        (Some(reason), _) => Some(reason.message.clone()),
        (None, RunStatus::Succeeded | RunStatus::Running) => None,
        (None, _) if !run.submitted => Some(format!("waits for {}", awaited(run))),
        (None, _) => {
            let receipt = session.call::<methods::GetCommand>(&run.command().into()).await?;
            Some(receipt.error.clone().map_or_else(|| crate::list::standing(&receipt), |error| error.message))
        }
    };
    Ok(origin.into_iter().chain(why).collect::<Vec<_>>().join("; "))
}
