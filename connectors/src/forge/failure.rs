//! What a failed request means to the host.

use std::{error::Error, io, iter, time::Duration};

use quittance_engine::{Json, Timestamp};
use quittance_standins::provider::{Problem, ProviderError, ProviderResult};
use reqwest::{StatusCode, header::HeaderMap};
use serde::{Deserialize, Serialize};
use tokio_rustls::rustls;

use super::http::{date, number};

const AFTER_A_FAULT: Duration = Duration::from_secs(10);
/// GitHub asks for this much when a limit names no time.
const AFTER_A_LIMIT: Duration = Duration::from_secs(60);

/// There was no reply, or only part of one.
pub fn unreachable(error: reqwest::Error) -> ProviderError {
    let (error, certificate) = (error.without_url(), Problem::Certificate);
    match causes(&error).find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
        Some(tls @ rustls::Error::InvalidCertificate(_)) => {
            ProviderError::new(certificate, format!("the service's certificate is not trusted: {tls}"))
        }
        Some(tls) if error.is_connect() => {
            ProviderError::new(certificate, format!("the service does not speak HTTPS at baseUrl: {tls}"))
        }
        _ => ProviderError::passing(format!("the service cannot be reached: {}", cause(&error)), AFTER_A_FAULT),
    }
}

/// The innermost cause, which is the one that says something.
pub fn cause(error: &reqwest::Error) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    // An I/O error's `source` passes over the error that it wraps.
    iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => error.source(),
    })
}

/// The service's own explanation, from the body of a refusal.
pub fn said(body: &[u8]) -> String {
    #[derive(Default, Deserialize)]
    struct Explanation {
        /// GitLab may give an object, with a complaint for each field.
        message: Option<Json>,
        error_description: Option<String>,
    }
    let Explanation { message, error_description } = serde_json::from_slice(body).unwrap_or_default();
    let message = message.map(|message| message.decode().unwrap_or_else(|_| message.as_str().to_owned()));
    message.or(error_description).unwrap_or_default()
}

pub fn refused(status: StatusCode, headers: &HeaderMap, path: &str, said: &str, now: Timestamp) -> ProviderError {
    let said: String = said.chars().filter(|letter| !letter.is_control()).take(300).collect();
    let answer = format!("{path} answered {status}{}{said}", if said.is_empty() { "" } else { ": " });
    let wait = asked_wait(headers, now);
    let limited = wait.is_some() || said.to_lowercase().contains("rate limit");
    let (code, meaning) = match status.as_u16() {
        code @ (403 | 429) if limited || code == 429 => {
            return ProviderError::passing(
                format!("the rate limit is reached; {answer}"),
                wait.unwrap_or(AFTER_A_LIMIT),
            );
        }
        408 | 500.. => return ProviderError::passing(answer, wait.unwrap_or(AFTER_A_FAULT)),
        401 => (Problem::AuthRequired, "the token is wrong or has expired, so save a new one"),
        403 | 451 => (Problem::Denied, "the token may not do this"),
        404 | 410 => (Problem::NotFound, "it does not exist, or the token cannot see it"),
        _ => (Problem::BadRequest, "the request was refused"),
    };
    ProviderError::new(code, format!("{meaning}; {answer}"))
}

fn asked_wait(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let until = |seconds: u64| seconds.saturating_sub(now.unix_ms() / 1000);
    let reset = ["x-ratelimit", "ratelimit"].into_iter().find_map(|prefix| {
        let spent = number(headers, &format!("{prefix}-remaining")) == Some(0);
        number(headers, &format!("{prefix}-reset")).filter(|_| spent)
    });
    let seconds = number(headers, "retry-after").or(date(headers, "retry-after").or(reset).map(until))?;
    Some(Duration::from_secs(seconds.max(1)))
}

/// Whether a failure may be that of one thread or commit. A lost login and a rate limit never are.
pub fn may_be_local(error: &ProviderError) -> bool {
    let is_fault = error.retry_after_ms.map(Duration::from_millis) == Some(AFTER_A_FAULT);
    is_fault || matches!(error.code, Problem::BadRequest | Problem::BadData)
}

/// `None` where the failure is one of `expected`.
pub fn unless<T>(result: ProviderResult<T>, expected: &[Problem]) -> ProviderResult<Option<T>> {
    match result {
        Err(error) if expected.contains(&error.code) => Ok(None),
        result => result.map(Some),
    }
}

/// What a part of a repository answers when it is turned off, or is closed to the token.
pub const CLOSED: &[Problem] = &[Problem::Denied, Problem::NotFound];

pub fn bad_request(message: impl Into<String>) -> ProviderError {
    ProviderError::new(Problem::BadRequest, message)
}

pub fn encode(value: &impl Serialize) -> ProviderResult<Json> {
    Json::encode(value).map_err(|error| ProviderError::new(Problem::BadData, error.to_string()))
}
