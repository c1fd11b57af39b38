//! Model references.

use serde_json::{Value, json};

use super::rig::{Rig, assert_fails, assert_says, text};
use crate::support::assert_has;

fn with_model(name: &str) -> Value {
    json!({ "input": { "prompt": "hello", "model": name } })
}

#[test]
#[ignore = "needs Codex"]
fn a_name_is_resolved_against_the_configuration_at_each_launch() {
    let rig = Rig::new();
    rig.configure("[models.fast]\nmodel = 'small-1'");
    let task = rig.serve();
    assert_says(&task.run("a", with_model("fast")), "done");
    assert_eq!(rig.model.last_request()["model"], "small-1");

    rig.configure("[models.fast]\nmodel = 'small-2'");
    assert_says(&task.run("b", with_model("fast")), "done");
    assert_eq!(rig.model.last_request()["model"], "small-2");

    rig.configure("[models.fast]\nmodel = 'small-2'\nenabled = false");
    assert_fails(&task.run("c", with_model("fast")), "model_unavailable");
    assert_fails(&task.run("d", with_model("usual-model")), "model_unavailable");
    assert_eq!(rig.model.calls(), 2);

    assert_says(&task.prompt("e", "hello"), "done");
    assert_eq!(rig.model.last_request()["model"], "usual-model");
}

#[test]
#[ignore = "needs Codex"]
fn a_model_goes_to_its_own_provider_or_to_none() {
    let rig = Rig::new();
    rig.configure(
        "[models]\nnear = { model = 'm' }\nfar = { model = 'm', provider = 'other' }\n\
         lost = { model = 'm', provider = 'nobody' }",
    );
    let task = rig.serve();
    assert_fails(&task.run("a", with_model("lost")), "model_unavailable");
    assert_says(&task.run("b", with_model("far")), "done");
    assert_has(text(&rig.model.last_request()["line"]), "/other/");
    assert_fails(&task.run("c", with_model("near")), "model_unavailable");
    assert_eq!(rig.model.calls(), 1);
}

#[test]
#[ignore = "needs Codex"]
fn without_a_table_of_models_a_name_must_be_one_that_codex_knows() {
    let rig = Rig::new();
    let task = rig.serve();
    assert_fails(&task.run("a", with_model("made-up")), "model_unavailable");
    for known in ["usual-model", "gpt-5.5"] {
        assert_says(&task.run(known, with_model(known)), "done");
        assert_eq!(rig.model.last_request()["model"], known);
    }
}
