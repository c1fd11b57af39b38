//! What Codex sends unasked: notifications, and requests that a turn waits on.

use quittance_engine::Json;
use serde::{Deserialize, de::DeserializeOwned};
use smol_str::SmolStr;

use super::items::{Kind, ThreadItem};

/// Codex counts its requests from 0 in each process, and keeps the number when it sends one again.
pub type RequestId = i64;

pub struct Event {
    pub thread_id: SmolStr,
    pub turn_id: Option<SmolStr>,
    pub news: News,
}

pub enum News {
    ItemStarted(ThreadItem),
    ItemCompleted(ThreadItem),
    Delta(Kind, Delta),
    /// Codex's own reviewer has decided about a call.
    Reviewed(Review),
    /// A turn or the thread changed its state. Only the timeline says what that amounts to.
    StateChanged,
    Request(RequestId, Request),
    Resolved(RequestId),
}

pub enum Request {
    Ask(Ask),
    Tool(ToolCall),
    Unsupported,
}

/// A request that is for a person.
pub enum Ask {
    Command(CommandApproval),
    FileChange(FileChangeApproval),
    Permissions(PermissionsApproval),
    Input(InputRequest),
    Elicitation(Elicitation),
}

macro_rules! params {
    ($($params:item)*) => {$(
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        $params
    )*};
}

params! {
    struct Address { thread_id: SmolStr, turn_id: Option<SmolStr>, turn: Option<Named> }
    struct Named { id: SmolStr }
    struct ItemNews { item: ThreadItem }
    struct Resolution { request_id: RequestId }
    pub struct Delta { pub item_id: SmolStr, pub delta: String }
    pub struct ToolCall { pub tool: String, pub arguments: Json }
    pub struct CommandApproval {
        pub command: Option<String>,
        pub cwd: Option<String>,
        pub reason: Option<String>,
        pub network_approval_context: Option<Json>,
        pub additional_permissions: Option<Json>,
    }
    pub struct FileChangeApproval { pub item_id: SmolStr, pub reason: Option<String>, pub grant_root: Option<String> }
    pub struct PermissionsApproval { pub permissions: Json, pub reason: Option<String> }
    pub struct InputRequest { pub questions: Vec<InputQuestion> }
    pub struct InputQuestion { pub id: String, pub question: String, pub options: Option<Vec<InputOption>> }
    pub struct InputOption { pub label: String, pub description: String }
    pub struct Elicitation {
        pub server_name: String,
        pub message: String,
        pub url: Option<String>,
        pub requested_schema: Option<Json>,
        #[serde(rename = "_meta")]
        pub call: Option<McpCall>,
    }
    pub struct McpCall { #[serde(rename = "tool_params")] pub arguments: Option<Json> }
    pub struct Review { pub review_id: SmolStr, pub review: Verdict, pub action: Json }
    pub struct Verdict { pub status: SmolStr, pub rationale: Option<String> }
}

impl Event {
    /// `None` for what concerns no thread, or does not matter here.
    pub fn parse(method: &str, id: Option<RequestId>, params: &str) -> Option<Self> {
        let news = match (id, method) {
            (Some(id), _) => News::Request(id, Request::parse(method, params).unwrap_or(Request::Unsupported)),
            (None, "item/started") => News::ItemStarted(decode::<ItemNews>(params)?.item),
            (None, "item/completed") => News::ItemCompleted(decode::<ItemNews>(params)?.item),
            (None, "item/agentMessage/delta") => News::Delta(Kind::Agent, decode(params)?),
            (None, "item/reasoning/summaryTextDelta") => News::Delta(Kind::Reasoning, decode(params)?),
            (None, "item/autoApprovalReview/completed") => News::Reviewed(decode(params)?),
            (None, "serverRequest/resolved") => News::Resolved(decode::<Resolution>(params)?.request_id),
            (None, "turn/completed" | "thread/closed") => News::StateChanged,
            (None, _) => return None,
        };
        let Address { thread_id, turn_id, turn } = decode(params)?;
        Some(Self { thread_id, turn_id: turn_id.or(turn.map(|turn| turn.id)), news })
    }
}

impl Request {
    fn parse(method: &str, params: &str) -> Option<Self> {
        Some(Self::Ask(match method {
            "item/tool/call" => return decode(params).map(Self::Tool),
            "item/commandExecution/requestApproval" => Ask::Command(decode(params)?),
            "item/fileChange/requestApproval" => Ask::FileChange(decode(params)?),
            "item/permissions/requestApproval" => Ask::Permissions(decode(params)?),
            "item/tool/requestUserInput" => Ask::Input(decode(params)?),
            "mcpServer/elicitation/request" => Ask::Elicitation(decode(params)?),
            _ => return None,
        }))
    }
}

fn decode<T: DeserializeOwned>(params: &str) -> Option<T> {
    serde_json::from_str(params).ok()
}
