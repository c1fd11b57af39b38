//! `quittance pause`, `resume`, `paused` and `force-start`

use quittance::{
    CommandState, Receipt,
    read::Pauses,
    request::{ListPauses, RunnerRef, TaskRef},
    rpc::methods,
};

use crate::{
    args::{Common, Target},
    failure::Result,
    hosting::Session,
    show::find,
    terminal::{notice, print, print_json, shell_word, table},
};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Args {
    /// A task
    #[arg(long)]
    task: Option<String>,
    /// A runner, for every user: process, codex or worker:NAME
    #[arg(long, value_name = "RUNTIME")]
    runner: Option<String>,
}

pub async fn pause(session: &mut Session, args: Args, pause: bool, common: &Common) -> Result<()> {
    let undo = if let Some(task) = &args.task {
        let request = TaskRef { task_id: task.as_str().into() };
        let shown = match pause {
            true => session.call::<methods::PauseTask>(&request).await?,
            false => session.call::<methods::ResumeTask>(&request).await?,
        };
        if common.json {
            return print_json(&shown);
        }
        resume_line("task", task, common)
    } else {
        let runner = args.runner.unwrap_or_default();
        let request = RunnerRef { runtime: runner.as_str().into() };
        let shown = match pause {
            true => session.call::<methods::PauseRunner>(&request).await?,
            false => session.call::<methods::ResumeRunner>(&request).await?,
        };
        if common.json {
            return print_json(&shown);
        }
        resume_line("runner", &runner, common)
    };
    if pause {
        return print(&format!("Paused. What is running goes on, and the rest waits for:\n  {undo}\n"));
    }
    if session.is_own_host() {
        notice("no server is up, so what is queued waits for `quittance serve`, or for its own `quittance run`");
    }
    print("Resumed.\n")
}

pub async fn paused(session: &mut Session, common: &Common) -> Result<()> {
    let mut all = session.call::<methods::ListPauses>(&ListPauses::default()).await?;
    while let Some(cursor) = all.next_cursor.take() {
        let page = session.call::<methods::ListPauses>(&ListPauses { cursor: Some(cursor), limit: None }).await?;
        all.items.extend(page.items);
        all.next_cursor = page.next_cursor;
    }
    if common.json {
        return print_json(&all);
    }
    if all.runtimes.is_empty() && all.items.is_empty() {
        return print("Nothing is paused.\n");
    }
    let rows = names(&all).map(|(sort, name)| [sort.into(), name.into()]);
    print(&table([["PAUSED", "NAME"].map(String::from)].into_iter().chain(rows)))
}

/// The sort and the name of each.
pub fn names(pauses: &Pauses) -> impl Iterator<Item = (&'static str, &str)> {
    let runners = pauses.runtimes.iter().map(|runtime| ("runner", runtime.as_str()));
    runners.chain(pauses.items.iter().map(|task| ("task", task.task_id.as_str())))
}

pub async fn force_start(session: &mut Session, target: Target, common: &Common) -> Result<()> {
    let before = find(session, target.command()).await?;
    let receipt = session.call::<methods::ForceStart>(&before.command()).await?;
    if common.json {
        return print_json(&receipt);
    }
    print(&match (before.state, receipt.state) {
        (CommandState::Queued, CommandState::Dispatching | CommandState::Started) => "Launched.\n".into(),
        (_, state) => format!("It was not launched, because it is {state}.\n"),
    })
}

/// How to end the pauses that hold a command, if any do.
pub async fn way_out(session: &mut Session, receipt: &Receipt, common: &Common) -> Result<Option<String>> {
    let task = session.call::<methods::GetTask>(&TaskRef { task_id: receipt.task_id.clone() }).await?;
    let runners = session.call::<methods::ListPauses>(&ListPauses { cursor: None, limit: Some(1) }).await?.runtimes;
    let pauses = [
        task.paused.then_some(("task", receipt.task_id.as_str())),
        runners.contains(&receipt.runtime).then_some(("runner", receipt.runtime.as_str())),
    ];
    let advice =
        |(sort, name)| format!("Its {sort} is paused. To let it go on:\n  {}\n", resume_line(sort, name, common));
    Ok(Some(pauses.into_iter().flatten().map(advice).collect::<String>()).filter(|advice| !advice.is_empty()))
}

pub fn resume_line(sort: &str, name: &str, common: &Common) -> String {
    common.suggest_for(&format!("resume --{sort}={}", shell_word(name)), common.user)
}
