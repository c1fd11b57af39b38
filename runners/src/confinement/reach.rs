//! What one launch may do with each part of the file tree.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use quittance_engine::Failure;

use super::{Route, unenforceable};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    Write,
    Hidden,
}

pub(crate) struct Reach {
    pub workspace: PathBuf,
    /// By real path, a folder before what is in it. The nearest rule holds, and with none a path is out of reach.
    pub rules: BTreeMap<PathBuf, Access>,
    /// The links by way of which those paths were named.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

impl Reach {
    pub(super) fn new(workspace: Route, may_write: bool, secrets: Vec<Route>) -> Result<Self, Failure> {
        let Route { real: workspace, links } = workspace;
        if secrets.iter().any(|secret| workspace.starts_with(&secret.real)) {
            return Err(unenforceable(format!("its workspace {workspace:?} is in the data folder")));
        }
        let rules = BTreeMap::from([(workspace.clone(), if may_write { Access::Write } else { Access::Read })]);
        let mut reach = Self { workspace, rules, links: links.into_iter().collect() };
        for Route { real, links } in secrets {
            if let Some((link, _)) = links.iter().find(|(link, _)| reach.access(link) == Some(Access::Write)) {
                let cause = format!("it could change the link {link:?}, by which the data folder or the key is found");
                return Err(unenforceable(cause));
            }
            // A folder with a rule of its own is a mount, so it cannot be renamed to move the secret into the open.
            let movable = real.ancestors().skip(1).filter(|folder| reach.access(folder) == Some(Access::Write));
            let pinned: Vec<_> = movable.map(|folder| (folder.to_owned(), Access::Write)).collect();
            reach.rules.extend(pinned);
            reach.hide(real);
        }
        Ok(reach)
    }

    pub fn access(&self, real: &Path) -> Option<Access> {
        real.ancestors().find_map(|path| self.rules.get(path)).copied()
    }

    /// Makes `path` readable, and gives its real place unless the work could have chosen that.
    pub fn allow(&mut self, path: &Path) -> Option<PathBuf> {
        let Route { real, links } = Route::to(path)?;
        // Earlier work may have left a link to anything.
        let is_planted = links.iter().any(|(link, _)| link.starts_with(&self.workspace));
        let is_of_the_kernel = real.starts_with("/proc") || real.starts_with("/dev") && !real.starts_with("/dev/shm");
        if is_planted || is_of_the_kernel || self.access(&real) == Some(Access::Hidden) {
            return None;
        }
        self.links.extend(links);
        if self.access(&real).is_none() {
            self.rules.retain(|path, access| *access != Access::Read || !path.starts_with(&real));
            self.rules.insert(real.clone(), Access::Read);
        }
        Some(real).filter(|real| !real.starts_with(&self.workspace))
    }

    pub fn hide(&mut self, real: PathBuf) {
        if self.access(&real) != Some(Access::Hidden) {
            self.rules.retain(|path, _| !path.starts_with(&real));
            self.rules.insert(real, Access::Hidden);
        }
    }
}
