//! The calls on arrangements. Each method of `runtime.automations.*` is one of these.

use quittance_engine::{
    Engine, Error, Result,
    limits::{PAGE_ITEMS, check_size},
    read::Page,
    wall_clock,
};

use super::{
    protocol::{
        Automation, AutomationRef, Backfill, Backfilled, DeleteAutomation, Deleted, ListAutomations, ListRuns, Preview,
        Run, RunNow, Times, Toggle, Trigger,
    },
    requests::checked_timing,
    view::View,
};

const PREVIEWED_BY_DEFAULT: usize = 5;

/// Stores a new automation. The same id and definition again return it and change nothing.
///
/// ```
/// use quittance_engine::{Engine, Json};
/// use quittance_workflows::arrangement::{Arrangements, api, protocol::{Automation, CommandTemplate, Schedule}};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let engine = Engine::builder().with(&Arrangements).start(quittance_store::Store::in_memory()?).await?;
/// let command = CommandTemplate::new("worker:digest", Json::null());
/// let stored = api::create(&engine, Automation::new("digest", Schedule::every_seconds(3600), command)).await?;
/// assert!(stored.next_run_at.is_some());
/// # Ok(()) }
/// ```
pub async fn create(engine: &Engine, mut automation: Automation) -> Result<Automation> {
    if automation.id.is_empty() {
        automation.id = format!("{:032x}", rand::random::<u128>()).into();
    }
    let seq = engine.act_on_machine(automation.create()?).await?;
    read(engine, move |view| view.numbered(seq)).await
}

/// Replaces an automation's definition. From then on its commands have this caller's authority.
pub async fn update(engine: &Engine, automation: Automation) -> Result<Automation> {
    let seq = engine.act_on_machine(automation.update()?).await?;
    read(engine, move |view| view.numbered(seq)).await
}

/// One automation.
pub async fn get(engine: &Engine, AutomationRef { automation_id }: AutomationRef) -> Result<Automation> {
    read(engine, move |view| view.automation(&automation_id)).await
}

/// A page of automations, newest first.
pub async fn list(engine: &Engine, request: ListAutomations) -> Result<Page<Automation>> {
    read(engine, move |view| view.automations(request)).await
}

/// Pauses an automation, which cancels the runs that have not begun, or resumes it from its next slot.
pub async fn toggle(engine: &Engine, request: Toggle) -> Result<Automation> {
    let seq = engine.act_on_machine(request.action(engine.caller())?).await?;
    read(engine, move |view| view.numbered(seq)).await
}

/// Deletes an automation and its secrets, and cancels the runs that have not begun.
pub async fn delete(engine: &Engine, request: DeleteAutomation) -> Result<Deleted> {
    let seq = engine.act_on_machine(request.action()?).await?;
    read(engine, move |view| view.remains(seq)).await
}

/// Makes a run outside the schedule, once for each request id.
pub async fn run_now(engine: &Engine, request: RunNow) -> Result<Run> {
    engine.act_on_machine(request.clone().action(engine.caller())?).await?;
    read(engine, move |view| view.manual_run(&request.automation_id, &request.request_id)).await
}

/// Makes a run for each past slot of a range that has not run. They go one at a time, unless overlap is allowed.
pub async fn backfill(engine: &Engine, request: Backfill) -> Result<Backfilled> {
    engine.act_on_machine(request.clone().action(engine.caller())?).await?;
    let mut runs =
        runs(engine, ListRuns { automation_id: request.automation_id, cursor: None, limit: None }).await?.items;
    runs.retain(|run| run.trigger == Trigger::Backfill && (request.from..=request.to).contains(&run.scheduled_for));
    runs.reverse();
    Ok(Backfilled { runs })
}

/// A page of an automation's runs, newest first.
pub async fn runs(engine: &Engine, request: ListRuns) -> Result<Page<Run>> {
    read(engine, move |view| view.runs(request)).await
}

/// When a schedule would run. It stores nothing.
pub fn preview(Preview { schedule, timezone, after, count }: Preview) -> Result<Times> {
    let count = count.unwrap_or(PREVIEWED_BY_DEFAULT);
    if count == 0 {
        return Err(Error::bad_request(format!("count is 0; it takes 1 to {PAGE_ITEMS}")));
    }
    check_size("count", count, PAGE_ITEMS, "times")?;
    let (timing, after) = (checked_timing(schedule, timezone.as_deref())?, after.unwrap_or_else(wall_clock));
    let times = timing.timetable(after)?.slots_after(after).take(count).collect();
    Ok(Times { times, description: timing.describe() })
}

async fn read<T: Send + 'static>(
    engine: &Engine,
    read: impl FnOnce(View<'_>) -> Result<T> + Send + 'static,
) -> Result<T> {
    engine.read(move |reader, owner| read(View { reader, owner, now: wall_clock() })).await
}
