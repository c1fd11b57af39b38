//! One seeded workload, crashed at each of its commits in turn.

use std::{
    collections::{BTreeMap, VecDeque},
    num::NonZeroU64,
};

use quittance_engine::{
    Attempt, AttemptId, CommandState, ErrorCode, Evidence, Liveness, NewCommand, Permission, Receipt, Retry, WaitingOn,
    decide::{Action, Effect, Input, Reply},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::rig::*;

const COMMANDS: usize = 18;

#[derive(Clone, Copy, Debug)]
enum Crash {
    BatchLost,
    /// The batch is on disk, and nothing has heard of it.
    BatchLanded,
    /// Callers have their replies, and no effect was performed.
    BeforeEffects,
    AfterEffects,
}

/// Callers who repeat what was not answered, and runners that tell the truth.
struct World {
    rig: Rig,
    rng: StdRng,
    /// A command's number, and whether this is its cancel.
    requests: VecDeque<(usize, bool)>,
    reports: VecDeque<(Attempt, Evidence)>,
    /// What outside runners recorded, which survives a crash: an end, or a fence.
    records: BTreeMap<AttemptId, Evidence>,
    done: [u32; COMMANDS],
    acknowledged: BTreeMap<usize, Receipt>,
}

fn name(n: usize) -> String {
    format!("t{}/{n}", n % 5)
}

fn number(attempt: &Attempt) -> usize {
    attempt.command_id.as_str().parse().unwrap()
}

impl World {
    fn new() -> Self {
        let cancel = |n| (n % 7 == 5).then_some((n, true));
        Self {
            rig: Rig::with_settings(|settings| settings.max_running = 3),
            rng: StdRng::seed_from_u64(1),
            requests: (0..COMMANDS).flat_map(|n| [(n, false)].into_iter().chain(cancel(n))).collect(),
            reports: VecDeque::new(),
            records: BTreeMap::new(),
            done: [0; COMMANDS],
            acknowledged: BTreeMap::new(),
        }
    }

    fn command(&self, n: usize) -> NewCommand {
        NewCommand {
            retry: (n % 4 == 1).then(|| Retry::attempts(2)),
            idempotent: n % 6 == 3,
            not_before: (n % 8 == 2).then(|| self.rig.in_ms(700)),
            timeout_ms: NonZeroU64::new(n as u64 % 2 * 900),
            ..on(if n.is_multiple_of(3) { "function" } else { "job" }, &name(n))
        }
    }

    /// Runs until nothing moves, and says whether it came to the commit at which it was to crash.
    fn run(&mut self, at_commit: usize, crash: Crash) -> bool {
        let mut commits = 0;
        for _ in 0..150 {
            let requests: Vec<_> = self.requests.iter().copied().take(self.rng.random_range(0..3)).collect();
            let reports: Vec<_> = self.reports.drain(..self.reports.len().min(self.rng.random_range(0..3))).collect();
            let mut inputs = Vec::new();
            for &(n, is_cancel) in &requests {
                let cancel = self.rig.request(Action::Cancel(named(&name(n))));
                inputs.push(if is_cancel { cancel } else { self.rig.submission(self.command(n)) });
            }
            let report = |(attempt, evidence): (Attempt, _)| Input::Report { attempt: attempt.id, evidence };
            inputs.extend(reports.iter().cloned().map(report));
            self.rig.wind_to(self.rig.now.monotonic + std::time::Duration::from_millis(100));
            let batch = self.rig.decide(inputs).unwrap();
            commits += usize::from(!batch.writes.is_empty());
            let crash = (commits == at_commit && !batch.writes.is_empty()).then_some(crash);
            match crash {
                Some(Crash::BatchLost) => {}
                Some(Crash::BatchLanded) => self.rig.store.commit(batch).unwrap(),
                _ => {
                    let mut replies = self.rig.commit(batch).unwrap();
                    let permissions = replies.split_off(requests.len());
                    replies.into_iter().for_each(|reply| self.acknowledge(reply));
                    if !matches!(crash, Some(Crash::BeforeEffects)) {
                        self.act(reports, permissions);
                    }
                }
            }
            if crash.is_some() {
                self.reports.clear();
                self.rig.crash();
                self.check_acknowledged();
            }
        }
        commits >= at_commit
    }

    fn acknowledge(&mut self, reply: quittance_engine::Result<Reply>) {
        let (n, _) = self.requests.pop_front().unwrap();
        let receipt = reply.map(receipt_of).unwrap_or_else(|error| {
            assert_eq!(error.code, ErrorCode::CommandRecoveryRequired);
            *error.receipt.unwrap()
        });
        self.acknowledged.insert(n, receipt);
    }

    fn act(&mut self, reports: Vec<(Attempt, Evidence)>, replies: Vec<quittance_engine::Result<Reply>>) {
        for ((attempt, evidence), reply) in reports.into_iter().zip(replies) {
            self.acknowledged.insert(number(&attempt), self.rig.receipt(&name(number(&attempt))));
            if evidence == running() {
                let may_proceed = matches!(reply, Ok(Reply::Report(Permission::Proceed)));
                let end = if may_proceed { self.work(&attempt) } else { stopped() };
                assert!(self.records.insert(attempt.id, end.clone()).is_none(), "{attempt:?} began after its fence");
                self.reports.push_back((attempt, end));
            }
        }
        for effect in std::mem::take(&mut self.rig.effects) {
            let (evidence, attempt) = match effect {
                Effect::Deliver(..) | Effect::Withdraw(_) | Effect::Announce(..) => {
                    unreachable!("there are no workers or questions here")
                }
                Effect::Run(attempt, _) if attempt.runtime.as_str() == "job" => (running(), attempt),
                Effect::Run(attempt, _) => (self.work(&attempt), attempt),
                Effect::Attend(attempt) if self.reports.iter().any(|(followed, _)| followed.id == attempt.id) => {
                    continue;
                }
                Effect::Attend(attempt) if attempt.runtime.as_str() == "job" => {
                    let fence = Evidence::NeverBegan { reason: "fenced".into() };
                    (self.records.entry(attempt.id).or_insert(fence).clone(), attempt)
                }
                Effect::Attend(attempt) => (unknown(Liveness::Gone), attempt),
                // A release that came too early then reads as "never began", and the work is done twice.
                Effect::Release(_, attempt) => {
                    self.records.remove(&attempt);
                    continue;
                }
            };
            self.reports.push_back((attempt, evidence));
        }
    }

    fn work(&mut self, attempt: &Attempt) -> Evidence {
        let n = number(attempt);
        if n % 4 == 1 && attempt.id.generation.0 == 1 {
            return failed();
        }
        assert!((n..COMMANDS).step_by(5).skip(1).all(|later| self.done[later] == 0), "{n} ran out of order");
        self.done[n] += 1;
        succeeded()
    }

    fn check_acknowledged(&self) {
        for (&n, told) in &self.acknowledged {
            let now = self.rig.receipt(&name(n));
            assert_eq!((&now.machine_id, now.accepted_at), (&told.machine_id, told.accepted_at));
            if told.state != CommandState::Queued && !told.state.has_open_attempt() {
                assert_eq!(now, *told);
            }
        }
    }

    fn check_end(&self, has_crashed: bool) {
        assert_eq!(self.acknowledged.len(), COMMANDS);
        self.check_acknowledged();
        for (n, done) in self.done.into_iter().enumerate() {
            let (command, receipt) = (self.command(n), self.rig.receipt(&name(n)));
            let allowed = match receipt.state {
                CommandState::Settled => 1..=1 + u32::from(command.idempotent && has_crashed),
                CommandState::RecoveryRequired if has_crashed && receipt.runtime.as_str() == "function" => 0..=1,
                CommandState::Queued if receipt.waiting_on == Some(WaitingOn::Recovery) => 0..=0,
                CommandState::Cancelled | CommandState::Failed => 0..=0,
                _ => panic!("it is stuck: {receipt:?}"),
            };
            assert!(allowed.contains(&done), "done {done} times: {receipt:?}");
        }
    }
}

#[test]
fn a_crash_at_any_commit_repeats_no_work_and_loses_no_acknowledgement() {
    let mut unknown_outcomes = 0;
    for at_commit in 1.. {
        for crash in [Crash::BatchLost, Crash::BatchLanded, Crash::BeforeEffects, Crash::AfterEffects] {
            println!("{crash:?} at commit {at_commit}");
            let mut world = World::new();
            let has_crashed = world.run(at_commit, crash);
            world.check_end(has_crashed);
            unknown_outcomes += (0..COMMANDS).filter(|&n| world.rig.state(&name(n)).has_open_attempt()).count();
            if !has_crashed {
                return assert!(at_commit > 20 && unknown_outcomes > 0, "the workload is too easy");
            }
        }
    }
}
