//! Signing in to the inspector. A one-time code or a token is exchanged for a pass, which is all that the browser
//! keeps. A pass expires, and is good only for what the page does, so it can neither run a program nor make a token.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use http::{Extensions, Method, Request};
use jsonrpsee::server::HttpResponse;
use parking_lot::Mutex;
use quittance_engine::{Caller, Engine, Error, ErrorCode, OwnerId, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use crate::{
    methods::{self, Method as _},
    page,
};

const CODE_LIFETIME: Duration = Duration::from_secs(5 * 60);
const PASS_LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

/// The last words of the methods with which the page reads.
const READS: [&str; 8] = ["get", "input", "kinds", "list", "status", "steps", "transcript", "why"];
const ACTIONS: [&str; 8] = [
    methods::Cancel::NAME,
    methods::Resolve::NAME,
    methods::CancelWorkflow::NAME,
    methods::ResumeWorkflow::NAME,
    methods::ToggleAutomation::NAME,
    methods::RetrySource::NAME,
    methods::CheckProcessing::NAME,
    methods::CancelWork::NAME,
];

/// Asks for a code that signs a browser in.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SignIn {
    /// The browser may only read the selected user's records. Otherwise it acts for the device owner.
    #[serde(default)]
    pub read_only: bool,
}

/// A way in to the inspector.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SignInCode {
    /// Goes after the server's URL as `/#code=CODE`. It works once, within five minutes.
    pub code: String,
}

/// What a browser is given.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Admission {
    pass: String,
    caller: Caller,
    user_id: OwnerId,
}

/// The codes that have not been used, by their hashes, which compare in constant time.
#[derive(Default)]
struct Codes(Mutex<HashMap<blake3::Hash, (Instant, Admission)>>);

/// Marks the calls that came with a pass.
#[derive(Clone)]
pub(crate) struct ByPass;

/// The parameters of a command that does nothing but answer a question.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "only the shape is checked")]
struct OnlyAnAnswer {
    user_id: Option<IgnoredAny>,
    task_id: IgnoredAny,
    command_id: IgnoredAny,
    answer: HashMap<String, IgnoredAny>,
}

pub(crate) async fn issue_code(engine: &Engine, request: SignIn) -> Result<SignInCode> {
    engine.caller().check_is_device()?;
    let reader = request.read_only.then(|| engine.as_caller(Caller::Reader { owner: engine.owner() }));
    let admission = Admission::of(reader.as_ref().unwrap_or(engine)).await?;
    let code = blake3::Hash::from(rand::random::<[u8; 32]>()).to_string();
    let codes = engine.extension::<Codes>();
    let mut codes = codes.0.lock();
    codes.retain(|_, (issued, _)| issued.elapsed() < CODE_LIFETIME);
    codes.insert(blake3::hash(code.as_bytes()), (Instant::now(), admission));
    Ok(SignInCode { code })
}

/// Whether a request asks to exchange its code or token.
pub(crate) fn is_asked<B>(request: &Request<B>) -> bool {
    request.method() == Method::POST && request.uri().path() == "/sign-in"
}

impl Admission {
    pub async fn of(engine: &Engine) -> Result<Self> {
        let pass = engine.issue_pass(PASS_LIFETIME).await?;
        Ok(Self { pass, caller: engine.caller().clone(), user_id: engine.owner() })
    }

    /// Spends a code.
    pub fn for_code(engine: &Engine, code: &str) -> Option<Self> {
        let (issued, admission) = engine.extension::<Codes>().0.lock().remove(&blake3::hash(code.as_bytes()))?;
        (issued.elapsed() < CODE_LIFETIME).then_some(admission)
    }

    pub fn into_response(self) -> HttpResponse {
        page::respond("application/json", serde_json::json!(self).to_string())
    }
}

/// Refuses a call that came with a pass, unless the page would make it.
pub(crate) fn check_pass(call: &Extensions, method: &str, params: Option<&str>) -> Result<()> {
    let is_answer = || params.is_some_and(|params| serde_json::from_str::<OnlyAnAnswer>(params).is_ok());
    let is_allowed = call.get::<ByPass>().is_none()
        || method.rsplit('.').next().is_some_and(|verb| READS.contains(&verb))
        || ACTIONS.contains(&method)
        || method == methods::SendCommand::NAME && is_answer();
    let message = "the inspector's pass is good only for what the inspector does; use a token";
    if is_allowed { Ok(()) } else { Err(Error::new(ErrorCode::PermissionDenied, message)) }
}
