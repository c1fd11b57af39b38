//! Lists by state, runner, labels and time, and results that are too large for them.

use std::time::Duration;

use quittance_engine::{
    CommandState::{self, *},
    ErrorCode::*,
    Evidence, Json, Labels, NewCommand, Outcome, OwnerId, Receipt, Timestamp,
    decide::{Action, PrunePass, Reply, TaskEdit},
    limits::LISTED_RESULT_BYTES,
    read::Page,
    request::{ListCommands, ListMachines, ListTasks},
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::{reading::all_pages, rig::*};

fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

fn set_clock(rig: &mut Rig, ms: u64) {
    rig.now.wall = Timestamp::from_unix_ms(ms);
}

fn prune_all(rig: &mut Rig) {
    let mut pass = PrunePass::new(rig.now.wall.plus_ms(1 << 30), Duration::ZERO, None);
    while pass.outcome().is_none() {
        let Ok(Reply::Pruned(next)) = rig.act(Action::Prune(pass)) else { panic!("pruning was refused") };
        pass = next;
    }
}

fn maybe<T>(rng: &mut StdRng, make: impl FnOnce(&mut StdRng) -> T) -> Option<T> {
    rng.random_bool(0.4).then(|| make(rng))
}

fn some_labels(rng: &mut StdRng) -> Labels {
    let chances = [("team", "a", 0.3), ("team", "b", 0.3), ("tier", "a", 0.2), ("rare", "", 0.02)];
    chances.into_iter().filter(|one| rng.random_bool(one.2)).map(|one| (one.0.into(), one.1.into())).collect()
}

const RUNTIMES: [&str; 6] = ["job", "job", "job", "job", "other", "number"];
const START: u64 = 1_700_000_000_000;

/// A history that spans several rows of the index, under a clock that is now and then set back.
fn live_a_while(rig: &mut Rig, rng: &mut StdRng) -> Vec<String> {
    let mut names = Vec::new();
    for round in 0..40 {
        set_clock(rig, START + round * 3 - if round > 6 && rng.random_bool(0.2) { 20 } else { 0 });
        let mut inputs = Vec::new();
        for _ in 0..rng.random_range(0..50) {
            let name = format!("t{}/{}", rng.random_range(0..200), names.len());
            let command = NewCommand { labels: some_labels(rng), ..on(RUNTIMES.choose(rng).unwrap(), &name) };
            rig.owner = OwnerId(1);
            inputs.push(
                rig.submission(NewCommand { labels: some_labels(rng), ..job(&format!("theirs/{}", names.len())) }),
            );
            rig.owner = OwnerId(0);
            inputs.push(rig.submission(command));
            names.push(name);
        }
        rig.batch(inputs);
        let ends = [succeeded(), succeeded(), succeeded(), failed(), running()];
        let launched = rig.launched().into_iter().filter(|name| !name.starts_with("theirs"));
        rig.batch(launched.map(|name| rig.word(&name, ends.choose(rng).unwrap().clone())).collect());
        names.choose(rng).into_iter().for_each(|name| drop(rig.cancel(name)));
    }
    names
}

fn admits(request: &ListCommands, receipt: &Receipt) -> bool {
    request.task_id.iter().all(|task| *task == receipt.task_id)
        && request.state.iter().all(|state| *state == receipt.state)
        && request.runtime.iter().all(|runtime| *runtime == receipt.runtime)
        && request.labels.iter().all(|(name, value)| receipt.labels.get(name) == Some(value))
        && request.since.iter().all(|since| *since <= receipt.accepted_at)
        && request.until.iter().all(|until| receipt.accepted_at < *until)
}

#[test]
fn any_mix_of_filters_gives_what_filtering_every_receipt_would() {
    let (mut rig, rng) = (Rig::new(), &mut StdRng::seed_from_u64(9));
    let mut names = live_a_while(&mut rig, rng);
    let deleted: Vec<_> =
        (0..60).map(|n| format!("t{n}")).filter(|task| rig.edit(task, TaskEdit::Delete).is_ok()).collect();
    names.retain(|name| !deleted.iter().any(|task| named(name).task_id.as_str() == task));
    (0..3 * deleted.len()).for_each(|_| rig.tick());
    prune_all(&mut rig);
    let (reader, owner) = (rig.reader(), rig.owner);
    reader.audit().unwrap();
    let all: Vec<_> = names.iter().rev().map(|name| rig.receipt(name)).collect();
    assert!(!deleted.is_empty() && all[0].machine_id.parse::<u64>().unwrap() > 2048);
    let all_tasks = all_pages(|cursor| reader.tasks(owner, &ListTasks { cursor, ..Default::default() }));

    let mut not_empty = 0;
    for _ in 0..300 {
        let since = maybe(rng, |rng| Timestamp::from_unix_ms(START + rng.random_range(0..100)));
        let request = ListCommands {
            task_id: rng.random_bool(0.2).then(|| all.choose(rng).unwrap().task_id.clone()),
            state: maybe(rng, |rng| *CommandState::ALL.choose(rng).unwrap()),
            runtime: maybe(rng, |rng| (*RUNTIMES.choose(rng).unwrap()).into()),
            labels: some_labels(rng),
            since,
            until: maybe(rng, |rng| since.unwrap_or(Timestamp::from_unix_ms(START)).plus_ms(rng.random_range(0..80))),
            cursor: None,
            limit: Some(rng.random_range(1..100)),
        };
        let listed = all_pages(|cursor| reader.commands(owner, &ListCommands { cursor, ..request.clone() }));
        assert!(listed.iter().eq(all.iter().filter(|receipt| admits(&request, receipt))), "{request:?}");
        not_empty += usize::from(!listed.is_empty());

        let ListCommands { state, runtime, since, until, limit, .. } = request;
        let is_in_time = |at| since.is_none_or(|since| since <= at) && until.is_none_or(|until| at < until);
        let request = ListTasks { runtime: runtime.clone(), since, until, limit, ..Default::default() };
        let tasks = all_pages(|cursor| reader.tasks(owner, &ListTasks { cursor, ..request.clone() }));
        let expected = all_tasks.iter().filter(|task| is_in_time(task.created_at));
        assert!(
            tasks.iter().eq(expected.filter(|task| runtime.iter().all(|name| *name == task.runtime))),
            "{request:?}"
        );

        let Some(state) = state else { continue };
        let request = ListMachines { state: Some(state.name().into()), since, until, limit, ..Default::default() };
        let mut machines = all_pages(|cursor| reader.machines(owner, &ListMachines { cursor, ..request.clone() }));
        machines.retain(|machine| !deleted.iter().any(|task| *task == machine.subject["taskId"]));
        let expected = all.iter().filter(|receipt| receipt.state == state && is_in_time(receipt.accepted_at));
        assert!(machines.iter().map(|one| &one.id).eq(expected.map(|one| &one.machine_id)), "{request:?}");
    }
    assert!(not_empty > 100, "only {not_empty} lists had anything");
}

#[test]
fn a_rare_runner_label_or_state_is_on_the_first_page_however_much_came_since() {
    let mut rig = Rig::new();
    rig.submit(NewCommand { labels: labels(&[("order", "7")]), ..on("other", "rare") }).unwrap();
    rig.finish("rare");
    let then = rig.in_ms(1);
    rig.advance(1);
    rig.submit_all((0..3000).map(|n| job(&format!("many/{n}"))));
    let none = ListCommands::default;
    for request in [
        ListCommands { runtime: Some("other".into()), ..none() },
        ListCommands { labels: labels(&[("order", "7")]), ..none() },
        ListCommands { state: Some(Settled), ..none() },
        ListCommands { until: Some(then), ..none() },
    ] {
        let before = rig.disk.reads();
        let Page { items, next_cursor } = rig.reader().commands(rig.owner, &request).unwrap();
        assert!(rig.disk.reads() - before < 30, "{request:?} read {} rows", rig.disk.reads() - before);
        assert_eq!((items, next_cursor), (vec![rig.receipt("rare")], None), "{request:?}");
    }
    assert_eq!(rig.list(ListCommands { state: Some(Dispatching), ..none() }), ["many/0"]);
    assert_eq!(rig.list(ListCommands { labels: labels(&[("orde", "r7")]), ..none() }), NONE);
}

#[test]
fn a_clock_that_is_set_back_while_the_engine_is_down_loses_no_command() {
    let mut rig = Rig::new();
    for (name, ms) in [("a", 10), ("b", 30), ("c", 20), ("d", 40), ("e", 10)] {
        set_clock(&mut rig, START + ms);
        rig.restart();
        rig.jobs(name);
    }
    let during = |since, until| {
        let [since, until] = [since, until].map(|ms| Some(Timestamp::from_unix_ms(START + ms)));
        rig.list(ListCommands { since, until, ..Default::default() }).join(" ")
    };
    assert_eq!([during(10, 11), during(20, 40), during(31, 99), during(10, 10)], ["e a", "c b", "d", ""]);
}

#[test]
fn a_list_gives_the_size_of_a_large_result_which_is_kept_until_it_is_pruned_or_deleted() {
    let mut rig = Rig::new();
    let of_size = |bytes: usize| Json::string(&"x".repeat(bytes - 2));
    let (fits, large) = (of_size(LISTED_RESULT_BYTES), of_size(LISTED_RESULT_BYTES + 1));
    for (name, result) in [("fits", &fits), ("pruned", &large), ("deleted", &large)] {
        rig.jobs(name);
        rig.report(name, Evidence::Ended(Outcome::Succeeded(result.clone())));
    }
    rig.restart();
    let listed = rig.reader().commands(rig.owner, &ListCommands::default()).unwrap().items;
    let shown: Vec<_> = listed.into_iter().map(|receipt| (receipt.result, receipt.omitted_result_bytes)).collect();
    let omitted = (None, Some(LISTED_RESULT_BYTES + 1));
    assert_eq!(shown, [omitted.clone(), omitted, (Some(fits), None)]);
    assert_eq!(rig.receipt("pruned").result.as_ref(), Some(&large));
    assert_eq!(rig.submit(job("pruned")).unwrap(), rig.receipt("pruned"));

    let large_values =
        |rig: &Rig| rig.disk.rows().iter().filter(|(.., value)| value.len() > LISTED_RESULT_BYTES).count();
    assert_eq!(large_values(&rig), 3);
    rig.edit("deleted", TaskEdit::Delete).unwrap();
    (0..3).for_each(|_| rig.tick());
    assert_eq!(large_values(&rig), 2);
    prune_all(&mut rig);
    assert_eq!(large_values(&rig), 0);
    let listed = rig.reader().commands(rig.owner, &ListCommands::default()).unwrap().items;
    assert!(listed.iter().all(|receipt| receipt.erased && receipt.omitted_result_bytes.is_none()));
    rig.reader().audit().unwrap();
}

#[test]
fn a_filter_that_cannot_be_meant_is_refused_by_name() {
    let (rig, none) = (Rig::new(), ListCommands::default);
    for (request, expected, mention) in [
        (ListCommands { since: Some(rig.in_ms(2)), until: Some(rig.in_ms(1)), ..none() }, BadRequest, "since"),
        (ListCommands { runtime: Some("".into()), ..none() }, BadRequest, "runtime"),
        (
            ListCommands { labels: (0..65).map(|n| (n.to_string(), String::new())).collect(), ..none() },
            TooLarge,
            "labels",
        ),
    ] {
        let error = rig.reader().commands(rig.owner, &request).unwrap_err();
        assert!(error.code == expected && error.message.contains(mention), "{error:?}");
    }
}
