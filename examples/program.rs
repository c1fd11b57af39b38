//! Runs a program once, under a supervisor that is this same executable.

use quittance::{Engine, Json, NewCommand, ProcessInput, ProcessResult, ProcessRunner};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let supervisor = quittance::supervise();
    let runner = ProcessRunner::new("quittance-data", supervisor);
    let engine = Engine::builder().runner(ProcessRunner::RUNTIME, runner).open("quittance-data").await?;

    let input = Json::encode(&ProcessInput::new(["date", "+%s%N"]))?;
    let receipt = engine.run(NewCommand::new("clock", "first-look", ProcessRunner::RUNTIME, input)).await?;
    match receipt.result {
        Some(result) => print!("{}", result.decode::<ProcessResult>()?.stdout),
        None => println!("the command is {}", receipt.state),
    }
    Ok(engine.close().await?)
}
