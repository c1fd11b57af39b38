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
    match read {
        Ok(text) => toml::from_str(&text.replace("\r\n", "\n")).map_err(|error| unusable(path, error)),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(unusable(path, "it is not UTF-8; save it as UTF-8"))
        }
        Err(error) => Err(unusable(path, error)),
    }
}

pub fn unusable(path: &Path, reason: impl Display) -> Failure {
    Failure::new(format!("cannot use {}: {reason}", path.display()))
}

/// A path in a file starts from that file's folder, or from the home folder after `~/`.
pub fn locate(path: &Path, folder: &Path) -> PathBuf {
    let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| folder.join(path))
}
