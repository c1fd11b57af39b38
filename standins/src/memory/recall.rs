//! Which memories an execution is given.

use std::collections::BTreeMap;

use quittance_engine::{Lookup, Result};

use super::{Memory, MemoryScope, shelf};
use crate::{projects, prompt, provider::Source, settings::StandIn};

const RECORDS: usize = 20;
const BYTES: usize = 12_000;

/// For what acts on the owner's own words.
pub fn of_stand_in(stand_in: &StandIn) -> Vec<MemoryScope> {
    vec![MemoryScope::Person {}, MemoryScope::Role { role_id: stand_in.id.clone() }]
}

/// For what reads outside text: those of its own sources that are still connected, and nothing private.
pub fn of_sources(stand_in: &StandIn, sources: &[Source]) -> Vec<MemoryScope> {
    let scope = |source: &Source| match projects::id_in(source) {
        Some(project_id) => MemoryScope::Project { project_id: project_id.clone() },
        None => MemoryScope::Source { source: source.clone() },
    };
    sources.iter().filter(|source| stand_in.reaches(std::slice::from_ref(source))).map(scope).collect()
}

/// The latest to be saved in these scopes, first: as many of the newest 20 as fit in 12 KB of a prompt.
pub fn recall(store: &mut Lookup<'_, '_>, scopes: &[MemoryScope]) -> Result<Vec<Memory>> {
    if scopes.is_empty() || shelf::is_empty(store)? {
        return Ok(Vec::new());
    }
    let mut fronts = BTreeMap::new();
    for scope in scopes {
        fronts.extend(shelf::newest(store, scope)?.map(|linked| (linked.save, linked)));
    }
    let (mut recalled, mut room) = (Vec::new(), BYTES);
    for _ in 0..RECORDS {
        let Some((_, newest)) = fronts.pop_last() else { break };
        let older = newest.older.map(|older| shelf::stored(store, older)).transpose()?;
        fronts.extend(older.map(|linked| (linked.save, linked)));
        if let Some(left) = room.checked_sub(prompt::escaped(&newest.memory)?.len() + 1) {
            room = left;
            recalled.push(newest.memory.clone());
        }
    }
    Ok(recalled)
}
