//! Turns a model's name into a model, afresh at each launch and with no fallback.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;

use super::{
    CodexResult,
    connection::Connection,
    protocol::calls::{Config, ListModels, ListedModel},
    trouble::{Result, Trouble},
};

/// The models that commands may name.
pub type CodexModels = BTreeMap<String, CodexModel>;

pub(super) type ModelSource = Arc<dyn Fn() -> std::result::Result<Option<CodexModels>, String> + Send + Sync>;

/// What a model's name stands for. The credentials stay with Codex.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CodexModel {
    /// The provider's name for the model.
    pub model: String,
    /// A provider in Codex's configuration. The default is the one that Codex is configured to use.
    pub provider: Option<String>,
    /// If not, a command that names it fails.
    #[serde(default = "yes")]
    pub enabled: bool,
}

fn yes() -> bool {
    true
}

/// As much as can be known without Codex.
pub(super) enum Named<'a> {
    Configured(CodexModel),
    LeftToCodex(Option<&'a str>),
}

pub(super) struct Choice {
    pub model: String,
    pub provider: Option<String>,
}

pub(super) async fn look_up<'a>(source: &ModelSource, name: Option<&'a str>) -> Result<Named<'a>> {
    let Some(name) = name else { return Ok(Named::LeftToCodex(None)) };
    let read = Arc::clone(source);
    let models = tokio::task::spawn_blocking(move || read()).await.unwrap_or_else(|error| Err(error.to_string()));
    let models = models.map_err(|cause| unavailable(format!("cannot look up the model {name:?}: {cause}")))?;
    match models.map(|mut models| models.remove(name)) {
        None => Ok(Named::LeftToCodex(Some(name))),
        Some(Some(model)) if model.enabled => Ok(Named::Configured(model)),
        Some(Some(_)) => Err(unavailable(format!("the model {name:?} is disabled"))),
        Some(None) => Err(unavailable(format!("there is no model {name:?} in the configuration"))),
    }
}

impl Named<'_> {
    /// It always names a model. Otherwise a thread would go on with its last one, which may be disabled by now.
    pub async fn resolve(self, codex: &mut Connection, config: &Config) -> Result<Choice> {
        let (model, provider) = match (self, config.model.clone()) {
            (Self::Configured(CodexModel { model, provider, .. }), _) => (model, provider),
            (Self::LeftToCodex(name), Some(model)) if name.is_none_or(|name| name == model) => (model, None),
            (Self::LeftToCodex(name), _) => (listed(codex, name).await?, None),
        };
        Ok(Choice { model, provider: provider.or_else(|| config.model_provider.clone()) })
    }
}

impl Choice {
    /// Codex cannot move a thread to another provider.
    pub fn check_provider(&self, of_thread: &str) -> Result<()> {
        match self.provider.as_deref().unwrap_or("openai") {
            wanted if wanted == of_thread => Ok(()),
            wanted => Err(unavailable(format!(
                "the model {:?} is from the provider {wanted:?}, but this task's thread is tied to {of_thread:?}",
                self.model
            ))),
        }
    }
}

/// The model of that name in Codex's list, or the list's default.
async fn listed(codex: &mut Connection, name: Option<&str>) -> Result<String> {
    let is_wanted = |model: &ListedModel| name.map_or(model.is_default, |name| model.id == name || model.model == name);
    let mut cursor = None;
    loop {
        let page = codex.call(&ListModels { include_hidden: true, cursor }).await?;
        if let Some(found) = page.data.into_iter().find(is_wanted) {
            return Ok(found.model);
        }
        cursor = page.next_cursor;
        if cursor.is_none() {
            let what = name.map_or("default model".into(), |name| format!("model {name:?}"));
            return Err(unavailable(format!("Codex has no {what} in its configuration or its list")));
        }
    }
}

pub(super) fn blame_provider(trouble: Trouble) -> Trouble {
    if trouble.says("odel provider") { unavailable(trouble.to_string()) } else { trouble }
}

fn unavailable(message: String) -> Trouble {
    Trouble::unfit(CodexResult::MODEL_UNAVAILABLE, message)
}
