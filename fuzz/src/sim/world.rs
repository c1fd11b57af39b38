//! The outside world: runners that tell the truth, but late, twice or not at all, and the record of what
//! really happened.

use std::collections::BTreeMap;

use quittance_engine::{
    Attempt, AttemptId, Binding, Evidence, Failure, Json, Liveness, Outcome, Permission, Profile, QUESTION_RUNTIME,
    Question, RuntimeName,
};
use quittance_standins::delivery;

use super::{
    Simulation,
    callers::Message,
    ledger::{Entry, Number},
};

/// The ways in which runners work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Style {
    /// Like a program: it waits for `started` to be acknowledged, and its evidence outlives a crash.
    Supervised,
    /// Like a function: it and its evidence die with the host.
    InProcess,
    /// Like a remote service: it acts at once, and says so afterwards if at all.
    Eager,
    /// It polls for its work, and holds it by a lease.
    Worker,
    /// A machine's own question, or the answer to one. Nothing runs it.
    Question,
    /// What sends a stand-in's delivery. It is in the process too.
    Courier,
}

impl Style {
    pub const ALL: [Self; 4] = [Self::Supervised, Self::InProcess, Self::Eager, Self::Worker];

    pub fn runtime(self) -> RuntimeName {
        ["supervised", "in_process", "eager", "worker:w", QUESTION_RUNTIME, delivery::RUNTIME][self as usize].into()
    }

    pub fn profile(self) -> Profile {
        Profile {
            in_process: matches!(self, Self::InProcess | Self::Courier),
            max_running: Some(if self == Self::Worker { usize::MAX } else { 2 }),
            ..Profile::default()
        }
    }
}

#[derive(Default)]
pub(super) struct World {
    pub jobs: BTreeMap<AttemptId, Job>,
    /// Whether runners are unable to give evidence.
    pub outage: bool,
    pub polls: u64,
    /// Every report ever sent, any of which may come again.
    reports: Vec<(AttemptId, Evidence)>,
}

/// One attempt, as it really is.
pub(super) struct Job {
    pub command: Number,
    pub phase: Phase,
    /// Its runner can no longer tell how it ended.
    pub is_forgotten: bool,
    /// While it runs, its runner cannot tell whether it does. It calls back when it ends.
    is_out_of_touch: bool,
    /// How often it has been looked for while out of touch.
    looks: u32,
    pub style: Style,
    attendant: Option<Attendant>,
    pub stop_asked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    Handed,
    AwaitingPermission,
    AboutToBegin,
    Running,
    /// Running, with nothing left that will see its end.
    Orphaned,
    Ended(End),
    /// Over, without a trace of how far it came.
    Vanished,
    Fenced,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum End {
    Succeeded,
    Asked,
    Failed,
    Stopped,
    Interrupted,
}

#[derive(Clone, Copy, PartialEq)]
enum Attendant {
    Following,
    Inquiring,
}

/// The id of every question.
pub(super) const QUESTION: &str = "q";

/// Only this attempt could have returned it.
pub(super) fn result_of(attempt: AttemptId) -> Json {
    Json::string(&attempt.to_string())
}

impl Job {
    fn new(command: Number, style: Style) -> Self {
        Self {
            command,
            phase: Phase::Handed,
            is_forgotten: false,
            is_out_of_touch: false,
            looks: 0,
            style,
            attendant: None,
            stop_asked: false,
        }
    }

    /// Whether it is doing its work, or may yet.
    pub fn is_live(&self) -> bool {
        matches!(self.phase, Phase::AboutToBegin | Phase::Running | Phase::Orphaned)
    }

    /// Whether it has begun, or can with no further word from the host.
    pub fn may_have_begun(&self) -> bool {
        match self.phase {
            Phase::Fenced => false,
            Phase::Handed | Phase::AwaitingPermission => self.style != Style::Worker,
            _ => true,
        }
    }

    /// Whether it is running and followed, and has not been told to stop.
    pub fn runs_unbidden(&self) -> bool {
        self.style != Style::Worker
            && self.phase == Phase::Running
            && self.attendant == Some(Attendant::Following)
            && !self.stop_asked
    }

    /// Whether it is running, and its runner cannot tell.
    pub fn is_silent(&self) -> bool {
        self.phase == Phase::Running && self.is_out_of_touch
    }

    pub fn is_attended(&self) -> bool {
        self.attendant.is_some()
    }

    pub fn leave(&mut self) {
        self.attendant = None;
    }

    fn has_a_move(&self) -> bool {
        self.is_live()
            || self.style == Style::Worker && self.attendant.is_some()
            || self.attendant.is_some() && self.phase != Phase::AwaitingPermission
            || self.attendant == Some(Attendant::Inquiring)
    }

