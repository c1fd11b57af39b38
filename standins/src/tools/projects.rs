//! `list_projects` and `read_project`.

use quittance_engine::{Error, Result, machines::SmolStr, read};

use super::{Actor, NOTICE, Post, Query, Tool, denied};
use crate::{
    projects::{self, Issue, ProjectView},
    prompt,
    settings::PRIMARY,
    work::WorkKind,
};

const ITEMS_A_PAGE: usize = 50;
const PREVIEW_BYTES: usize = 300;

crate::messages! {
    pub struct ListProjects {
        /// The nextCursor of the page before.
        cursor: Option<String>,
    }

    pub struct Projects {
        notice: SmolStr,
        untrusted: Vec<ProjectView>,
        next_cursor: Option<String>,
    }

    pub struct ReadProject {
        /// One Issue to read in full.
        issue_id: Option<SmolStr>,
        /// The nextCursor of the page before.
        cursor: Option<String>,
    }

    pub struct Issues {
        notice: SmolStr,
        untrusted: Vec<Issue>,
        next_cursor: Option<String>,
    }
}

impl Tool for ListProjects {
    const NAME: &'static str = "list_projects";
    const DESCRIPTION: &'static str = "Lists your owner's projects, and who covers each. To cover one, propose a connection \
        whose providerId and kind are \"project\", and whose id is the project's, or \"*\" for all.";
    type Output = Projects;

    fn is_offered(actor: &Actor) -> bool {
        actor.is_conversation()
    }
}

impl Tool for ReadProject {
    const NAME: &'static str = "read_project";
    const DESCRIPTION: &'static str = "Lists your project's Issues with the beginning of each, or gives one in full.";
    type Output = Issues;

    fn is_offered(actor: &Actor) -> bool {
        actor.is(WorkKind::Coordinator)
    }
}

impl Query for ListProjects {
    fn read(self, records: &read::Records<'_>, actor: &Actor) -> Result<Projects> {
        let mut page = projects::ListProjects { cursor: self.cursor, limit: Some(ITEMS_A_PAGE) }.read(records)?;
        for project in &mut page.items {
            project.stand_ins.retain(|covering| actor.role == PRIMARY || covering.role_id == actor.role);
        }
        Ok(Projects { notice: NOTICE.into(), untrusted: page.items, next_cursor: page.next_cursor })
    }
}

impl Query for ReadProject {
    fn read(self, mut records: &read::Records<'_>, actor: &Actor) -> Result<Issues> {
        let group = if let Post::Work(_, work) = &actor.post { work.coordinated() } else { None };
        let project = group.map_or(Ok(None), |group| projects::find(&mut records, &group.project_id))?;
        let project = project.ok_or_else(|| denied("this command has no project"))?;
        if let Some(id) = self.issue_id {
            let issue = projects::find_issue(&mut records, &project, &id)?.filter(|issue| !issue.deleted);
            let issue = issue.ok_or_else(|| Error::not_found(format_args!("Issue \"{id:.256}\"")))?;
            return Ok(Issues { notice: NOTICE.into(), untrusted: vec![Issue::clone(&issue)], next_cursor: None });
        }
        let mut page = projects::issues(records, &project, self.cursor.as_deref(), ITEMS_A_PAGE)?;
        page.items.iter_mut().for_each(|issue| issue.text = prompt::beginning(&issue.text, PREVIEW_BYTES).into());
        Ok(Issues { notice: NOTICE.into(), untrusted: page.items, next_cursor: page.next_cursor })
    }
}
