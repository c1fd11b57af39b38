//! Runs that fall due while an earlier one is unfinished.

use quittance_engine::{Answer, ErrorCode, Evidence, Json, NewCommand, Outcome, Question, decide::Action};
use quittance_workflows::arrangement::protocol::{Automation, HoldReason, ListRuns, Overlap, RunStatus};

use super::rig::{NONE, Rig, at, every, refused, succeeded};

fn three_slots(overlap: Overlap) -> Rig {
    let mut rig = Rig::new(Automation { overlap, ..every(10) });
    rig.run_until(30);
    rig
}

fn asks() -> Evidence {
    Evidence::Ended(Outcome::AwaitingUser(vec![Question::new("q", "Go on?")]))
}

#[test]
fn by_default_it_is_skipped_and_the_record_names_what_was_in_the_way() {
    let mut rig = three_slots(Overlap::default());
    assert_eq!((rig.launched(), rig.history()), (vec![10], "10 dispatching, 20 skipped, 30 skipped".into()));
    assert!(rig.run(30).reason.unwrap().message.contains(rig.run(10).id.as_str()));
    rig.report(10, succeeded());
    assert_eq!(rig.succeed_until(40), [40]);
}

#[test]
fn queueing_keeps_one_or_all_also_through_a_crash() {
    for (overlap, order) in [(Overlap::QueueOne, &[10, 20][..]), (Overlap::QueueAll, &[10, 20, 30])] {
        let mut rig = three_slots(overlap);
        rig.restart_at(31);
        assert_eq!(rig.succeed_until(35), order);
    }
}

#[test]
fn allowing_it_starts_each_at_once() {
    assert_eq!(three_slots(Overlap::Allow).launched(), [10, 20, 30]);
}

#[test]
fn cancelling_the_earlier_run_waits_until_it_has_stopped() {
    let mut rig = three_slots(Overlap::CancelEarlier);
    assert_eq!((rig.launched(), rig.asked_to_stop.clone()), (vec![10], vec![10]));
    rig.report(10, Evidence::Ended(Outcome::Stopped(None)));
    assert_eq!(rig.history(), "10 cancelled, 20 skipped, 30 dispatching");
}

#[test]
fn no_run_overtakes_a_question_and_the_answer_carries_the_run_on() {
    let mut rig = Rig::new(Automation { overlap: Overlap::CancelEarlier, ..every(10) });
    rig.run_until(10);
    rig.report(10, asks());
    rig.run_until(20);
    assert_eq!((rig.launched(), rig.run(10).status), (vec![10], RunStatus::NeedsAttention));
    assert_eq!(rig.get().held.unwrap().reason, HoldReason::Question);

    rig.toggle(false).unwrap();
    let asker = rig.run(10);
    let answer = Answer { command_id: asker.command_id, question_id: "q".into(), value: Json::null() };
    rig.submit(NewCommand { runtime: Some("job".into()), ..NewCommand::answer(asker.task_id, "yes", answer) });
    assert_eq!(rig.succeed_until(21), [10]);
    assert_eq!(rig.history(), "10 settled, 20 cancelled");
}

#[test]
fn a_withdrawn_question_cancels_its_run() {
    let mut rig = three_slots(Overlap::QueueOne);
    rig.report(10, asks());
    rig.act(Action::Cancel(rig.run(10).command())).unwrap();
    assert_eq!(rig.history(), "10 cancelled, 20 dispatching, 30 skipped");
}

#[test]
fn at_a_hundred_unfinished_runs_the_next_slot_stays_until_there_is_room() {
    let mut rig = Rig::new(Automation { overlap: Overlap::Allow, ..every(10) });
    rig.run_until(1015);
    assert_eq!((rig.launched().len(), rig.get().next_run_at), (100, Some(at(1010))));
    assert_eq!(rig.get().held.unwrap().reason, HoldReason::Full);
    refused(rig.run_now("r"), ErrorCode::Overloaded, "100 unfinished runs");
    rig.report(500, succeeded());
    rig.run_until(1016);
    assert_eq!(rig.launched(), [1010]);
    rig.run_until(1100);
    assert_eq!((rig.launched(), rig.runs().len()), (NONE.into(), 100));
}

#[test]
fn history_keeps_a_hundred_runs_and_never_drops_an_unfinished_one() {
    let mut rig = Rig::new(every(10));
    rig.run_until(2500);
    let slots: Vec<_> = rig.runs().iter().map(|run| run.scheduled_for).collect();
    assert_eq!(slots, [1].into_iter().chain(152..=250).map(|slot| at(slot * 10)).collect::<Vec<_>>());

    let page =
        |cursor| rig.view(|view| view.runs(ListRuns { automation_id: "a".into(), cursor, limit: Some(60) })).unwrap();
    let second = page(page(None).next_cursor);
    assert_eq!((second.items.len(), second.items[0].scheduled_for, second.next_cursor), (40, at(1900), None));
}
