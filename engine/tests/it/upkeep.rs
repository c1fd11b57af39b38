//! A store restored from a backup, and the audit of a whole store.

use std::collections::BTreeSet;

use quittance_engine::{
    Caller, CommandState, Decision, Engine, ErrorCode, NewCommand, OwnerId, Result, Scope, Timestamp,
    machines::{Machine, Moment, Refusal, Step},
    request::{Backup, Prune, Resolve},
};
use quittance_store::{Batch, KeyValue, backend::Write};
use serde::{Deserialize, Serialize};

use crate::{disk::Disk, rig::*};

/// Submits a command for each slot, a second apart.
#[derive(Clone, Serialize, Deserialize)]
struct Schedule {
    slot: u32,
    due: Timestamp,
}

impl Machine for Schedule {
    const KIND: &'static str = "schedule";
    const VERSION: u32 = 1;
    const TIMER: Option<bool> = Some(true);

    /// Whether the slot is due.
    type Event = bool;
    type Effect = u32;

    fn step(&self, is_due: &bool, _: Moment) -> std::result::Result<Step<Self>, Refusal> {
        let next = Self { slot: self.slot + 1, due: self.due.plus_ms(1000) };
        Ok(if *is_due { Step::Moved { next, effects: vec![self.slot] } } else { Step::Ignored })
    }

    fn state_name(&self) -> &'static str {
        "waiting"
    }

    fn cause(_: &bool) -> &'static str {
        "slot"
    }

    fn is_finished(&self) -> bool {
        false
    }

    fn wake_at(&self) -> Option<Timestamp> {
        Some(self.due)
    }
}

impl quittance_engine::Kind for Schedule {
    fn perform(slot: u32, scope: &mut Scope<'_, '_>) -> Result<()> {
        scope.submit(job(&format!("slot-{slot}")))
    }
}

impl Rig {
    /// Backs up now, and restores that `ms` later.
    fn restore_after(&mut self, ms: u64) {
        let mut backup = Vec::new();
        self.store.back_up(&mut backup, self.now.wall.unix_ms()).unwrap();
        self.now.wall = self.in_ms(ms);
        self.disk = Disk::restored(&backup, self.store.incarnation(), self.now.wall.unix_ms());
        self.restart();
    }

    fn release(&mut self, name: &str) {
        self.resolve(Resolve { decision: Decision::Release, ..Resolve::abandon(&self.receipt(name), name) }).unwrap();
    }
}

#[test]
fn slots_that_fell_due_since_the_backup_are_born_held_and_later_ones_run() {
    let mut rig = Rig::with(|catalog| catalog.add_kind::<Schedule>().unwrap());
    rig.start(Schedule { slot: 1, due: rig.in_ms(1000) }, false).unwrap();
    rig.restore_after(2500);
    // A crash while it catches up changes nothing.
    rig.restart();
    rig.advance(1000);
    assert_eq!(rig.launched(), ["slot-3"]);
    assert!(rig.receipt("slot-1").restored && rig.state("slot-2") == CommandState::RecoveryRequired);
    rig.release("slot-2");
    assert_eq!(rig.launched(), ["slot-2"]);
}

#[test]
fn a_report_from_before_the_restore_settles_nothing() {
    let mut rig = Rig::new();
    rig.jobs("job");
    rig.restore_after(0);
    rig.try_report("job", succeeded()).ok();
    assert_eq!((rig.state("job"), rig.asked()), (CommandState::RecoveryRequired, vec![]));
}

#[test]
fn a_released_command_keeps_its_time_and_a_second_restore_holds_it_again() {
    let mut rig = Rig::new();
    rig.submit(NewCommand { not_before: Some(rig.in_ms(5000)), ..job("later") }).unwrap();
    for _ in 0..2 {
        rig.restore_after(1000);
        assert_eq!(rig.state("later"), CommandState::RecoveryRequired);
        rig.release("later");
    }
    rig.advance(2999);
    assert_eq!(rig.launched(), NONE);
    rig.advance(1);
    assert_eq!(rig.launched(), ["later"]);
}

#[test]
fn the_audit_misses_no_missing_row() {
    let mut rig = Rig::new();
    rig.jobs("task/done task/running task/queued");
    rig.finish("task/done");
    rig.submit(NewCommand { not_before: Some(rig.in_ms(5000)), ..job("later") }).unwrap();
    let audit = rig.reader().audit().unwrap();
    assert_eq!((audit.commands, audit.unfinished), (4, 3));

    let mut unnoticed = BTreeSet::new();
    for (space, key, value) in rig.disk.rows() {
        let set = |value| rig.disk.commit(Batch { writes: vec![Write { space, key: key.clone(), value }] });
        set(None).unwrap();
        if !rig.reader().audit().is_err_and(|error| error.code == ErrorCode::Damaged) {
            unnoticed.insert(key.clone());
        }
        set(Some(value.into())).unwrap();
    }
    assert_eq!(unnoticed, BTreeSet::new());
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_device_owner_backs_up_verifies_or_prunes_for_all() {
    let engine = Engine::builder().start(Disk::new().open()).await.unwrap();
    let user = engine.as_caller(Caller::User { owner: OwnerId(0), host_grant: true });
    let folder = tempfile::tempdir().unwrap();
    let backup = Backup { path: folder.path().join("saved") };
    assert_eq!(code(user.backup(backup.clone()).await), ErrorCode::PermissionDenied);
    assert!(!backup.path.exists());
    assert_eq!(code(user.verify().await), ErrorCode::PermissionDenied);
    assert_eq!(code(user.prune(Prune { older_than_ms: 0, all_users: true }).await), ErrorCode::PermissionDenied);
    user.prune(Prune { older_than_ms: 0, all_users: false }).await.unwrap();
    assert_eq!(code(engine.backup(Backup { path: "relative".into() }).await), ErrorCode::BadRequest);
    engine.backup(backup).await.unwrap();
}
