//! Renaming, archiving, restoring and deleting tasks.

use quittance_engine::{
    CommandState::*,
    ErrorCode::*,
    Liveness, NewCommand, TaskStatus,
    decide::{Action, TaskEdit},
    request::{ListCommands, ListTasks},
};

use crate::rig::*;

const LONG: usize = 200;

fn titles(rig: &Rig, archived: bool) -> Vec<String> {
    let page = rig.reader().tasks(rig.owner, &ListTasks { archived, ..Default::default() }).unwrap();
    page.items.into_iter().map(|task| task.title).collect()
}

/// A finished task `t` that takes several batches to erase, beside a task `kept`.
fn long_task() -> Rig {
    let mut rig = Rig::new();
    rig.submit_all((0..LONG).map(|n| job(&format!("t/{n}"))).chain([job("kept")]));
    rig.run_all();
    rig
}

fn results_left(rig: &Rig) -> usize {
    (0..LONG).filter(|n| rig.receipt(&format!("t/{n}")).result.is_some()).count()
}

#[test]
fn a_new_title_shows_in_the_list_and_on_later_commands_only() {
    let mut rig = Rig::new();
    rig.submit_all([NewCommand { title: Some("Old".into()), ..job("t/1") }, job("untitled")]);
    assert_eq!(rig.edit("t", TaskEdit::Rename("New".into())).unwrap().title, "New");
    rig.jobs("t/2");
    assert_eq!(titles(&rig, false), ["untitled", "New"]);
    assert_eq!(["t/1", "t/2"].map(|name| rig.receipt(name).title), ["Old", "New"]);
    assert_eq!(rig.refusal(|rig| rig.edit("t", TaskEdit::Rename("x".repeat(5_000)))).code, TooLarge);
    assert_eq!(rig.refusal(|rig| rig.edit("nowhere", TaskEdit::Archive)).code, NotFound);
}

#[test]
fn an_archived_task_keeps_running_and_is_restored_to_its_place() {
    let mut rig = Rig::new();
    rig.jobs("a t/1 z");
    assert_eq!([(); 2].map(|()| rig.edit("t", TaskEdit::Archive).unwrap().status), [TaskStatus::Archived; 2]);
    rig.jobs("t/2");
    assert_eq!(rig.run_all(), "a t/1 z t/2");
    assert_eq!([titles(&rig, false).join(" "), titles(&rig, true).join(" ")], ["z a", "t"]);
    rig.edit("t", TaskEdit::Restore).unwrap();
    assert_eq!([titles(&rig, false).join(" "), titles(&rig, true).join(" ")], ["z t a", ""]);
}

#[test]
fn a_task_with_unfinished_or_unknown_work_cannot_be_deleted() {
    let mut rig = Rig::new();
    rig.submit_all([job("running"), job("unknown"), NewCommand { not_before: Some(rig.in_ms(9)), ..job("queued") }]);
    rig.report("unknown", unknown(Liveness::Gone));
    for task in ["running", "unknown", "queued"] {
        assert_eq!(rig.refusal(|rig| rig.edit(task, TaskEdit::Delete)).code, Conflict);
    }
}

#[test]
fn a_deleted_task_is_gone_and_its_ids_stay_spent() {
    let mut rig = Rig::new();
    rig.submit(NewCommand { title: Some("Private".into()), ..job("t/1") }).unwrap();
    rig.finish("t/1");
    assert_eq!([(); 2].map(|()| rig.edit("t", TaskEdit::Delete).unwrap().status), [TaskStatus::Deleted; 2]);
    rig.restart();
    assert!(titles(&rig, false).is_empty() && titles(&rig, true).is_empty());
    assert_eq!(rig.list(ListCommands::default()), NONE);
    assert_eq!(
        [code(rig.reader().task(rig.owner, &"t".into())), code(rig.edit("t", TaskEdit::Restore))],
        [NotFound; 2]
    );

    let spent = rig.submit(job("t/1")).unwrap();
    assert_eq!((spent.state, spent.erased, spent.result, spent.title.as_str()), (Settled, true, None, "t"));
    assert_eq!(rig.refusal(|rig| rig.submit(on("other", "t/1"))).code, CommandConflict);
    assert_eq!(rig.refusal(|rig| rig.submit(job("t/2"))).code, Conflict);
    assert_eq!(rig.launched(), NONE);
}

#[test]
fn a_long_task_is_erased_over_several_batches_with_no_further_input() {
    let mut rig = long_task();
    rig.edit("t", TaskEdit::Delete).unwrap();
    let commits = rig.store.commits();
    rig.advance(0);
    assert!(rig.store.commits() > commits + 1);
    assert_eq!((results_left(&rig), rig.deadline), (0, None));
    assert_eq!(rig.receipt("kept").result, Some(json("42")));
}

#[test]
fn an_erasure_cut_short_by_a_crash_is_finished_after_it() {
    let mut rig = long_task();
    rig.edit("t", TaskEdit::Delete).unwrap();
    rig.restart();
    rig.advance(0);
    assert_eq!(results_left(&rig), 0);
    rig.restart();
    assert_eq!(rig.deadline, None);
}

#[test]
fn once_a_deletion_is_acknowledged_no_command_of_the_task_is_listed() {
    let mut rig = long_task();
    rig.edit("t", TaskEdit::Delete).unwrap();
    assert_eq!(rig.list(ListCommands { limit: Some(2), ..Default::default() }), ["kept"]);
}

#[test]
fn a_task_made_and_deleted_in_one_batch_is_erased_too() {
    let mut rig = Rig::new();
    let actions = [Action::Cancel(named("t/1")), Action::EditTask("t".into(), TaskEdit::Delete)];
    let inputs = [rig.submission(job("t/1"))].into_iter().chain(actions.map(|action| rig.request(action))).collect();
    assert!(rig.batch(inputs).iter().all(Result::is_ok));
    rig.advance(0);
    assert_eq!((rig.receipt("t/1").erased, rig.launched().len(), rig.deadline), (true, 0, None));
}
