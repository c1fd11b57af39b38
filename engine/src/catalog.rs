//! What an engine knows before it opens: its settings, runtimes and kinds of machine.

use std::{
    any::{Any, TypeId},
    collections::BTreeMap,
    num::{NonZeroU32, NonZeroUsize},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use quittance_machines::command::Command;

use crate::{
    Error, ErrorCode, Kind, OnAttention, Payload, Profile, Result, RuntimeName, Tools,
    driver::SpanSink,
    kind::{AnyKind, Registered},
    limits::check_id,
    questions::is_question,
    workers::is_worker,
};

/// How much an engine takes on, and how patient it is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The most attempts at once, over all runners.
    pub max_running: usize,
    /// The most unfinished commands of one owner. More are refused as `overloaded`.
    pub max_queued: usize,
    /// How long a runner may be unable to give evidence before its command is `recovery_required`.
    pub evidence_grace: Duration,
    /// How long a worker may stay silent about an attempt.
    pub worker_lease: Duration,
    /// How long closing waits for in-process work to end.
    pub close_grace: Duration,
    /// Launches only in tasks that were submitted to since opening, and leaves other work queued.
    pub only_submitted_tasks: bool,
    /// Prunes what has been finished for this long. By default nothing is.
    pub retention: Option<Duration>,
    /// What to run when something comes to need a person.
    pub on_attention: Option<OnAttention>,
    /// Limits for single runners.
    pub runners: BTreeMap<RuntimeName, RunnerLimits>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_running: 1024,
            max_queued: 100_000,
            evidence_grace: Duration::from_secs(30),
            worker_lease: Duration::from_secs(30),
            close_grace: Duration::from_secs(10),
            only_submitted_tasks: false,
            retention: None,
            on_attention: None,
            runners: BTreeMap::new(),
        }
    }
}

/// Limits for one runner.
#[derive(Clone, Copy, Debug, Default)]
pub struct RunnerLimits {
    /// The most attempts at once. It replaces the runner's own default.
    pub max_running: Option<NonZeroUsize>,
    /// How fast attempts are launched.
    pub rate: Option<Rate>,
}

/// A pace of launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    /// The time between two launches.
    pub interval: Duration,
    /// How many may go at once after a quiet spell.
    pub burst: NonZeroU32,
}

impl Rate {
    /// So many launches in each `period`, evenly spaced.
    pub fn new(launches: NonZeroU32, period: Duration) -> Self {
        Self { interval: period / launches.get(), burst: NonZeroU32::MIN }
    }
}

type Check = Box<dyn Fn(&Payload) -> Result<()> + Send + Sync>;

pub(crate) struct RuntimeEntry {
    pub profile: Profile,
    pub check: Check,
}

/// The fixed knowledge that the core decides with.
pub struct Catalog {
    /// The settings.
    pub settings: Settings,
    runtimes: BTreeMap<RuntimeName, RuntimeEntry>,
    kinds: BTreeMap<&'static str, Arc<dyn AnyKind>>,
    provided: BTreeMap<TypeId, Box<dyn Any + Send + Sync>>,
    pub(crate) tools: BTreeMap<&'static str, Arc<dyn Tools>>,
    pub(crate) spans: Option<SpanSink>,
    /// Where programs reach their tools.
    pub(crate) url: Mutex<Option<String>>,
}

impl Default for Catalog {
    fn default() -> Self {
        let commands: Arc<dyn AnyKind> = Arc::new(Registered::<Command>::default());
        let kinds = BTreeMap::from([(commands.name(), commands)]);
        Self {
            settings: Settings::default(),
            runtimes: BTreeMap::new(),
            kinds,
            provided: BTreeMap::new(),
            tools: BTreeMap::new(),
            spans: None,
            url: Mutex::default(),
        }
    }
}

impl Catalog {
    /// Makes a runtime known, with the check that its payloads must pass.
    pub fn add_runtime(
        &mut self,
        name: RuntimeName,
        profile: Profile,
        check: impl Fn(&Payload) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        if is_question(&name) {
            return Err(Error::new(ErrorCode::Conflict, format!("the runtime {name} is built in")));
        }
        if is_worker(&name) {
            return Err(Error::new(ErrorCode::Conflict, format!("the runtime {name} is for workers that poll")));
        }
        match self.runtimes.insert(name.clone(), RuntimeEntry { profile, check: Box::new(check) }) {
            None => Ok(()),
            Some(_) => Err(Error::new(ErrorCode::Conflict, format!("the runtime {name} is registered twice"))),
        }
    }

