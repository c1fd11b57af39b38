//! The TOML files that people write.

use std::{
    fmt::Display,
    io,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;

use crate::failure::{Failure, Result};

/// Parses what came of reading `path`. A text of several lines is the same whichever line ends the file has.
pub fn parse<T: DeserializeOwned>(path: &Path, read: io::Result<String>) -> Result<T> {
    toml::from_str(&text_of(path, read)?.replace("\r\n", "\n")).map_err(|error| unusable(path, error))
}

/// `-` is standard input.
pub fn read(path: &Path) -> io::Result<String> {
    if path == Path::new("-") { io::read_to_string(io::stdin()) } else { std::fs::read_to_string(path) }
}

pub fn text_of(path: &Path, read: io::Result<String>) -> Result<String> {
    read.map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => unusable(path, "it is not UTF-8; save it as UTF-8"),
        _ => unusable(path, error),
    })
}

pub fn unusable(path: &Path, reason: impl Display) -> Failure {
    Failure::new(format!("cannot use {}: {reason}", path.display()))
}

/// A path in a file starts from that file's folder, or from the home folder after `~/`.
pub fn locate(path: &Path, folder: &Path) -> PathBuf {
    let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| folder.join(path))
}
