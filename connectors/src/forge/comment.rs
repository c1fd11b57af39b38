//! The actions `comment` and `reply`.

use std::num::NonZeroU64;

use quittance_engine::Json;
use quittance_standins::provider::{
    Action, Delivered, Delivery, DeliveryError, Draft, Problem, ProviderError, ProviderResult, REPLY, Source,
};
use reqwest::{Method, RequestBuilder, StatusCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    api::Api,
    failure::{self, bad_request, encode},
    http,
    resources::{named, repository_of},
    service::{Kind, Service, Thread},
};

pub const COMMENT: &str = "comment";
/// GitHub's limit, in characters.
const LONGEST: usize = 65_536;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CommentInput {
    entity_kind: Kind,
    number: NonZeroU64,
    /// Markdown.
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplyInput {
    /// Markdown.
    text: String,
}

/// The new comment, as far as the service described it.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Posted {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<u64>,
    #[serde(rename(deserialize = "html_url"), skip_serializing_if = "Option::is_none")]
    url: Option<String>,
}

/// Where a comment goes. It is each event's payload.
#[derive(Serialize, Deserialize)]
pub struct Target {
    pub instance: String,
    pub thread: Thread,
    /// The answer to a note that only members can see is for members only.
    pub internal: bool,
}

#[derive(Serialize, Deserialize)]
struct Payload {
    target: Target,
    text: String,
}

#[derive(Serialize)]
struct Body<'a> {
    body: &'a str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    internal: bool,
}

pub async fn draft<S: Service>(api: &Api<'_>, action: &Action) -> ProviderResult<Draft> {
    let (target, text) = match action.action.as_str() {
        COMMENT => {
            let CommentInput { entity_kind: kind, number, text } = decode(&action.input, "the input")?;
            let repository = repository_of::<S>(api, &action.source).await?;
            let repository = repository.ok_or_else(|| bad_request("comment needs a repository source; use reply"))?;
            let thread = Thread { repository, kind, number: number.get() };
            (Target { instance: api.instance(), thread, internal: false }, text)
        }
        REPLY => {
            let ReplyInput { text } = decode(&action.input, "the input")?;
            let payload = action.original.as_ref().and_then(|event| event.payload.as_ref());
            let payload = payload.ok_or_else(|| bad_request("a reply needs the event that it answers"))?;
            (confirm::<S>(api, &action.source, decode(payload, "the event")?).await?, text)
        }
        _ => return Err(ProviderError::new(Problem::Unsupported, "the actions are comment and reply")),
    };
    let text = S::inert(&text);
    if text.trim().is_empty() || text.chars().count() > LONGEST {
        return Err(bad_request("a comment has from 1 to 65,536 characters"));
    }
    let details = S::details(api, &target.thread).await?;
    let note = if target.internal { ", as an internal note" } else { "" };
    Ok(Draft {
        recipients: vec![format!("{} ({}){note}", target.thread, details.url)],
        content: text.clone(),
        only_to_sender: action.action == REPLY,
        payload: encode(&Payload { target, text })?,
    })
}

pub async fn post<S: Service>(api: &Api<'_>, delivery: &Delivery) -> Result<Delivered, DeliveryError> {
    let request = prepare::<S>(api, delivery).await.map_err(DeliveryError::NotBegun)?;
    let response = match request.send().await {
        Ok(response) => response,
        Err(error) if error.is_connect() => return Err(DeliveryError::NotBegun(failure::unreachable(error))),
        Err(error) => return Err(unknown(failure::unreachable(error))),
    };
    match response.status() {
        StatusCode::CREATED => {
            // It is posted, whatever becomes of the rest of the reply.
            let body = http::body(response).await.unwrap_or_default();
            let posted: Posted = serde_json::from_slice(&body).unwrap_or_default();
            Ok(Delivered { result: encode(&posted).map_err(unknown)?, message_id: None })
        }
        // These are the service's own refusals. Others, such as a timeout, may come from a gateway that passed it on.
        status if matches!(status.as_u16(), 301 | 307 | 308 | 400..=405 | 410 | 413 | 422 | 429) => {
            Err(DeliveryError::NotBegun(api.refusal(response).await))
        }
        _ => Err(unknown(api.refusal(response).await)),
    }
}

async fn prepare<S: Service>(api: &Api<'_>, delivery: &Delivery) -> ProviderResult<RequestBuilder> {
    let Payload { target, text } = decode(&delivery.payload, "the draft")?;
    let Target { thread, internal, .. } = confirm::<S>(api, &delivery.source, target).await?;
    let request = api.request(Method::POST, S::comments_url(api, &thread)).await?;
    Ok(request.json(&Body { body: &text, internal }))
}

/// The target under its repository's present name, if that is still the same repository.
async fn confirm<S: Service>(api: &Api<'_>, source: &Source, mut target: Target) -> ProviderResult<Target> {
    let elsewhere =
        || ProviderError::new(Problem::Denied, "the thread is not in the repository that has this name now");
    if target.instance != api.instance() {
        return Err(elsewhere());
    }
    let repository = match repository_of::<S>(api, source).await? {
        Some(repository) => repository,
        None => named::<S>(api, &target.thread.repository.name).await?,
    };
    if repository.id != target.thread.repository.id {
        return Err(elsewhere());
    }
    target.thread.repository = repository;
    Ok(target)
}

fn unknown(error: ProviderError) -> DeliveryError {
    let message = format!("the comment may have been posted, so look at the thread; {error}");
    DeliveryError::Unknown(ProviderError::new(Problem::Unavailable, message))
}

fn decode<T: DeserializeOwned>(json: &Json, what: &str) -> ProviderResult<T> {
    json.decode().map_err(|error| bad_request(format!("{what} does not fit: {error}")))
}
