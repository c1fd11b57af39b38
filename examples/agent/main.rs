//! An agent loop that asks a person before it sends an email. The model is a scripted fake.
//!
//! `cargo run --example agent -- ticket-5 "Ada asks where her order is"`
//!
//! Kill it at the question and start it again: it asks the same question, and no earlier call is repeated.

mod fakes;

use std::{convert::Infallible, env, error::Error, io};

use fakes::{Reply, ToolCall};
use quittance::{
    Answer, Engine, ErrorCode, Function, Json, NewCommand, Workflow,
    request::{ListChanges, ListQuestions},
};

const TURNS: u32 = 20;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let (id, prompt) = env::args().nth(1).zip(env::args().nth(2)).ok_or("usage: agent ID PROMPT")?;
    let model = Function::new("model", |conversation, _| fakes::model(conversation));
    let tool = Function::new("tool", |call, _| fakes::tool(call));
    let builder = Engine::builder().function(&model).function(&tool);

    let agent = Workflow::new("agent", async move |flow, prompt: String| {
        let mut conversation = vec![prompt];
        for turn in 0..TURNS {
            // Asking the model again only costs money, so a crash may repeat that. It never repeats a tool.
            let call = match flow.step("think", &model, &conversation).key(turn).idempotent().await? {
                Reply::Done(summary) => return Ok(summary),
                Reply::Call(call) => call,
            };
            if let ToolCall::SendEmail { to, text } = &call {
                let approval = flow.ask::<String>("approve", format!("Send {text:?} to {to}?"));
                if approval.key(turn).options(["yes", "no"]).await? == "no" {
                    conversation.push("the email was declined".into());
                    continue;
                }
            }
            conversation.push(flow.step("act", &tool, &call).key(turn).await?);
        }
        Err("the agent ran out of turns".into())
    });
    let engine = builder.with(&agent).open("quittance-data").await?;

    tokio::select! {
        summary = agent.run(&engine, &id, &prompt) => println!("{}", summary?),
        Err(error) = ask_at_the_terminal(&engine) => return Err(error),
    }
    Ok(engine.close().await?)
}

async fn ask_at_the_terminal(engine: &Engine) -> Result<Infallible, Box<dyn Error>> {
    loop {
        // The cursor is taken first, so that a question which comes during the look still ends the wait.
        let after = Some(engine.changes(ListChanges::default()).await?.next_cursor);
        let Some(open) = engine.questions(ListQuestions::default()).await?.items.pop() else {
            engine.changes(ListChanges { after, wait_ms: Some(60_000), limit: None }).await?;
            continue;
        };
        println!("{} [{}]", open.prompt, open.options.unwrap_or_default().join(", "));
        let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?.ok_or("no answer was given")??;
        let answer = Answer { command_id: open.command_id, question_id: open.id, value: Json::string(line.trim()) };
        match engine.send(NewCommand::answer(open.task_id, "answer", answer)).await {
            Err(error) if error.code == ErrorCode::InvalidAnswer => println!("{error}"),
            sent => drop(sent?),
        }
    }
}
