//! A stand-in's `input` table, and the paths in it.

use std::path::{Path, PathBuf};

use quittance::{CodexRunner, Json, ProcessRunner};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Number, Value};

use crate::{
    failure::{Failure, Result},
    toml_file::locate,
};

/// The one key of the built-in runners that a file spells otherwise than JSON does.
const APPROVAL_POLICY: [&str; 2] = ["approval_policy", "approvalPolicy"];

#[derive(Serialize, Deserialize)]
#[serde(try_from = "toml::Table")]
pub struct Input(Map<String, Value>);

impl Input {
    pub fn of(runtime: &str, stored: &Json) -> Option<Self> {
        let ([in_file, in_json], mut fields) = (APPROVAL_POLICY, stored.decode().ok()?);
        if runtime == CodexRunner::RUNTIME {
            rename(&mut fields, in_json, in_file);
        }
        Some(Self(fields))
    }

    /// A worker's input is its own affair, and is passed on as it is.
    pub fn for_runner(&self, runtime: &str, folder: &Path) -> Result<Json> {
        let ([in_file, in_json], mut fields) = (APPROVAL_POLICY, self.0.clone());
        if runtime == CodexRunner::RUNTIME {
            rename(&mut fields, in_file, in_json);
        }
        if let Some(Value::String(cwd)) = fields.get_mut("cwd")
            && [CodexRunner::RUNTIME, ProcessRunner::RUNTIME].contains(&runtime)
        {
            *cwd = absolute(cwd.as_ref(), folder).to_string_lossy().into();
        }
        if let Some(Value::Array(argv)) = fields.get_mut("argv").filter(|_| runtime == ProcessRunner::RUNTIME) {
            for (index, word) in argv.iter_mut().enumerate() {
                if let Some(path) = word.as_str().filter(|word| is_path(index, word)) {
                    // The rest is kept to the letter, since it may be a script.
                    let path = path.strip_prefix("./").map_or(path, |rest| rest.trim_start_matches('/'));
                    *word = locate(path.as_ref(), folder).to_string_lossy().into();
                }
            }
        }
        Json::encode(&fields).map_err(Failure::while_trying("encode the input"))
    }

    pub fn bare_file_names(&self, runtime: &str, folder: &Path) -> Vec<&str> {
        let runs_elsewhere = runtime == ProcessRunner::RUNTIME && !self.0.contains_key("cwd");
        let argv = self.0.get("argv").and_then(Value::as_array).filter(|_| runs_elsewhere).into_iter().flatten();
        let words = argv.filter_map(Value::as_str).enumerate().filter(|(index, word)| !is_path(*index, word));
        words.map(|(_, word)| word).filter(|word| !word.starts_with('/') && folder.join(word).is_file()).collect()
    }
}

impl TryFrom<toml::Table> for Input {
    type Error = &'static str;

    fn try_from(table: toml::Table) -> std::result::Result<Self, Self::Error> {
        table
            .into_iter()
            .map(|(key, value)| Ok((key, to_json(value)?)))
            .collect::<std::result::Result<_, _>>()
            .map(Self)
    }
}

pub fn absolute(path: &Path, folder: &Path) -> PathBuf {
    if path.is_absolute() { path.into() } else { locate(path, folder).components().collect() }
}

/// A program is a path if it has a slash, as in a shell. An argument has to begin as one.
fn is_path(index: usize, word: &str) -> bool {
    index == 0 && word.contains('/') || ["./", "../", "~/"].iter().any(|start| word.starts_with(start))
}

fn rename(fields: &mut Map<String, Value>, from: &str, to: &str) {
    if !fields.contains_key(to)
        && let Some(value) = fields.remove(from)
    {
        fields.insert(to.into(), value);
    }
}

fn to_json(value: toml::Value) -> std::result::Result<Value, &'static str> {
    Ok(match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => Number::from_f64(number).ok_or("an input cannot hold inf or nan")?.into(),
        toml::Value::Boolean(truth) => truth.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect::<std::result::Result<_, _>>()?,
        toml::Value::Table(table) => Input::try_from(table)?.0.into(),
    })
}
