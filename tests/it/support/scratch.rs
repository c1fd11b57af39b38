//! A test's own folder, and the shell scripts that run in it.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use quittance::{Json, NewCommand, ProcessInput, ProcessRunner};
use tempfile::TempDir;

use super::{Cli, Process, Server, wait_for};

pub const QUITTANCE: &str = env!("CARGO_BIN_EXE_quittance");

/// A line of script that notes an execution, for [`Scratch::executions`] and [`Scratch::began`].
pub const BEGIN: &str = "echo $$ $PPID >> began";
/// A line of script that waits for [`Scratch::release`]. The end of the test releases it too, so none is left over.
pub const HOLD: &str = "while [ -e hold ]; do sleep 0.05; done";

/// The working folder and home of all that a test starts. The data folder is `data` inside it.
pub struct Scratch {
    _folder: TempDir,
    root: PathBuf,
}

/// The processes of one execution.
pub struct Began {
    pub program: Process,
    pub supervisor: Process,
}

impl Began {
    /// `kill -9` of all of it, so that no exit record is left.
    pub fn kill(&self) {
        self.supervisor.kill();
        self.program.kill_group();
    }
}

impl Scratch {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("quittance-test-").tempdir().unwrap();
        let scratch = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
        scratch.write("hold", "");
        scratch
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn data(&self) -> PathBuf {
        self.path("data")
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Empty if the file is missing.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn configure(&self, toml: impl AsRef<[u8]>) {
        self.write("data/quittance.toml", toml);
    }

    /// `quittance` on this data folder.
    pub fn cli(&self, args: &[&str]) -> Cli {
        Cli::new(self, QUITTANCE).arg("--data-dir").arg(self.data()).args(args)
    }

    /// `quittance run` of a shell script.
    pub fn run(&self, id: &str, script: &str) -> Cli {
        self.run_with(&["--id", id], script)
    }

    pub fn run_with(&self, options: &[&str], script: &str) -> Cli {
        self.cli(&["run"]).args(options).args(["--", "sh", "-c", script])
    }

    /// The same command as [`Self::run`] submits.
    pub fn command(&self, id: &str, script: &str) -> NewCommand {
        let cwd = Some(self.root.to_str().unwrap().into());
        let input = ProcessInput { cwd, ..ProcessInput::new(["sh", "-c", script]) };
        NewCommand::new(id, id, ProcessRunner::RUNTIME, Json::encode(&input).unwrap())
    }

    pub fn serve(&self) -> Server {
        Server::start(self, self.cli(&["serve"]))
    }

    /// The process that `endpoint.json` names.
    pub fn host(&self) -> Option<u32> {
        Server::endpoint_in(self).map(|endpoint| endpoint.pid)
    }

    /// All that the test has started and that still runs: servers, supervisors and programs.
    pub fn processes(&self) -> Vec<Process> {
        Process::all_working_in(&self.root)
    }

    pub fn release(&self) {
        fs::remove_file(self.path("hold")).unwrap();
    }

    /// How often a script has passed [`BEGIN`].
    pub fn executions(&self) -> usize {
        self.read("began").matches('\n').count()
    }

    /// Waits for the `number`th execution, counting from 1. It must stay alive until this returns.
    pub fn began(&self, number: usize) -> Began {
        let [program, supervisor] = self.noted_processes("began", number);
        Began { program, supervisor }
    }

    /// Waits for the process whose id a script writes to a file.
    pub fn noted_process(&self, name: &str) -> Process {
        let [process] = self.noted_processes(name, 1);
        process
    }

    fn noted_processes<const COUNT: usize>(&self, name: &str, line: usize) -> [Process; COUNT] {
        let ids = wait_for(&format!("line {line} of {name}"), || {
            Some(self.read(name).split_inclusive('\n').nth(line - 1)?.strip_suffix('\n')?.to_owned())
        });
        let mut ids = ids.split(' ');
        std::array::from_fn(|_| Process::with_id(ids.next().unwrap().parse().unwrap()))
    }

    /// The process runner's folders, one for each attempt that it still keeps.
    pub fn attempt_folders(&self) -> Vec<PathBuf> {
        fs::read_dir(self.path("data/processes")).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
    }

    pub fn attempt_folder(&self) -> PathBuf {
        let [folder] = self.attempt_folders().try_into().unwrap();
        folder
    }
}

/// Every regular file, at any depth.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_file() { vec![path] } else { files_under(&path) }).collect()
}

pub fn mode_of(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}
