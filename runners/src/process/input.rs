//! What a `process` command takes.

use std::{collections::BTreeMap, ffi::OsString};

use quittance_engine::{Error, ErrorCode, Execution, Json, Payload, Result, TraceParent, workers::AttemptSecret};
use serde::{Deserialize, Serialize};

use crate::supervisor::Order;

/// The input of a `process` command.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProcessInput {
    /// The program and its arguments. No shell reads them.
    pub argv: Vec<String>,
    /// Where it runs. The default is the home folder, which a relative path also starts from, so that it does
    /// not matter where the host was started. Confined work defaults to a folder that is kept for its task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// Variables for the program. It also gets the command's secrets, the host's PATH, HOME and locale, and
    /// `QUITTANCE_URL`, `QUITTANCE_ATTEMPT` and any `TRACEPARENT` of its command, which nothing here overrides.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Its standard input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// The caller's own data. It counts in the fingerprint, and the program does not see it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Json>,
}

impl ProcessInput {
    /// In `env` or `secrets`, sets the program's umask, in octal. Without it the program has the host's.
    pub const UMASK: &str = "QUITTANCE_UMASK";

    /// Runs `argv` with every option at its default.
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Reads a payload, and refuses what the operating system could not be given.
    pub(super) fn checked(payload: &Payload) -> Result<Self> {
        let bad = |message: String| Err(Error::new(ErrorCode::BadRequest, message));
        let input: Self = payload.decode()?;
        if input.argv.first().is_none_or(String::is_empty) {
            return bad("input.argv must begin with the program to run".into());
        }
        for (field, texts) in [("input.argv", input.argv.as_slice()), ("input.cwd", input.cwd.as_slice())] {
            if texts.iter().any(|text| text.contains('\0')) {
                return bad(format!("{field} holds a NUL character, which no program can be given"));
            }
        }
        let is_unusable =
            |(name, value): &(&String, &String)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0');
        for (field, variables) in [("input.env", &input.env), ("secrets", &payload.secrets.0)] {
            if variables.get(Self::UMASK).is_some_and(|umask| parse_umask(umask).is_none()) {
                return bad(format!("{field} has a {} that is not an octal number up to 777", Self::UMASK));
            }
            if let Some((name, _)) = variables.iter().find(is_unusable) {
                return bad(format!("{field} has {name:?}, but a variable needs a name without \"=\", and no NUL"));
            }
        }
        Ok(input)
    }

    pub(super) fn into_order(self, payload: &Payload, execution: &Execution) -> Order {
        let is_inherited =
            |name: &str| matches!(name, "PATH" | "HOME" | "LANG" | "LANGUAGE") || name.starts_with("LC_");
        let host = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let given =
            payload.secrets.0.clone().into_iter().chain(self.env).map(|(name, value)| (name, OsString::from(value)));
        let home = crate::home();
        let mut env: BTreeMap<_, _> = host.filter(|(name, _)| is_inherited(name)).chain(given).collect();
        env.remove(AttemptSecret::URL_VARIABLE);
        env.extend(execution.url().map(|url| (AttemptSecret::URL_VARIABLE.into(), url.into())));
        env.insert(AttemptSecret::VARIABLE.into(), execution.secret().expose().into());
        env.extend(execution.traceparent.map(|trace| (TraceParent::VARIABLE.into(), trace.to_string().into())));
        Order {
            umask: env.remove(Self::UMASK).and_then(|umask| parse_umask(umask.to_str()?)),
            key: execution.key(),
            argv: self.argv,
            cwd: self.cwd.map_or(home.clone(), |cwd| home.join(cwd)).into(),
            env,
            stdin: self.prompt,
            sandbox: None,
        }
    }
}

fn parse_umask(text: &str) -> Option<u32> {
    u32::from_str_radix(text, 8).ok().filter(|&umask| umask <= 0o777)
}
