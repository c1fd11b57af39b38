//! Whom each kind of work acts as, what it is told that it is for, and which memories it has.

use std::borrow::Cow;

use quittance_engine::{Result, Seq, Timestamp};
use quittance_workflows::arrangement::delegation::DueRun;
use serde::{Deserialize, Serialize};

use super::{Work, WorkKind};
use crate::{
    arrangements,
    memory::{self, MemoryScope},
    projects::{self, GroupRef, Scrutiny},
    records::Records,
    settings::{Settings, StandIn},
};

const CONVERSATION_DUTY: &str = "This is your conversation with them. Look at the work that exists with read_work, and \
    hand anything long to create_task or continue_task with all that it needs to know. Results come back here; report \
    only what they show. Settings change only through propose_profile, and only once your owner confirms. Find what \
    could be connected with connect_source and list_projects, and never make up what you cannot read.";
const WORK_DUTY: &str = "This is one piece of work. Your last message goes to your owner, so end with what you did or \
    found, and with anything that is uncertain. read_work gives its events in full.";
const REVIEW_DUTY: &str = "This is their weekly review. Read the week with list_tasks and read_task, following each cursor \
    to its end, and do nothing else. An earlier review is no evidence. Your last message goes to your owner: say what \
    was done, what is open, and what you could not find out.";
const COORDINATOR_DUTY: &str = "Here you lead a group of one of their projects, and this is your private conversation \
    with them about it. read_project gives its Issues. You change nothing there: they publish what they choose.";

/// What binds some work, besides its stand-in. Field names are part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Remit {
    Review { run: Seq, until: Timestamp },
    Group(GroupRef),
}

impl WorkKind {
    /// Its name in lists.
    pub fn name(self) -> &'static str {
        match self {
            Self::Conversation => "conversation",
            Self::Outside => "outside",
            Self::Delegated => "delegated",
            Self::Scheduled => "scheduled",
            Self::Review => "review",
            Self::Coordinator => "coordinator",
        }
    }

    /// Whether the owner talks in it. Such work never finishes, and reports to nobody.
    pub(crate) fn is_a_chat(self) -> bool {
        matches!(self, Self::Conversation | Self::Coordinator)
    }

    pub(super) fn duty(self) -> &'static str {
        match self {
            Self::Conversation => CONVERSATION_DUTY,
            Self::Outside | Self::Delegated | Self::Scheduled => WORK_DUTY,
            Self::Review => REVIEW_DUTY,
            Self::Coordinator => COORDINATOR_DUTY,
        }
    }
}

impl Work {
    pub(crate) fn reviewing(run: &DueRun, now: Timestamp) -> Self {
        let remit = Some(Remit::Review { run: run.seq, until: run.scheduled_for });
        Self { remit, ..Self::new(run.role.clone(), WorkKind::Review, "Weekly review".into(), now) }
    }

    /// It is no stand-in's, so its role is one that none can have.
    pub(crate) fn coordinating(group: GroupRef, now: Timestamp) -> Self {
        let title = format!("Conversation with the leader of {} in {}", group.group_id, group.project_id);
        Self { remit: Some(Remit::Group(group)), ..Self::new("".into(), WorkKind::Coordinator, title, now) }
    }

    pub(crate) fn coordinated(&self) -> Option<&GroupRef> {
        if let Some(Remit::Group(group)) = &self.remit { Some(group) } else { None }
    }

    pub(crate) fn reviewed_until(&self) -> Option<Timestamp> {
        if let Some(Remit::Review { until, .. }) = self.remit { Some(until) } else { None }
    }

    /// Its stand-in, or its group's leader, as configured now.
    pub(crate) fn agent<'s>(&self, settings: &'s Settings, records: &mut impl Records) -> Result<Cow<'s, StandIn>> {
        match self.coordinated() {
            Some(group) => group.leader(records).map(Cow::Owned),
            None => settings.stand_in(&self.role).map(Cow::Borrowed),
        }
    }

    /// Why it may neither launch anything nor use its tools now, whoever asks.
    pub(crate) fn lost_authority(
        &self,
        settings: &Settings,
        records: &mut impl Records,
    ) -> Result<Option<&'static str>> {
        match (self.agent(settings, records), &self.remit) {
            (Err(error), _) if error.store_error().is_some() => Err(error),
            (Err(_), Some(Remit::Group(_))) => {
                Ok(Some("the user has no access to the project, or its group has no leader"))
            }
            (Err(_), _) => Ok(Some("its stand-in has been removed")),
            (Ok(_), &Some(Remit::Review { run, .. })) => {
                Ok(arrangements::objection(records, run)?.map(|_| "its arrangement was changed, paused or deleted"))
            }
            (Ok(_), _) => match self.assignment {
                Some(event) => projects::objection(records, event, Scrutiny::Standing),
                None => projects::lacks_permission(records, &self.group.sources),
            },
        }
    }

    /// Whether it must ask before acting, if it reads outside text.
    pub(super) fn asks_first(&self, agent: &StandIn) -> Option<bool> {
        match self.kind {
            WorkKind::Review | WorkKind::Coordinator => Some(true),
            _ => {
                self.has_outside_text().then(|| self.group.asks_first || agent.asks_before_acting(&self.group.sources))
            }
        }
    }

    fn has_outside_text(&self) -> bool {
        self.kind == WorkKind::Outside || !self.group.sources.is_empty()
    }

    /// From the widest to its own.
    pub(crate) fn memory_scopes(&self, settings: &Settings) -> Vec<MemoryScope> {
        match (self.remit.clone(), settings.stand_in(&self.role)) {
            (Some(Remit::Group(GroupRef { project_id, group_id })), _) => {
                vec![MemoryScope::Coordinator { project_id, group_id }]
            }
            (Some(Remit::Review { .. }), _) | (None, Err(_)) => Vec::new(),
            (None, Ok(stand_in)) if self.has_outside_text() => memory::of_sources(stand_in, &self.group.sources),
            (None, Ok(stand_in)) => memory::of_stand_in(stand_in),
        }
    }
}
