//! What a thread's timeline holds, and how it reads in a transcript.

use quittance_engine::machines::transcript::Item;
use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Entry {
    TurnStarted {
        turn_id: SmolStr,
    },
    Item {
        turn_id: SmolStr,
        position: u64,
        item: ThreadItem,
    },
    TurnCompleted {
        turn_id: SmolStr,
        #[serde(flatten)]
        boundary: Boundary,
    },
    #[serde(other)]
    Other,
}

/// A turn's real end. A status that Codex reports anywhere else may be made up for a turn that crashed.
#[derive(Deserialize)]
pub struct Boundary {
    pub status: TurnStatus,
    pub error: Option<TurnError>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TurnStatus {
    Completed,
    Failed,
    /// A status that is new to us is at least no success, and no failure that is safe to retry.
    #[serde(other)]
    Interrupted,
}

#[derive(Deserialize)]
pub struct TurnError {
    pub message: String,
}

#[derive(Deserialize)]
pub struct ThreadItem {
    pub id: SmolStr,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Body {
    UserMessage {
        client_id: Option<String>,
        content: Vec<Part>,
    },
    AgentMessage {
        text: String,
    },
    Plan {
        text: String,
    },
    Reasoning {
        summary: Vec<String>,
    },
    CommandExecution {
        command: String,
        aggregated_output: Option<String>,
    },
    FileChange {
        changes: Vec<Change>,
    },
    DynamicToolCall {
        tool: String,
        arguments: Value,
        content_items: Option<Vec<Part>>,
    },
    McpToolCall {
        server: String,
        tool: String,
        arguments: Value,
    },
    WebSearch {
        query: Option<String>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct Part {
    text: Option<String>,
}

#[derive(Deserialize)]
pub struct Change {
    path: String,
    kind: ChangeKind,
    diff: String,
}

#[derive(Deserialize)]
struct ChangeKind {
    #[serde(rename = "type")]
    verb: String,
    move_path: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    User,
    Agent,
    Reasoning,
    Tool,
}

impl Kind {
    pub fn name(self) -> SmolStr {
        SmolStr::new_static(match self {
            Self::User => "user",
            Self::Agent => "agent",
            Self::Reasoning => "reasoning",
            Self::Tool => "tool",
        })
    }
}

impl ThreadItem {
    /// `None` for Codex's own bookkeeping.
    pub fn to_transcript(&self, position: Option<u64>) -> Option<Item> {
        let (kind, text) = match &self.body {
            Body::UserMessage { content, .. } => (Kind::User, lines(texts(content))),
            Body::AgentMessage { text } | Body::Plan { text } => (Kind::Agent, text.clone()),
            Body::Reasoning { summary } => (Kind::Reasoning, lines(summary.iter().map(String::as_str))),
            Body::CommandExecution { command, aggregated_output } => {
                (Kind::Tool, lines([command.as_str()].into_iter().chain(aggregated_output.as_deref())))
            }
            Body::FileChange { changes } => (Kind::Tool, describe(changes)),
            Body::DynamicToolCall { tool, arguments, content_items } => {
                let (call, output) = (format!("{tool} {arguments}"), content_items.as_deref().unwrap_or_default());
                (Kind::Tool, lines([call.as_str()].into_iter().chain(texts(output))))
            }
            Body::McpToolCall { server, tool, arguments } => (Kind::Tool, format!("{server}.{tool} {arguments}")),
            Body::WebSearch { query } => (Kind::Tool, format!("search {}", query.as_deref().unwrap_or_default())),
            Body::Other => return None,
        };
        Some(Item { id: self.id.clone(), position, kind: kind.name(), text: Some(text) })
    }

    pub fn is_message(&self, id: &str) -> bool {
        matches!(&self.body, Body::UserMessage { client_id: Some(client_id), .. } if client_id == id)
    }
}

pub fn describe(changes: &[Change]) -> String {
    let one = |Change { path, kind, diff }: &Change| {
        let destination = kind.move_path.as_ref().map(|to| format!(" and move it to {to}")).unwrap_or_default();
        format!("{} {path}{destination}\n{}", kind.verb, diff.trim_end())
    };
    changes.iter().map(one).collect::<Vec<_>>().join("\n")
}

fn texts(parts: &[Part]) -> impl Iterator<Item = &str> {
    parts.iter().filter_map(|part| part.text.as_deref())
}

fn lines<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    texts.collect::<Vec<_>>().join("\n")
}
