//! A running command's tools as an MCP server, for any agent. It is a client of the RPC server.

use std::{
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use quittance_engine::{Error, ErrorCode, Json, Result, ToolSpec, request, workers::AttemptSecret};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, JsonObject,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::{RequestContext, ServerInitializeError},
};

use crate::{Client, ClientError, methods};

/// How long a request waits for a server that is away. Agents commonly give up on a tool after a minute.
const PATIENCE: Duration = Duration::from_secs(45);
const PAUSE: Duration = Duration::from_millis(100);

/// Offers one attempt's tools over MCP.
pub struct Mcp {
    url: String,
    attempt: AttemptSecret,
}

impl Mcp {
    /// For the attempt that this process is part of, as its environment says.
    pub fn from_env() -> Result<Self> {
        let read = |name: &str, otherwise: &str| {
            let value = std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
            value.ok_or_else(|| Error::bad_request(format!("{name} is not set; {otherwise}")))
        };
        let attempt = read(
            AttemptSecret::VARIABLE,
            "Quittance gives it and QUITTANCE_URL to each program that it runs, and an agent must pass both on",
        )?;
        let url = read(
            AttemptSecret::URL_VARIABLE,
            "either the agent does not pass it on, or the engine that launched this program has no RPC server",
        )?;
        let address =
            url.strip_prefix("http://").and_then(|rest| rest.trim_end_matches('/').parse::<SocketAddr>().ok());
        if !address.is_some_and(|address| address.ip().is_loopback()) {
            return Err(Error::bad_request("QUITTANCE_URL must be on loopback, in the form http://127.0.0.1:PORT"));
        }
        if !attempt.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::bad_request("QUITTANCE_ATTEMPT has a character that no attempt's secret has"));
        }
        Ok(Self { url, attempt: attempt.into() })
    }

    /// Speaks MCP on standard input and output, until the input ends.
    pub async fn serve_stdio(self) -> io::Result<()> {
        match self.serve(rmcp::transport::stdio()).await {
            Ok(running) => running.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            // Its own text would quote the message, arguments and all.
            Err(ServerInitializeError::ExpectedInitializeRequest(_)) => {
                Err(io::Error::other("the client did not begin with initialize"))
            }
            Err(error) => Err(io::Error::other(error)),
        }
    }

    /// Each request has a connection of its own, so none is sent on one that a restart has broken.
    async fn connect(&self) -> std::result::Result<Client, ClientError> {
        Client::connect_to(&self.url, self.attempt.expose()).await
    }

    async fn list(&self) -> std::result::Result<Vec<ToolSpec>, ClientError> {
        let request = request::ListTools { attempt: self.attempt.clone() };
        Ok(self.connect().await?.call::<methods::ListTools>(&request).await?.items)
    }

    /// A call that has been sent is never sent again. The error is for the model.
    async fn call(&self, call: CallToolRequestParams) -> std::result::Result<Json, String> {
        let arguments = call.arguments.as_ref().map(Json::encode).transpose().map_err(|error| error.to_string())?;
        let request = request::CallTool { attempt: self.attempt.clone(), name: call.name.into(), arguments };
        let client = patiently(|| self.connect()).await.map_err(|error| format!("The call did not run: {error}"))?;
        client.call::<methods::CallTool>(&request).await.map_err(|error| match error {
            ClientError::Refused(error) if error.code != ErrorCode::Unavailable => error.message,
            _ => "The call was cut off, and may or may not have taken effect. Check before you repeat it.".into(),
        })
    }
}

impl ServerHandler for Mcp {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("quittance", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<ListToolsResult, ErrorData> {
        let specs =
            patiently(|| self.list()).await.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(ListToolsResult::with_all_items(specs.into_iter().map(to_tool).collect()))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        // A call that the agent has given up on must not be sent when the server comes back.
        let outcome = context.ct.run_until_cancelled(self.call(call)).await;
        let result = match outcome.unwrap_or_else(|| Err("The call was cancelled.".into())) {
            Ok(value) => CallToolResult::success(vec![ContentBlock::text(value.as_str())]),
            Err(message) => CallToolResult::error(vec![ContentBlock::text(message)]),
        };
        Ok(result.into())
    }
}

fn to_tool(spec: ToolSpec) -> Tool {
    let mut schema: JsonObject = spec.input_schema.decode().unwrap_or_default();
    // MCP requires it, and some agents drop the whole list for want of it.
    schema.insert("type".into(), "object".into());
    Tool::new(spec.name.to_string(), spec.description, Arc::new(schema))
}

/// Repeats what is safe to repeat, while the server is away.
async fn patiently<T, F>(work: impl Fn() -> F) -> std::result::Result<T, ClientError>
where
    F: Future<Output = std::result::Result<T, ClientError>>,
{
    let began = Instant::now();
    loop {
        match work().await {
            Err(ClientError::Disconnected(_) | ClientError::Refused(Error { code: ErrorCode::Unavailable, .. }))
                if began.elapsed() < PATIENCE =>
            {
                tokio::time::sleep(PAUSE).await
            }
            outcome => return outcome,
        }
    }
}
