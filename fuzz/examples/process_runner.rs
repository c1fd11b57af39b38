//! Checks the built-in process runner against the evidence contract, with real programs.

use quittance_engine::Json;
use quittance_fuzz::kit::{RunnerUnderTest, check_runner};
use quittance_runners::{ProcessInput, ProcessRunner, Supervisor, supervise};
use tempfile::TempDir;

/// Each case's program adds a line to a file of its own.
struct Programs {
    folder: TempDir,
    supervisor: Supervisor,
}

impl RunnerUnderTest for Programs {
    type Runner = ProcessRunner;

    fn start(&self) -> ProcessRunner {
        ProcessRunner::new(self.folder.path(), self.supervisor.clone())
    }

    fn input(&self, case: usize) -> Json {
        let cwd = Some(self.folder.path().display().to_string());
        let input = ProcessInput { cwd, ..ProcessInput::new(["sh", "-c", &format!("echo done >> case-{case}")]) };
        Json::encode(&input).unwrap_or_else(|error| Json::string(&error.to_string()))
    }

    fn executions(&self, case: usize) -> usize {
        std::fs::read_to_string(self.folder.path().join(format!("case-{case}"))).map_or(0, |text| text.lines().count())
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let supervisor = supervise();
    let cases = check_runner(&Programs { folder: TempDir::new()?, supervisor }).await?;
    println!("the runner kept the contract in {cases} cases");
    Ok(())
}
