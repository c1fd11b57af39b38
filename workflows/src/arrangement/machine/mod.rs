//! The arrangement machine: what is to run and when, and which of its runs are unfinished.

mod edits;
mod effects;
mod event;
mod overlap;
mod samples;
mod slots;

use std::{num::NonZeroU64, sync::Arc};

pub(super) use effects::{HISTORY, ONLY_ROW, TEMPLATE, Template, stored};
pub(super) use event::{Definition, Effect, Ending, Event, Occasion, Standing};
use quittance_engine::{
    Error, Fingerprint, Refusal, RuntimeName, Seq, TaskId, Timestamp,
    machines::{Machine, Moment, SmolStr, Step},
};
use serde::{Deserialize, Serialize};

use super::{
    protocol::{CatchUp, HoldReason, Overlap},
    timetable::Timing,
};

/// How many runs an arrangement's history keeps, and how many of them may be unfinished.
pub const HISTORY_RUNS: usize = 100;

/// One arrangement, as the engine stores it. Field names are part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArrangementMachine {
    pub(super) id: SmolStr,
    /// `None` once it is deleted. Its id can then be defined again.
    pub(super) plan: Option<Arc<Plan>>,
    /// Tells a repeated request from one with other secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    secrets: Option<Fingerprint>,
    pub(super) version: u64,
    /// The version of the last edit. A run of an earlier one starts nothing.
    edited_in: u64,
    pub(super) is_enabled: bool,
    /// The run whose failure paused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    paused_by: Option<Seq>,
    /// When its schedule was set.
    pub(super) anchor: Timestamp,
    /// No slot up to here will be claimed, wherever the clock goes.
    pub(super) cursor: Timestamp,
    pub(super) next: Option<Upcoming>,
    /// How many runs it has had.
    runs: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) last_run: Option<Seq>,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) unfinished: Vec<(Seq, Standing)>,
}

/// What its owner chose, except the command, which is on a shelf.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub(super) name: String,
    pub(super) timing: Timing,
    pub(super) overlap: Overlap,
    pub(super) catch_up: CatchUp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) catch_up_window_ms: Option<NonZeroU64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) jitter_ms: Option<NonZeroU64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) hold_on_unknown: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) pause_on_failure: bool,
    /// A calendar entry has none.
    pub(super) runtime: Option<RuntimeName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) task_id: Option<TaskId>,
    /// The stand-in that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) role: Option<SmolStr>,
    /// Whether it is a calendar's weekly review.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_review: bool,
    /// The size of the command's input, which bounds a page of arrangements.
    pub(super) input_bytes: usize,
    /// Covers all that its owner chose, except secrets.
    pub(super) fingerprint: Fingerprint,
}

impl Plan {
    pub(super) fn is_calendar(&self) -> bool {
        self.runtime.is_none()
    }
}

/// The next slot to be claimed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Upcoming {
    pub slot: Timestamp,
    /// The slot with its jitter. It is always before the slot after.
    wake_at: Timestamp,
}

/// What a step asks for, or `None` if it changed nothing.
type Outcome = Result<Option<Vec<Effect>>, Refusal>;

impl ArrangementMachine {
    pub(super) fn blank(id: SmolStr) -> Self {
        Self {
            id,
            plan: None,
            secrets: None,
            version: 0,
            edited_in: 0,
            is_enabled: false,
            paused_by: None,
            anchor: Timestamp::default(),
            cursor: Timestamp::default(),
            next: None,
            runs: 0,
            last_run: None,
            unfinished: Vec::new(),
        }
    }

    pub(super) fn plan(&self) -> Result<Arc<Plan>, Refusal> {
        self.plan.clone().ok_or_else(|| Error::not_found(format_args!("{} {:?}", Self::KIND, self.id)).into())
    }

    /// Whether a run of that version may still begin.
    pub(super) fn stands_by(&self, version: u64) -> bool {
        version >= self.edited_in
    }

