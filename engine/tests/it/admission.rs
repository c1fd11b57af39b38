//! One id, one receipt; and what is refused at the door.

use quittance_engine::{
    CommandState::*, ErrorCode::*, Evidence, NewCommand, Outcome, OwnerId, Secrets, decide::Action, limits,
};

use crate::rig::*;

fn with_input(name: &str, input: &str) -> NewCommand {
    NewCommand { input: Some(json(input)), ..job(name) }
}

#[test]
fn a_repeat_with_its_keys_reordered_gets_the_first_receipt_and_runs_nothing() {
    let mut rig = Rig::new();
    let first = rig.submit(with_input("a", r#"{"a":1,"b":{"x":1,"y":2}}"#)).unwrap();
    let repeat = || with_input("a", r#"{"b":{"y":2,"x":1},"a":1}"#);
    assert_eq!(rig.submit(repeat()).unwrap(), first);
    assert_eq!(rig.run_all(), "a");
    rig.restart();
    let (rows, again) = (rig.disk.rows(), rig.submit(repeat()).unwrap());
    assert_eq!((again.state, again.result), (Settled, Some(json("42"))));
    assert!(rig.launched().is_empty() && rig.disk.rows() == rows);
}

#[test]
fn a_number_that_a_float_would_round_or_another_runtime_is_a_conflict() {
    let mut rig = Rig::new();
    rig.submit(with_input("a", "9007199254740992")).unwrap();
    assert_eq!(rig.refusal(|rig| rig.submit(with_input("a", "9007199254740993"))).code, CommandConflict);
    let elsewhere = NewCommand { runtime: Some("other".into()), ..with_input("a", "9007199254740992") };
    assert_eq!(rig.refusal(|rig| rig.submit(elsewhere)).code, CommandConflict);
}

#[test]
fn ids_that_join_to_the_same_text_are_two_commands() {
    let mut rig = Rig::new();
    let one = rig.submit(NewCommand::new("a/b", "c", "job", json("1"))).unwrap();
    let other = rig.submit(NewCommand::new("a", "b/c", "job", json("1"))).unwrap();
    assert_ne!(one.machine_id, other.machine_id);
    assert_eq!(rig.launched().len(), 2);
}

#[test]
fn one_id_thrice_in_a_batch_runs_once_and_the_odd_one_out_is_refused() {
    let mut rig = Rig::new();
    let inputs = [job("a"), with_input("a", "2"), job("a"), job("b")].map(|command| rig.submission(command));
    let codes: Vec<_> = rig.batch(inputs.into()).into_iter().map(|reply| reply.err().map(|error| error.code)).collect();
    assert_eq!(codes, [None, Some(CommandConflict), None, None]);
    assert_eq!(rig.launched(), ["a", "b"]);
}

#[test]
fn a_command_without_an_id_runs_every_time() {
    let mut rig = Rig::new();
    let ids = [(); 2].map(|()| rig.submit(NewCommand { command_id: None, ..job("t") }).unwrap().command_id);
    assert_eq!(rig.run_all(), format!("t/{} t/{}", ids[0], ids[1]));
}

#[test]
fn secrets_reach_the_runner_stay_out_of_the_fingerprint_and_go_with_the_input_at_the_end() {
    let mut rig = Rig::new();
    let with_token = |token: &str| NewCommand { secrets: Secrets([("TOKEN".into(), token.into())].into()), ..job("a") };
    rig.submit(with_token("hunter2")).unwrap();
    let repeat = rig.submit(with_token("rotated")).unwrap();
    assert_eq!(rig.launches["a"].1.payload.secrets.0["TOKEN"], "hunter2");
    assert!(!format!("{}{:?}", serde_json::to_string(&repeat).unwrap(), rig.effects).contains("hunter2"));

    let key = rig.launches["a"].0.id.command;
    assert!(rig.reader().payload(key).unwrap().is_some());
    rig.finish("a");
    assert!(rig.reader().payload(key).unwrap().is_none());
}

#[test]
fn nothing_that_a_caller_wrote_is_in_the_store_in_the_clear() {
    let mut rig = Rig::new();
    let (title, labels) = (Some("private".into()), [("private".into(), "private".into())].into());
    let secrets = Secrets([("private".into(), "private".into())].into());
    rig.submit_all(["private/private-1", "private/private-2"].map(|name| NewCommand {
        title: title.clone(),
        labels: Clone::clone(&labels),
        secrets: secrets.clone(),
        ..with_input(name, r#""private""#)
    }));
    rig.report("private/private-1", Evidence::Ended(Outcome::Succeeded(json(r#""private""#))));
    for (_, key, value) in rig.disk.rows() {
        assert!(!String::from_utf8_lossy(&[&key[..], &value].concat()).contains("private"), "{key:?}");
    }
}

#[test]
fn a_size_at_its_limit_is_taken_and_one_past_it_names_the_field_and_the_limit() {
    fn text(bytes: usize) -> String {
        "x".repeat(bytes)
    }
    type Sized = fn(usize) -> NewCommand;
    let cases: [(&str, usize, Sized); 9] = [
        ("taskId", 256, |size| NewCommand { task_id: text(size).into(), ..job("a") }),
        ("commandId", 256, |size| NewCommand { command_id: Some(text(size).into()), ..job("a") }),
        ("input", 1 << 20, |size| with_input("a", &format!("\"{}\"", text(size - 2)))),
        ("input", 64, |depth| with_input("a", &("[".repeat(depth) + &"]".repeat(depth)))),
        ("secrets", limits::SECRETS_BYTES, |size| NewCommand {
            secrets: Secrets([("k".into(), text(size - 1))].into()),
            ..job("a")
        }),
        ("title", limits::TEXT_BYTES, |size| NewCommand { title: Some(text(size)), ..job("a") }),
        ("labels", limits::LABELS, |count| NewCommand {
            labels: (1..=count).map(|n| (text(n), text(0))).collect(),
            ..job("a")
        }),
        ("labels", 256, |size| NewCommand { labels: [(text(size), text(0))].into(), ..job("a") }),
        ("labels", limits::TEXT_BYTES, |size| NewCommand { labels: [(text(1), text(size))].into(), ..job("a") }),
    ];
    for (field, limit, sized) in cases {
        let mut rig = Rig::new();
        let error = rig.refusal(|rig| rig.submit(sized(limit + 1)));
        assert_eq!(error.code, TooLarge, "{error}");
        assert!(error.message.contains(field) && error.message.contains(&limit.to_string()), "{error}");
        rig.submit(sized(limit)).unwrap();
    }
}

#[test]
fn bad_input_is_named_and_leaves_its_id_unspent() {
    let mut rig = Rig::new();
    for (command, expected, mention) in [
        (NewCommand { task_id: "".into(), ..job("a") }, BadRequest, "taskId"),
        (NewCommand { command_id: Some("".into()), ..job("a") }, BadRequest, "commandId"),
        (NewCommand { runtime: None, ..job("a") }, BadRequest, "runtime"),
        (with_input("a", r#"{"k":1,"k":2}"#), BadRequest, "input"),
        (NewCommand { input: Some(json("-1")), ..on("number", "a") }, BadRequest, "input"),
        (on("cobol", "a"), UnknownRuntime, "cobol"),
    ] {
        let error = rig.refusal(|rig| rig.submit(command));
        assert!(error.code == expected && error.message.contains(mention), "{error:?}");
    }
    assert_eq!(rig.submit(job("a")).unwrap().state, Dispatching);
}

#[test]
fn an_old_id_keeps_its_receipt_when_its_runner_is_gone() {
    let mut rig = Rig::with(|catalog| catalog.add_runtime("old".into(), Default::default(), |_| Ok(())).unwrap());
    rig.submit(on("old", "a")).unwrap();
    rig.finish("a");
    rig.restart_with(|_| {});
    assert_eq!(rig.submit(on("old", "a")).unwrap().state, Settled);
    assert_eq!(code(rig.submit(on("old", "b"))), UnknownRuntime);
}

#[test]
fn sending_to_a_task_that_does_not_exist_makes_none() {
    let mut rig = Rig::new();
    let submission = rig.check(job("t/1")).unwrap().in_existing_task();
    assert_eq!(rig.refusal(|rig| rig.act(Action::Submit(Box::new(submission)))).code, NotFound);
}

#[test]
fn overload_refuses_only_new_commands_of_that_owner_until_one_ends() {
    let mut rig = Rig::with_settings(|settings| settings.max_queued = 2);
    let inputs = ["a", "b", "c"].map(|name| rig.submission(job(name)));
    assert_eq!(code(rig.batch(inputs.into()).remove(2)), Overloaded);
    rig.restart();
    let error = rig.refusal(|rig| rig.submit(job("c")));
    assert!(error.code == Overloaded && error.message.contains("max_queued"), "{error}");
    rig.submit(job("a")).unwrap();
    rig.owner = OwnerId(1);
    rig.submit(job("theirs")).unwrap();
    rig.owner = OwnerId(0);
    rig.finish("a");
    rig.submit(job("c")).unwrap();
}
