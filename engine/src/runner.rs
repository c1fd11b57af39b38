//! The contract between the engine and whatever does the work.

use std::{fmt, sync::Arc, time::Duration};

use quittance_machines::{MachineRef, command::Command};
use quittance_store::{Incarnation, SecretKey, Store};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Answer, Binding, CommandId, CommandKey, CommandState, Confinement, Error, ErrorCode, Evidence, Execution,
    Generation, Json, OutputPage, Result, RuntimeName, Secrets, TaskId, TraceParent,
};

/// Does work, and testifies about it after a crash.
///
/// Every answer is [`Evidence`] about one exact attempt. When in doubt, say [`Evidence::Unknown`]: the engine
/// runs an attempt again on [`Evidence::NeverBegan`], so a wrong one is how work happens twice. A panic in
/// any method counts as no evidence.
///
/// ```
/// use quittance_engine::{Evidence, Execution, Launch, Liveness, Outcome, Payload, Profile, Result, Runner};
///
/// struct Echo;
///
/// impl Runner for Echo {
///     fn profile(&self) -> Profile {
///         Profile { in_process: true, ..Profile::default() }
///     }
///
///     fn check(&self, _: &Payload) -> Result<()> {
///         Ok(())
///     }
///
///     async fn run(&self, _: &Execution, launch: Launch) -> Evidence {
///         Evidence::Ended(Outcome::Succeeded(launch.payload.input.clone()))
///     }
///
///     async fn evidence(&self, _: &Execution) -> Evidence {
///         Evidence::unknown(Liveness::Gone, "an echo leaves no trace")
///     }
/// }
///
/// let builder = quittance_engine::Engine::builder().runner("echo", Echo);
/// ```
pub trait Runner: Send + Sync + 'static {
    /// How the engine should treat it.
    fn profile(&self) -> Profile {
        Profile::default()
    }

    /// Refuses what it could never run, before anything is stored. An answer is not checked here.
    fn check(&self, payload: &Payload) -> Result<()>;

    /// Runs one attempt to its end. Unless it is [`Profile::in_process`], it calls [`Execution::started`]
    /// and acts only on [`Permission::Proceed`].
    fn run(&self, execution: &Execution, launch: Launch) -> impl Future<Output = Evidence> + Send;

    /// Says what became of an attempt that nothing is following. It must never begin the work.
    fn evidence(&self, execution: &Execution) -> impl Future<Output = Evidence> + Send;

    /// Follows an attempt that was found running until there is news, heeding [`Execution::stop_requested`].
    fn follow(&self, execution: &Execution) -> impl Future<Output = Evidence> + Send {
        async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            self.evidence(execution).await
        }
    }

    /// Stops whatever is left of an attempt that nothing is following. [`Self::evidence`] is asked next.
    fn stop(&self, _execution: &Execution) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// The questions that an attempt ended with are withdrawn, so whatever waits on them should end. After a
    /// crash this may never be called.
    fn withdraw(&self, _execution: &Execution) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// The attempt's end is synced, so its evidence may go. After a crash this may never be called.
    fn release(&self, _attempt: AttemptId) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Called once before any launch, with every attempt that is still out. Evidence of this incarnation's
    /// other attempts may go.
    fn tidy(&self, _incarnation: Incarnation, _open: &[AttemptId]) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// The attempt's output after `cursor`, waiting up to `wait` for some. It may be dropped while it waits.
    fn output(
        &self,
        _attempt: &Attempt,
        _cursor: Option<&str>,
        wait: Duration,
    ) -> impl Future<Output = Result<OutputPage>> + Send {
        async move {
            tokio::time::sleep(wait).await;
            Ok(OutputPage::default())
        }
    }
}

/// The facts about a runner that scheduling and admission need.
#[derive(Clone, Copy, Debug, Default)]
pub struct Profile {
    /// Its work lives and dies with this process, and leaves nothing to [`Runner::release`]. An attempt is
    /// then `started` in the commit that dispatches it, which saves a sync, and a clean stop waits for it.
    pub in_process: bool,
    /// It runs what the caller chooses on this host.
    pub needs_host_grant: bool,
    /// A task is one conversation to it, so it takes `steer` and `supersedes`, and writes the transcript itself.
    pub converses: bool,
    /// It holds the work to its [`Launch::confinement`], or else fails it before it begins.
    pub confines: bool,
    /// How many attempts it bears at once, unless the configuration says otherwise.
    pub max_running: Option<usize>,
}

/// Addresses one attempt of one command, in one life of the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId {
    /// The life of the store that dispatched it.
    pub incarnation: Incarnation,
    /// Its command.
    pub command: CommandKey,
    /// Which attempt it is.
    pub generation: Generation,
}

