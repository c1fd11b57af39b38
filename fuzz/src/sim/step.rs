//! The things that can happen in a scenario. Any three bytes are a step.

use std::time::Duration;

use super::errand::Gate;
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Call {
    Submit { place: u8, options: u8 },
    StartErrand { place: u8, options: u8 },
    BotchErrand { place: u8 },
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

/// How often each sort of step comes up, in the order of [`Step::decode`]. They add up to 256, so that a
/// fuzzer's bytes are spread the same way.
pub(super) const WEIGHTS: [u8; 17] = [16, 5, 3, 4, 4, 7, 12, 2, 1, 70, 8, 4, 14, 3, 37, 62, 4];

/// The sorts that no scenario does without: submitting, working and committing.
pub(super) const ESSENTIAL: [usize; 3] = [0, 9, 14];

pub(super) fn sort_of(byte: u8) -> usize {
    let mut left = byte;
    WEIGHTS.iter().position(|&weight| left.checked_sub(weight).map(|rest| left = rest).is_none()).unwrap_or(0)
}

impl Step {
    pub fn decode([sort, a, b]: [u8; STEP_BYTES]) -> Self {
        // Most batches take everything, as the real writer does.
        let delay = if a.is_multiple_of(4) { a >> 2 } else { 0 };
        match sort_of(sort) {
            0 => Self::Call(Call::Submit { place: a, options: b }),
            1 => Self::Call(Call::StartErrand { place: a, options: b }),
            2 => Self::Call(Call::SetGate { command: a, gate: Gate::from_byte(b) }),
            3 => Self::Call(Call::Repeat { command: a }),
            4 => Self::Call(match b % 3 {
                0 => Call::Conflict { command: a },
                1 => Call::BotchErrand { place: a },
                _ => Call::Trespass { command: a },
            }),
            5 => Self::Call(Call::Cancel { command: a }),
            6 => Self::Call(Call::Resolve { command: a, twist: b }),
            7 => Self::Call(Call::DeleteTask { command: a }),
            8 => Self::Call(Call::Prune),
            9 => Self::Work { job: a, twist: b },
            10 => Self::Echo { report: a },
            11 => Self::Outage,
            12 => Self::Wait(Duration::from_millis(u64::from(a) * 12)),
            13 => Self::Jump { ms: i64::from(a.cast_signed()) << (b % 3 * 10) },
            14 => Self::Commit { delay, crash: None },
            15 => Self::Commit { delay, crash: Some(Crash::decode(b)) },
            _ if a.is_multiple_of(2) => Self::BackUp,
            _ => Self::Restore,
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
