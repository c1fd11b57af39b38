//! `quittance schedule pause`, `resume` and `remove`

use quittance::{
    arrangement::protocol::{DeleteAutomation, Run, RunStatus, Toggle},
    rpc::methods,
};

use super::{show::summary, warn_if_unserved};
use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    terminal::{name_of, plain, print, print_json},
};

pub async fn toggle(session: &mut Session, name: String, enabled: bool, common: &Common) -> Result<()> {
    let request = Toggle { automation_id: name.into(), enabled, expected_version: None };
    let toggled = session.call::<methods::ToggleAutomation>(&request).await?;
    if common.json {
        return print_json(&toggled);
    }
    print(&summary(&toggled.automation))?;
    if enabled {
        return warn_if_unserved(common);
    }
    toggled
        .automation
        .last_run
        .iter()
        .filter(|run| run.status == RunStatus::Running)
        .try_for_each(|run| goes_on(run, common))
}

pub async fn remove(session: &mut Session, name: String, common: &Common) -> Result<()> {
    let request = DeleteAutomation { automation_id: name.into(), expected_version: None };
    let deleted = session.call::<methods::DeleteAutomation>(&request).await?;
    if common.json {
        return print_json(&deleted);
    }
    print("Removed.\n")?;
    match deleted.last_run.filter(|_| deleted.unfinished_runs.is_empty()) {
        Some(last) => print(&format!("Its last run, {}: {}.\n", plain(&last.id), name_of(&last.status))),
        None => deleted.unfinished_runs.iter().try_for_each(|run| goes_on(run, common)),
    }
}

fn goes_on(run: &Run, common: &Common) -> Result<()> {
    let (id, cancel) = (plain(&run.id), common.suggest("cancel", &run.command()));
    print(&format!("The run {id} had begun, and is {}. To stop it:\n  {cancel}\n", run.state))
}
