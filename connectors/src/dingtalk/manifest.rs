//! What the provider says of itself.

use quittance_standins::provider::{
    ActionSpec, Assistance, Dependency, Manifest, Pagination, REPLY, ReadSpec, literal,
};
use serde_json::json;

pub(super) const GROUP: &str = "group";
pub(super) const CONTACT: &str = "contact";
pub(super) const MENTION: &str = "group.mention";
pub(super) const DIRECT_MESSAGE: &str = "direct.message";

pub(super) fn manifest(dws: Dependency) -> Manifest {
    let kinds = vec![GROUP.into(), CONTACT.into()];
    let config = json!({
        "type": "object",
        "properties": {
            "profile": {"type": "string", "minLength": 1, "description": "corpId:userId, as `dws profile list` shows"},
        },
        "required": ["profile"],
        "additionalProperties": false,
    });
    Manifest {
        id: "dingtalk".into(),
        display_name: "DingTalk".into(),
        resource_kinds: kinds.clone(),
        event_types: vec![MENTION.into(), DIRECT_MESSAGE.into()],
        config_schema: Some(literal(config)),
        assistance: Some(assistance()),
        read: Some(read()),
        actions: vec![ActionSpec {
            id: REPLY.into(),
            description: "Answers a message in its own chat, as the owner, and quotes it.".into(),
            resource_kinds: kinds,
            input_schema: literal(json!({
                "type": "object",
                "properties": {"text": {"type": "string", "minLength": 1, "maxLength": 10_000}},
                "required": ["text"],
                "additionalProperties": false,
            })),
            result_schema: literal(json!({"type": "object", "properties": {"taskId": {"type": ["string", "null"]}}})),
        }],
        dependencies: vec![dws],
        ..Manifest::default()
    }
}

fn read() -> ReadSpec {
    let query = json!({
        "type": "object",
        "properties": {
            "start": {"type": "string", "format": "date-time", "description": "By default, a week before end."},
            "end": {"type": "string", "format": "date-time", "description": "By default, now."},
            "words": {"type": "string", "minLength": 1, "description": "Only messages that have these."},
        },
        "additionalProperties": false,
    });
    let item = json!({"type": "object", "required": ["id", "text", "at"]});
    ReadSpec { input_schema: literal(query), item_schema: literal(item), pagination: Pagination::Cursor }
}

fn assistance() -> Assistance {
    Assistance {
        observe: vec!["Questions, requests and deadlines in mentions of the owner and in direct messages.".into()],
        prepare: vec![
            "Read the messages around it, and any that it quotes, before you judge what is being asked.".into(),
            "Gather the facts for an answer, and draft it in the sender's language.".into(),
        ],
        notify_when: vec![
            "Someone is waiting for the owner's decision, or a promise or deadline is at risk.".into(),
            "Greetings, thanks and news that asks for nothing need no notice.".into(),
        ],
        confirm_before: vec!["Any reply. It goes out in the owner's name, and in a group every member sees it.".into()],
    }
}
