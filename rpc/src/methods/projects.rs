//! The methods of projects and their assignments.

use quittance_engine::{Engine, Receipt, Result, read::Page};
use quittance_standins::{api, intake, projects, work};

use super::{Method, Visitor};

methods! {
    /// Stores a user's view of a project. It is for the host.
    SaveProject = "runtime.projects.save", |engine, request: projects::SaveProject| -> projects::ProjectView {
        api::save_project(&engine, request).await
    }
    /// Stores a page of a project's Issues, and takes in their assignments. It is for the host.
    PushIssues = "runtime.projects.issues.push", |engine, request: projects::PushIssues| -> intake::Intake {
        api::push_issues(&engine, request).await
    }
    /// Lists the projects that a user may read.
    ListProjects = "runtime.projects.list", |engine, request: projects::ListProjects| -> Page<projects::ProjectView> {
        api::projects(&engine, request).await
    }
    /// Gives one project, with the stand-ins that cover it.
    GetProject = "runtime.projects.get", |engine, request: projects::ProjectRef| -> projects::ProjectView {
        api::project(&engine, request).await
    }
    /// Enables a stand-in, and connects it to a project.
    EnableProject = "runtime.projects.enable", |engine, request: projects::SwitchProject| -> projects::ProjectView {
        api::enable_project(&engine, request).await
    }
    /// Disconnects stand-ins from a project.
    DisableProject = "runtime.projects.disable", |engine, request: projects::SwitchProject| -> projects::ProjectView {
        api::disable_project(&engine, request).await
    }
    /// Has a stand-in handle an Issue's assignment, or retries or restores the work that does.
    DelegateIssue = "runtime.stand_in.assignment", |engine, request: projects::DelegateIssue| -> projects::Delegated {
        api::delegate(&engine, request).await
    }
    /// Gives the tasks that handle some assignments.
    FindAssignmentTasks = "runtime.stand_in.assignment_tasks", |engine, request: projects::FindAssignmentTasks| -> projects::AssignmentTasks {
        api::assignment_tasks(&engine, request).await
    }
    /// Gives the leader of a project's group a message.
    TellLeader = "runtime.projects.conversation", |engine, request: projects::TellLeader| -> work::Started {
        api::tell_leader(&engine, request).await
    }
    /// Gives the conversation with a group's leader, or null if nothing has been said in it.
    GetLeaderConversation = "runtime.projects.conversation.get", |engine, request: projects::GroupRef| -> Option<work::WorkSummary> {
        api::leader_conversation(&engine, request).await
    }
    /// Has the project's publisher write the user's text to an Issue, at most once.
    Publish = "runtime.projects.publish", |engine, request: projects::Publish| -> Receipt {
        api::publish(&engine, request).await
    }
}
