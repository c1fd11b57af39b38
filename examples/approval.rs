//! An agent with instructions and a tool, which asks at the terminal before it leaves its sandbox.
//!
//! It needs `codex` on PATH, and logged in. Try:
//! `cargo run --example approval -- monday "Reserve two kettles, then note that in orders.txt"`
//!
//! Stop it at a question and start it again: it comes back to the same question of the same turn.

use std::{env, error::Error, io};

use quittance::{
    Answer, CodexInput, CodexResult, CodexRunner, CodexTool, CommandState, Engine, Json, NewCommand,
    request::{CommandRef, ListQuestions},
};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Reservation {
    /// The article's name.
    article: String,
    count: u32,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let supervisor = quittance::supervise();
    let (task, prompt) = env::args().nth(1).zip(env::args().nth(2)).ok_or("usage: approval TASK PROMPT")?;

    let reserve = CodexTool::new("reserve", "Reserves stock.", |order: Reservation, _attempt| async move {
        println!("reserving {} of {}", order.count, order.article);
        let cents = order.count.checked_mul(2500).ok_or("that is too many")?;
        Ok::<_, &str>(format!("reserved for {cents} cents"))
    });
    let runner = CodexRunner::new("quittance-data", supervisor).instructions("You run a small shop.").tool(reserve);
    let engine = Engine::builder().runner(CodexRunner::RUNTIME, runner).open("quittance-data").await?;

    let input = CodexInput { cwd: env::current_dir()?.to_str().map(String::from), ..CodexInput::new(prompt) };
    let mut receipt = engine.run(NewCommand::new(&task, "prompt", CodexRunner::RUNTIME, Json::encode(&input)?)).await?;

    let of_task = ListQuestions { task_id: Some((&task).into()), ..ListQuestions::default() };
    while let Some(open) = engine.questions(of_task.clone()).await?.items.pop() {
        println!("{}\n[{}]", open.prompt, open.options.unwrap_or_default().join(", "));
        let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await?.ok_or("no answer was given")??;
        let id = format!("answer-{}", open.id);
        let answer = Answer { command_id: open.command_id, question_id: open.id, value: Json::string(line.trim()) };
        engine.send(NewCommand::answer(&task, &id, answer)).await?;
        receipt = engine.wait(CommandRef::new(&task, id)).await?;
    }

    match receipt.result.filter(|_| receipt.state == CommandState::Settled) {
        Some(result) => println!("{}", result.decode::<CodexResult>()?.text),
        None => println!("the command is {} {}", receipt.state, receipt.error.map(|e| e.message).unwrap_or_default()),
    }
    Ok(engine.close().await?)
}
