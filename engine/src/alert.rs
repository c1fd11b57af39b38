//! Telling a person, through a command, when something needs them.

use std::{fmt, sync::Arc};

use crate::{Json, OwnerId, Receipt, RuntimeName, read::Attention};

/// The label of an alert's own command. Its value is the concern.
pub const ALERT_LABEL: &str = "quittance.attention";

/// A command that is submitted once for each failure, unknown outcome, question, paused source and stuck machine, in
/// the transaction that brings that about. It has the host grant, and is among the records of the owner concerned.
/// Whatever becomes of it raises no alert.
///
/// ```
/// use quittance_engine::{Engine, Json, OnAttention};
///
/// let page = OnAttention::new("worker:pager", |alert| Json::string(&alert.attention.message));
/// let builder = Engine::builder().settings(|settings| settings.on_attention = Some(page));
/// ```
#[derive(Clone)]
pub struct OnAttention {
    pub(crate) runtime: RuntimeName,
    pub(crate) input: Arc<dyn Fn(&Alert) -> Json + Send + Sync>,
}

/// What has just come to need a person.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Alert {
    /// Whose it is.
    pub owner: OwnerId,
    /// The machine, and why.
    pub attention: Attention,
    /// Its receipt, if it is a command.
    pub receipt: Option<Receipt>,
}

impl OnAttention {
    /// `input` is called within a transaction, so it must be quick.
    pub fn new(runtime: impl Into<RuntimeName>, input: impl Fn(&Alert) -> Json + Send + Sync + 'static) -> Self {
        Self { runtime: runtime.into(), input: Arc::new(input) }
    }
}

impl fmt::Debug for OnAttention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OnAttention").field("runtime", &self.runtime).finish_non_exhaustive()
    }
}
