//! The option `--label`.

use quittance::Labels;

use crate::failure::{Failure, Result};

pub type Label = (String, String);

pub fn parse(text: &str) -> std::result::Result<Label, &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("it takes the form NAME=VALUE")
}

pub fn gather(given: Vec<Label>) -> Result<Labels> {
    let mut labels = Labels::new();
    for (name, value) in given {
        if labels.insert(name.clone(), value.clone()).is_some_and(|other| other != value) {
            return Err(Failure::new(format!("a command has one value for the label {name:?}; give it once")));
        }
    }
    Ok(labels)
}
