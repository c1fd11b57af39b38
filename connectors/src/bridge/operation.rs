//! Turns a declared operation and its arguments into a command line in which no value can pose as an option.

use std::collections::{BTreeMap, BTreeSet};

use quittance_standins::provider::{Problem, ProviderError, ProviderResult};
use serde::Deserialize;

/// Linux takes 128 KiB in one argument.
const VALUE_BYTES: usize = 64 << 10;

/// One thing that a command-line tool may be asked.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    /// The words that it always begins with.
    pub command: Vec<String>,
    /// Each parameter's flag. It is passed as `--flag value`, and a value that begins with a dash is refused.
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
    /// The same for free text, which is passed as one word, `--flag=value`, and so may begin with anything.
    #[serde(default)]
    pub texts: BTreeMap<String, String>,
}

impl Operation {
    /// Fixed words, and each parameter's name with its flag.
    pub fn new(command: &[&str], parameters: &[(&str, &str)]) -> Self {
        Self {
            command: command.iter().map(|word| (*word).into()).collect(),
            parameters: parameters.iter().map(|(name, flag)| ((*name).into(), (*flag).into())).collect(),
            texts: BTreeMap::new(),
        }
    }

    /// Adds a parameter for free text.
    pub fn with_text(mut self, name: &str, flag: &str) -> Self {
        self.texts.insert(name.into(), flag.into());
        self
    }

    /// The names of all its parameters.
    pub fn names(&self) -> Vec<&str> {
        self.parameters.keys().chain(self.texts.keys()).map(String::as_str).collect()
    }

    pub(super) fn words(&self, arguments: &[(&str, &str)]) -> ProviderResult<Vec<String>> {
        let (mut words, mut seen) = (self.command.clone(), BTreeSet::new());
        for &(name, value) in arguments {
            let refuse = |why: &str| Err(ProviderError::new(Problem::BadRequest, format!("parameter {name:?} {why}")));
            match (self.parameters.get(name), self.texts.get(name)) {
                (None, None) => return refuse(&format!("is not one of {:?}", self.names())),
                _ if !seen.insert(name) => return refuse("is given twice"),
                _ if value.contains('\0') => return refuse("has a NUL character"),
                _ if value.len() > VALUE_BYTES => return refuse(&format!("has more than {VALUE_BYTES} bytes")),
                (Some(_), _) if value.starts_with('-') => return refuse("begins with a dash"),
                (Some(flag), _) => words.extend([flag.clone(), value.into()]),
                (None, Some(flag)) => words.push(format!("{flag}={value}")),
            }
        }
        Ok(words)
    }
}
