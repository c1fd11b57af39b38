//! An embedder's tools and those of a command's origin, each call of which runs at most once.

use std::{collections::BTreeMap, fmt::Display, io, pin::Pin, sync::Arc};

use quittance_engine::{Attempt, ErrorCode, Execution, Json, ToolSpec};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    CodexResult,
    ledger::{Claim, Ledger, Verdict},
    protocol::{
        calls,
        events::{RequestId, ToolCall},
    },
    thread::Turn,
    trouble::{self, Trouble},
};
use crate::blocking;

const CUT_OFF: &str = "The call was cut off, and may or may not have taken effect. Check before you repeat it.";

type Handler = dyn Fn(Json, Attempt) -> Pin<Box<dyn Future<Output = Verdict> + Send>> + Send + Sync;

/// A function in this process that the agent may call. It needs no approval, and runs outside the sandbox.
#[derive(Clone)]
pub struct CodexTool {
    spec: ToolSpec,
    handler: Arc<Handler>,
}

impl CodexTool {
    /// The model is shown the schema of `A`, and then the text or the error that `handler` gives. The [`Attempt`]
    /// says on whose behalf it is called.
    pub fn new<A, E, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        handler: impl Fn(A, Attempt) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        E: Display,
        F: Future<Output = Result<String, E>> + Send + 'static,
    {
        let handler: Arc<Handler> = Arc::new(move |arguments, attempt| {
            let work = arguments.decode().map(|arguments| handler(arguments, attempt));
            Box::pin(async move {
                let work = work.map_err(|error| format!("The arguments do not fit: {error}"))?;
                work.await.map_err(|error| error.to_string())
            })
        });
        Self { spec: ToolSpec::new::<A>(name.into(), description), handler }
    }
}

impl<'a> From<&'a ToolSpec> for calls::ToolSpec<'a> {
    fn from(ToolSpec { name, description, input_schema }: &'a ToolSpec) -> Self {
        Self { name, description, input_schema }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolReply {
    success: bool,
    content_items: [ToolText; 1],
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "inputText")]
struct ToolText {
    text: String,
}

pub(super) struct Toolbox {
    tools: BTreeMap<String, CodexTool>,
    ledger: Ledger,
}

impl Toolbox {
    pub fn new(ledger: Ledger) -> Self {
        Self { tools: BTreeMap::new(), ledger }
    }

    pub fn add(&mut self, tool: CodexTool) {
        self.tools.insert(tool.spec.name.to_string(), tool);
    }

    /// For a new thread. Codex keeps this list for as long as the thread lasts.
    pub async fn offered_to(&self, execution: &Execution) -> trouble::Result<Vec<ToolSpec>> {
        let mut offered = execution.tools().await.map_err(|error| match error.code {
            _ if execution.is_stop_requested() => Trouble::Unwanted { is_stop_requested: true },
            ErrorCode::Unavailable | ErrorCode::Overloaded => Trouble::Unwanted { is_stop_requested: false },
            _ => Trouble::unfit(CodexResult::NOT_STARTED, format!("its tools cannot be listed: {}", error.message)),
        })?;
        offered.retain(|spec| !self.tools.contains_key(spec.name.as_str()));
        offered.extend(self.tools.values().map(|tool| tool.spec.clone()));
        Ok(offered)
    }

    /// The call has a task of its own, so that neither a panic nor the end of the turn cuts anything else short.
    pub fn call(
        &self,
        execution: &Execution,
        turn: &Turn,
        id: RequestId,
        call: ToolCall,
    ) -> impl Future<Output = ToolReply> + use<> {
        let (execution, tool) = (execution.clone(), self.tools.get(&call.tool).cloned());
        let entry = self.ledger.entry(turn, id, execution.key());
        let task = tokio::spawn(async move {
            let claimed = entry.clone();
            let claim = blocking(move || claimed.claim()).await;
            match claim.map_err(|error| format!("The call did not run this time, as it cannot be recorded: {error}"))? {
                Claim::Won => {}
                Claim::Finished(verdict) => return verdict,
                Claim::CutOff => return Err(CUT_OFF.into()),
            }
            let verdict = match tool {
                Some(tool) => (tool.handler)(call.arguments, Attempt::clone(&execution)).await,
                None => {
                    let returned = execution.call_tool(call.tool, call.arguments).await;
                    returned.map(|value| value.as_str().into()).map_err(|error| error.message)
                }
            };
            // If this is lost, a repeat is told that the call was cut off, which is safe.
            let finished = verdict.clone();
            blocking(move || entry.finish(&finished)).await.ok();
            verdict
        });
        async move {
            let verdict = task.await.unwrap_or_else(|_| Err(CUT_OFF.into()));
            ToolReply {
                success: verdict.is_ok(),
                content_items: [ToolText { text: verdict.unwrap_or_else(|text| text) }],
            }
        }
    }

    /// For a turn that is over. What is left behind goes when the next server starts.
    pub async fn forget(&self, turn: &Turn) {
        let (ledger, turn) = (self.ledger.clone(), turn.clone());
        let _: io::Result<()> = blocking(move || ledger.forget(&turn)).await;
    }
}