    /// What its runner finds on looking. Looking fences it if it has not begun.
    pub fn examine(&mut self, attempt: AttemptId) -> Evidence {
        if matches!(self.phase, Phase::Handed | Phase::AwaitingPermission | Phase::AboutToBegin) {
            self.phase = Phase::Fenced;
        }
        if self.phase == Phase::Orphaned && self.stop_asked {
            self.phase = Phase::Vanished;
        }
        let failure = || Failure::new("simulated", "simulated");
        match self.phase {
            Phase::Running if self.is_out_of_touch => {
                // An odd sign of life, so that what an owner's request hears may differ from what is stored.
                self.looks += 1;
                let liveness = if self.looks % 3 == 2 { Liveness::Alive } else { Liveness::Unsure };
                Evidence::unknown(liveness, "it does not answer")
            }
            Phase::Running => Evidence::Running(Binding::default()),
            Phase::Orphaned => Evidence::unknown(Liveness::Alive, "it has lost its supervisor"),
            Phase::Fenced if !self.is_forgotten => Evidence::NeverBegan { reason: "it was fenced".into() },
            Phase::Ended(end) if !self.is_forgotten => Evidence::Ended(match (end, result_of(attempt)) {
                (End::Succeeded, result) => Outcome::Succeeded(result),
                (End::Asked, result) => Outcome::AwaitingUser(vec![Question {
                    id: QUESTION.into(),
                    prompt: result.as_str().into(),
                    ..Question::default()
                }]),
                (End::Interrupted, result) => Outcome::Interrupted(failure(), Some(result)),
                (End::Failed, result) => Outcome::Failed(failure(), Some(result)),
                (End::Stopped, result) => Outcome::Stopped(Some(result)),
            }),
            _ => Evidence::unknown(Liveness::Gone, "there is no trace of it"),
        }
    }

    /// Moves the work itself on. A twist of 0 takes the happy path.
    pub fn advance(&mut self, twist: u8) {
        self.phase = match (self.phase, twist % 16) {
            (Phase::Handed, 15) => Phase::Fenced,
            (Phase::Handed, 14) if self.style == Style::Eager => Phase::Vanished,
            (Phase::Handed, _) if self.style == Style::Supervised => Phase::AwaitingPermission,
            (Phase::Handed | Phase::AboutToBegin, _) => Phase::Running,
            (Phase::Running, 1..=9) if self.stop_asked => Phase::Ended(End::Stopped),
            (Phase::Running, 2..=3) => Phase::Ended(End::Asked),
            (Phase::Running, 0 | 1) => Phase::Ended(End::Succeeded),
            (Phase::Running, 4..=7) => Phase::Ended(End::Failed),
            (Phase::Running, 8..=9) => Phase::Ended(End::Stopped),
            (Phase::Running, 10..=11) => Phase::Ended(End::Interrupted),
            (Phase::Running, 12..=13) if matches!(self.style, Style::Supervised | Style::Eager) => Phase::Orphaned,
            (Phase::Running | Phase::Orphaned, _) => Phase::Vanished,
            (unchanged, _) => unchanged,
        };
    }
}

impl World {
    pub fn hand_over(&mut self, attempt: &Attempt, command: Number, style: Style) {
        let (attendant, stop_asked) = (Some(Attendant::Following), attempt.stop_wanted);
        self.jobs.insert(attempt.id, Job { attendant, stop_asked, ..Job::new(command, style) });
    }

    pub fn attend(&mut self, attempt: &Attempt, command: Number, style: Style) {
        // An attempt that a crash kept from its runner is known only by the engine's question.
        let unheard_of = Job { is_forgotten: style.profile().in_process, ..Job::new(command, style) };
        let job = self.jobs.entry(attempt.id).or_insert(unheard_of);
        job.stop_asked |= attempt.stop_wanted;
        job.attendant.get_or_insert(Attendant::Inquiring);
    }

    /// What a runner says when an owner's resolution has it asked.
    pub fn ask(&mut self, attempt: AttemptId) -> Evidence {
        match self.jobs.get_mut(&attempt).filter(|job| !self.outage && job.style != Style::Worker) {
            Some(job) => job.examine(attempt),
            None => Evidence::Unavailable { reason: "there is an outage".into() },
        }
    }

