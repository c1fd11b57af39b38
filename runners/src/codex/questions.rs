//! Puts Codex's requests to a person, and the person's answers to Codex.

use std::collections::{BTreeMap, HashMap};

use quittance_engine::{Json, Question};
use serde::Serialize;
use serde_json::{Map, Value, json};
use smol_str::SmolStr;

use super::{
    protocol::events::{Ask, Elicitation, InputQuestion, RequestId},
    thread::Turn,
};

const ACCEPT: &str = "accept";
const DECLINE: &str = "decline";
const CANCEL: &str = "cancel";

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Reply<'a> {
    Decision { decision: &'static str },
    Grant { permissions: &'a Json, scope: &'static str },
    NoGrant { permissions: Map<String, Value> },
    Input { answers: BTreeMap<&'a str, Chosen> },
    Elicitation { action: &'static str, content: Value },
}

#[derive(Serialize)]
pub(super) struct Chosen {
    answers: [String; 1],
}

/// An item can ask twice, and the model chooses its id. A request's number is unique in the one process that the
/// turn lives in.
pub(super) fn id(turn: &Turn, request: &RequestId) -> String {
    format!("{}.{request}", turn.id)
}

pub(super) fn question(id: String, ask: &Ask, patches: &HashMap<SmolStr, String>) -> Question {
    let (prompt, options, schema) = match ask {
        Ask::Command(ask) => {
            let place = ask.cwd.as_ref().map(|cwd| format!(" in {cwd}")).unwrap_or_default();
            let details = [
                ("", ask.command.as_deref()),
                ("Network: ", ask.network_approval_context.as_ref().map(Json::as_str)),
                ("Permissions: ", ask.additional_permissions.as_ref().map(Json::as_str)),
                ("Reason: ", ask.reason.as_deref()),
            ];
            approval(format!("Run this command{place}?"), &details)
        }
        Ask::FileChange(ask) => {
            let details = [
                ("", patches.get(&ask.item_id).map(String::as_str)),
                ("Also allow writing under: ", ask.grant_root.as_deref()),
                ("Reason: ", ask.reason.as_deref()),
            ];
            approval("Change these files?".into(), &details)
        }
        Ask::Permissions(ask) => {
            let details = [("", Some(ask.permissions.as_str())), ("Reason: ", ask.reason.as_deref())];
            approval("Grant these permissions for the rest of the turn?".into(), &details)
        }
        Ask::Elicitation(ask) => {
            let arguments = ask.call.as_ref().and_then(|call| call.arguments.as_ref()).map(Json::as_str);
            let details = [("", ask.url.as_deref()), ("Arguments: ", arguments)];
            let (prompt, options, _) = approval(format!("{} asks: {}", ask.server_name, ask.message), &details);
            match form(ask) {
                Some(form) => {
                    (prompt, None, Json::encode(&json!({ "anyOf": [form, { "enum": [DECLINE, CANCEL] }] })).ok())
                }
                None => (prompt, options, None),
            }
        }
        Ask::Input(ask) => match ask.questions.as_slice() {
            [one] => (wording(one), labels(one), labels(one).map_or_else(|| Json::encode(&field(one)).ok(), |_| None)),
            // Codex takes one reply for them all, so they are one question.
            several => {
                let prompts: Vec<_> = several.iter().map(|one| format!("{}: {}", one.id, wording(one))).collect();
                let fields: Map<_, _> = several.iter().map(|one| (one.id.clone(), field(one))).collect();
                let required: Vec<_> = fields.keys().collect();
                let schema = json!({ "type": "object", "required": required, "properties": fields, "additionalProperties": false });
                (prompts.join("\n"), None, Json::encode(&schema).ok())
            }
        },
    };
    Question { id, prompt, options, schema, asked_by: None }
}

/// `None` means that the turn is to be interrupted. The engine has checked `value` against the question.
pub(super) fn reply<'a>(ask: &'a Ask, value: &Json) -> Option<Reply<'a>> {
    let value: Value = value.decode().unwrap_or_default();
    let decision = if value == ACCEPT { ACCEPT } else { DECLINE };
    Some(match ask {
        Ask::Input(ask) => {
            let chosen = |one: &InputQuestion| value.get(&one.id).unwrap_or(&value).as_str().unwrap_or_default().into();
            let answers = ask.questions.iter().map(|one| (one.id.as_str(), Chosen { answers: [chosen(one)] }));
            Reply::Input { answers: answers.collect() }
        }
        // Only some requests have such a decision, and for those it amounts to an interrupt.
        _ if value == CANCEL => return None,
        Ask::Command(_) | Ask::FileChange(_) => Reply::Decision { decision },
        Ask::Permissions(ask) if decision == ACCEPT => Reply::Grant { permissions: &ask.permissions, scope: "turn" },
        Ask::Permissions(_) => Reply::NoGrant { permissions: Map::new() },
        Ask::Elicitation(_) if value.is_object() => Reply::Elicitation { action: ACCEPT, content: value },
        Ask::Elicitation(_) if decision == ACCEPT => Reply::Elicitation { action: ACCEPT, content: json!({}) },
        Ask::Elicitation(_) => Reply::Elicitation { action: DECLINE, content: Value::Null },
    })
}

