//! Where a path really leads, and by way of which links.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

/// The kernel gives up after as many.
const MAX_LINKS: usize = 40;

pub(crate) struct Route {
    pub real: PathBuf,
    /// Each link's real place, and its text.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Route {
    /// `None` if the absolute `path` leads nowhere.
    pub fn to(path: &Path) -> Option<Self> {
        let mut route = Self { real: "/".into(), links: Vec::new() };
        route.follow(path).map(|()| route)
    }

    fn follow(&mut self, path: &Path) -> Option<()> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(self.real.pop()),
                _ => {
                    self.real.push(component);
                    if fs::symlink_metadata(&self.real).ok()?.is_symlink() {
                        let text = fs::read_link(&self.real).ok().filter(|_| self.links.len() < MAX_LINKS)?;
                        self.links.push((self.real.clone(), text.clone()));
                        self.real.pop();
                        self.follow(&text)?;
                    }
                }
            }
        }
        Some(())
    }
}
