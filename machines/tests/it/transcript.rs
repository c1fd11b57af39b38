//! Merging a turn from pages and live events.

use proptest::{collection::vec, prelude::*};
use quittance_machines::{
    Generation,
    transcript::{Item, Observation, Turn, Turns},
};

use crate::support::for_all;

/// `a@3` is the item `a` at position 3, and `a` is that item with none.
fn page(items: &str) -> Observation {
    let item = |word: &str| {
        let (id, position) = word.split_once('@').map_or((word, None), |(id, at)| (id, at.parse().ok()));
        Item { id: id.into(), position, kind: "agent".into(), text: Some("same".into()) }
    };
    Observation { items: items.split_whitespace().map(item).collect(), ..Observation::default() }
}

fn merged(pages: &[&str]) -> Turn {
    let mut turn = Turn::default();
    pages.iter().for_each(|items| turn.merge(page(items)));
    turn
}

fn order(turn: &Turn) -> String {
    turn.items().iter().map(|item| item.id.as_str()).collect::<Vec<_>>().join(" ")
}

#[test]
fn positions_decide_the_order_and_equal_text_is_not_equal_identity() {
    assert_eq!(order(&merged(&["c", "a", "b", "a@1 b@5 c@9"])), "a b c");
}

#[test]
fn absence_from_a_page_is_not_deletion() {
    assert_eq!(order(&merged(&["a@1 b@2 c@3", "a@1 c@3", ""])), "a b c");
}

#[test]
fn an_item_that_never_gets_a_position_stays_between_its_neighbours() {
    assert_eq!(order(&merged(&["ask", "cut", "steer", "reply", "ask@1 steer@7 reply@9"])), "ask cut steer reply");
    assert_eq!(order(&merged(&["cut", "reply", "reply@9"])), "cut reply");
    assert_eq!(order(&merged(&["c@3 d@4", "a@1 b@2", "live"])), "a b c d live");
}

#[test]
fn a_late_block_never_shortens_the_text() {
    let mut turn = Turn::default();
    turn.extend("a".into(), "agent".into(), "same and ");
    turn.extend("a".into(), "agent".into(), "more");
    turn.merge(page("a@1"));
    turn.extend("a".into(), "agent".into(), "more");
    assert_eq!((turn.items()[0].text.as_deref(), turn.items()[0].position), (Some("same and more"), Some(1)));
}

#[test]
fn a_real_end_cannot_be_reopened() {
    let mut turn = Turn::default();
    turn.merge(Observation { has_ended: true, ..page("a@1") });
    turn.merge(page("a"));
    turn.extend("late".into(), "agent".into(), "text");
    assert_eq!((turn.has_ended(), order(&turn).as_str()), (true, "a"));
}

#[test]
fn a_superseded_turn_stays_gone() {
    let mut turn = merged(&["a@1"]);
    turn.supersede();
    turn.absorb(&merged(&["a@1 b@2"]));
    turn.extend("c".into(), "agent".into(), "text");
    assert_eq!(order(&turn), "");
}

#[test]
fn a_new_thread_voids_the_old_positions_and_the_old_threads_late_pages() {
    let on = |thread: &str, items| Observation { thread_id: Some(thread.into()), ..page(items) };
    let mut turn = Turn::default();
    [on("old", "a@50 b@60"), on("new", "b@1 c@2"), on("old", "b@60 d@70")]
        .into_iter()
        .for_each(|seen| turn.merge(seen));
    let items: Vec<_> = turn.items().iter().map(|item| (item.id.as_str(), item.position)).collect();
    assert_eq!(items, [("a", None), ("b", Some(1)), ("c", Some(2))]);
}

#[test]
fn shuffled_overlapping_and_repeated_pages_all_give_the_true_turn() {
    let windows = vec((0..40usize, 2..8usize, any::<u16>()), 0..30);
    for_all((vec(any::<bool>(), 1..40), windows, any::<u16>()), |(is_positioned, windows, salt)| {
        let word = |(index, &is_positioned)| {
            if is_positioned { format!("i{index}@{}", index * 3) } else { format!("i{index}") }
        };
        let truth: Vec<_> = is_positioned.iter().enumerate().map(word).collect();
        // Pages that overlap by one show every pair of neighbours. The others come at random.
        let cover = (0..truth.len()).step_by(3).map(|start| (start, 4, (start as u16).wrapping_mul(salt)));
        let mut pages: Vec<_> = cover.chain(windows).collect();
        // A lone item says nothing of its place, and counts as live.
        pages.retain(|(start, ..)| *start == 0 || start + 1 < truth.len());
        pages.sort_by_key(|(_, _, rank)| *rank);
        let mut turn = Turn::default();
        for (start, length, _) in pages {
            turn.merge(page(&truth.iter().skip(start).take(length).cloned().collect::<Vec<_>>().join(" ")));
        }
        let expected: Vec<_> = (0..truth.len()).map(|index| format!("i{index}")).collect();
        prop_assert_eq!(order(&turn), expected.join(" "));
        let mut copy = Turn::default();
        copy.absorb(&turn);
        prop_assert_eq!(copy.items(), turn.items());
        Ok(())
    });
}

#[test]
fn a_long_chain_of_live_items_keeps_its_order() {
    let mut turn = Turn::default();
    (0..50_000).for_each(|index| turn.merge(page(&format!("i{index}"))));
    assert!(turn.items().iter().enumerate().all(|(index, item)| item.id == format!("i{index}")));
}

#[test]
fn each_attempt_has_its_own_turn_which_others_find_by_its_name() {
    let seen = |generation: Option<u32>, turn_id: &str, items| {
        let (mut turns, turn_id) = (Turns::default(), Some(turn_id.into()));
        turns.change(generation.map(Generation), None, |turn| turn.merge(Observation { turn_id, ..page(items) }));
        turns
    };
    let orders = |turns: &Turns| turns.iter().map(order).collect::<Vec<_>>();
    let mut turns = seen(Some(1), "first", "a@1");
    // A steer can be stored before the attempt that it steers.
    turns.absorb(&seen(None, "second", "a@5 steer@6"));
    turns.absorb(&seen(Some(2), "second", "a@5 b@7"));
    turns.absorb(&seen(Some(1), "first", "a@1 late@2"));
    assert_eq!(orders(&turns), ["a late", "a steer b"]);

    turns.change(None, Some(&"second".into()), Turn::supersede);
    turns.absorb(&seen(None, "second", "a@5"));
    assert_eq!(orders(&turns), ["a late", ""]);
}
