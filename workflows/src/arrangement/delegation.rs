//! Arrangements that belong to a stand-in.
//!
//! Such a run submits nothing itself. When its turn comes it is `due`, and the host's [`Delegate`] has it until that
//! gives a [`Verdict`].

use quittance_engine::{
    Error, ErrorCode, Failure, Fingerprint, Identity, Lookup, NewCommand, Refusal, Result, Scope, Seq, Timestamp,
    machines::{SmolStr, command::Progress},
    request::CommandRef,
};

use super::{
    ArrangementMachine, RunMachine,
    machine::{Event, Template},
    protocol::Automation,
    run::RunEvent,
};

/// What the stand-ins [provide](quittance_engine::Catalog::provide). Each is called in the transaction of a step.
#[derive(Clone, Copy)]
pub struct Delegate {
    /// Refuses what this stand-in could not carry out with the scope's authority.
    pub check: fn(&mut Scope<'_, '_>, &str, Duty) -> Result<()>,
    /// Takes a run that has fallen due. After a refusal the run needs attention.
    pub take: fn(&mut Scope<'_, '_>, &DueRun) -> Result<()>,
    /// Lets go of a run and gives it this verdict, unless work on it has begun.
    pub recall: fn(&mut Scope<'_, '_>, &DueRun, Verdict) -> Result<()>,
}

/// What each run of an arrangement asks of its stand-in.
pub enum Duty {
    /// To submit a command like this one.
    Command(Box<NewCommand>),
    /// To take an event.
    Event,
    /// To review the week.
    Review,
}

/// A run that its stand-in has.
#[derive(Clone, Debug)]
pub struct DueRun {
    /// Its number.
    pub seq: Seq,
    /// Its id.
    pub id: SmolStr,
    /// Its arrangement's id.
    pub automation_id: SmolStr,
    /// Its stand-in.
    pub role: SmolStr,
    /// Its slot.
    pub scheduled_for: Timestamp,
    /// Whether it is to become an event, and not a command.
    pub is_calendar: bool,
    /// Whether it is a weekly review, whose command is its stand-in's to make.
    pub is_review: bool,
    /// The ids that its command must have.
    pub ids: CommandRef,
    pub(super) arrangement: Seq,
    pub(super) is_automatic: bool,
}

/// What a stand-in has made of a run.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// Its command is submitted, and each change of that is passed to [`follow`].
    Submitted,
    /// Its event has been dealt with.
    Taken,
    /// Something is in its way, and it does not wait.
    Blocked(Failure),
    /// It is no longer wanted.
    Cancelled(Failure),
    /// Its command could not be submitted.
    Refused(Failure),
}

impl DueRun {
    /// What it is to submit.
    pub fn command(&self, store: &mut Lookup<'_, '_>) -> Result<NewCommand> {
        Template::read(store, self.arrangement)?.command_of_run(self.ids.clone(), self.is_automatic)
    }

    /// What its event is to say.
    pub fn text(&self, store: &mut Lookup<'_, '_>) -> Result<String> {
        let calendar = Template::read(store, self.arrangement)?.calendar.clone();
        Ok(calendar.ok_or_else(|| Error::damaged("a calendar entry's text is missing"))?.text)
    }

    /// Tells it what has become of it.
    pub fn decide(&self, scope: &mut Scope<'_, '_>, verdict: Verdict) -> Result<()> {
        scope.send::<RunMachine>(self.seq, &RunEvent::Verdict(verdict))
    }
}

/// Passes a change of its command on to the run with that number.
pub fn follow(scope: &mut Scope<'_, '_>, run: Seq, progress: Progress) -> Result<()> {
    scope.send::<RunMachine>(run, &RunEvent::Receipt(progress))
}

impl RunMachine {
    /// Why it may start nothing any more, given [its arrangement](Self::arrangement) as that is now.
    pub fn objection(&self, arrangement: &ArrangementMachine) -> Option<Refusal> {
        match arrangement.plan {
            _ if arrangement.stands_by(self.version()) => None,
            None => Some(ErrorCode::ArrangementMissing.because("its arrangement was deleted")),
            Some(_) => Some(ErrorCode::ArrangementChanged.because("its arrangement was changed or paused")),
        }
    }
}

/// [Creates](super::api::create) an automation within a transaction, with the scope's authority, and gives its number.
pub fn create(scope: &mut Scope<'_, '_>, automation: Automation) -> Result<Seq> {
    let identity = Identity { name: automation.id.clone(), fingerprint: Fingerprint::NONE };
    let (blank, event) = (ArrangementMachine::blank(automation.id.clone()), Event::Create(automation.definition()?));
    let seq = scope.create(Some(&identity), blank)?.seq;
    scope.send::<ArrangementMachine>(seq, &event).map(|()| seq)
}

/// [Deletes](super::api::delete) the automation with that number, within a transaction.
pub fn delete(scope: &mut Scope<'_, '_>, seq: Seq) -> Result<()> {
    scope.send::<ArrangementMachine>(seq, &Event::Delete { expected_version: None })
}

pub(super) fn delegate(scope: &mut Scope<'_, '_>) -> Result<Delegate> {
    let provided = scope.lookup().provided().copied();
    provided.ok_or_else(|| Error::bad_request("roleId needs stand-ins, and this host has none"))
}