fn approval(heading: String, details: &[(&str, Option<&str>)]) -> (String, Option<Vec<String>>, Option<Json>) {
    let details = details.iter().filter_map(|(label, text)| Some(format!("\n{label}{}", (*text)?)));
    (heading + &details.collect::<String>(), Some([ACCEPT, DECLINE, CANCEL].map(String::from).into()), None)
}

/// The schema of an MCP server's form. One with no fields is an approval.
fn form(ask: &Elicitation) -> Option<Value> {
    let schema: Value = ask.requested_schema.as_ref()?.decode().ok()?;
    (!schema.get("properties")?.as_object()?.is_empty()).then_some(schema)
}

fn wording(question: &InputQuestion) -> String {
    let options =
        question.options.iter().flatten().map(|option| format!("\n  {}: {}", option.label, option.description));
    question.question.clone() + &options.collect::<String>()
}

fn labels(question: &InputQuestion) -> Option<Vec<String>> {
    let labels: Vec<_> = question.options.iter().flatten().map(|option| option.label.clone()).collect();
    (!labels.is_empty()).then_some(labels)
}

fn field(question: &InputQuestion) -> Value {
    labels(question).map_or_else(|| json!({ "type": "string" }), |labels| json!({ "enum": labels }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn elicitation(properties: Value) -> Ask {
        let schema = json!({ "type": "object", "properties": properties });
        let params = json!({ "serverName": "shop", "message": "Order?", "requestedSchema": schema });
        Ask::Elicitation(serde_json::from_str(&params.to_string()).unwrap())
    }

    fn replied(ask: &Ask, value: Value) -> Value {
        serde_json::to_value(reply(ask, &Json::encode(&value).unwrap())).unwrap()
    }

    #[test]
    fn a_form_without_fields_is_an_approval() {
        let ask = elicitation(json!({}));
        assert_eq!(question("q".into(), &ask, &HashMap::new()).options.unwrap(), [ACCEPT, DECLINE, CANCEL]);
        assert_eq!(replied(&ask, json!("accept")), json!({ "action": "accept", "content": {} }));
    }

    #[test]
    fn a_form_is_filled_in_or_declined() {
        let ask = elicitation(json!({ "size": { "type": "integer" } }));
        assert!(question("q".into(), &ask, &HashMap::new()).schema.unwrap().as_str().contains("size"));
        assert_eq!(replied(&ask, json!({ "size": 2 })), json!({ "action": "accept", "content": { "size": 2 } }));
        assert_eq!(replied(&ask, json!("decline")), json!({ "action": "decline", "content": null }));
    }
}