    /// What keeps its slots from running until someone steps in, and the run that is the cause.
    pub(super) fn hold(&self) -> Option<(HoldReason, Seq)> {
        let plan = self.plan.as_ref()?;
        if !self.is_enabled {
            return self.paused_by.map(|run| (HoldReason::Failure, run));
        }
        self.next?;
        let holds = |&(run, standing): &(Seq, Standing)| match standing {
            Standing::Asking => Some((HoldReason::Question, run)),
            Standing::Unknown | Standing::Lost => Some((HoldReason::UnknownOutcome, run)),
            Standing::Waiting | Standing::Active => None,
        };
        // A shared task holds its later commands, whatever the arrangement allows.
        let mut in_the_way =
            self.unfinished.iter().filter(|(_, standing)| plan.task_id.is_some() || plan.bars(plan.overlap, *standing));
        let full = || self.unfinished.first().filter(|_| self.is_full()).map(|(run, _)| (HoldReason::Full, *run));
        in_the_way.find_map(holds).or_else(full)
    }

    fn is_full(&self) -> bool {
        self.unfinished.len() >= HISTORY_RUNS
    }
}

impl Machine for ArrangementMachine {
    const KIND: &'static str = "arrangement";
    const VERSION: u32 = 1;
    const TIMER: Option<Event> = Some(Event::Due);

    type Event = Event;
    type Effect = Effect;

    fn step(&self, event: &Event, moment: Moment) -> Result<Step<Self>, Refusal> {
        let mut next = self.clone();
        let effects = match *event {
            Event::Create(ref definition) => next.create(definition, moment),
            Event::Update(ref definition) => next.update(definition, moment),
            Event::Pause { expected_version } => next.pause(expected_version),
            Event::Resume { expected_version, is_trusted } => next.resume(expected_version, is_trusted, moment),
            Event::Delete { expected_version } => next.delete(expected_version),
            Event::Due => next.claim(moment),
            Event::RunNow { ref request_id, overlap, is_trusted } => {
                next.run_now(request_id, overlap, is_trusted, moment)
            }
            Event::Backfill { from, to, is_trusted } => next.backfill(from, to, is_trusted, moment),
            Event::Admit { run, admission } => next.admit(run, admission),
            Event::Stands { run, standing } => next.note_standing(run, standing),
            Event::Ended { run, version, ending } => next.note_end(run, version, ending),
        };
        Ok(effects?.map_or(Step::Ignored, |effects| Step::Moved { next, effects }))
    }

    fn state_name(&self) -> &str {
        match self.next {
            _ if self.plan.is_none() && self.version == 0 => "new",
            _ if self.plan.is_none() => "deleted",
            _ if !self.is_enabled => "paused",
            None => "spent",
            Some(_) if self.hold().is_some() => "held",
            Some(_) => "active",
        }
    }

    fn cause(event: &Event) -> &'static str {
        event.name()
    }

    fn is_finished(&self) -> bool {
        self.plan.is_none() && self.unfinished.is_empty()
    }

    /// While it is full its next slot stays as it is, and falls due again once there is room.
    fn wake_at(&self) -> Option<Timestamp> {
        self.next.filter(|_| self.is_enabled && !self.is_full()).map(|next| next.wake_at)
    }

    fn problem(&self) -> Option<String> {
        self.hold().map(|(reason, run)| explain_hold(reason, format_args!("the arrangement_run {run}")))
    }

    fn subject(&self) -> Vec<(&'static str, SmolStr)> {
        vec![("automationId", self.id.clone())]
    }
}

/// Says how `run` holds its arrangement, and the way out.
pub(super) fn explain_hold(reason: HoldReason, run: impl std::fmt::Display) -> String {
    match reason {
        HoldReason::Question => format!("{run} waits for an answer; answer or cancel it"),
        HoldReason::Failure => format!("it paused because {run} failed; resume it when that is mended"),
        HoldReason::Full => format!("{HISTORY_RUNS} runs are unfinished, from {run} on; it goes on once one has ended"),
        _ => format!("the outcome of {run} is unknown; check its effects, then resolve it"),
    }
}
