//! The things that can happen in a scenario. Any three bytes are a step.

use std::time::Duration;

use super::{
    errand::Gate,
    sources::Chore,
    standins::Deed,
    theme::{Sort, Theme},
};
use crate::CommitFault;

pub(super) const STEP_BYTES: usize = 3;

/// Indexes wrap around whatever there is to choose from, and a step with nothing to act on does nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    Call(Call),
    /// A job in the outside world, or its runner, makes its next move.
    Work {
        job: u8,
        twist: u8,
    },
    /// An old report arrives again.
    Echo {
        report: u8,
    },
    /// Something is paused, resumed or forced.
    Operate {
        command: u8,
        twist: u8,
    },
    /// Evidence stops or starts being available.
    Outage,
    Wait(Duration),
    Jump {
        ms: i64,
    },
    /// The writer takes a batch. Bit `n` of `delay` holds message `n` back for a later one.
    Commit {
        delay: u8,
        crash: Option<Crash>,
    },
    BackUp,
    Restore,
    /// A moment passes in which every pass moves on and a batch is committed, all without faults.
    Lull,
    StartWorkflow {
        program: u16,
    },
    CallWorkflow {
        workflow: u8,
        twist: u8,
    },
    /// A pass of a workflow's body makes its next move.
    Pass {
        pass: u8,
        twist: u8,
    },
    StartInstance {
        place: u8,
    },
    CallInstance {
        place: u8,
        options: u8,
    },
    StartArrangement {
        place: u8,
        options: u8,
    },
    CallArrangement {
        place: u8,
        options: u8,
    },
    StandIns {
        deed: Deed,
        bytes: [u8; 2],
    },
    Sources {
        chore: Chore,
        bytes: [u8; 2],
    },
    /// The instances' code is changed, or the provider turned off or on, from the next start on.
    Deploy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Call {
    Submit { place: u8, options: u8 },
    StartErrand { place: u8, options: u8 },
    BotchErrand { place: u8 },
    Answer { command: u8 },
    SetGate { command: u8, gate: Gate },
    Repeat { command: u8 },
    Conflict { command: u8 },
    Cancel { command: u8 },
    Trespass { command: u8 },
    Resolve { command: u8, twist: u8 },
    DeleteTask { command: u8 },
    Prune,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Crash {
    BeforeDeciding,
    InCommit(CommitFault),
    /// After the commit and so many of its effects, and before its replies. The largest count lets those out too.
    AfterEffects(u8),
    /// The host is told to stop, takes one last batch and goes.
    Orderly,
}

impl Step {
    pub fn decode(theme: Theme, [sort, a, b]: [u8; STEP_BYTES]) -> Self {
        // Most batches take everything, as the real writer does.
        let delay = if a.is_multiple_of(4) { a >> 2 } else { 0 };
        match theme.sort_of(sort) {
            Sort::Submit => Self::Call(Call::Submit { place: a, options: b }),
            Sort::StartErrand => Self::Call(Call::StartErrand { place: a, options: b }),
            Sort::SetGate => Self::Call(Call::SetGate { command: a, gate: Gate::from_byte(b) }),
            Sort::AnswerOrRepeat if b.is_multiple_of(2) => Self::Call(Call::Answer { command: a }),
            Sort::AnswerOrRepeat => Self::Call(Call::Repeat { command: a }),
            Sort::Misbehave => Self::Call(match b % 3 {
                0 => Call::Conflict { command: a },
                1 => Call::BotchErrand { place: a },
                _ => Call::Trespass { command: a },
            }),
            Sort::Cancel => Self::Call(Call::Cancel { command: a }),
            Sort::Resolve => Self::Call(Call::Resolve { command: a, twist: b }),
            Sort::DeleteTask => Self::Call(Call::DeleteTask { command: a }),
            Sort::Prune => Self::Call(Call::Prune),
            Sort::Work => Self::Work { job: a, twist: b },
            Sort::Echo => Self::Echo { report: a },
            Sort::Operate => Self::Operate { command: a, twist: b },
            Sort::Outage => Self::Outage,
            Sort::Wait => Self::Wait(Duration::from_millis(u64::from(a) * 12)),
            Sort::Jump => Self::Jump { ms: i64::from(a.cast_signed()) << (b % 3 * 10) },
            Sort::Commit => Self::Commit { delay, crash: None },
            Sort::Crash => Self::Commit { delay, crash: Some(Crash::decode(b)) },
            Sort::BackUpOrRestore if a.is_multiple_of(2) => Self::BackUp,
            Sort::BackUpOrRestore => Self::Restore,
            Sort::Lull => Self::Lull,
            Sort::StartWorkflow => Self::StartWorkflow { program: u16::from_le_bytes([a, b]) },
            Sort::CallWorkflow => Self::CallWorkflow { workflow: a, twist: b },
            Sort::Pass => Self::Pass { pass: a, twist: b },
            Sort::StartInstance => Self::StartInstance { place: a },
            Sort::CallInstance => Self::CallInstance { place: a, options: b },
            Sort::StartArrangement => Self::StartArrangement { place: a, options: b },
            Sort::CallArrangement => Self::CallArrangement { place: a, options: b },
            Sort::StandIns(deed) => Self::StandIns { deed, bytes: [a, b] },
            Sort::Sources(chore) => Self::Sources { chore, bytes: [a, b] },
            Sort::Deploy => Self::Deploy,
        }
    }

    /// Steps like this one with less to them, for shrinking. Each only clears something, so shrinking ends.
    pub fn plainer(self) -> Vec<Self> {
        let fewer = |bits: u8| (0..8).map(move |bit| bits & !(1 << bit));
        let submit = |place, options| Self::Call(Call::Submit { place, options });
        let mut steps = match self {
            Self::Call(Call::Submit { place, options }) => {
                fewer(options).map(|options| submit(place, options)).chain([submit(0, options)]).collect()
            }
            Self::Call(Call::StartErrand { place, options }) => fewer(options)
                .map(|options| Self::Call(Call::StartErrand { place, options }))
                .chain([submit(place, options)])
                .collect(),
            Self::Work { job, twist } => vec![Self::Work { job, twist: 0 }, Self::Work { job: 0, twist }],
            Self::Pass { pass, twist } => vec![Self::Pass { pass, twist: 0 }, Self::Pass { pass: 0, twist }],
            Self::Commit { delay, crash } => {
                vec![Self::Commit { delay, crash: None }, Self::Commit { delay: 0, crash }]
            }
            _ => Vec::new(),
        };
        steps.retain(|step| *step != self);
        steps
    }
}

impl Crash {
    fn decode(byte: u8) -> Self {
        match byte % 8 {
            0 => Self::BeforeDeciding,
            1 => Self::InCommit(CommitFault::Lost),
            2 => Self::InCommit(CommitFault::Landed),
            3..=5 => Self::AfterEffects(byte % 8 - 3),
            6 => Self::AfterEffects(u8::MAX),
            _ => Self::Orderly,
        }
    }
}
