//! Keeps a provider's panics, delays and careless messages from the host.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures_util::FutureExt;
use quittance_engine::{Json, limits::clip, panic_text};

use crate::provider::{Problem, ProviderError, Secret};

const AFTER_A_TIMEOUT: Duration = Duration::from_secs(5);

/// Why a call gave no answer at all.
#[derive(Debug, thiserror::Error)]
pub(super) enum Mishap {
    #[error("the provider did not answer within {0:?}")]
    Late(Duration),
    #[error("the provider panicked: {0}")]
    Panic(String),
    #[error("the host stopped before the provider answered")]
    Stopped,
}

impl From<Mishap> for ProviderError {
    fn from(mishap: Mishap) -> Self {
        match mishap {
            Mishap::Late(_) | Mishap::Stopped => Self::passing(mishap.to_string(), AFTER_A_TIMEOUT),
            Mishap::Panic(_) => Self::new(Problem::BadData, mishap.to_string()),
        }
    }
}

pub(super) async fn caught<T>(call: impl Future<Output = T>) -> Result<T, Mishap> {
    AssertUnwindSafe(call).catch_unwind().await.map_err(|panic| Mishap::Panic(panic_text(&*panic).into()))
}

/// Drops a call that is late.
pub(super) async fn within<T>(limit: Duration, call: impl Future<Output = T>) -> Result<T, Mishap> {
    tokio::time::timeout(limit, caught(call)).await.unwrap_or(Err(Mishap::Late(limit)))
}

/// Lets a call run on, though it is late or its caller is gone.
pub(super) async fn to_the_end<T: Send + 'static>(
    limit: Duration,
    call: impl Future<Output = T> + Send + 'static,
) -> Result<T, Mishap> {
    within(limit, tokio::spawn(caught(call))).await?.unwrap_or(Err(Mishap::Stopped))
}

/// Takes the secret out of an error, bounds its message, and keeps a hint only where waiting can help.
pub(super) fn tidy(error: ProviderError, secret: &Secret) -> ProviderError {
    let mut message = scrub(error.message, secret.0.trim());
    clip(&mut message);
    match error.retry_after_ms {
        Some(ms) if error.code == Problem::Unavailable => ProviderError::passing(message, Duration::from_millis(ms)),
        _ => ProviderError::new(error.code, message),
    }
}

/// Finds the secret as it is, and as JSON, `Debug` and a URL would quote it.
fn scrub(message: String, secret: &str) -> String {
    if secret.is_empty() {
        return message;
    }
    let unquoted = |quoted: &str| quoted.get(1..quoted.len() - 1).unwrap_or(quoted).to_owned();
    let in_a_url = secret.bytes().map(|byte| match byte {
        b'-' | b'.' | b'_' | b'~' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    });
    let forms =
        [unquoted(Json::string(secret).as_str()), unquoted(&format!("{secret:?}")), in_a_url.collect(), secret.into()];
    forms.iter().fold(message, |message, form| message.replace(form, "•••"))
}
