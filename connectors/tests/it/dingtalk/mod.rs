//! DingTalk, against a fake of `dws`.

mod collecting;
mod replying;

use std::{fs, io::Write, sync::Arc};

use quittance_connectors::DingTalk;
use quittance_engine::{Json, Timestamp, wall_clock};
use quittance_standins::provider::{Account, Checked, Collected, Problem, Provider, ProviderResult, Source, literal};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::programs::*;

const GROUP: &str = "cid120==";

struct Rig {
    provider: Arc<Checked>,
    folder: TempDir,
}

fn me() -> Account {
    account(json!({"profile": "corp:owner"}), "")
}

fn group() -> Source {
    source("dingtalk", "group", GROUP)
}

fn contact(id: &str) -> Source {
    source("dingtalk", "contact", id)
}

fn ago(seconds: u64) -> Timestamp {
    Timestamp::from_unix_ms(wall_clock().unix_ms() - seconds * 1000)
}

/// The checkpoint of a source that was connected so long ago.
fn connected(seconds: u64) -> Json {
    literal(json!({"after": ago(seconds)}))
}

fn texts(page: &Collected) -> Vec<&str> {
    page.events.iter().map(|event| event.text.as_str()).collect()
}

impl Rig {
    fn new() -> Self {
        let (executable, folder) = python("tests/programs/dws.py");
        fs::write(folder.path().join("messages"), "").unwrap();
        Self { provider: Arc::new(Checked::new(Arc::new(DingTalk::new(executable))).unwrap()), folder }
    }

    /// A chat whose id begins with `direct` is between two people.
    fn say(&self, chat: &str, sender: &str, text: &str, more: Value) {
        let mut message = json!({
            "openMessageId": format!("m{}", lines(&self.folder, "messages").len()), "ms": wall_clock().unix_ms(),
            "chat": chat, "senderOpenDingTalkId": sender, "sender": "发送者", "content": text,
        });
        message.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        let mut messages = fs::File::options().append(true).open(self.folder.path().join("messages")).unwrap();
        writeln!(messages, "{message}").unwrap();
    }

    fn fail(&self, command: &str, exit: u8, output: Value) {
        fs::write(self.folder.path().join(command), json!([exit, output]).to_string()).unwrap();
    }

    fn calls(&self, command: &str) -> Vec<Value> {
        let calls = lines(&self.folder, "calls").into_iter().map(|line| line.parse::<Value>().unwrap());
        calls.filter(|call| call["command"].as_str().unwrap().ends_with(command)).collect()
    }

    async fn collect(&self, source: &Source, checkpoint: &Json) -> ProviderResult<Collected> {
        self.provider.collect(&me(), source, checkpoint).await
    }
}
