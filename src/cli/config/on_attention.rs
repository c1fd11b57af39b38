//! `on_attention`: the program that is told when something comes to need a person.

use std::{collections::BTreeMap, path::Path};

use quittance::{Alert, Json, OnAttention, ProcessInput, ProcessRunner};
use serde::Deserialize;

use crate::{
    args::Common,
    show, status,
    terminal::{local, prose},
};

/// A program and its arguments. No shell reads them.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Program(Vec<String>);

impl Program {
    pub fn missing(&self, data_folder: &Path) -> Option<String> {
        let (name, path) = (self.0.first()?, std::env::var_os("PATH").unwrap_or_default());
        let folders =
            if name.contains('/') { vec![data_folder.into()] } else { std::env::split_paths(&path).collect() };
        let is_found = folders.iter().any(|folder| folder.join(name).is_file());
        (!is_found).then(|| format!("on_attention names {name:?}, which is not installed; install it, or name another"))
    }

    /// It runs in the data folder. Its standard input is a message for people, and its environment has the facts.
    pub fn hook(self, data_folder: &Path) -> OnAttention {
        let (cwd, common) = (data_folder.to_str().map(String::from), Common::for_folder(data_folder));
        OnAttention::new(ProcessRunner::RUNTIME, move |alert| {
            let facts = Json::encode(&alert.attention).map_or(String::new(), |json| json.as_str().into());
            let env = BTreeMap::from([
                ("QUITTANCE_ATTENTION".into(), facts),
                ("QUITTANCE_USER".into(), alert.owner.to_string()),
            ]);
            let input = ProcessInput {
                cwd: cwd.clone(),
                env,
                prompt: Some(message(alert, &common)),
                ..ProcessInput::new(&self.0)
            };
            Json::encode(&input).unwrap_or_else(|_| Json::null())
        })
    }
}

fn message(Alert { owner, attention, receipt, .. }: &Alert, common: &Common) -> String {
    let output = receipt.as_ref().map_or(String::new(), show::result);
    let next_step = status::next_step(attention, Some(*owner).filter(|owner| owner.0 != 0), common);
    let (heading, since) = (status::heading(attention), local(attention.since));
    // Mail programs take a line that begins with a tilde for a command, so none does.
    let said: String = attention.message.lines().map(|line| format!("  {}\n", prose(line))).collect();
    format!("{}\n{since}\n\n{said}{output}\nNext:\n  {next_step}\n", prose(&heading))
}

impl TryFrom<Vec<String>> for Program {
    type Error = &'static str;

    fn try_from(argv: Vec<String>) -> Result<Self, Self::Error> {
        let is_usable =
            argv.first().is_some_and(|program| !program.is_empty()) && !argv.iter().any(|word| word.contains('\0'));
        is_usable
            .then_some(Self(argv))
            .ok_or("it takes a program and its arguments, such as [\"mail\", \"-s\", \"Quittance\", \"me\"]")
    }
}
