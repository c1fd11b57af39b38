//! Why a subcommand gave up.

use std::{fmt::Display, io};

use quittance::{Error, ErrorCode, Receipt, rpc::ClientError, store::StoreError};
use serde::Serialize;

use crate::terminal::{notice, print_json};

/// What a shell reports for a program that SIGPIPE ended.
pub const BROKEN_PIPE: u8 = 141;

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, Serialize)]
pub struct Failure {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<ErrorCode>,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Box<Receipt>>,
    #[serde(skip)]
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The host went away, or is going. Another may answer.
    HostLost,
    /// Another process has the store open.
    FolderInUse,
    /// Whoever read our output has left.
    OutputClosed,
    Other,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { code: None, message: message.into(), receipt: None, cause: Cause::Other }
    }

    pub fn while_trying<E: Display>(action: impl Display) -> impl FnOnce(E) -> Self {
        move |error| Self::new(format!("cannot {action}: {error}"))
    }

    pub fn of_output(error: io::Error) -> Self {
        let cause = if error.kind() == io::ErrorKind::BrokenPipe { Cause::OutputClosed } else { Cause::Other };
        Self { cause, ..Self::while_trying("write the output")(error) }
    }

    fn next_step(&self) -> &'static str {
        match self.code {
            None | Some(ErrorCode::Unavailable | ErrorCode::Damaged) => {
                "if the cause is not plain, `quittance doctor` checks the data folder, its configuration and its server"
            }
            Some(ErrorCode::BadRequest | ErrorCode::TooLarge | ErrorCode::UnknownRuntime) => {
                "correct that, and try again; --help lists the options"
            }
            Some(ErrorCode::NotFound) => "check the id, --user and --data-dir; the list subcommands show what there is",
            Some(ErrorCode::PermissionDenied) => "the owner of the data folder can do this, or make a token that may",
            Some(ErrorCode::QuestionClosed | ErrorCode::InvalidAnswer) => {
                "`quittance questions` shows what is open, and the answers that each takes"
            }
            Some(ErrorCode::MethodNotFound) => "the server is of another version, so restart it with this one",
            Some(ErrorCode::Overloaded) => "nothing was stored, so try again later",
            Some(ErrorCode::AuthRequired | ErrorCode::SetupRequired | ErrorCode::ProviderFailed) => {
                "`quittance connect` shows the accounts, and how each source stands"
            }
            Some(_) => "nothing has changed; `quittance status` shows how things stand",
        }
    }

    /// A message gives one after a semicolon, or on a line of its own. What it quotes is the user's text.
    fn has_own_next_step(&self) -> bool {
        let unescaped = self.message.replace(r"\\", "").replace(r#"\""#, "");
        unescaped.split('"').step_by(2).any(|own| own.contains([';', '\n']))
    }

    /// Tells the user, and gives the exit code.
    pub fn report(self, json: bool, exit_code: u8) -> u8 {
        #[derive(Serialize)]
        struct Report<'a> {
            error: &'a Failure,
        }

        if self.cause == Cause::OutputClosed {
            return BROKEN_PIPE;
        }
        let next_step = (!self.has_own_next_step()).then(|| self.next_step());
        if crate::logging::is_json() {
            tracing::error!(target: crate::logging::NOTICE, next_step, "{}", self.message);
        } else {
            notice(&self.message);
            next_step.into_iter().for_each(notice);
        }
        if json {
            print_json(&Report { error: &self }).ok();
        }
        exit_code
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { code: Some(error.code), message: error.message, receipt: error.receipt, cause: Cause::Other }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        let cause = if matches!(error, StoreError::InUse(_)) { Cause::FolderInUse } else { Cause::Other };
        Self { cause, ..Self::new(error.to_string()) }
    }
}

impl From<ClientError> for Failure {
    fn from(error: ClientError) -> Self {
        match error {
            ClientError::Refused(error) if error.code == ErrorCode::Unavailable => {
                Self { cause: Cause::HostLost, ..error.into() }
            }
            ClientError::Refused(error) => error.into(),
            ClientError::Disconnected(_) => Self { cause: Cause::HostLost, ..Self::new(error.to_string()) },
            ClientError::Malformed(_) => Self::new(error.to_string()),
        }
    }
}
