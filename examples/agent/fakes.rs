//! A scripted fake in place of a model, and two fake tools. Each notes its calls in `outside.log`.

use std::{fs, io::Write};

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Call(ToolCall),
    Done(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ToolCall {
    FindOrder { customer: String },
    SendEmail { to: String, text: String },
}

/// Looks the order up, writes to the customer, and says how that went, whatever it is asked.
pub async fn model(conversation: Vec<String>) -> Result<Reply, String> {
    note("asked the model")?;
    let customer = "ada@example.org".to_owned();
    Ok(match conversation.as_slice() {
        [] | [_] => Reply::Call(ToolCall::FindOrder { customer }),
        [_, order] => Reply::Call(ToolCall::SendEmail { to: customer, text: format!("Sorry, {order}.") }),
        [.., last] => Reply::Done(format!("Finished: {last}.")),
    })
}

pub async fn tool(call: ToolCall) -> Result<String, String> {
    match call {
        ToolCall::FindOrder { .. } => note("found the order").map(|()| "order 17 is a week late".into()),
        ToolCall::SendEmail { to, .. } => note(&format!("emailed {to}")).map(|()| "the email was sent".into()),
    }
}

fn note(line: &str) -> Result<(), String> {
    let log = fs::File::options().create(true).append(true).open("outside.log");
    log.and_then(|mut log| writeln!(log, "{line}")).map_err(|error| error.to_string())
}
