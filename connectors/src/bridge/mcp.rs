//! The bridge to an MCP server on stdin and stdout. Each call has a server to itself, which is killed afterwards.

use std::{collections::BTreeMap, time::Duration};

use quittance_engine::{Json, limits::RESULT_BYTES, machines::SmolStr};
use quittance_standins::provider::{Dependency, DependencyStatus, Problem, ProviderError, ProviderResult};
use rmcp::{
    RoleClient, ServiceError, ServiceExt,
    model::{CallToolRequestParams, CallToolResponse, Tool},
    service::RunningService,
    transport::async_rw::AsyncRwTransport,
};
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};

use super::{
    BridgeError,
    dependency::{self, NotReady},
    unattended::Unattended,
};
use crate::{
    Executable,
    decoding::{decode, encode},
    executable::{Running, passing},
};

/// The error by which a server asks its user to open a page.
const URL_ELICITATION_REQUIRED: i32 = -32042;

/// Which server it must be.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpSpec {
    /// The name in its `serverInfo`.
    pub id: SmolStr,
    /// The versions that will do, such as `^1.2`, or `*` for any.
    pub version: String,
    /// Tools that change nothing and do not say so. One that says otherwise is still refused.
    #[serde(default)]
    pub read_tools: Vec<String>,
}

/// A tool that may be called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct McpTool {
    /// Its name.
    pub name: String,
    /// What it says of itself.
    pub description: String,
    /// The schema of its arguments.
    pub input_schema: Json,
}

/// An MCP server, of which only the tools that change nothing can be called.
#[derive(Clone, Debug)]
pub struct Mcp {
    executable: Executable,
    spec: McpSpec,
    time_limit: Duration,
}

struct Server {
    client: RunningService<RoleClient, Unattended>,
    found: String,
    _running: Running,
}

impl Mcp {
    /// How long starting, listing and calling may take together, unless [`Self::with_time_limit`] says otherwise.
    pub const TIME_LIMIT: Duration = Duration::from_secs(45);

    /// Starts nothing yet.
    pub fn new(executable: Executable, spec: McpSpec) -> Self {
        Self { executable, spec, time_limit: Self::TIME_LIMIT }
    }

    /// Sets how long a call may take.
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Its entry in a manifest.
    pub fn dependency(&self) -> Dependency {
        Dependency { id: self.spec.id.clone(), version: self.spec.version.clone() }
    }

    /// Asks the server what it is.
    pub async fn status(&self) -> DependencyStatus {
        dependency::status(&self.dependency(), self.start(self.deadline()).await.map(|server| server.found))
    }

    /// The tools that may be called, by name.
    pub async fn tools(&self) -> Result<Vec<McpTool>, BridgeError> {
        let (_, tools) = self.open(self.deadline()).await?;
        let describe = |tool: Tool| {
            let (name, description) = (tool.name.into(), tool.description.unwrap_or_default().into());
            Ok(McpTool { name, description, input_schema: encode(&*tool.input_schema).map_err(BridgeError::Failed)? })
        };
        tools.into_iter().map(describe).collect()
    }