impl AttemptId {
    /// Refuses an attempt that is not the current one of its `command`, `started` and not being stopped.
    pub(crate) fn check_at_work(self, incarnation: Incarnation, command: &Command) -> Result<()> {
        let is_current = self.incarnation == incarnation && command.is_attempting(self.generation);
        if is_current && command.state == CommandState::Started && command.stop.is_none() {
            return Ok(());
        }
        Err(Error::new(
            ErrorCode::PermissionDenied,
            "tools work only while their attempt is started and not being stopped",
        ))
    }
}

/// Unique, free of users' text, and fit for a file name.
impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}-{}", self.incarnation, self.command.owner, self.command.seq, self.generation)
    }
}

/// What the store knows of an attempt.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attempt {
    /// Its address.
    pub id: AttemptId,
    /// Its task.
    pub task_id: TaskId,
    /// Its command.
    pub command_id: CommandId,
    /// Its runner.
    pub runtime: RuntimeName,
    /// The machine that submitted it.
    pub origin: Option<MachineRef>,
    pub(crate) binding: Option<Binding>,
    /// Whether it has been asked to stop.
    pub stop_wanted: bool,
    /// The trace context for the work to go on from.
    pub traceparent: Option<TraceParent>,
    store_key: SecretKey,
    /// The command that began its turn.
    pub(crate) turn: CommandKey,
    pub(crate) is_alert: bool,
}

impl Attempt {
    /// The runner's names for it when this value was made. [`Execution::binding`] stays current.
    pub fn binding(&self) -> Option<Binding> {
        self.binding.clone()
    }

    /// A key for this attempt alone, the same after a restart, for whatever the runner keeps on disk.
    pub fn key(&self) -> SecretKey {
        let AttemptId { incarnation, command, generation } = self.id;
        let numbers = [incarnation.0, command.owner.0, command.seq.0, generation.0.into()].map(u64::to_le_bytes);
        self.store_key.derive("attempt", &[numbers.as_flattened()])
    }

    pub(crate) fn latest(store: &Store, key: CommandKey, command: &Command) -> Self {
        let id = AttemptId { incarnation: store.incarnation(), command: key, generation: command.generation };
        Self {
            id,
            task_id: command.accepted.task_id.clone(),
            command_id: command.accepted.id.clone(),
            runtime: command.accepted.runtime.clone(),
            origin: command.accepted.origin.clone(),
            binding: (command.state != CommandState::Dispatching).then(|| command.binding.clone()),
            turn: CommandKey { seq: command.turn(key.seq), ..key },
            stop_wanted: command.stop.is_some(),
            traceparent: command.accepted.traceparent,
            is_alert: command.accepted.policy.alerts,
            store_key: store.secret().clone(),
        }
    }
}

/// What a command was submitted with. It is kept only until the command finishes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Payload {
    /// The input.
    pub input: Json,
    /// The secrets.
    #[serde(default, skip_serializing_if = "Secrets::is_empty")]
    pub secrets: Secrets,
    /// The answer that it carries. The input is then `null`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    /// Whether the input is guidance for the task's running turn.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub steer: bool,
    /// The command whose turn it replaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supersedes: Option<CommandId>,
}

impl Payload {
    pub(crate) fn bytes(&self) -> usize {
        self.input.as_str().len()
            + self.secrets.bytes()
            + self.answer.as_ref().map_or(0, |answer| answer.value.as_str().len())
    }

    /// Reads the input as a `T`, or names the field that does not fit.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        let mut json = serde_json::Deserializer::from_str(self.input.as_str());
        serde_path_to_error::deserialize(&mut json).map_err(|error| {
            let field = if error.path().iter().len() == 0 { "input".into() } else { format!("input.{}", error.path()) };
            Error::bad_request(format!("{field}: {}", crate::error::without_position(error.inner())))
        })
    }
}

/// What a runner is given to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// What the command was submitted with.
    pub payload: Arc<Payload>,
    /// What its origin added at launch. It is outside the fingerprint.
    pub context: Option<Json>,
    /// The files that it may touch, if it is not free to.
    pub confinement: Option<Confinement>,
    /// The rules that its origin has set for it.
    pub policy: Option<Arc<crate::PolicySnapshot>>,
    /// Which of the runner's own outside tools it may use, if not all, and who reviews each call.
    pub oversight: Option<crate::Oversight>,
    /// The execution that it answers, steers or supersedes. For any other command of a runner that
    /// [converses](Profile::converses), the task's thread.
    pub earlier: Binding,
}

/// The engine's answer to a runner that is about to act.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    /// `started` is synced. Go ahead.
    Proceed,
    /// Do not begin, or stop if begun: a stop was asked, the attempt is over, or the engine has stopped.
    Stop,
}
