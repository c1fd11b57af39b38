//! An account's servers and login.

use std::{fmt, num::NonZeroU16, time::Duration};

use lettre::message::Mailbox;
use quittance_standins::provider::{Account, Problem, ProviderError, ProviderResult, Secret};
use schemars::JsonSchema;
use serde::Deserialize;

/// An email account.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Config {
    /// The name to log in with, on both servers.
    #[schemars(length(min = 1))]
    pub username: String,
    /// The sender of its mail: an address, with or without a name.
    pub from: String,
    /// Where mail is read.
    pub imap: Server,
    /// Where mail is sent. Without it, the account only receives.
    pub smtp: Option<Server>,
    /// Certificate authorities to trust beside the system's, as PEM text.
    pub ca_pem: Option<String>,
}

/// A mail server.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Server {
    /// The name or address that its certificate is for.
    #[schemars(length(min = 1))]
    pub host: String,
    /// Usually 993 or 143 for IMAP, and 465 or 587 for SMTP.
    pub port: NonZeroU16,
    /// `tls` from the first byte, or `starttls`.
    pub security: Security,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Security {
    Tls,
    StartTls,
}

/// All that it takes to reach an account.
#[derive(Clone)]
pub(super) struct Login {
    pub config: Config,
    pub from: Mailbox,
    pub password: Secret,
    pub timeout: Duration,
    /// The same for two logins only if one's connection will do for the other.
    pub fingerprint: blake3::Hash,
}

impl Login {
    pub fn new(account: &Account, timeout: Duration) -> ProviderResult<Self> {
        let config: Config =
            account.config.decode().map_err(|error| setup(format!("the account's config does not fit: {error}")))?;
        let from = config.from.trim().parse();
        let from = from.map_err(|_| setup(format!("the account's from, {:?}, is no address", config.from)))?;
        // A password that came from a file or a pipe ends with a line break.
        let password = account.secret.0.trim_end_matches(['\r', '\n']);
        let fingerprint = blake3::hash([account.config.as_str(), password].join("\0").as_bytes());
        Ok(Self { config, from, password: Secret(password.into()), timeout, fingerprint })
    }

    pub fn smtp(&self) -> ProviderResult<&Server> {
        self.config.smtp.as_ref().ok_or_else(|| setup("this account cannot send; add smtp to its config"))
    }
}

impl Server {
    /// It leaves out the server's own words, which may repeat what it was sent.
    pub fn refused_login(&self, protocol: &str) -> ProviderError {
        let advice = "check the username and the password; many services want an app password";
        ProviderError::new(Problem::AuthRequired, format!("the {protocol} server {self} refused the login; {advice}"))
    }
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host.escape_debug(), self.port)
    }
}

pub(super) fn setup(message: impl Into<String>) -> ProviderError {
    ProviderError::new(Problem::SetupRequired, message)
}
