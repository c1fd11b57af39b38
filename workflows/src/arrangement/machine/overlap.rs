//! Whether a new run starts, waits or is skipped, and what follows when one moves on.

use quittance_engine::{ErrorCode, Failure, Seq};

use super::{ArrangementMachine, Effect, Ending, HISTORY_RUNS, Outcome, Plan, Standing, event::Admission};
use crate::arrangement::protocol::Overlap;

impl ArrangementMachine {
    pub(super) fn admit(&mut self, run: Seq, admission: Admission) -> Outcome {
        let plan = self.plan()?;
        if self.is_full() {
            let message =
                format!("an arrangement has {HISTORY_RUNS} unfinished runs at most; wait until some have ended");
            return Err(ErrorCode::Overloaded.because(message));
        }
        let mut effects = vec![Effect::Record { place: self.runs % HISTORY_RUNS as u64, run }];
        (self.runs, self.last_run) = (self.runs + 1, Some(run));
        let Admission::Under(overlap) = admission else {
            effects.push(Effect::Skip(run, Failure::new("missed", "it was too late to be caught up")));
            return Ok(Some(effects));
        };
        let waiting = self.first(|standing| standing == Standing::Waiting);
        match (self.first(|standing| plan.bars(overlap, standing)), overlap, waiting) {
            (None, ..) => {
                self.unfinished.push((run, Standing::Active));
                effects.push(Effect::Launch(run));
            }
            (Some(earlier), Overlap::Skip | Overlap::Allow, _) | (_, Overlap::QueueOne, Some(earlier)) => {
                effects.push(Effect::SkipFor { run, earlier });
            }
            (Some(_), Overlap::QueueOne | Overlap::QueueAll, _) => self.unfinished.push((run, Standing::Waiting)),
            (Some(_), Overlap::CancelEarlier, _) => {
                effects.extend(self.skip_waiting(&Failure::new("superseded", "a later run took its place")));
                // A question is a person's to close, so a run that asks one is waited for.
                let stoppable =
                    self.unfinished.iter().filter(|(_, it)| matches!(it, Standing::Active | Standing::Unknown));
                effects.extend(stoppable.map(|(earlier, _)| Effect::Stop(*earlier)));
                self.unfinished.push((run, Standing::Waiting));
            }
        }
        Ok(Some(effects))
    }

    pub(super) fn note_standing(&mut self, run: Seq, standing: Standing) -> Outcome {
        let Some(known) = self.unfinished.iter_mut().find(|known| known.0 == run && known.1 != standing) else {
            return Ok(None);
        };
        known.1 = standing;
        Ok(Some(self.launch_next().into_iter().collect()))
    }

    pub(super) fn note_end(&mut self, run: Seq, version: u64, ending: Ending) -> Outcome {
        let Some(place) = self.unfinished.iter().position(|known| known.0 == run) else { return Ok(None) };
        self.unfinished.remove(place);
        let pauses = self.plan.as_ref().is_some_and(|plan| plan.pause_on_failure);
        Ok(Some(match ending {
            Ending::Failed | Ending::Refused if pauses && self.is_enabled && self.stands_by(version) => {
                self.pause_for(run)
            }
            // They have the same command, and launching each from the refusal of the last would nest without end.
            Ending::Refused => self.skip_waiting(&Failure::new("refused", "the run before it could not be submitted")),
            Ending::Failed | Ending::WithoutFailure => self.launch_next().into_iter().collect(),
        }))
    }

    fn launch_next(&mut self) -> Option<Effect> {
        let plan = self.plan.as_ref()?;
        if self.first(|standing| standing != Standing::Waiting && plan.bars(Overlap::QueueAll, standing)).is_some() {
            return None;
        }
        let (run, standing) = self.unfinished.iter_mut().find(|(_, standing)| *standing == Standing::Waiting)?;
        *standing = Standing::Active;
        Some(Effect::Launch(*run))
    }

    fn skip_waiting(&mut self, reason: &Failure) -> Vec<Effect> {
        let waiting = self.unfinished.extract_if(.., |(_, standing)| *standing == Standing::Waiting);
        waiting.map(|(run, _)| Effect::Skip(run, reason.clone())).collect()
    }

    fn first(&self, is_wanted: impl Fn(Standing) -> bool) -> Option<Seq> {
        self.unfinished.iter().find(|(_, standing)| is_wanted(*standing)).map(|(run, _)| *run)
    }
}

impl Plan {
    /// Whether a run that stands so keeps a later one from starting.
    pub(super) fn bars(&self, overlap: Overlap, standing: Standing) -> bool {
        match standing {
            _ if self.is_calendar() => false,
            Standing::Unknown | Standing::Lost if self.hold_on_unknown => true,
            Standing::Lost => false,
            Standing::Waiting | Standing::Active | Standing::Asking | Standing::Unknown => overlap != Overlap::Allow,
        }
    }
}
