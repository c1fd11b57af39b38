//! The OpenRPC document, generated from the methods' types.

use quittance_engine::{OwnerId, request::TaskRef};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{
    methods::{self, Method, NoParams, Subscribe, Visitor},
    params::USER_ID,
};

pub(crate) fn document() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut writer = Writer { schemas: settings.into_generator(), methods: Vec::new() };
    methods::visit_all(&mut writer);
    let subscribe =
        format!("Over WebSocket, sends each of the owner's transitions as a {} notification.", methods::CHANGE);
    writer.add::<Subscribe, u64>(methods::SUBSCRIBE, &subscribe);
    writer.add::<NoParams, bool>(methods::YIELD, "Asks a host that stands in for a server to give up the data folder.");
    writer.add::<NoParams, Value>(methods::DISCOVER, "Gives this document.");
    let follow =
        format!("Over WebSocket, sends a task's new and changed items as {} notifications.", methods::TRANSCRIPT_ITEM);
    writer.add::<TaskRef, u64>(methods::SUBSCRIBE_TRANSCRIPT, &follow);
    for name in [methods::UNSUBSCRIBE, methods::UNSUBSCRIBE_TRANSCRIPT] {
        writer.methods.push(json!({
            "name": name,
            "summary": "Over WebSocket, ends a subscription.",
            "paramStructure": "by-position",
            "params": [{ "name": "subscription", "required": true, "schema": writer.schemas.subschema_for::<u64>() }],
            "result": { "name": "result", "schema": writer.schemas.subschema_for::<bool>() },
        }));
    }
    json!({
        "openrpc": "1.3.2",
        "info": { "title": "Quittance", "version": env!("CARGO_PKG_VERSION") },
        "methods": writer.methods,
        "components": { "schemas": writer.schemas.take_definitions(true) },
    })
}

struct Writer {
    schemas: SchemaGenerator,
    methods: Vec<Value>,
}

impl Writer {
    fn add<Params: JsonSchema, Output: JsonSchema>(&mut self, name: &str, summary: &str) {
        let object = Params::json_schema(&mut self.schemas).to_value();
        let is_required =
            |name: &str| object["required"].as_array().is_some_and(|names| names.iter().any(|one| one == name));
        let members = object["properties"].as_object().into_iter().flatten();
        let mut params: Vec<_> = members
            .map(|(name, schema)| json!({ "name": name, "required": is_required(name), "schema": schema }))
            .collect();
        params.sort_by_key(|param| param["required"] == false);
        params.push(json!({ "name": USER_ID, "required": false, "schema": self.schemas.subschema_for::<OwnerId>() }));
        self.methods.push(json!({
            "name": name,
            "summary": summary,
            "paramStructure": "by-name",
            "params": params,
            "result": { "name": "result", "schema": self.schemas.subschema_for::<Output>() },
        }));
    }
}

impl Visitor for Writer {
    fn visit<M: Method>(&mut self) {
        self.add::<M::Params, M::Output>(M::NAME, M::SUMMARY);
    }
}
