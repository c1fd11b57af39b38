//! Works out which files a confined launch can reach. Each runner enforces that in its own way.

mod installed;
mod reach;
mod route;

use std::{
    fmt, fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use quittance_engine::{Attempt, Confinement, Failure};
use quittance_store::{Folder, files};

pub(crate) use self::{
    reach::{Access, Reach},
    route::Route,
};
use crate::{ProcessResult, absolute, home};

/// The places on this host that confinement is about.
#[derive(Clone)]
pub(crate) struct Grounds {
    pub data_folder: PathBuf,
    key_file: PathBuf,
    /// Holds the folders that are kept for tasks.
    pub workspaces: PathBuf,
}

impl Grounds {
    pub fn around(folder: Folder) -> Self {
        let data_folder = absolute(folder.path);
        let mut workspaces = data_folder.components().as_path().as_os_str().to_owned();
        workspaces.push("-workspaces");
        Self { data_folder, key_file: absolute(folder.key_file), workspaces: workspaces.into() }
    }

    /// The ways to the data folder and the key.
    pub fn secrets(&self) -> Vec<Route> {
        [&self.data_folder, &self.key_file].into_iter().filter_map(|path| Route::to(path)).collect()
    }

    /// The folder that is kept for the attempt's task.
    pub fn folder_of_task(&self, attempt: &Attempt) -> PathBuf {
        let identity = format!("{}-{}-{}", attempt.id.incarnation, attempt.id.command.owner, attempt.task_id);
        self.workspaces.join(&blake3::hash(identity.as_bytes()).to_hex()[..32])
    }

    /// Makes one of the folders in `workspaces`.
    pub fn make(&self, folder: &Path) -> Result<(), Failure> {
        let make = || {
            files::create_private_folder(&self.workspaces)?;
            // Beside a data folder in `/tmp`, anyone could have got there first.
            if fs::symlink_metadata(&self.workspaces)?.uid() != rustix::process::geteuid().as_raw() {
                return Err(io::Error::other("it belongs to another user"));
            }
            files::create_private_folder(folder)?;
            // Work with a wider workspace could have put a link in its place.
            match fs::symlink_metadata(folder)?.is_symlink() {
                true => Err(io::Error::other(format!("{folder:?} is a link"))),
                false => Ok(()),
            }
        };
        make().map_err(|error| {
            let place = &self.workspaces;
            unenforceable(format!("no workspace can be made in {place:?}, which `workspaces` can change: {error}"))
        })
    }

    /// The workspace and the listed paths. It blocks.
    pub fn reach(&self, attempt: &Attempt, cwd: Option<&str>, terms: &Confinement) -> Result<Reach, Failure> {
        let path = cwd.map_or_else(|| self.folder_of_task(attempt), |cwd| home().join(cwd));
        if cwd.is_none() {
            self.make(&path)?;
        }
        let workspace = Route::to(&path).filter(|workspace| workspace.real.is_dir());
        let workspace = workspace
            .ok_or_else(|| Failure::new(ProcessResult::NOT_STARTED, format!("cwd {path:?} is not a folder")))?;
        if fs::metadata(&self.key_file).is_ok_and(|key| key.nlink() > 1) {
            return Err(unenforceable(format!("{:?} has a hard link, which could be anywhere", self.key_file)));
        }
        let mut reach = Reach::new(workspace, terms.may_write, self.secrets())?;
        for path in &terms.readable {
            reach.allow(&home().join(path.strip_prefix("~").unwrap_or(path)));
        }
        Ok(reach)
    }
}

pub(crate) fn unenforceable(cause: impl fmt::Display) -> Failure {
    let message = format!(
        "the work did not begin, because it cannot be confined: {cause}. \
         To let it run with all of your access instead, mark its stand-in `unconfined`"
    );
    Failure::new(Confinement::UNENFORCEABLE, message)
}
