//! Private files that survive a power cut whole or not at all.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, Write},
    path::{Path, PathBuf},
};

/// Options for writing a file that is made, if missing, for its owner alone.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Makes a folder and any missing parents for their owner alone, and syncs each new name.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    create_private_folder(parent(path))?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    sync_parent(path)
}

/// Puts `bytes` at `path` in one step, replacing what was there.
pub fn replace_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = Draft::new(path)?;
    draft.file.write_all(bytes)?;
    draft.replace()
}

/// Puts `bytes` at `path` in one step, unless something is there already.
pub fn create_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = Draft::new(path)?;
    draft.file.write_all(bytes)?;
    draft.file.sync_all()?;
    fs::hard_link(&draft.path, path)?;
    drop(draft);
    sync_parent(path)
}

/// Makes the creation, renaming or removal of `path` durable.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(parent(path))?.sync_all()
}

/// Treats "no such file" as an answer and not an error.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The folder that holds `path`.
pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A file that is written beside its target, and removed unless it takes the target's place.
pub(crate) struct Draft<'a> {
    pub file: File,
    path: PathBuf,
    target: &'a Path,
}

impl<'a> Draft<'a> {
    pub fn new(target: &'a Path) -> io::Result<Self> {
        let mut path = target.as_os_str().to_owned();
        path.push(format!(".{:08x}.draft", rand::random::<u32>()));
        Ok(Self { file: private_file().create_new(true).open(&path)?, path: path.into(), target })
    }

    pub fn replace(self) -> io::Result<()> {
        self.file.sync_all()?;
        fs::rename(&self.path, self.target)?;
        sync_parent(self.target)
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}