    /// Gives a tool's whole result. One with `isError` is [`BridgeError::Reported`].
    pub async fn call(&self, tool: &str, arguments: &Json) -> Result<Json, BridgeError> {
        let arguments = decode("the arguments", arguments, Problem::BadRequest).map_err(BridgeError::NotStarted)?;
        let deadline = self.deadline();
        let (server, tools) = self.open(deadline).await?;
        if !tools.iter().any(|allowed| allowed.name == tool) {
            let message = format!("{} has no read-only tool {tool:?}", self.spec.id);
            return Err(BridgeError::NotStarted(ProviderError::new(Problem::Denied, message)));
        }
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let response = self.ask(deadline, server.client.call_tool_once(request)).await;
        let result = match response {
            _ if server.client.service().was_asked() => Err(self.wants_a_person()),
            Ok(CallToolResponse::Complete(result)) => Ok(result),
            Ok(CallToolResponse::InputRequired(_)) => Err(self.wants_a_person()),
            Ok(_) => {
                Err(ProviderError::new(Problem::Unsupported, format!("{tool:?} began a task, and gave no result")))
            }
            Err(error) => Err(error),
        };
        let result = result.map_err(BridgeError::Failed)?;
        let report = encode(&result).map_err(BridgeError::Failed)?;
        if result.is_error != Some(true) {
            return Ok(report);
        }
        let said = result.content.iter().find_map(|block| block.as_text()).map_or("", |block| &block.text);
        let error = ProviderError::new(Problem::Denied, self.executable.scrub(format!("{tool:?} failed: {said}")));
        Err(BridgeError::Reported { error, report })
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.time_limit.min(ProviderError::LONGEST_RETRY)
    }

    async fn start(&self, deadline: Instant) -> Result<Server, NotReady> {
        let (running, input, output) =
            self.executable.converse().map_err(|error| NotReady::absent(&self.executable, error))?;
        let transport = AsyncRwTransport::new_client(output, input).with_max_line_length(RESULT_BYTES);
        let client = match timeout_at(deadline, Unattended::default().serve(transport)).await {
            Ok(Ok(client)) => client,
            Ok(Err(_)) => {
                let message = "it did not complete MCP's handshake; set show_stderr to see why".into();
                return Err(NotReady::incompatible(passing(message)));
            }
            Err(_) => return Err(NotReady::incompatible(self.late())),
        };
        let identity = client.peer_info().and_then(|peer| peer.server_info.clone());
        let (name, version) = identity.map(|it| (it.name, it.version)).unwrap_or_default();
        Ok(Server { found: dependency::judge(&self.dependency(), &name, &version)?, client, _running: running })
    }

    /// Starts the server, and gives the tools that may be called.
    async fn open(&self, deadline: Instant) -> Result<(Server, Vec<Tool>), BridgeError> {
        let server = self.start(deadline).await.map_err(|not_ready| not_ready.refusal(&self.dependency()))?;
        let mut allowed = BTreeMap::new();
        for tool in self.ask(deadline, server.client.list_all_tools()).await.map_err(BridgeError::NotStarted)? {
            // Of two tools with one name, nobody knows which would run.
            let is_allowed = !allowed.contains_key(&tool.name) && self.is_read_only(&tool);
            allowed.insert(tool.name.clone(), is_allowed.then_some(tool));
        }
        Ok((server, allowed.into_values().flatten().collect()))
    }

    fn is_read_only(&self, tool: &Tool) -> bool {
        let hints = tool.annotations.as_ref();
        let is_declared = self.spec.read_tools.iter().any(|name| *name == tool.name);
        hints.and_then(|hints| hints.read_only_hint).unwrap_or(is_declared)
            && hints.and_then(|hints| hints.destructive_hint) != Some(true)
    }

    async fn ask<T>(
        &self,
        deadline: Instant,
        call: impl Future<Output = Result<T, ServiceError>>,
    ) -> ProviderResult<T> {
        timeout_at(deadline, call).await.map_err(|_| self.late())?.map_err(|error| match error {
            ServiceError::McpError(error) if error.code.0 == URL_ELICITATION_REQUIRED => self.wants_a_person(),
            ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
                passing(format!("{} ended before it answered", self.spec.id))
            }
            other => ProviderError::new(Problem::BadData, self.executable.scrub(format!("{}: {other}", self.spec.id))),
        })
    }

    fn late(&self) -> ProviderError {
        passing(format!("{} did not answer within {:?}, and was killed", self.spec.id, self.time_limit))
    }

    fn wants_a_person(&self) -> ProviderError {
        let message = format!("{} asks for a person's input or login; give that through its own tools", self.spec.id);
        ProviderError::new(Problem::SetupRequired, message)
    }
}
