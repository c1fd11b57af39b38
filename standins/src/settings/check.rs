//! Refuses settings that could not work, and names the field.

use std::collections::BTreeSet;

use quittance_engine::{
    Error, Result,
    limits::{check_id, check_size, check_text},
    machines::SmolStr,
};

use super::{Connection, Execution, PRIMARY, Settings, StandIn};
use crate::{intake, projects, prompt::Fields};

const ROLES: usize = 32;
pub(super) const CONNECTIONS: usize = 4096;
const ROLE_ID_BYTES: usize = 64;
const INSTRUCTION_BYTES: usize = 64 << 10;
const EXECUTION_BYTES: usize = 64 << 10;
const READABLE_PATHS: usize = 64;
const NAMES: usize = 64;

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

pub fn within(field: impl std::fmt::Display) -> impl FnOnce(Error) -> Error {
    move |error| Error::new(error.code, format!("{field}.{}", error.message))
}

pub fn check_stand_in(stand_in: &StandIn) -> Result<()> {
    check_size("id", stand_in.id.len(), ROLE_ID_BYTES, "bytes")?;
    check_id("id", &stand_in.id)?;
    check_text("name", Some(&stand_in.name))?;
    check_size("instructions", stand_in.instructions.len(), INSTRUCTION_BYTES, "bytes")?;
    stand_in.execution.check("execution")?;
    stand_in.reviewer.iter().try_for_each(|reviewer| reviewer.check("reviewer"))?;
    check_names("tags", &stand_in.tags)?;
    check_names("mcpServers", &stand_in.mcp_servers)?;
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
    projects::check_connection(connection)?;
    intake::check_source(&connection.source())
}

pub fn check_names(field: &str, names: &[SmolStr]) -> Result<()> {
    check_size(field, names.len(), NAMES, "names")?;
    names.iter().try_for_each(|name| check_id(field, name))
}

impl Execution {
    pub(crate) fn check(&self, field: &str) -> Result<()> {
        check_id("runtime", self.runtime.as_str()).map_err(within(field))?;
        let Some(input) = &self.input else { return Ok(()) };
        check_size("input", input.as_str().len(), EXECUTION_BYTES, "bytes").map_err(within(field))?;
        let fields: Fields =
            input.decode().map_err(|_| Error::bad_request(format!("{field}.input must be an object")))?;
        if fields.contains_key("prompt") || fields.contains_key("context") {
            let message =
                format!("{field}.input cannot have prompt or context, which each command adds; use instructions");
            return Err(Error::bad_request(message));
        }
        Ok(())
    }
}
