//! Making proposals, and showing them to the owner.

use std::sync::Arc;

use quittance_engine::{
    Answer, CommandId, Error, Failure, Json, NewCommand, Result, Scope, Seq, Shelf, TaskId,
    machines::{Machine, SmolStr},
    read,
    request::CommandRef,
};
use serde::{Deserialize, Serialize};

use super::{Continuation, ContinuationEvent, Phase};
use crate::{
    Id,
    consent::{self, ACCEPT, DECLINE},
    records::{ONLY, Records},
    settings::{self, PRIMARY, Settings},
};

pub(super) const DRAFT: Shelf<Draft> = Shelf::new("draft");
/// Each stand-in has one at most.
const OPEN: Shelf<Vec<Seq>> = Shelf::new("proposals");

const QUESTION: &str = "proposal";

/// Field names are part of the stored format.
#[derive(Serialize, Deserialize)]
pub(super) struct Draft {
    pub settings: Settings,
    changes: String,
}

crate::messages! {
    /// A change of settings that a stand-in has asked for.
    pub struct Proposal {
        /// Its id.
        pub proposal_id: Id,
        /// The stand-in that asked.
        pub role_id: SmolStr,
        /// Its machine's state.
        pub state: SmolStr,
        /// Whether the settings were saved.
        pub saved: bool,
        /// All that would change, in words.
        pub changes: String,
        /// The whole document, as it would be saved.
        pub settings: Option<Settings>,
        /// Whether confirming it goes on with the owner's request.
        pub will_continue_current_request: bool,
        /// Its question's task.
        pub task_id: TaskId,
        /// The command that asks it.
        pub command_id: CommandId,
        /// Why it could not be saved.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub error: Option<Failure>,
    }

    /// Asks for a stand-in's open proposal.
    #[derive(Default)]
    pub struct GetProposal {
        /// The stand-in; the primary by default.
        pub role_id: Option<SmolStr>,
    }

    /// A stand-in's open proposal.
    pub struct OpenProposal {
        /// Null if it has none.
        pub proposal: Option<Proposal>,
    }

    /// The owner's word on a proposal.
    pub struct ResolveProposal {
        /// Which one.
        pub proposal_id: Id,
        /// Whether to save it.
        pub accept: bool,
    }
}

pub(super) fn question_ids(proposal: Seq) -> CommandRef {
    CommandRef::new(format!("stand-in-proposal-{proposal}"), QUESTION)
}

pub(super) fn change_open(desk: &mut Scope<'_, '_>, change: impl FnOnce(&mut Vec<Seq>)) -> Result<()> {
    let mut open = Arc::unwrap_or_clone(desk.desk_row(&OPEN, &ONLY)?);
    change(&mut open);
    desk.put(&OPEN, &ONLY, open);
    Ok(())
}

/// What the owner was shown is no longer what would be saved.
pub fn outdate_proposals(desk: &mut Scope<'_, '_>) -> Result<()> {
    desk.desk_row(&OPEN, &ONLY)?.iter().try_for_each(|&seq| desk.send::<Continuation>(seq, &ContinuationEvent::Outdate))
}

fn open_of(records: &mut impl Records, role: &str) -> Result<Option<Seq>> {
    for &seq in records.desk_row(&OPEN, &ONLY)?.iter() {
        if records.stored::<Continuation>(seq)?.role == role {
            return Ok(Some(seq));
        }
    }
    Ok(None)
}

/// Asks the owner whether to save `settings`, in place of whatever this stand-in had proposed.
pub fn propose(
    desk: &mut Scope<'_, '_>,
    (role, conversation): (SmolStr, Seq),
    request: Option<Seq>,
    (settings, changes): (Settings, String),
) -> Result<Proposal> {
    settings::check(&settings)?;
    // The desk's grant is that of whoever saved last. Only a runtime that needs it shows that whoever asks has it too.
    let runtime = desk.settings()?.stand_in(&role)?.execution.runtime.clone();
    let is_trusted = desk.lookup().profile(&runtime).is_some_and(|profile| profile.needs_host_grant);
    crate::connections::check_added(&mut desk.on_behalf(is_trusted), &settings)?;
    if let Some(earlier) = open_of(desk, &role)? {
        desk.send::<Continuation>(earlier, &ContinuationEvent::Outdate)?;
    }
    let question = consent::question(QUESTION, format!("The stand-in {role:?} proposes this. Save it?\n{changes}"));
    let seq = desk.create(None, Continuation { role, conversation, request, phase: Phase::Proposed, error: None })?.seq;
    change_open(desk, |open| open.push(seq))?;
    let (mut proposal, ids) = (desk.as_machine::<Continuation>(seq), question_ids(seq));
    proposal.put(&DRAFT, &ONLY, Draft { settings, changes });
    proposal.ask(ids.task_id, ids.command_id, question, None)?;
    shown(desk, seq)
}

fn shown(records: &mut impl Records, seq: Seq) -> Result<Proposal> {
    let (machine, draft) = (records.stored::<Continuation>(seq)?, records.shelved(seq, &DRAFT, &ONLY)?);
    let is_wanted = records.stored::<crate::work::Work>(machine.conversation)?.request == machine.request;
    let CommandRef { task_id, command_id } = question_ids(seq);
    Ok(Proposal {
        proposal_id: Id::of::<Continuation>(seq),
        state: machine.state_name().into(),
        saved: matches!(machine.phase, Phase::Saved | Phase::Overtaken | Phase::Following(_)),
        changes: draft.as_ref().map_or(String::new(), |draft| draft.changes.clone()),
        settings: draft.map(|draft| draft.settings.clone()),
        will_continue_current_request: machine.request.is_some() && is_wanted,
        role_id: machine.role,
        task_id,
        command_id,
        error: machine.error,
    })
}

impl GetProposal {
    /// Answers it.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<OpenProposal> {
        let role = self.role_id.as_deref().unwrap_or(PRIMARY);
        records.settings()?.stand_in(role)?;
        let proposal = open_of(&mut records, role)?.map(|seq| shown(&mut records, seq)).transpose()?;
        Ok(OpenProposal { proposal })
    }
}

impl ResolveProposal {
    /// The answer to the proposal's question. Answering that in any other way does the same.
    pub fn answer(&self) -> Result<NewCommand> {
        let seq = self.proposal_id.seq::<Continuation>();
        let ids = question_ids(seq.ok_or_else(|| Error::not_found(format_args!("proposal {}", self.proposal_id)))?);
        let word = if self.accept { ACCEPT } else { DECLINE };
        let answer = Answer { command_id: ids.command_id, question_id: QUESTION.into(), value: Json::string(word) };
        Ok(NewCommand::answer(ids.task_id, word, answer))
    }

    /// The proposal that it is about.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<Proposal> {
        let (seq, _) = records.identified::<Continuation>(&self.proposal_id)?;
        shown(&mut records, seq)
    }
}
