//! What pruning drops, what it keeps, and what it costs.

use std::time::Duration;

use quittance_engine::{
    Caller, CommandState, ErrorCode, NewCommand, OwnerId, Result,
    decide::{Action, PrunePass, Reply},
    request::ListChanges,
};

use crate::{
    errand::{Errand, change, errands, submit},
    rig::*,
};

const DAY_MS: u64 = 24 * 3600 * 1000;

impl Rig {
    fn try_prune(&mut self, age_ms: u64, only: Option<OwnerId>) -> Result<u64> {
        let mut pass = PrunePass::new(self.now.wall, Duration::from_millis(age_ms), only);
        loop {
            let Reply::Pruned(advanced) = self.act(Action::Prune(pass))? else { panic!("not a pass") };
            match advanced.outcome() {
                Some(pruned) => return Ok(pruned),
                None => pass = advanced,
            }
        }
    }

    fn prune(&mut self, age_ms: u64) -> u64 {
        let pruned = self.try_prune(age_ms, None).unwrap();
        self.reader().audit().unwrap();
        pruned
    }

    fn run_jobs(&mut self, names: &str) {
        self.jobs(names);
        self.run_all();
    }

    fn history_of(&self, name: &str) -> String {
        self.causes("command", self.receipt(name).machine_id)
    }

    fn feed_after(&self, cursor: Option<&str>) -> Result<(usize, String)> {
        let request = ListChanges { after: cursor.map(Into::into), ..Default::default() };
        self.reader().changes(self.owner, &request).map(|changes| (changes.items.len(), changes.next_cursor))
    }
}

#[test]
fn by_default_nothing_is_ever_dropped() {
    let mut rig = Rig::new();
    rig.run_jobs("old");
    let rows = rig.disk.rows();
    rig.advance(3650 * DAY_MS);
    rig.restart();
    assert!(rig.disk.rows() == rows);
}

#[test]
fn a_pruned_command_keeps_its_identity_and_never_runs_again() {
    let mut rig = Rig::new();
    rig.run_jobs("old");
    let before = rig.receipt("old");
    assert_eq!((rig.prune(0), rig.prune(0)), (1, 0));
    rig.restart();
    let after = rig.submit(job("old")).unwrap();
    assert_eq!((after.state, after.command_fingerprint), (CommandState::Settled, before.command_fingerprint));
    assert!(after.erased && after.result.is_none() && rig.history_of("old").is_empty());
    assert_eq!(code(rig.submit(NewCommand { input: Some(json("2")), ..job("old") })), ErrorCode::CommandConflict);
    assert_eq!(rig.launched(), NONE);
}

#[test]
fn age_counts_from_the_end_and_unfinished_commands_keep_everything() {
    let mut rig = Rig::new();
    rig.jobs("early late open lost");
    rig.finish("early");
    rig.report("lost", unknown(quittance_engine::Liveness::Gone));
    rig.advance(1000);
    rig.finish("late");
    let kept = |rig: &Rig| ["late", "open", "lost"].map(|name| (rig.receipt(name), rig.history_of(name)));
    let before = kept(&rig);
    assert_eq!((rig.prune(1001), rig.prune(1000)), (0, 1));
    assert_eq!(kept(&rig), before);
}

#[test]
fn a_retention_age_prunes_by_itself() {
    let mut rig = Rig::with_settings(|settings| settings.retention = Some(Duration::from_millis(30 * DAY_MS)));
    let names: Vec<_> = (0..300).map(|number| number.to_string()).collect();
    rig.run_jobs(&names.join(" "));
    rig.advance(29 * DAY_MS);
    assert!(names.iter().all(|name| !rig.receipt(name).erased));
    rig.advance(2 * DAY_MS);
    assert!(names.iter().all(|name| rig.receipt(name).erased));
}

#[test]
fn an_unfinished_machine_keeps_its_finished_commands() {
    let mut rig = Rig::with(errands);
    let errand = rig.start(Errand::default(), submit(job("step"))).unwrap();
    rig.run_all();
    assert_eq!(rig.prune(0), 0);
    rig.signal(errand, change(|errand| errand.done = true)).unwrap();
    assert_eq!(rig.prune(0), 2);
}

