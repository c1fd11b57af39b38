//! What a scenario is about. Rare states are reached only when most of its steps work on the same few machines.

use super::{sources::Chore, standins::Deed};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Theme {
    Commands,
    Workflows,
    Instances,
    Arrangements,
    StandIns,
    Sources,
    Deliveries,
    Operations,
}

/// The sorts of step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Sort {
    Submit,
    StartErrand,
    SetGate,
    AnswerOrRepeat,
    Misbehave,
    Cancel,
    Resolve,
    DeleteTask,
    Prune,
    Work,
    Echo,
    Outage,
    Wait,
    Jump,
    Commit,
    Crash,
    BackUpOrRestore,
    Lull,
    StartWorkflow,
    CallWorkflow,
    Pass,
    StartInstance,
    CallInstance,
    StartArrangement,
    CallArrangement,
    Deploy,
    Operate,
    StandIns(Deed),
    Sources(Chore),
}

impl Theme {
    pub const ALL: [Self; 8] = [
        Self::Commands,
        Self::Workflows,
        Self::Instances,
        Self::Arrangements,
        Self::StandIns,
        Self::Sources,
        Self::Deliveries,
        Self::Operations,
    ];

    /// A seed's theme, and the seed of its steps. A turn that is added at the end leaves the others their scenarios.
    pub fn of_seed(seed: u64) -> (Self, u64) {
        use Theme::*;
        let turns = [
            Commands,
            Workflows,
            Commands,
            Workflows,
            Instances,
            Arrangements,
            StandIns,
            Sources,
            Deliveries,
            Operations,
        ];
        let (round, turn) = (seed / turns.len() as u64, seed % turns.len() as u64);
        (turns[turn as usize], round * 6 + turn)
    }

    /// How often each sort of step comes up. They add up to 256, so that a fuzzer's bytes are spread the same way.
    #[rustfmt::skip]
    pub fn weights(self) -> &'static [(Sort, u8)] {
        use Sort::*;
        match self {
            Self::Commands => &[
                (Submit, 16), (StartErrand, 5), (SetGate, 3), (AnswerOrRepeat, 6), (Misbehave, 4), (Cancel, 7),
                (Resolve, 12), (DeleteTask, 2), (Prune, 1), (Work, 70), (Echo, 8), (Outage, 4), (Wait, 14), (Jump, 3),
                (Commit, 37), (Crash, 60), (BackUpOrRestore, 4),
            ],
            Self::Workflows => &[
                (StartWorkflow, 10), (CallWorkflow, 26), (Pass, 40), (AnswerOrRepeat, 6), (Cancel, 2), (Resolve, 8),
                (DeleteTask, 3), (Prune, 2), (Work, 42), (Echo, 2), (Outage, 2), (Wait, 10), (Jump, 2), (Lull, 40),
                (Commit, 16), (Crash, 36), (BackUpOrRestore, 9),
            ],
            Self::Instances => &[
                (StartInstance, 6), (CallInstance, 50), (Deploy, 4), (AnswerOrRepeat, 10), (Cancel, 3), (Resolve, 8),
                (DeleteTask, 1), (Prune, 2), (Work, 50), (Echo, 3), (Outage, 2), (Wait, 14), (Jump, 3), (Commit, 40),
                (Crash, 55), (BackUpOrRestore, 5),
            ],
            Self::Arrangements => &[
                (StartArrangement, 8), (CallArrangement, 20), (AnswerOrRepeat, 8), (Cancel, 4), (Resolve, 10),
                (DeleteTask, 5), (Prune, 2), (Work, 70), (Echo, 3), (Outage, 2), (Wait, 22), (Jump, 10), (Commit, 50),
                (Crash, 36), (BackUpOrRestore, 6),
            ],
            Self::Sources => &[
                (Sources(Chore::Post), 24), (Sources(Chore::Connect), 26), (Sources(Chore::Collect), 66),
                (Sources(Chore::Tend), 24), (Deploy, 1), (Prune, 1), (Wait, 3), (Jump, 1), (Commit, 76), (Crash, 26),
                (BackUpOrRestore, 8),
            ],
            Self::StandIns => &[
                (StandIns(Deed::Configure), 8), (StandIns(Deed::Push), 14), (StandIns(Deed::Route), 8),
                (StandIns(Deed::Tend), 10), (StandIns(Deed::Talk), 6), (StandIns(Deed::Organize), 4),
                (StandIns(Deed::UseTool), 16), (StandIns(Deed::Consult), 7), (AnswerOrRepeat, 6), (Cancel, 4),
                (Resolve, 10), (DeleteTask, 1), (Prune, 1), (Work, 70), (Echo, 2), (Outage, 2), (Wait, 12), (Jump, 2),
                (Commit, 40), (Crash, 28), (BackUpOrRestore, 5),
            ],
            Self::Deliveries => &[
                (StandIns(Deed::Correspond), 30), (StandIns(Deed::Grant), 9), (StandIns(Deed::Configure), 4),
                (StandIns(Deed::Push), 4), (StandIns(Deed::Tend), 3), (StandIns(Deed::Organize), 2),
                (StandIns(Deed::UseTool), 3), (AnswerOrRepeat, 24), (Cancel, 14), (Resolve, 24), (DeleteTask, 2),
                (Prune, 2), (Work, 46), (Echo, 1), (Wait, 6), (Jump, 2), (Commit, 42), (Crash, 22), (BackUpOrRestore, 16),
            ],
            Self::Operations => &[
                (Operate, 50), (Submit, 32), (StartErrand, 6), (SetGate, 4), (AnswerOrRepeat, 6), (Cancel, 5),
                (Resolve, 6), (DeleteTask, 2), (Prune, 1), (Work, 44), (Echo, 2), (Outage, 2), (Wait, 10), (Jump, 2),
                (Commit, 60), (Crash, 20), (BackUpOrRestore, 4),
            ],
        }
    }

    pub fn sort_of(self, byte: u8) -> Sort {
        let mut left = byte;
        let found =
            self.weights().iter().find(|(_, weight)| left.checked_sub(*weight).map(|rest| left = rest).is_none());
        found.map_or(Sort::Commit, |(sort, _)| *sort)
    }
}

impl Sort {
    /// Whether no scenario of its theme does without it.
    pub fn is_essential(self) -> bool {
        use Sort::*;
        matches!(
            self,
            Submit
                | Work
                | Commit
                | Lull
                | Operate
                | StartWorkflow
                | StartInstance
                | CallInstance
                | StartArrangement
                | StandIns(Deed::Push | Deed::Correspond)
                | Sources(Chore::Post | Chore::Connect | Chore::Collect)
        )
    }
}
