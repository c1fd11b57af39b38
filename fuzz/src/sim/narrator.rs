//! Takes down what happens, if a story was asked for.

use std::fmt;

pub(super) const IDLE_BATCH: &str = "batch: whatever is due";

#[derive(Default)]
pub(super) struct Narrator {
    lines: Option<Vec<String>>,
    /// From this line on, nothing is said twice.
    terse_from: Option<usize>,
}

impl Narrator {
    pub fn listening() -> Self {
        Self { lines: Some(Vec::new()), terse_from: None }
    }

    pub fn is_listening(&self) -> bool {
        self.lines.is_some()
    }

    /// A run that is stuck goes round the same few lines hundreds of times.
    pub fn stop_repeating(&mut self) {
        self.terse_from = self.lines.as_ref().map(Vec::len);
    }

    pub fn say(&mut self, line: fmt::Arguments<'_>) {
        let Some(lines) = &mut self.lines else { return };
        let line = line.to_string();
        if line.starts_with("batch") {
            lines.pop_if(|last| last == IDLE_BATCH);
        }
        let said = self.terse_from.and_then(|from| lines.get(from..)).unwrap_or_default();
        if line == IDLE_BATCH || !said.contains(&line) {
            lines.push(line);
        }
    }

    pub fn into_lines(self) -> Vec<String> {
        self.lines.unwrap_or_default()
    }
}
