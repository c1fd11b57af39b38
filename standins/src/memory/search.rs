//! Finding memories by their words.

use std::{cmp::Reverse, collections::BTreeSet};

use quittance_engine::{Result, read};

use super::{Memory, MemoryScope, all};

const RESULTS: usize = 20;

/// Those that have the most of the query's terms, and among equals the latest to be made. With no terms, all have them.
pub fn search(
    records: &read::Records<'_>,
    query: &str,
    may_read: impl Fn(&MemoryScope) -> bool,
) -> Result<Vec<Memory>> {
    let terms = terms(query);
    let score = |memory: &Memory| {
        let text = memory.text.to_lowercase();
        terms.iter().filter(|term| text.contains(term.as_str())).count()
    };
    let mut found = all(records, |memory| may_read(&memory.scope) && (terms.is_empty() || score(memory) > 0))?;
    found.sort_by_cached_key(|memory| Reverse(score(memory)));
    found.truncate(RESULTS);
    Ok(found)
}

/// Chinese and Japanese have no spaces, so there each two neighbouring characters are a term.
fn terms(query: &str) -> BTreeSet<String> {
    let is_unspaced =
        |letter: &char| matches!(letter, '\u{3040}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}');
    let letters: Vec<char> = query.to_lowercase().chars().collect();
    let words = letters.split(|letter| !letter.is_alphanumeric());
    let runs = words.flat_map(|word| word.chunk_by(|a, b| is_unspaced(a) == is_unspaced(b)));
    let terms =
        runs.flat_map(|run| run.windows(if run.iter().any(is_unspaced) { run.len().min(2) } else { run.len() }));
    terms.map(String::from_iter).collect()
}
