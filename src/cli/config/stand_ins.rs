//! What stand-ins are set up with: their timing, the built-in providers and `[providers.NAME]`.

use std::{collections::BTreeMap, fmt, path::Path, sync::Arc, time::Duration};

use quittance::{
    connectors::{DingTalk, Email, Executable, GitHub, GitLab, ProviderConfig},
    standins::{
        StandIns,
        provider::{Provider, Secret},
    },
};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};

use super::{Config, WrittenDuration};

const TURNED_OFF: &str = "quittance.toml turns it off";

/// A time that is not zero.
#[derive(Deserialize)]
#[serde(try_from = "WrittenDuration")]
pub(super) struct Period(Duration);

#[derive(Default)]
pub(super) struct Providers {
    email: Switch,
    github: Switch,
    gitlab: Switch,
    dingtalk: Dws,
    others: BTreeMap<String, ProviderConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Switch {
    disabled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Dws {
    disabled: bool,
    command: Option<Vec<String>>,
    env: BTreeMap<String, Secret>,
    pass_env: Vec<String>,
}

impl Config {
    /// A program that will not start disables its own provider, and keeps nothing else from working.
    pub async fn stand_ins(&self, data_folder: &Path) -> StandIns {
        let mut stand_ins = StandIns::default();
        stand_ins.batch_window = self.batch_window.as_ref().map_or(stand_ins.batch_window, |time| time.0);
        stand_ins.collect_every = self.collect_every.as_ref().map_or(stand_ins.collect_every, |time| time.0);
        stand_ins.review_timeout = self.review_timeout.as_ref().map_or(stand_ins.review_timeout, |time| time.0);
        let Providers { email, github, gitlab, dingtalk, others } = &self.providers;
        let unless = |is_disabled: bool, provider: Arc<dyn Provider>| Ok((!is_disabled).then_some(provider));
        let mut all = vec![
            ("email", unless(email.disabled, Arc::new(Email::new()))),
            ("github", unless(github.disabled, Arc::new(GitHub::new()))),
            ("gitlab", unless(gitlab.disabled, Arc::new(GitLab::new()))),
            ("dingtalk", unless(dingtalk.disabled, Arc::new(DingTalk::new(dingtalk.executable(data_folder))))),
        ];
        for (name, table) in others {
            all.push((name, table.start(name, data_folder).await));
        }
        for (name, started) in all {
            stand_ins = match started {
                Ok(Some(provider)) => stand_ins.shared_provider(provider),
                Ok(None) => stand_ins.disabled_provider(name, TURNED_OFF),
                Err(error) => {
                    tracing::warn!(%error, "a provider is disabled until the next start");
                    stand_ins.disabled_provider(name, format!("{error}; put that right, and start the host again"))
                }
            };
        }
        self.providers_for_every_user.iter().fold(stand_ins, StandIns::for_every_user)
    }
}

impl Dws {
    fn executable(&self, data_folder: &Path) -> Executable {
        Executable {
            env: self.env.clone(),
            pass_env: self.pass_env.clone(),
            folder: Some(data_folder.into()),
            ..Executable::new(self.command.clone().unwrap_or_else(|| vec!["dws".into()]))
        }
    }
}

impl TryFrom<WrittenDuration> for Period {
    type Error = &'static str;

    fn try_from(WrittenDuration(time): WrittenDuration) -> Result<Self, Self::Error> {
        if time.is_zero() { Err("it must be more than zero, such as \"15s\"") } else { Ok(Self(time)) }
    }
}

/// By hand, because with `flatten` an error would not show its line.
impl<'de> Deserialize<'de> for Providers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Providers {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table for each provider")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut tables: A) -> Result<Self, A::Error> {
        while let Some(name) = tables.next_key::<String>()? {
            match name.as_str() {
                "email" => self.email = tables.next_value()?,
                "github" => self.github = tables.next_value()?,
                "gitlab" => self.gitlab = tables.next_value()?,
                "dingtalk" => self.dingtalk = tables.next_value()?,
                _ => drop(self.others.insert(name, tables.next_value()?)),
            }
        }
        Ok(self)
    }
}
