//! How two files differ, in words. The order of roles and of connections means nothing.

use std::collections::BTreeMap;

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