    /// Makes a kind of machine known, if it is not yet.
    pub fn add_kind<M: Kind>(&mut self) -> Result<()> {
        check_id("a kind's name", M::KIND)?;
        let known = self.kinds.entry(M::KIND).or_insert_with(|| Arc::new(Registered::<M>::default()));
        if known.rust_type() != TypeId::of::<M>() {
            return Err(Error::new(ErrorCode::Conflict, format!("two types are registered as the kind {}", M::KIND)));
        }
        Ok(())
    }

    /// Gives machines a fixed value, such as their domain's settings. It replaces any other of its type.
    pub fn provide<T: Send + Sync + 'static>(&mut self, value: T) {
        self.provided.insert(TypeId::of::<T>(), Box::new(value));
    }

    pub(crate) fn provided<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.provided.get(&TypeId::of::<T>())?.downcast_ref()
    }

    pub(crate) fn check_runtime(&self, name: &RuntimeName) -> Result<()> {
        check_id("runtime", name.as_str())?;
        if is_worker(name) { Ok(()) } else { self.runtime(name).map(drop) }
    }

    pub(crate) fn needs_host_grant(&self, name: &RuntimeName) -> bool {
        self.profile(name).is_some_and(|profile| profile.needs_host_grant)
    }

    pub(crate) fn check_grant(&self, name: &RuntimeName, has_host_grant: bool) -> Result<()> {
        if !has_host_grant && self.needs_host_grant(name) {
            let message = format!("runtime {name} runs programs on this host, which needs the host grant");
            return Err(Error::new(ErrorCode::PermissionDenied, message));
        }
        Ok(())
    }

    /// Refuses a new command that its runner could never run.
    pub(crate) fn check(&self, name: &RuntimeName, payload: &Payload) -> Result<()> {
        let is_answer_to_machine = is_question(name) && payload.answer.is_some();
        let runtime = if is_worker(name) || is_answer_to_machine { None } else { Some(self.runtime(name)?) };
        if (payload.steer || payload.supersedes.is_some()) && !runtime.is_some_and(|runtime| runtime.profile.converses)
        {
            return Err(Error::bad_request(format!("runtime {name} takes neither steer nor supersedes")));
        }
        runtime.filter(|_| payload.answer.is_none()).map_or(Ok(()), |runtime| (runtime.check)(payload))
    }

    fn runtime(&self, name: &RuntimeName) -> Result<&RuntimeEntry> {
        self.runtimes.get(name).ok_or_else(|| {
            let known: Vec<_> = self.runtimes.keys().map(RuntimeName::as_str).chain(["worker:NAME"]).collect();
            let message = format!("runtime {:?} is unknown; this host has: {}", name.as_str(), known.join(", "));
            Error::new(ErrorCode::UnknownRuntime, message)
        })
    }

    pub(crate) fn profile(&self, name: &RuntimeName) -> Option<Profile> {
        self.runtimes.get(name).map(|runtime| runtime.profile)
    }

    /// Names a runtime in metrics. Only the host's own names will do, since callers make up those of workers.
    pub(crate) fn label<'a>(&self, name: &'a RuntimeName) -> &'a str {
        match name {
            _ if is_worker(name) => "worker",
            _ if is_question(name) || self.runtimes.contains_key(name) => name.as_str(),
            _ => "unknown",
        }
    }

    pub(crate) fn runtimes(&self) -> impl Iterator<Item = &RuntimeName> {
        self.runtimes.keys()
    }

    pub(crate) fn kind(&self, name: &str) -> Result<&dyn AnyKind> {
        self.kinds.get(name).map(|kind| &**kind).ok_or_else(|| {
            let known: Vec<_> = self.kinds.keys().copied().collect();
            Error::bad_request(format!("kind {name:?} is unknown; this host has: {}", known.join(", ")))
        })
    }

    pub(crate) fn kinds(&self) -> impl Iterator<Item = &dyn AnyKind> {
        self.kinds.values().map(|kind| &**kind)
    }
}
