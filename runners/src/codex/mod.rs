//! The `codex` runner: a task is a thread of `codex app-server`, and a command starts or continues a turn.
//!
//! Each attempt has a connection of its own. Codex sends a turn's pending requests again to whoever joins its
//! thread, so nothing about a turn needs to be remembered here.

mod abridge;
mod answer;
mod connection;
mod evidence;
mod input;
pub(crate) mod keeper;
mod ledger;
mod models;
mod oversight;
mod permissions;
mod program;
mod prompt;
mod protocol;
mod questions;
mod server;
mod steer;
mod thread;
mod timeline;
mod tools;
mod trouble;
mod watch;

use std::{path::PathBuf, sync::Arc, time::Duration};

pub use input::{ApprovalPolicy, CodexInput, CodexResult, Sandbox};
pub use models::{CodexModel, CodexModels};
use quittance_engine::{Evidence, Execution, Launch, Payload, Profile, Result, Runner};
use quittance_store::Folder;
pub use tools::CodexTool;

use self::{models::ModelSource, server::Server, thread::Turn, tools::Toolbox, trouble::Trouble};
use crate::{Supervisor, absolute, confinement::Grounds};

/// Each is a conversation with a model, and the programs that it runs.
const MAX_RUNNING: usize = 16;

/// Runs Codex's turns so that they outlive the runtime. Codex is started when a command first needs it.
///
/// ```no_run
/// use quittance_runners::{CodexRunner, supervise};
///
/// let codex = CodexRunner::new("quittance-data", supervise()).instructions("Be brief.");
/// let builder = quittance_engine::Engine::builder().runner(CodexRunner::RUNTIME, codex);
/// ```
#[must_use]
pub struct CodexRunner {
    server: Server,
    grounds: Grounds,
    instructions: Option<String>,
    tools: Toolbox,
    models: ModelSource,
}

impl CodexRunner {
    /// The runtime's name.
    pub const RUNTIME: &str = "codex";

    /// A runner whose server is found through `codex` in the engine's data folder. If the key is not in there, pass
    /// the [`Folder`] that says so, or the agent is not kept from it.
    pub fn new(data_folder: impl Into<Folder>, supervisor: Supervisor) -> Self {
        let grounds = Grounds::around(data_folder.into());
        let server = Server::new(grounds.data_folder.join("codex"), supervisor);
        let tools = Toolbox::new(server.folder.ledger());
        Self { server, grounds, instructions: None, tools, models: Arc::new(|| Ok(None)) }
    }

    /// Sets Codex's executable. A bare name, such as the default `codex`, is looked for on PATH.
    pub fn program(mut self, program: impl Into<PathBuf>) -> Self {
        self.server.program = program.into();
        self
    }

    /// Sets the folder that holds Codex's configuration, login and threads. The default is Codex's own.
    pub fn home(mut self, home: impl Into<PathBuf>) -> Self {
        self.server.home = Some(absolute(home.into()));
        self
    }

    /// Sets where confined tasks get their folders. The default is beside the data folder.
    pub fn workspaces(mut self, folder: impl Into<PathBuf>) -> Self {
        self.grounds.workspaces = absolute(folder.into());
        self
    }

    /// Sets how long Codex stays up with no turn running or waiting. The default is five minutes.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.server.idle_timeout = timeout;
        self
    }

    /// Gives each new thread these developer instructions.
    pub fn instructions(mut self, instructions: impl Into<String>) -> Self {
        self.instructions = Some(instructions.into());
        self
    }

    /// Offers a tool in each new thread.
    pub fn tool(mut self, tool: CodexTool) -> Self {
        self.tools.add(tool);
        self
    }

    /// Sets where the names in [`CodexInput::model`] are looked up. `read` is called at each launch that has one,
    /// and may block. With `None`, a name must be one that Codex itself knows.
    pub fn models(
        mut self,
        read: impl Fn() -> std::result::Result<Option<CodexModels>, String> + Send + Sync + 'static,
    ) -> Self {
        self.models = Arc::new(read);
        self
    }
}

impl Runner for CodexRunner {
    fn profile(&self) -> Profile {
        Profile {
            needs_host_grant: true,
            converses: true,
            confines: true,
            max_running: Some(MAX_RUNNING),
            ..Profile::default()
        }
    }

    fn check(&self, payload: &Payload) -> Result<()> {
        CodexInput::checked(payload).map(drop)
    }

    async fn run(&self, execution: &Execution, launch: Launch) -> Evidence {
        // Each gives an error only while it has sent Codex nothing that could begin the work.
        let ran = match &launch.payload.answer {
            Some(answer) => answer::run(self, execution, answer, &launch.earlier).await,
            None if launch.payload.steer => steer::run(self, execution, &launch).await,
            None => prompt::run(self, execution, &launch).await,
        };
        ran.unwrap_or_else(Trouble::before_the_work)
    }

    async fn evidence(&self, execution: &Execution) -> Evidence {
        evidence::examine(self, execution).await.unwrap_or_else(Trouble::during_the_work)
    }

    async fn follow(&self, execution: &Execution) -> Evidence {
        evidence::reattach(self, execution).await.unwrap_or_else(Trouble::during_the_work)
    }

    async fn withdraw(&self, execution: &Execution) {
        let Some(turn) = execution.binding().as_ref().and_then(Turn::of) else { return };
        // If this fails, the task's next launch interrupts the turn.
        if let Ok(mut codex) = self.server.connect_if_up().await
            && turn.interrupt(&mut codex).await.is_ok()
        {
            self.tools.forget(&turn).await;
        }
    }
}
