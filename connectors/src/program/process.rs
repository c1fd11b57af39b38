//! One process of a program, and the lines that pass to and from it.

use std::time::Duration;

use quittance_engine::{Json, limits::RESULT_BYTES, machines::present};
use quittance_standins::provider::{
    Account, Action, Delivery, DeliveryError, Manifest, Problem, ProviderError, ProviderResult, Read, ResourceQuery,
    Source,
};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
    time::timeout,
};

use crate::{
    Executable,
    decoding::{decode, encode},
    executable::{Running, ending, passing},
};

const METHOD_NOT_FOUND: i64 = -32601;
/// How long a program that has closed its output gets to exit.
const LAST_MOMENT: Duration = Duration::from_secs(1);

#[derive(Serialize)]
#[serde(tag = "method", content = "params", rename_all = "camelCase")]
pub(super) enum Request<'a> {
    Manifest {},
    Dependencies {},
    Check { account: &'a Account },
    ListResources { account: &'a Account, query: &'a ResourceQuery },
    Validate { account: &'a Account, source: &'a Source },
    Initialize { account: &'a Account, source: &'a Source },
    Collect { account: &'a Account, source: &'a Source, checkpoint: &'a Json },
    Read { account: &'a Account, read: &'a Read },
    Draft { account: &'a Account, action: &'a Action },
    Execute { account: &'a Account, delivery: &'a Delivery },
}

#[derive(Serialize)]
struct Envelope<'a> {
    jsonrpc: &'static str,
    id: u64,
    #[serde(flatten)]
    request: &'a Request<'a>,
}

#[derive(Deserialize)]
struct Response {
    id: u64,
    #[serde(default, deserialize_with = "present")]
    result: Option<Json>,
    error: Option<RpcError>,
}

pub(super) enum Answer {
    Result(Json),
    Error(RpcError),
}

#[derive(Deserialize)]
pub(super) struct RpcError {
    code: i64,
    message: String,
    /// A [`ProviderError`], or for `execute` a [`DeliveryError`].
    data: Option<Json>,
}

pub(super) struct Process {
    running: Running,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    calls: u64,
    has_ended: bool,
}

impl Process {
    pub async fn start(executable: &Executable, limit: Duration) -> ProviderResult<(Self, Manifest)> {
        let (running, input, output) = executable.converse()?;
        let mut process = Self { running, input, output: BufReader::new(output), calls: 0, has_ended: false };
        let manifest = match process.call(&Request::Manifest {}, limit).await? {
            Answer::Result(manifest) => decode("the program's manifest", &manifest, Problem::BadData),
            Answer::Error(error) => Err(error.into()),
        };
        let scrub = |error: ProviderError| ProviderError { message: executable.scrub(error.message), ..error };
        Ok((process, manifest.map_err(scrub)?))
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// After an error, the process is of no more use.
    pub async fn call(&mut self, request: &Request<'_>, limit: Duration) -> ProviderResult<Answer> {
        self.calls += 1;
        let request = encode(&Envelope { jsonrpc: "2.0", id: self.calls, request })?;
        // A payload keeps the line breaks that it came with. Those in its strings are escaped.
        let request = request.as_str().replace(['\n', '\r'], " ") + "\n";
        let late = |_| passing(format!("the program did not answer within {limit:?}, and was killed"));
        let line = timeout(limit, self.exchange(&request)).await.map_err(late)??;
        match serde_json::from_slice(&line) {
            Ok(Response { id, error: Some(error), .. }) if id == self.calls => Ok(Answer::Error(error)),
            Ok(Response { id, result: Some(result), .. }) if id == self.calls => Ok(Answer::Result(result)),
            _ => Err(bad_data("a line that is not the JSON-RPC response to its call; anything else belongs on stderr")),
        }
    }

    async fn exchange(&mut self, request: &str) -> ProviderResult<Vec<u8>> {
        let mut line = Vec::new();
        let exchange = async {
            self.input.write_all(request.as_bytes()).await?;
            (&mut self.output).take(RESULT_BYTES as u64 + 1).read_until(b'\n', &mut line).await
        };
        // Waiting for the exit kills its helpers, which would otherwise hold the output open.
        let exit = async {
            self.running.wait().await.ok();
            std::future::pending().await
        };
        let was_read = tokio::select! { read = exchange => read.is_ok(), never = exit => never };
        if line.len() > RESULT_BYTES {
            return Err(bad_data(&format!("a line of more than {RESULT_BYTES} bytes")));
        }
        if was_read && line.ends_with(b"\n") {
            return Ok(line);
        }
        self.has_ended = true;
        let status = timeout(LAST_MOMENT, self.running.wait()).await.ok().and_then(Result::ok);
        let how = status.map_or("closed its output".into(), ending);
        Err(passing(format!("the program {how} before it answered; set show_stderr to see why")))
    }
}

fn bad_data(what: &str) -> ProviderError {
    ProviderError::new(Problem::BadData, format!("the program printed {what}"))
}

impl From<RpcError> for ProviderError {
    fn from(error: RpcError) -> Self {
        match error.data {
            _ if error.code == METHOD_NOT_FOUND => Self::new(Problem::Unsupported, "the program has no such method"),
            Some(data) => decode(&format!("the data of the error {:?}", error.message), &data, Problem::BadData)
                .unwrap_or_else(|unusable| unusable),
            None => Self::new(Problem::BadData, error.message),
        }
    }
}

impl From<RpcError> for DeliveryError {
    fn from(error: RpcError) -> Self {
        match error.data.as_ref().and_then(|data| data.decode().ok()) {
            Some(stated) => stated,
            None if error.code == METHOD_NOT_FOUND => Self::NotBegun(error.into()),
            None => Self::Unknown(error.into()),
        }
    }
}
