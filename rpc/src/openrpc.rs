//! The OpenRPC document, generated from the methods' types.

use jsonrpsee::types::error::{INVALID_PARAMS_CODE, INVALID_REQUEST_CODE, METHOD_NOT_FOUND_CODE, PARSE_ERROR_CODE};
use quittance_engine::{OwnerId, TranscriptFeed};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use crate::{
    error::{Data, REFUSED_CODE},
    methods::{self, Method, NoParams, Visitor},
    params::USER_ID,
    subscriptions::{ChangeSource, Source},
};

/// OpenRPC tells errors apart by number. The finer codes are in the schema of their data.
const ERRORS: [(&str, i32, &str); 5] = [
    ("ParseError", PARSE_ERROR_CODE, "The text is not JSON."),
    ("InvalidRequest", INVALID_REQUEST_CODE, "It is not a JSON-RPC request, or it cannot be taken as it was sent."),
    ("MethodNotFound", METHOD_NOT_FOUND_CODE, "There is no such method, or it needs a WebSocket."),
    ("InvalidParams", INVALID_PARAMS_CODE, "A parameter is wrong, or past its limit."),
    ("Refused", REFUSED_CODE, "The call was not carried out, or may not have been, for the reason in its data."),
];
/// Those that a method gives, once a request has reached it.
const METHODS_ERRORS: [&str; 2] = ["InvalidParams", "Refused"];

pub(crate) fn document() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut writer = Writer { schemas: settings.into_generator(), methods: Vec::new() };
    methods::visit_all(&mut writer);
    writer.subscription::<ChangeSource>(methods::SUBSCRIBE, methods::UNSUBSCRIBE, "each of the owner's transitions");
    let items = "a task's new and changed items";
    writer.subscription::<TranscriptFeed>(methods::SUBSCRIBE_TRANSCRIPT, methods::UNSUBSCRIBE_TRANSCRIPT, items);
    writer.add::<NoParams, bool>(methods::YIELD, "Asks a host that stands in for a server to give up the data folder.");
    writer.add::<NoParams, Value>(methods::DISCOVER, "Gives the OpenRPC document.");
    let data = writer.schemas.subschema_for::<Data>();
    let error =
        |(name, code, message): (&str, _, _)| (name.into(), json!({ "code": code, "message": message, "data": data }));
    json!({
        "openrpc": "1.3.2",
        "info": { "title": "Quittance", "version": env!("CARGO_PKG_VERSION") },
        "methods": writer.methods,
        "components": { "schemas": writer.schemas.take_definitions(true), "errors": Map::from_iter(ERRORS.map(error)) },
    })
}

struct Writer {
    schemas: SchemaGenerator,
    methods: Vec<Value>,
}

impl Writer {
    fn add<Params: JsonSchema, Output: JsonSchema>(&mut self, name: &str, summary: &str) {
        let method = self.describe::<Params, Output>(name, summary);
        self.methods.push(method);
    }

    fn subscription<S: Source<Params: JsonSchema, Notification: JsonSchema>>(
        &mut self,
        begin: &str,
        end: &str,
        what: &str,
    ) {
        let summary = format!("Over WebSocket, gives a subscription's id, and then sends {what}.");
        let mut begin = self.describe::<S::Params, u64>(begin, &summary);
        begin["x-notification"] =
            json!({ "name": S::METHOD, "schema": self.schemas.subschema_for::<S::Notification>() });
        let mut end = self
            .describe::<NoParams, bool>(end, "Over WebSocket, ends a subscription, and says whether there was one.");
        end["paramStructure"] = "either".into();
        end["params"] =
            json!([{ "name": "subscription", "required": true, "schema": self.schemas.subschema_for::<u64>() }]);
        self.methods.extend([begin, end]);
    }

    fn describe<Params: JsonSchema, Output: JsonSchema>(&mut self, name: &str, summary: &str) -> Value {
        let object = Params::json_schema(&mut self.schemas).to_value();
        let is_required =
            |name: &str| object["required"].as_array().is_some_and(|names| names.iter().any(|one| one == name));
        let members = object["properties"].as_object().into_iter().flatten();
        let mut params: Vec<_> = members
            .map(|(name, schema)| {
                let mut param = json!({ "name": name, "required": is_required(name), "schema": schema });
                // Beside a `$ref`, a schema's own description counts for nothing.
                if let Some(description) =
                    param["schema"].as_object_mut().and_then(|schema| schema.remove("description"))
                {
                    param["description"] = description;
                }
                param
            })
            .collect();
        params.sort_by_key(|param| param["required"] == false);
        params.push(json!({ "name": USER_ID, "required": false, "schema": self.schemas.subschema_for::<OwnerId>() }));
        json!({
            "name": name,
            "summary": summary,
            "paramStructure": "by-name",
            "params": params,
            "result": { "name": "result", "schema": self.schemas.subschema_for::<Output>() },
            "errors": METHODS_ERRORS.map(|name| json!({ "$ref": format!("#/components/errors/{name}") })),
        })
    }
}

impl Visitor for Writer {
    fn visit<M: Method>(&mut self) {
        self.add::<M::Params, M::Output>(M::NAME, M::SUMMARY);
    }
}
