//! A command, in which others' text stays text.

/// It has no `Debug`, since it may hold a password.
#[derive(Clone, Default)]
pub(in crate::email) struct Command {
    /// Each of these announces a literal, and the server must agree before the next is sent.
    pub(super) announcing: Vec<String>,
    pub(super) last: String,
}

impl Command {
    pub fn new(syntax: &str) -> Self {
        Self::default().raw(syntax)
    }

    /// Adds syntax of our own.
    pub fn raw(mut self, syntax: &str) -> Self {
        self.last.push_str(syntax);
        self
    }

    /// Adds a space and any text: quoted where it can be, and otherwise as a literal.
    pub fn string(mut self, text: &str) -> Self {
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return self.raw(&format!(" \"{}\"", text.replace('\\', r"\\").replace('"', "\\\"")));
        }
        self.announcing.push(format!("{} {{{}}}", self.last, text.len()));
        Self { last: text.into(), ..self }
    }

    pub fn then(mut self, rest: &Self) -> Self {
        for piece in &rest.announcing {
            self.announcing.push(std::mem::take(&mut self.last) + piece);
        }
        self.raw(&rest.last)
    }
}
