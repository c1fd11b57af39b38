//! Answers a message in the chat that it came from.

use std::time::Duration;

use quittance_engine::machines::SmolStr;
use quittance_standins::provider::{
    Action, Delivered, Delivery, DeliveryError, Draft, Problem, ProviderError, ProviderResult, literal,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    dws::Dws,
    messages::{Chat, Scope},
};
use crate::decoding::{decode, encode};

/// Sending is queued. These are the waits before each look at how it went.
const LOOKS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(500), Duration::from_millis(1500)];
const LOOKING_TIME: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
struct Input {
    text: String,
}

#[derive(Serialize, Deserialize)]
struct Reply {
    chat: String,
    message: SmolStr,
    sender: SmolStr,
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sent {
    send_status: Option<String>,
    open_message_id: Option<SmolStr>,
}

pub(super) fn draft(action: &Action) -> ProviderResult<Draft> {
    let refuse = |message| ProviderError::new(Problem::BadRequest, message);
    let Input { text } = decode("the input", &action.input, Problem::BadRequest)?;
    if text.trim().is_empty() || text.contains('\0') {
        return Err(refuse("text is blank or has a NUL character"));
    }
    let foreign = || refuse("the event is not a message of this source");
    let original = action.original.as_ref().ok_or_else(foreign)?;
    let chat: Chat = original.payload.as_ref().and_then(|payload| payload.decode().ok()).ok_or_else(foreign)?;
    let sender = original.sender_id.clone().ok_or_else(|| refuse("a message with no sender cannot be quoted"))?;
    let scope = Scope::of(&action.source)?;
    if !scope.holds(&chat, Some(&sender)) {
        return Err(foreign());
    }
    // Others choose these names, so they are quoted, and the id stands beside them.
    let recipient = match scope {
        Scope::Group(id) => format!("everyone in the group {:?} ({id})", chat.title.unwrap_or_default()),
        _ => format!("{:?} ({sender})", original.sender_name.as_deref().unwrap_or_default()),
    };
    let reply = Reply { chat: chat.open_conversation_id, message: original.id.clone(), sender, text };
    Ok(Draft { recipients: vec![recipient], only_to_sender: true, payload: encode(&reply)?, content: reply.text })
}

pub(super) async fn send(dws: &Dws<'_>, delivery: &Delivery) -> Result<Delivered, DeliveryError> {
    let Reply { chat, message, sender, text } =
        decode("the payload", &delivery.payload, Problem::BadRequest).map_err(DeliveryError::NotBegun)?;
    let arguments =
        [("chat", chat.as_str()), ("message", &message), ("sender", &sender), ("key", &delivery.key), ("text", &text)];
    let answer: Value = dws.reply(&arguments).await?.decode().unwrap_or_default();
    let task = answer["result"]["openTaskId"].as_str().or(answer["data"]["openTaskId"].as_str());
    let unknown = |message| Err(DeliveryError::Unknown(ProviderError::new(Problem::BadData, message)));
    let sent = match task {
        Some(task) => tokio::time::timeout(LOOKING_TIME, follow(dws, task)).await.unwrap_or_default(),
        None if answer["success"] == true => Sent::default(),
        None => return unknown("dws did not say whether DingTalk took the reply"),
    };
    if sent.has_failed() {
        return unknown("DingTalk took the reply, and then reported a failure in sending it");
    }
    Ok(Delivered { result: literal(json!({"taskId": task})), message_id: sent.open_message_id })
}

/// Looks for the id by which others will quote the reply. Not finding it undoes nothing.
async fn follow(dws: &Dws<'_>, task: &str) -> Sent {
    for wait in LOOKS {
        tokio::time::sleep(wait).await;
        let Ok(mut sent) = dws.read::<Sent>("sent", &[("task", task)]).await else { break };
        sent.open_message_id.take_if(|id| id.is_empty());
        if sent.open_message_id.is_some() || sent.has_failed() {
            return sent;
        }
    }
    Sent::default()
}

impl Sent {
    fn has_failed(&self) -> bool {
        self.send_status.as_ref().is_some_and(|status| status.starts_with("FAIL"))
    }
}
