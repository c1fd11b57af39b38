//! How the cost of merging a transcript grows with its turn.

use std::time::Instant;

use quittance::machines::transcript::{Item, Observation, Turn};

/// Each item arrives live, and then again in a page of history.
pub fn report() {
    for count in [4_000, 40_000] {
        let item = |index: u64, position| Item {
            id: index.to_string().into(),
            position,
            kind: "agent".into(),
            text: Some("x".repeat(2048)),
        };
        let observe = |items| Observation { items, ..Observation::default() };
        let live = (0..count).map(|index| observe(vec![item(index, None)]));
        let pages = (0..count / 100)
            .rev()
            .map(|page| observe((page * 100..page * 100 + 100).map(|index| item(index, Some(index))).collect()));
        let observations: Vec<_> = live.chain(pages).collect();

        let (began, mut turn) = (Instant::now(), Turn::default());
        observations.into_iter().for_each(|observation| turn.merge(observation));
        println!("a turn of {} items of 2 KiB is merged and ordered in {:.1?}", turn.items().len(), began.elapsed());
    }
}