    /// The engine's answer to a `running` report, or `None` if it was refused.
    pub fn acknowledge(&mut self, attempt: AttemptId, permission: Option<Permission>, is_echo: bool) {
        let Some(job) = self.jobs.get_mut(&attempt) else { return };
        if permission.is_some() {
            job.attendant.get_or_insert(Attendant::Inquiring);
        }
        if job.phase == Phase::AwaitingPermission && !is_echo {
            job.phase = match permission {
                Some(Permission::Proceed) => Phase::AboutToBegin,
                _ if job.stop_asked => Phase::Ended(End::Stopped),
                _ => Phase::Fenced,
            };
        }
    }

    pub fn host_died(&mut self) {
        for job in self.jobs.values_mut().filter(|job| job.style != Style::Worker) {
            job.attendant = None;
            match (job.style, job.phase) {
                (Style::InProcess | Style::Courier, Phase::Handed | Phase::Running) => job.phase = Phase::Vanished,
                (Style::InProcess | Style::Courier, _) => job.is_forgotten = true,
                // The request is on its way, and only a fence stops it.
                (Style::Eager, Phase::Handed) => job.phase = Phase::AboutToBegin,
                _ => {}
            }
        }
    }

    pub fn movable(&self) -> Vec<AttemptId> {
        self.jobs.iter().filter(|(_, job)| job.has_a_move()).map(|(attempt, _)| *attempt).collect()
    }
}

impl Simulation<'_> {
    pub(super) fn work(&mut self, choice: u8, twist: u8) {
        if choice.is_multiple_of(4) && self.ledger.commands.iter().any(Entry::waits_for_a_worker) {
            return self.poll(Style::Worker.runtime());
        }
        let movable = self.world.movable();
        if let Some(index) = usize::from(choice).checked_rem(movable.len()) {
            self.move_job(movable[index], twist);
        }
    }

    /// The low bits of `twist` steer the work, and the high ones whether it or its runner moves.
    pub(super) fn move_job(&mut self, attempt: AttemptId, twist: u8) {
        if self.is_workers(attempt) {
            return self.move_worker(attempt, twist);
        }
        let Some(job) = self.world.jobs.get_mut(&attempt) else { return };
        if job.style == Style::Courier {
            return self.move_courier(attempt, twist);
        }
        let (before, is_inquiring) = (job.phase, job.attendant == Some(Attendant::Inquiring));
        // Work that is out of touch is slow, which gives its owner time to give up on it.
        let is_slow = job.is_silent() && !(128..160).contains(&twist);
        if is_slow && job.attendant.is_none() {
            return;
        }
        let can_advance =
            job.is_live() && !is_slow || before == Phase::Handed && job.attendant == Some(Attendant::Following);
        if can_advance
            && (!is_inquiring || twist >= 128)
            && (twist < 224 || job.attendant.is_none() || before != Phase::Running)
        {
            job.advance(twist);
            self.tally.executions += u64::from(job.phase == Phase::Running);
            job.is_out_of_touch |= job.phase == Phase::Running && job.style != Style::InProcess && twist % 16 >= 8;
            let (command, generation, phase) = (job.command, attempt.generation, job.phase);
            let touch = if job.is_silent() { ", out of touch" } else { "" };
            self.narrator.say(format_args!("  c{command} attempt {generation} is really {phase:?}{touch}"));
            match (job.phase, job.attendant) {
                (Phase::AwaitingPermission, _) => return self.report(attempt, Evidence::Running(Binding::default())),
                // A service calls back whether or not anyone is asking, even after an abandonment.
                (Phase::Ended(_), None) if job.style == Style::Eager || job.is_out_of_touch => {}
                (Phase::Running, Some(Attendant::Following)) if job.is_out_of_touch => {}
                (Phase::Running, _) | (_, None | Some(Attendant::Inquiring)) => return,
                _ => {}
            }
        }
        job.is_out_of_touch &= twist < 240;
        let evidence = match job.style {
            Style::InProcess => job.examine(attempt),
            _ => self.world.ask(attempt),
        };
        if let Some(job) = self.world.jobs.get_mut(&attempt) {
            job.attendant = matches!(evidence, Evidence::Running(_)).then_some(Attendant::Following);
        }
        self.report(attempt, evidence);
    }

    pub(super) fn report(&mut self, attempt: AttemptId, evidence: Evidence) {
        self.world.reports.push((attempt, evidence.clone()));
        self.inbox.push(Message::Report { attempt, evidence, is_echo: false });
    }

    pub(super) fn echo(&mut self, choice: u8) {
        // Recent reports are the dangerous ones.
        let back = usize::from(if choice < 192 { choice % 6 } else { choice });
        if let Some((attempt, evidence)) = self.world.reports.iter().rev().cycle().nth(back).cloned() {
            self.inbox.push(Message::Report { attempt, evidence, is_echo: true });
        }
    }
}
