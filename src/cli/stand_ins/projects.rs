//! `quittance project`

use std::path::{Path, PathBuf};

use quittance::{
    limits::{PAGE_ITEMS, RESULT_BYTES},
    machines::SmolStr,
    rpc::methods,
    standins::{
        intake::Intake,
        projects::{
            AssignmentRef, AssignmentTask, DelegateIssue, Delegated, FindAssignmentTasks, Issue, ListProjects,
            Permissions, Project, ProjectRef, ProjectView, Publish, PushIssues, SaveProject, SwitchProject, TellLeader,
        },
        work::Started,
    },
};
use serde::Deserialize;

use super::{
    chat::follow,
    counted, if_not_found,
    next_steps::warn_if_unserved,
    pages::{self, Paging},
    suggest,
};
use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    json_file,
    send::{self, INTERRUPTED, fresh_id},
    terminal::{notice, print, print_json, table},
};

#[derive(clap::Subcommand)]
pub enum Args {
    /// List your projects, and the stand-ins that cover each
    List(Paging),
    /// Store a project and its Issues as their host has them, from JSON: {"project": …, "issues": […]}
    Push {
        /// The file, or - for standard input
        file: PathBuf,
    },
    /// Enable a stand-in, and give it the project's assignments from now on
    Enable(Switch),
    /// Give stand-ins no more of the project's assignments
    Disable(Switch),
    /// Have a stand-in handle an Issue, or retry or restore the work that does
    Delegate {
        #[command(flatten)]
        switch: Switch,
        /// The Issue
        issue: SmolStr,
        /// The assignment that you mean. An Issue that has none is first assigned to you under this id
        #[arg(long, value_name = "ID")]
        assignment: Option<SmolStr>,
        /// Return once it is stored
        #[arg(long)]
        no_wait: bool,
    },
    /// List the tasks that handle an assignment
    Tasks {
        /// The project
        project: SmolStr,
        /// The Issue
        issue: SmolStr,
        /// The assignment
        assignment: SmolStr,
    },
    /// Say something in private to the leader of a group, and print its reply
    Chat {
        /// The project
        project: SmolStr,
        /// The group
        group: SmolStr,
        /// What to say
        message: String,
        /// Return once it is stored
        #[arg(long)]
        no_wait: bool,
    },
    /// Write your text to an Issue, as a comment
    Publish {
        /// The project
        project: SmolStr,
        /// The Issue
        issue: SmolStr,
        /// All that is written
        text: String,
        /// Makes this command line safe to repeat
        #[arg(long, value_name = "ID")]
        request_id: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Switch {
    /// The project
    project: SmolStr,
    /// Which stand-in [default: the first that is connected to the project; for disable, all]
    #[arg(long, value_name = "ID")]
    role: Option<SmolStr>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    project: Project,
    #[serde(default)]
    issues: Vec<Issue>,
}

pub async fn project(session: &mut Session, args: Args, common: &Common) -> Result<u8> {
    let outcome = match args {
        Args::List(paging) => {
            let request = |cursor, limit| ListProjects { cursor, limit };
            let page = paging.fetch::<methods::ListProjects, _>(session, request).await?;
            pages::show(&page, "there are no projects; their host pushes them", rows, common).map(|()| 0)
        }
        Args::Push { file } => push(session, &file, common).await.map(|()| 0),
        Args::Enable(switch) => shown(session.call::<methods::EnableProject>(&switch.into()).await, common),
        Args::Disable(switch) => shown(session.call::<methods::DisableProject>(&switch.into()).await, common),
        Args::Delegate { switch: Switch { project, role }, issue, assignment, no_wait } => {
            let request_id = Some(fresh_id("delegation"));
            let request = DelegateIssue {
                project_id: project,
                issue_id: issue,
                assignment_id: assignment,
                role_id: role,
                request_id,
            };
            delegate(session, &request, no_wait, common).await
        }
        Args::Tasks { project, issue, assignment } => {
            tasks(session, AssignmentRef { project_id: project, issue_id: issue, assignment_id: assignment }, common)
                .await
        }
        Args::Chat { project, group, message, no_wait } => {
            let request =
                TellLeader { project_id: project, group_id: group, message, request_id: Some(fresh_id("message")) };
            follow_leader(session, &request, no_wait, common).await
        }
        Args::Publish { project, issue, text, request_id } => {
            let request_id = request_id.unwrap_or_else(|| fresh_id("comment"));
            publish(session, &Publish { project_id: project, issue_id: issue, text, request_id }, common).await
        }
    };
    outcome.map_err(if_not_found("project list", common))
}

impl From<Switch> for SwitchProject {
    fn from(Switch { project, role }: Switch) -> Self {
        Self { project_id: project, role_id: role }
    }
}

async fn push(session: &mut Session, path: &Path, common: &Common) -> Result<()> {
    let File { project, issues } = json_file::parse(path)?;
    let (project_id, mut total) = (project.id.clone(), Intake::default());
    session.call::<methods::SaveProject>(&SaveProject { project }).await?;
    let largest = issues.iter().map(|issue| issue.title.len() + issue.text.len()).max().unwrap_or(0);
    for page in issues.chunks((RESULT_BYTES / largest.max(1)).clamp(1, PAGE_ITEMS)) {
        let request = PushIssues { project_id: project_id.clone(), issues: page.to_vec() };
        total += session.call::<methods::PushIssues>(&request).await?;
    }
    let text =
        format!("Stored {}, with {}.\n", counted(issues.len(), "Issue"), counted(total.stored, "new assignment"));
    if common.json { print_json(&total) } else { print(&text) }?;
    if total.stored > 0 { warn_if_unserved("no assignment is routed", common) } else { Ok(()) }
}

async fn delegate(session: &mut Session, request: &DelegateIssue, no_wait: bool, common: &Common) -> Result<u8> {
    match session.call::<methods::DelegateIssue>(request).await? {
        Delegated { work_id, task_id, command_id: Some(command_id) } => {
            follow(session, Started { work_id, task_id, command_id }, no_wait, common).await
        }
        earlier if common.json => print_json(&earlier).map(|()| 0),
        Delegated { work_id, .. } => {
            notice(&format!("{work_id} has it already:\n  {}", suggest(common, &format!("work show {work_id}"))));
            Ok(0)
        }
    }
}

async fn tasks(session: &mut Session, assignment: AssignmentRef, common: &Common) -> Result<u8> {
    session.call::<methods::GetProject>(&ProjectRef { project_id: assignment.project_id.clone() }).await?;
    let request = FindAssignmentTasks { assignments: vec![assignment] };
    let items = session.call::<methods::FindAssignmentTasks>(&request).await?.items;
    let rows = |tasks: &[AssignmentTask]| {
        let row = |it: &AssignmentTask| {
            let state = format!("{}{}", it.state, if it.archived { " (archived)" } else { "" });
            [it.work_id.to_string(), state, it.role_id.to_string(), it.task_id.to_string()]
        };
        table([["WORK", "STATE", "STAND-IN", "TASK"].map(String::from)].into_iter().chain(tasks.iter().map(row)))
    };
    let page = quittance::read::Page { items, next_cursor: None };
    pages::show(&page, "no task handles that assignment", rows, common).map(|()| 0)
}

async fn follow_leader(session: &mut Session, request: &TellLeader, no_wait: bool, common: &Common) -> Result<u8> {
    let started = session.call::<methods::TellLeader>(request).await?;
    follow(session, started, no_wait, common).await
}

async fn publish(session: &mut Session, request: &Publish, common: &Common) -> Result<u8> {
    let command = session.call::<methods::Publish>(request).await?.command();
    let Some(receipt) = send::join(session, &command, false, common).await? else { return Ok(INTERRUPTED) };
    if common.json {
        print_json(&receipt)?;
    }
    send::conclude(session, &receipt, common).await
}

fn shown(project: Result<ProjectView>, common: &Common) -> Result<u8> {
    let project = project?;
    if common.json { print_json(&project) } else { print(&rows(&[project])) }.map(|()| 0)
}

fn rows(projects: &[ProjectView]) -> String {
    let row = |it: &ProjectView| {
        let Permissions { read, execute, comment } = it.permissions;
        let may = [("read", read), ("execute", execute), ("comment", comment)].into_iter().filter(|(_, may)| *may);
        let may =
            if it.archived { "archived".into() } else { may.map(|(verb, _)| verb).collect::<Vec<_>>().join(", ") };
        let covering = it.stand_ins.iter().map(|covering| {
            format!("{}{}", covering.role_id, if covering.enabled_after.is_some() { "" } else { " (not enabled)" })
        });
        [
            it.project_id.to_string(),
            it.name.clone(),
            may,
            covering.collect::<Vec<_>>().join(", "),
            it.led_groups.join(", "),
        ]
    };
    let heading = ["PROJECT", "NAME", "YOU MAY", "STAND-INS", "LED GROUPS"].map(String::from);
    table([heading].into_iter().chain(projects.iter().map(row)))
}
