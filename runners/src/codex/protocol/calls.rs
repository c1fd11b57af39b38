//! What we ask of Codex, and its replies.

use std::collections::BTreeMap;

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use smol_str::SmolStr;

use super::{
    items::{Entry, ThreadItem},
    profile::{ThreadConfig, WorkspaceWrite},
};
use crate::codex::ApprovalPolicy;

pub trait Call: Serialize + Sync {
    const METHOD: &'static str;
    type Reply: DeserializeOwned;
}

macro_rules! calls {
    ($($method:literal -> $reply:ty, $name:ident $(<$life:lifetime>)? { $($fields:tt)* })*) => {$(
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        pub struct $name $(<$life>)? { $($fields)* }

        impl $(<$life>)? Call for $name $(<$life>)? {
            const METHOD: &'static str = $method;
            type Reply = $reply;
        }
    )*};
}

macro_rules! replies {
    ($($reply:item)*) => {$(
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        $reply
    )*};
}

calls! {
    "initialize" -> IgnoredAny, Initialize { client_info: ClientInfo, capabilities: Capabilities }
    "config/read" -> ConfigReply, ReadConfig<'a> { pub cwd: Option<&'a str> }
    "model/list" -> Page<ListedModel>, ListModels { pub include_hidden: bool, pub cursor: Option<String> }
    "thread/loaded/list" -> Page<SmolStr>, ListLoadedThreads {}
    "thread/start" -> Joined, StartThread<'a> {
        #[serde(flatten)]
        pub settings: Settings<'a>,
        pub model_provider: Option<&'a str>,
        pub history_mode: &'static str,
        pub developer_instructions: Option<&'a str>,
        pub dynamic_tools: Vec<ToolSpec<'a>>,
    }
    "thread/resume" -> Joined, ResumeThread<'a> {
        pub thread_id: &'a str,
        #[serde(flatten)]
        pub settings: Option<Settings<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub permissions: Option<&'static str>,
        pub exclude_turns: bool,
        pub initial_turns_page: Option<TurnsWanted>,
    }
    "thread/unsubscribe" -> IgnoredAny, LeaveThread<'a> { pub thread_id: &'a str }
    "thread/name/set" -> IgnoredAny, NameThread<'a> { pub thread_id: &'a str, pub name: &'a str }
    "thread/read" -> ThreadReply, ReadThread<'a> { pub thread_id: &'a str }
    "thread/queue/list" -> Page<IgnoredAny>, ListQueue<'a> { pub thread_id: &'a str }
    "thread/revert" -> IgnoredAny, RevertThread<'a> { pub thread_id: &'a str, pub before_turn_id: &'a str }
    "thread/timeline/list" -> Page<Entry>, ListTimeline<'a> {
        pub thread_id: &'a str,
        pub limit: u32,
        pub cursor: Option<String>,
    }
    "turn/start" -> TurnReply, StartTurn<'a> {
        pub thread_id: &'a str,
        pub client_user_message_id: &'a str,
        pub input: [Text<'a>; 1],
        pub additional_context: Context<'a>,
        pub cwd: Option<&'a str>,
        pub model: &'a str,
        pub approval_policy: Approvals,
        pub approvals_reviewer: Reviewer,
        pub permissions: &'a str,
    }
    "turn/steer" -> IgnoredAny, SteerTurn<'a> {
        pub thread_id: &'a str,
        pub expected_turn_id: &'a str,
        pub client_user_message_id: &'a str,
        pub input: [Text<'a>; 1],
    }
    "turn/interrupt" -> IgnoredAny, InterruptTurn<'a> { pub thread_id: &'a str, pub turn_id: &'a str }
}

replies! {
    pub struct Page<T> { pub data: Vec<T>, pub next_cursor: Option<String> }
    pub struct ConfigReply { pub config: Config }
    pub struct ListedModel { pub id: String, pub model: String, pub is_default: bool }
    pub struct ThreadReply { pub thread: Thread }
    pub struct Thread { pub id: SmolStr, pub status: ThreadStatus }
    pub struct TurnReply { pub turn: LiveTurn }
    pub struct LiveTurn { pub id: SmolStr, #[serde(default)] pub items: Vec<ThreadItem> }
    pub struct ActiveProfile { pub id: String }
    pub struct Joined {
        pub thread: Thread,
        pub model_provider: String,
        pub active_permission_profile: Option<ActiveProfile>,
        pub initial_turns_page: Option<Page<LiveTurn>>,
    }
}

impl Joined {
    /// The name of the permission profile that the thread has now.
    pub fn profile(&self) -> &str {
        self.active_permission_profile.as_ref().map_or("", |profile| &profile.id)
    }
}

/// The keys of Codex's own configuration that choose a model, or bear on a sandbox.
#[derive(Deserialize)]
pub struct Config {
    pub model: Option<String>,
    pub model_provider: Option<String>,
    pub sandbox_workspace_write: Option<WorkspaceWrite>,
    pub mcp_servers: Option<BTreeMap<String, ConfiguredServer>>,
}

#[derive(Deserialize)]
pub struct ConfiguredServer {
    pub enabled: Option<bool>,
    /// Those that have settings of their own.
    pub tools: Option<BTreeMap<String, IgnoredAny>>,
}

/// What a turn may ask an approval for.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Approvals {
    Granular {
        mcp_elicitations: bool,
        rules: bool,
        sandbox_approval: bool,
    },
    #[serde(untagged)]
    Usual(ApprovalPolicy),
}

impl Approvals {
    pub const ONLY_MCP: Self = Self::Granular { mcp_elicitations: true, rules: false, sandbox_approval: false };
}

#[derive(Deserialize, PartialEq)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ThreadStatus {
    Active,
    #[serde(other)]
    Inactive,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings<'a> {
    pub cwd: Option<&'a str>,
    pub model: &'a str,
    pub permissions: &'a str,
    pub config: &'a ThreadConfig,
    pub approval_policy: Approvals,
    pub approvals_reviewer: Reviewer,
}

/// Who decides approvals. Left to itself, Codex may have a model do it.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reviewer {
    User,
    AutoReview,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnsWanted {
    pub limit: u32,
    pub items_view: &'static str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "text")]
pub struct Text<'a> {
    pub text: &'a str,
}

#[derive(Serialize)]
pub struct Context<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<ApplicationContext<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<ApplicationContext<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename = "application")]
pub struct ApplicationContext<'a> {
    pub value: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function", rename_all = "camelCase")]
pub struct ToolSpec<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub input_schema: &'a quittance_engine::Json,
}

#[derive(Serialize)]
struct ClientInfo {
    name: &'static str,
    version: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Capabilities {
    experimental_api: bool,
}

impl Initialize {
    pub fn new() -> Self {
        let client_info = ClientInfo { name: "quittance", version: env!("CARGO_PKG_VERSION") };
        // The timeline and dynamic tools are behind it.
        Self { client_info, capabilities: Capabilities { experimental_api: true } }
    }
}
