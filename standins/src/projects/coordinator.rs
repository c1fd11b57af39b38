//! A user's private conversation with the leader of one group of a project.

use quittance_engine::{
    Caller, Error, Fingerprint, Identity, Result, decide::Transact, limits::check_id, machines::SmolStr, read,
};

use super::{Leader, shelf};
use crate::{
    Desk,
    once::{fingerprint, identity, once_if},
    records::Records,
    settings::StandIn,
    tools::denied,
    work::{self, Started, Work, WorkSummary},
};

crate::messages! {
    /// Names one group of a project.
    pub struct GroupRef {
        /// The project.
        pub project_id: SmolStr,
        /// The group.
        pub group_id: SmolStr,
    }

    /// A message to a group's leader.
    pub struct TellLeader {
        /// The project.
        pub project_id: SmolStr,
        /// The group.
        pub group_id: SmolStr,
        /// What the user says.
        pub message: String,
        /// Makes the request safe to repeat.
        pub request_id: Option<String>,
    }
}

impl Leader {
    /// It is none of the user's, so it has no connections and shares nothing with those.
    pub(super) fn as_stand_in(&self) -> StandIn {
        let Self { name, instructions, execution, unconfined } = self.clone();
        let blank = StandIn::new("leader", execution.runtime.clone());
        StandIn { name, instructions, execution, unconfined, ..blank }
    }
}

impl GroupRef {
    /// Its leader as that is configured now, if the user may talk to one.
    pub(crate) fn leader(&self, records: &mut impl Records) -> Result<StandIn> {
        check_id("groupId", &self.group_id)?;
        let project = &shelf::readable(records, &self.project_id)?.project;
        if project.archived {
            return Err(denied("the project is archived"));
        }
        let group = project.groups.iter().find(|group| group.id == self.group_id);
        let group = group.ok_or_else(|| Error::not_found(format_args!("group {:?} in that project", self.group_id)))?;
        let led_by_a_person = || Error::bad_request("a person leads that group; write to them in the project's Issue");
        group.leader.as_ref().map(Leader::as_stand_in).ok_or_else(led_by_a_person)
    }

    /// It is longer than any stand-in's id, which names that one's conversation.
    fn name(&self) -> Result<SmolStr> {
        Ok(format!("coordinator {}", fingerprint(self)?).into())
    }

    /// The conversation, unless nothing has been said in it yet.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<Option<WorkSummary>> {
        shelf::readable(&mut records, &self.project_id)?;
        check_id("groupId", &self.group_id)?;
        records.named::<Work>(&self.name()?)?.map(|seq| Ok(records.stored::<Work>(seq)?.shown(seq))).transpose()
    }
}

impl TellLeader {
    /// The same request from `caller`, as the core takes it.
    pub fn transaction(self, caller: &Caller) -> Result<Transact<Started>> {
        let (request, identity) = (work::said(caller, &self.message)?, identity(self.request_id.as_deref(), &self)?);
        let group = GroupRef { project_id: self.project_id, group_id: self.group_id };
        let work = Transact::new::<Desk>(move |desk| {
            once_if(desk, identity, |desk| {
                group.leader(desk)?;
                let name = Identity { name: group.name()?, fingerprint: Fingerprint::NONE };
                let conversation = Work::coordinating(group, desk.lookup().now());
                let seq = desk.create(Some(&name), conversation)?.seq;
                work::begin_turn(desk, seq, request)
            })
        });
        Ok(work.weighing(self.message.len()))
    }
}
