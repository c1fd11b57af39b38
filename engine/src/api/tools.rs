//! A running command's tools, for whoever holds its attempt's secret.

use std::sync::Arc;

use quittance_machines::command::Command;
use smol_str::SmolStr;

use super::Engine;
use crate::{
    Attempt, AttemptId, Caller, Error, ErrorCode, Json, Result, ToolList, ToolSpec, Tools,
    limits::{check_id, check_input},
    request::{CallTool, ListTools},
    workers::AttemptSecret,
};

impl Engine {
    /// The tools of an attempt that is at work.
    pub async fn tools(&self, request: ListTools) -> Result<ToolList> {
        let attempt = self.at_work(self.open_attempt(&request.attempt)?).await?;
        Ok(ToolList { items: self.tools_of(&attempt).await? })
    }

    /// Calls a tool of an attempt that is at work. The call runs to its end even if this future is dropped.
    pub async fn call_tool(&self, request: CallTool) -> Result<Json> {
        let arguments = request.arguments.unwrap_or_else(Json::empty_object);
        self.call_tool_of(self.open_attempt(&request.attempt)?, request.name, arguments).await
    }

    /// Says where an RPC server answers, which the programs that are launched from now on are told.
    pub fn served_at(&self, url: impl Into<String>) {
        *self.shared().catalog.url.lock() = Some(url.into());
    }

    pub(crate) async fn tools_of(&self, attempt: &Attempt) -> Result<Vec<ToolSpec>> {
        let Some((tools, engine)) = self.toolbox(attempt) else { return Ok(Vec::new()) };
        let attempt = attempt.clone();
        apart(async move { tools.list(engine, &attempt).await }).await
    }

    pub(crate) async fn call_tool_of(&self, id: AttemptId, name: SmolStr, arguments: Json) -> Result<Json> {
        let attempt = self.at_work(id).await?;
        check_id("name", &name)?;
        check_input("arguments", &attempt.runtime, &arguments)?;
        let (tools, engine) = self.toolbox(&attempt).ok_or_else(|| Error::not_found(format_args!("tool {name:?}")))?;
        apart(async move { tools.call(engine, &attempt, &name, arguments).await }).await
    }

    fn open_attempt(&self, secret: &AttemptSecret) -> Result<AttemptId> {
        let id = secret.open(&self.shared().secret).ok_or_else(|| denied("is not one that this store gave out"))?;
        if self.is_owner_selected && id.command.owner != self.owner {
            return Err(denied("is not of the selected user"));
        }
        Ok(id)
    }

    async fn at_work(&self, id: AttemptId) -> Result<Attempt> {
        let caller = self.caller.clone();
        let read = self.shared().read(move |reader| {
            let command = reader.records(id.command.owner)?.machine::<Command>(id.command.seq)?;
            let command = command.ok_or_else(|| denied("is over"))?;
            caller.check_may_use_tools(id, &command.accepted.runtime)?;
            id.check_at_work(reader.store().incarnation(), &command)?;
            Ok(Attempt::latest(reader.store(), id.command, &command))
        });
        read.await
    }

    fn toolbox(&self, attempt: &Attempt) -> Option<(Arc<dyn Tools>, Self)> {
        let tools = self.shared().catalog.tools.get(attempt.origin.as_ref()?.kind.as_str())?;
        let caller = Caller::User { owner: attempt.id.command.owner, host_grant: false };
        Some((Arc::clone(tools), Self::borrowed(self.shared()).as_caller(caller)))
    }
}

fn denied(why: &str) -> Error {
    Error::new(ErrorCode::PermissionDenied, format!("the attempt {why}"))
}

/// On a task of its own, a tool is not cut short by a caller who hangs up, and its panic stays its own.
async fn apart<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    let cut_off = |_| Error::new(ErrorCode::Unavailable, "the tool was cut off, and may or may not have taken effect");
    tokio::spawn(work).await.map_err(cut_off)?
}
