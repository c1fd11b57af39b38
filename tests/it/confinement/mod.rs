//! Confined programs, under the real bubblewrap.

mod files;
mod processes;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use quittance::{Confinement, ProcessRunner, Supervisor, store::Folder};
use serde_json::{Value, json};

use crate::support::{Confiner, QUITTANCE, Scratch};

/// A scratch folder with the workspace `work`, and with files outside it that each hold their own name.
struct Rig {
    scratch: Scratch,
    folder: Folder,
}

impl Rig {
    fn new() -> Self {
        let scratch = Scratch::new();
        for name in ["work/notes", "listed/book", "private/diary"] {
            scratch.write(name, format!("{name}\n"));
        }
        Self { folder: Folder::new(scratch.data()), scratch }
    }

    fn start(&self) -> Confiner {
        self.start_with(&Supervisor::at(QUITTANCE))
    }

    fn start_with(&self, supervisor: &Supervisor) -> Confiner {
        let runner = || ProcessRunner::new(self.folder.clone(), supervisor.clone());
        Confiner::start(&self.folder, |engine| engine.runner(ProcessRunner::RUNTIME, runner()))
    }

    fn terms(&self, may_write: bool, readable: &[&str]) -> Option<Confinement> {
        Some(Confinement { may_write, readable: readable.iter().map(|name| self.scratch.path(name)).collect() })
    }

    /// A script that runs in `cwd`, and has the scratch folder as `$ROOT`.
    fn script(&self, cwd: &str, script: &str) -> Value {
        let (cwd, root) = (self.scratch.path(cwd), self.scratch.root());
        command(json!({ "argv": ["sh", "-c", script], "cwd": cwd, "env": { "ROOT": root } }))
    }
}

fn command(input: Value) -> Value {
    static NUMBER: AtomicUsize = AtomicUsize::new(0);
    json!({ "commandId": NUMBER.fetch_add(1, SeqCst).to_string(), "runtime": "process", "input": input })
}

#[track_caller]
fn stdout(receipt: &Value) -> &str {
    receipt["result"]["stdout"].as_str().unwrap_or_else(|| panic!("it did not run: {receipt}"))
}
