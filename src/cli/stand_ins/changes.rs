//! How two files differ, in words. The order of roles and of connections means nothing.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::file::{File, StandInTable};

/// A longer value is only said to have changed.
const VALUE_BYTES: usize = 60;

pub fn between(before: &File, after: &File) -> Vec<String> {
    let (mut earlier, mut lines): (BTreeMap<_, _>, _) = (before.stand_ins().collect(), keys(before, after));
    for (name, table) in after.stand_ins() {
        let earlier = earlier.remove(&name);
        let own = earlier.map_or(vec!["added".into()], |earlier| keys(earlier, table));
        lines.extend(own.into_iter().chain(connections(earlier, table)).map(|line| format!("{name}: {line}")));
    }
    lines.extend(earlier.keys().map(|name| format!("{name}: removed")));
    lines
}

/// The roles and connections that only `before` has.
pub fn left_out(before: &File, after: &File) -> Vec<String> {
    let (kept, mut names): (BTreeMap<_, _>, _) = (after.stand_ins().collect(), Vec::new());
    for (name, table) in before.stand_ins() {
        let Some(kept) = kept.get(&name) else {
            names.push(name);
            continue;
        };
        let kept: BTreeSet<_> = kept.connections.iter().map(|one| one.source()).collect();
        let gone = table.connections.iter().map(|one| one.source()).filter(|source| !kept.contains(source));
        names.extend(gone.map(|source| format!("{source} of {name}")));
    }
    names
}

fn connections(before: Option<&StandInTable>, after: &StandInTable) -> Vec<String> {
    let mut earlier: BTreeMap<_, _> =
        before.iter().flat_map(|table| &table.connections).map(|one| (one.source(), one)).collect();
    let mut lines = Vec::new();
    for connection in &after.connections {
        let source = connection.source();
        match earlier.remove(&source) {
            Some(earlier) => lines.extend(keys(earlier, connection).iter().map(|line| format!("{source}: {line}"))),
            None => lines.push(format!("connected {source}")),
        }
    }
    lines.extend(earlier.keys().map(|source| format!("disconnected {source}")));
    lines
}

/// The keys of one table, leaving out the tables in it that are compared on their own.
fn keys<T: Serialize>(before: &T, after: &T) -> Vec<String> {
    let [before, after] = [before, after].map(|table| serde_json::to_value(table).unwrap_or_default());
    let is_own = |key: &str| !["primary", "roles", "connections"].contains(&key);
    let changed = after.as_object().into_iter().flatten().filter(|(key, value)| is_own(key) && before[key] != **value);
    let describe = |(key, value): (&String, &Value)| match value {
        Value::Null if before[key].is_boolean() => format!("{key} = {}", before[key] == false),
        Value::Null => format!("{key} is back to its default"),
        _ if !value.is_object() && value.to_string().len() <= VALUE_BYTES => format!("{key} = {value}"),
        _ => format!("{key} changed"),
    };
    changed.map(describe).collect()
}
