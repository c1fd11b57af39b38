//! `quittance.toml`, in the data folder.

mod codex;
mod on_attention;
mod stand_ins;

use std::{
    fs,
    net::SocketAddr,
    num::{NonZeroU32, NonZeroUsize},
    path::{Path, PathBuf},
    time::Duration,
};

use quittance::{
    CodexModels, CodexRunner, ProcessRunner, Rate, RunnerLimits, Settings, Supervisor,
    rpc::Tls,
    store::{Backend, Folder, files},
};
use serde::Deserialize;

use crate::{
    failure::{Failure, Result},
    toml_file::{self, locate},
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    max_running: Option<NonZeroUsize>,
    max_queued: Option<NonZeroUsize>,
    key_file: Option<PathBuf>,
    workspaces: Option<PathBuf>,
    store: Backend,
    retention: Option<WrittenDuration>,
    worker_lease: Option<WrittenDuration>,
    close_grace: Option<WrittenDuration>,
    batch_window: Option<WrittenDuration>,
    on_attention: Option<on_attention::Program>,
    collect_every: Option<stand_ins::Period>,
    review_timeout: Option<stand_ins::Period>,
    providers: stand_ins::Providers,
    providers_for_every_user: Vec<String>,
    tls: Option<TlsFiles>,
    pub otlp: Option<crate::otlp::Section>,
    runners: Runners,
    models: Option<CodexModels>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TlsFiles {
    listen: SocketAddr,
    certificate: PathBuf,
    key: PathBuf,
    #[serde(default)]
    hosts: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Runners {
    process: Limits,
    codex: codex::Section,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Limits {
    max_running: Option<NonZeroUsize>,
    rate: Option<WrittenRate>,
    burst: Option<NonZeroU32>,
}

/// A rate as people write it: `10/s`, `100/5m`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct WrittenRate(Rate);

/// A span of time as people write it: `30d`, `12 hours`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct WrittenDuration(Duration);

impl Config {
    pub fn load(data_folder: &Path) -> Result<Self> {
        let path = data_folder.join("quittance.toml");
        toml_file::parse(&path, files::if_found(fs::read_to_string(&path)).map(Option::unwrap_or_default))
    }

    pub fn folder(&self, data_folder: &Path) -> Folder {
        let mut folder = Folder { backend: self.store, ..Folder::new(data_folder) };
        if let Some(key_file) = &self.key_file {
            folder.key_file = locate(key_file, data_folder);
        }
        folder
    }

    pub fn process_runner(&self, data_folder: &Path, supervisor: Supervisor) -> ProcessRunner {
        let runner = ProcessRunner::new(self.folder(data_folder), supervisor);
        match &self.workspaces {
            Some(workspaces) => runner.workspaces(locate(workspaces, data_folder)),
            None => runner,
        }
    }

    pub fn tls(&self, data_folder: &Path) -> Result<Option<Tls>> {
        let read = |tls: &TlsFiles| {
            Tls::new(
                tls.listen,
                &locate(&tls.certificate, data_folder),
                &locate(&tls.key, data_folder),
                tls.hosts.clone(),
            )
        };
        self.tls.as_ref().map(read).transpose().map_err(Failure::while_trying("set up TLS"))
    }

    /// Why `on_attention` could not be started, if it could not.
    pub fn missing_alert_program(&self, data_folder: &Path) -> Option<String> {
        self.on_attention.as_ref()?.missing(data_folder)
    }

    pub fn apply(&self, settings: &mut Settings, data_folder: &Path) {
        settings.on_attention = self.on_attention.clone().map(|program| program.hook(data_folder));
        settings.max_running = self.max_running.map_or(settings.max_running, usize::from);
        settings.max_queued = self.max_queued.map_or(settings.max_queued, usize::from);
        settings.worker_lease =
            self.worker_lease.as_ref().map_or(settings.worker_lease, |WrittenDuration(lease)| *lease);
        settings.close_grace = self.close_grace.as_ref().map_or(settings.close_grace, |WrittenDuration(grace)| *grace);
        settings.retention = self.retention.as_ref().map(|WrittenDuration(age)| *age);
        settings.runners.insert(ProcessRunner::RUNTIME.into(), self.runners.process.into());
        settings.runners.insert(CodexRunner::RUNTIME.into(), self.runners.codex.limits().into());
    }
}

impl From<Limits> for RunnerLimits {
    fn from(Limits { max_running, rate, burst }: Limits) -> Self {
        let rate = rate.map(|WrittenRate(rate)| Rate { burst: burst.unwrap_or(rate.burst), ..rate });
        Self { max_running, rate }
    }
}

impl TryFrom<String> for WrittenDuration {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        humantime::parse_duration(text.trim()).map(Self).map_err(|_| "a time is a number and a unit, such as \"30d\"")
    }
}

impl TryFrom<String> for WrittenRate {
    type Error = &'static str;

    fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
        let rate = text.split_once('/').and_then(|(launches, period)| {
            let period = period.trim();
            let period =
                humantime::parse_duration(period).or_else(|_| humantime::parse_duration(&format!("1{period}")));
            Some(Rate::new(launches.trim().parse().ok()?, period.ok().filter(|period| !period.is_zero())?))
        });
        rate.map(Self).ok_or("a rate is a count and a period, such as \"10/s\" or \"100/5m\"")
    }
}
