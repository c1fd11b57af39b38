//! Every method, once. The server, the client and the OpenRPC document are all made from these lists.

use quittance_engine::{Engine, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Subscribes to the owner's changes, over WebSocket.
pub const SUBSCRIBE: &str = "runtime.changes.subscribe";
/// Carries one change to a subscriber.
pub const CHANGE: &str = "runtime.changes.change";
/// Ends a subscription.
pub const UNSUBSCRIBE: &str = "runtime.changes.unsubscribe";
/// Subscribes to a task's transcript, over WebSocket.
pub const SUBSCRIBE_TRANSCRIPT: &str = "runtime.tasks.transcript.subscribe";
/// Carries one new or changed item to a subscriber.
pub const TRANSCRIPT_ITEM: &str = "runtime.tasks.transcript.item";
/// Ends a subscription to a transcript.
pub const UNSUBSCRIBE_TRANSCRIPT: &str = "runtime.tasks.transcript.unsubscribe";
/// Returns the OpenRPC document.
pub const DISCOVER: &str = "rpc.discover";
/// Asks a host that stands in for a server to give up the data folder.
pub const YIELD: &str = "executor.host.yield";

const CAPABILITIES: [&str; 4] = [
    "runtime.command-receipts-v1",
    "runtime.coordination-v1",
    "runtime.coordination-arrangements-v1",
    "runtime.workflows-v1",
];

/// One method: its name, its types and the engine call behind it.
pub trait Method: 'static {
    /// Its name on the wire.
    const NAME: &'static str;
    /// What it does, in a line.
    const SUMMARY: &'static str;
    /// Its parameters, besides `userId`.
    type Params: Serialize + DeserializeOwned + JsonSchema + Send + Sync;
    /// Its result.
    type Output: Serialize + DeserializeOwned + JsonSchema + Clone + Send;

    /// Answers it.
    fn call(engine: Engine, params: Self::Params) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// Something to be done for each method.
pub(crate) trait Visitor {
    fn visit<M: Method>(&mut self);
}

macro_rules! methods {
    ($(
        #[doc = $summary:literal]
        $method:ident = $name:literal, |$engine:pat_param, $params:ident: $input:ty| -> $output:ty $body:block
    )*) => {
        $(
            #[doc = $summary]
            pub struct $method;

            impl Method for $method {
                const NAME: &'static str = $name;
                const SUMMARY: &'static str = $summary.trim_ascii();
                type Params = $input;
                type Output = $output;

                async fn call($engine: Engine, $params: $input) -> Result<$output> $body
            }
        )*

        pub(super) fn visit(visitor: &mut impl Visitor) {
            $(visitor.visit::<$method>();)*
        }
    };
}

mod connections;
mod inspector;
mod operations;
mod personal;
mod projects;
mod runtime;
mod stand_ins;

pub use connections::*;
pub use inspector::*;
pub use operations::*;
pub use personal::*;
pub use projects::*;
pub use runtime::*;
pub use stand_ins::*;

pub(crate) fn visit_all(visitor: &mut impl Visitor) {
    runtime::visit(visitor);
    stand_ins::visit(visitor);
    projects::visit(visitor);
    personal::visit(visitor);
    connections::visit(visitor);
    inspector::visit(visitor);
    operations::visit(visitor);
}

/// The parameters of a method that has none.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoParams {}

/// The parameters of [`SUBSCRIBE`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Subscribe {
    /// A change's `cursor`, or `start` for all that is kept. Without it the feed begins now.
    pub after: Option<String>,
}

/// What a server can do.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Description {
    /// The parts of the protocol that it speaks.
    pub capabilities: Vec<String>,
    /// Its version.
    pub version: String,
}
