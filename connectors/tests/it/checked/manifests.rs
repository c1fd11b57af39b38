use super::*;
use crate::programs::assert_says;

fn with(place: &str, value: Value) -> Result<Checked, quittance_engine::Error> {
    let mut manifest = manifest();
    let one = json!(["a"]);
    manifest["assistance"] = json!({"observe": one, "prepare": one, "notifyWhen": one, "confirmBefore": one});
    *manifest.pointer_mut(place).unwrap() = value;
    Checked::new(scripted(manifest, Value::Null))
}

#[test]
fn a_manifest_that_cannot_be_used_is_refused_and_the_field_is_named() {
    let remote = json!({"$ref": "https://schemas.invalid/a.json"});
    for (place, value, said) in [
        ("/id", json!(""), "id is empty"),
        ("/id", json!("a/b"), "id takes only"),
        ("/resourceKinds", json!([]), "resourceKinds is empty"),
        ("/resourceKinds/1", json!("room"), "resourceKinds has \"room\" twice"),
        ("/eventTypes/0", json!("edited"), "eventTypes has \"edited\" twice"),
        ("/versionedEventTypes/0", json!("moved"), "not among the eventTypes"),
        ("/actions/1/id", json!("post"), "actions has \"post\" twice"),
        ("/actions/0/resourceKinds/0", json!("hall"), "actions.post.resourceKinds has \"hall\""),
        ("/dependencies/0/version", json!("newest"), "is not a range"),
        ("/assistance/observe", json!([]), "assistance.observe takes 1 to 8"),
        ("/assistance/prepare/0", json!(" "), "assistance.prepare takes"),
        ("/assistance/notifyWhen", json!(vec!["a"; 9]), "has 9 texts"),
        ("/assistance/confirmBefore/0", json!("好".repeat(1001)), "has 1001 characters"),
        ("/configSchema", json!({"type": "integr"}), "configSchema is not"),
        ("/configSchema", json!({"$schema": "http://json-schema.org/draft-07/schema#"}), "$schema other than"),
        ("/configSchema", json!({"$ref": "#/$defs/gone"}), "configSchema is not"),
        ("/read/itemSchema", remote.clone(), "read.itemSchema is not"),
        ("/actions/0/resultSchema", json!({"$defs": {"unused": remote}}), "actions.post.resultSchema is not"),
    ] {
        assert_says(&with(place, value).err().unwrap_or_else(|| panic!("{place}: {said}")), said);
    }
}

#[test]
fn a_manifest_at_the_limits_and_with_local_references_is_accepted() {
    with("/assistance/observe", json!(vec!["好".repeat(1000); 8])).unwrap();
    with("/configSchema", json!({"$defs": {"tree": {"items": {"$ref": "#/$defs/tree"}}}, "$ref": "#/$defs/tree"}))
        .unwrap();
    with("/configSchema", json!({"$ref": "#"})).unwrap().check_account(&account()).ok();
}

#[test]
fn a_panic_in_place_of_a_manifest_is_an_error() {
    assert_says(&Checked::new(scripted(Value::Null, Value::Null)).err().unwrap(), "panicked");
}

#[tokio::test]
async fn a_dependency_of_which_the_provider_says_nothing_is_missing() {
    let statuses = answering(Value::Null).dependencies().await;
    assert_eq!(json!(statuses)[0]["state"], "missing");
}
