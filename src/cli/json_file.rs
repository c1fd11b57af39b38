//! JSON files that are given on the command line.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::{
    failure::Result,
    toml_file::{read, text_of, unusable},
};

/// `-` is standard input.
pub fn parse<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = text_of(path, read(path))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| unusable(path, error))
}