#[test]
fn an_unfinished_command_keeps_its_finished_origin() {
    let mut rig = Rig::with(errands);
    let errand = rig.start(Errand::default(), submit(job("step"))).unwrap();
    rig.signal(errand, change(|errand| errand.done = true)).unwrap();
    rig.advance(10);
    assert_eq!(rig.prune(0), 0);
    rig.run_all();
    assert_eq!(rig.prune(0), 2);
}

#[test]
fn a_host_without_a_kinds_code_keeps_its_machines_and_their_commands() {
    let mut rig = Rig::with(errands);
    rig.start(Errand::default(), submit(job("step"))).unwrap();
    rig.run_all();
    rig.restart_with(|_| {});
    assert_eq!(rig.prune(0), 0);
}

#[test]
fn a_cursor_before_what_was_pruned_expires_and_a_later_one_goes_on() {
    let mut rig = Rig::new();
    let (_, before_old) = rig.feed_after(None).unwrap();
    rig.run_jobs("old");
    let (_, after_old) = rig.feed_after(None).unwrap();
    rig.advance(1000);
    rig.run_jobs("new");
    let rest = rig.feed_after(Some(&after_old)).unwrap();
    rig.prune(500);
    assert_eq!(code(rig.feed_after(Some(&before_old))), ErrorCode::CursorExpired);
    assert_eq!(rig.feed_after(Some(&after_old)).unwrap(), rest);
    assert_eq!(rig.feed_after(Some("start")).unwrap(), rest);
    rig.prune(0);
    assert_eq!(rig.feed_after(Some(&rest.1)).unwrap().0, 0);
}

#[test]
fn a_user_prunes_only_their_own_and_the_device_everyones() {
    let mut rig = Rig::new();
    for owner in [0, 5, 9, u64::MAX] {
        rig.owner = OwnerId(owner);
        rig.run_jobs("job");
    }
    (rig.owner, rig.caller) = (OwnerId(5), Caller::User { owner: OwnerId(5), host_grant: true });
    for others in [None, Some(OwnerId(9))] {
        assert_eq!(rig.refusal(|rig| rig.try_prune(0, others)).code, ErrorCode::PermissionDenied);
    }
    assert_eq!(rig.try_prune(0, Some(OwnerId(5))).unwrap(), 1);
    rig.caller = Caller::Device;
    assert_eq!(rig.prune(0), 3);
}

#[test]
fn two_passes_in_one_batch_prune_each_command_once() {
    let mut rig = Rig::new();
    rig.jobs("a b open");
    rig.batch(vec![rig.word("a", succeeded()), rig.word("b", succeeded()), rig.word("open", running())]);
    let pass = || rig.request(Action::Prune(PrunePass::new(rig.now.wall, Duration::ZERO, None)));
    let pruned = |reply| if let Ok(Reply::Pruned(pass)) = reply { pass.outcome() } else { None };
    assert_eq!(rig.batch(vec![pass(), pass()]).into_iter().map(pruned).collect::<Vec<_>>(), [Some(2), Some(0)]);
    rig.reader().audit().unwrap();
}

#[test]
fn the_cost_is_linear_and_is_not_paid_again() {
    let reads = |count: usize| {
        let mut rig = Rig::with(errands);
        for number in 0..count {
            rig.jobs(&format!("open-{number}"));
            let errand = rig.start(Errand::default(), submit(job(&format!("step-{number}")))).unwrap();
            rig.finish(&format!("step-{number}"));
            rig.signal(errand, change(|errand| errand.done = true)).unwrap();
        }
        rig.advance(10);
        [2 * count as u64, 0].map(|expected| {
            let before = rig.disk.reads();
            assert_eq!(rig.try_prune(5, None).unwrap(), expected);
            rig.disk.reads() - before
        })
    };
    let ([small, _], [large, again]) = (reads(100), reads(400));
    assert!(large < small * 9 / 2 && again < large / 3, "{small} {large} {again}");
}
