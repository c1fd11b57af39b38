//! Refuses settings that could not work, and names the field.

use std::collections::BTreeSet;

use quittance_engine::{
    Error, Result,
    limits::{check_id, check_size, check_text},
};

use super::{Connection, PRIMARY, Settings, StandIn};
use crate::{intake, prompt::Fields};

const ROLES: usize = 32;
pub(super) const CONNECTIONS: usize = 4096;
const ROLE_ID_BYTES: usize = 64;
const INSTRUCTION_BYTES: usize = 64 << 10;
const EXECUTION_BYTES: usize = 64 << 10;
const READABLE_PATHS: usize = 64;

pub fn check(settings: &Settings) -> Result<()> {
    if settings.primary.id != PRIMARY {
        return Err(Error::bad_request(format!("primary.id must be {PRIMARY:?}")));
    }
    check_size("roles", settings.roles.len(), ROLES, "stand-ins")?;
    let connections = settings.stand_ins().map(|stand_in| stand_in.connections.len()).sum();
    check_size("the document", connections, CONNECTIONS, "connections")?;
    let mut ids = BTreeSet::new();
    for (index, stand_in) in settings.stand_ins().enumerate() {
        let checked = check_stand_in(stand_in).and_then(|()| match ids.insert(&stand_in.id) {
            true => Ok(()),
            false => Err(Error::bad_request(format!("id is {:?}, which another stand-in has", stand_in.id))),
        });
        checked.map_err(within(place(index)))?;
    }
    Ok(())
}

/// Where the stand-in with this index among [`Settings::stand_ins`] is in the document.
pub fn place(index: usize) -> String {
    index.checked_sub(1).map_or(PRIMARY.into(), |role| format!("roles[{role}]"))
}

fn within(field: String) -> impl FnOnce(Error) -> Error {
    move |error| Error::new(error.code, format!("{field}.{}", error.message))
}

fn check_stand_in(stand_in: &StandIn) -> Result<()> {
    check_size("id", stand_in.id.len(), ROLE_ID_BYTES, "bytes")?;
    check_id("id", &stand_in.id)?;
    check_text("name", Some(&stand_in.name))?;
    check_size("instructions", stand_in.instructions.len(), INSTRUCTION_BYTES, "bytes")?;
    check_id("execution.runtime", stand_in.execution.runtime.as_str())?;
    if let Some(input) = &stand_in.execution.input {
        check_size("execution.input", input.as_str().len(), EXECUTION_BYTES, "bytes")?;
        let fields: Fields = input.decode().map_err(|_| Error::bad_request("execution.input must be an object"))?;
        if fields.contains_key("prompt") || fields.contains_key("context") {
            let message = "execution.input cannot have prompt or context, which each command adds; use instructions";
            return Err(Error::bad_request(message));
        }
    }
    check_size("readable", stand_in.readable.len(), READABLE_PATHS, "paths")?;
    for path in &stand_in.readable {
        check_text("readable", path.to_str())?;
        if !path.is_absolute() {
            return Err(Error::bad_request(format!("readable has {path:?}, which is not an absolute path")));
        }
    }
    let mut sources = BTreeSet::new();
    for (index, connection) in stand_in.connections.iter().enumerate() {
        check_connection(connection).map_err(within(format!("connections[{index}]")))?;
        if !sources.insert(connection.source()) {
            return Err(Error::bad_request(format!("connections has {} twice", connection.source())));
        }
    }
    Ok(())
}

fn check_connection(connection: &Connection) -> Result<()> {
    check_id("providerId", &connection.provider_id)?;
    check_id("kind", &connection.kind)?;
    connection.profile.iter().try_for_each(|profile| check_id("profile", profile))?;
    intake::check_source(&connection.source())
}
