//! The OpenRPC document: it is valid, it tells the truth, and the reference page is made from it.

mod reference;

use std::{collections::BTreeSet, fs};

use quittance::rpc::methods::{DISCOVER, SUBSCRIBE};
use serde_json::{Value, json};

use crate::{
    support::Scratch,
    tokens::every_method::{READING_VERBS, every_method_aimed_at_user_8, serve},
};

fn document() -> Value {
    Scratch::new().serve().result(DISCOVER, "{}")
}

fn flaws(schema: &Value, instance: &Value) -> Vec<String> {
    let validator = jsonschema::draft7::options().should_validate_formats(true).build(schema).unwrap();
    validator.iter_errors(instance).map(|flaw| format!("{}: {:.300}", flaw.instance_path(), flaw.to_string())).collect()
}

fn method<'a>(document: &'a Value, name: &str) -> &'a Value {
    document["methods"].as_array().unwrap().iter().find(|method| method["name"] == name).unwrap()
}

#[test]
#[ignore = "needs the OpenRPC meta-schema"]
fn the_document_meets_the_meta_schema() {
    let path = std::env::var("QUITTANCE_TEST_META_SCHEMA");
    let path = path.expect("set QUITTANCE_TEST_META_SCHEMA to what scripts/install-meta-schema prints");
    // One refers to the other by its URL, with and without a slash. Embedded under that URL, it is never fetched.
    let text = fs::read_to_string(path).unwrap().replace("json-schema.tools\"", "json-schema.tools/\"");
    let mut both: [Value; 2] = serde_json::from_str(&text).unwrap();
    both.iter_mut().for_each(|schema| drop(schema.as_object_mut().unwrap().remove("$schema")));
    let [mut meta, json_schema] = both;
    meta["definitions"]["embedded"] = json_schema;

    let document = document();
    assert_eq!(flaws(&meta, &document), [""; 0]);
    for pointer in ["/methods/0/paramStructure", "/components/schemas/Receipt/type", "/components/errors/Refused/code"]
    {
        let mut broken = document.clone();
        *broken.pointer_mut(pointer).unwrap() = "nonsense".into();
        assert!(!flaws(&meta, &broken).is_empty(), "{pointer} is not checked");
    }
}

#[test]
fn no_two_methods_parameters_or_types_share_a_name() {
    let document = document();
    let are_distinct = |all: &Value| {
        let mut seen = BTreeSet::new();
        all.as_array().unwrap().iter().for_each(|one| assert!(seen.insert(one["name"].to_string()), "{one}"));
    };
    are_distinct(&document["methods"]);
    document["methods"].as_array().unwrap().iter().for_each(|method| are_distinct(&method["params"]));
    // schemars numbers the second type of a name, and which is the second changes as methods are added.
    let names = document["components"]["schemas"].as_object().unwrap().keys();
    let numbered: Vec<_> = names.filter(|name| name.ends_with(|last: char| last.is_ascii_digit())).collect();
    assert!(numbered.is_empty(), "give these a #[schemars(rename = ...)]: {numbered:?}");
}

#[test]
fn real_parameters_results_errors_and_notifications_meet_their_schemas() {
    let scratch = Scratch::new();
    let server = serve(&scratch);
    let mut document = server.result(DISCOVER, "{}");
    // A member that the document leaves out is a flaw too.
    for schema in document["components"]["schemas"].as_object_mut().unwrap().values_mut() {
        let has = |keyword| schema.get(keyword).is_some();
        if has("properties") && !["oneOf", "anyOf", "allOf", "additionalProperties"].into_iter().any(has) {
            schema["additionalProperties"] = false.into();
        }
    }
    let mut found = Vec::new();
    let mut check = |what: &str, schema: &Value, instance: &Value| {
        assert!(!schema.is_null(), "{what} has no schema");
        let schema = json!({ "allOf": [schema], "components": document["components"] });
        found.extend(flaws(&schema, instance).into_iter().map(|flaw| format!("{what} {flaw}")));
    };

    let mut calls = every_method_aimed_at_user_8(&scratch, &server);
    // Reads come first and deletions last, so that most calls find their records.
    let verb = |name: &str| name.rsplit('.').next().unwrap().to_owned();
    calls.sort_by_key(|(name, _)| (!READING_VERBS.contains(&verb(name).as_str()), verb(name) == "delete"));
    let (mut called, mut answered) = (BTreeSet::new(), BTreeSet::new());
    for (name, mut params) in calls {
        params["userId"] = 8.into();
        let (described, response) = (method(&document, &name), server.http(&name, &params));
        if let Some(error) = response.get("error") {
            let mut listed = described["errors"]
                .as_array()
                .unwrap()
                .iter()
                .map(|error| document.pointer(error["$ref"].as_str().unwrap().trim_start_matches('#')).unwrap());
            let listed = listed.find(|listed| listed["code"] == error["code"]);
            check(&name, &listed.unwrap_or_else(|| panic!("{name} does not list {error}"))["data"], &error["data"]);
        } else {
            check(&name, &described["result"]["schema"], &response["result"]);
            for param in described["params"].as_array().unwrap() {
                params.get(param["name"].as_str().unwrap()).inspect(|value| check(&name, &param["schema"], value));
            }
            answered.insert(name.clone());
        }
        called.insert(name);
    }
    let changes = server.result("runtime.changes.list", json!({ "userId": 8, "after": "start" }));
    check(SUBSCRIBE, &method(&document, SUBSCRIBE)["x-notification"]["schema"], &changes["items"][0]);
    assert!(found.is_empty(), "{found:#?}");
    assert!(answered.len() * 3 > called.len() * 2, "too many were refused: {:?}", called.difference(&answered));
}

#[test]
fn the_reference_page_is_current() {
    let (path, page) = (concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference.md"), reference::page(&document()));
    if std::env::var_os("QUITTANCE_WRITE_REFERENCE").is_some() {
        fs::write(path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "docs/reference.md is out of date; run scripts/write-reference");
}
