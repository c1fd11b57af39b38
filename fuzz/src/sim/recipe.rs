//! A command's runner and options, in a few bits.

use std::{fmt, num::NonZeroU64};

use quittance_engine::{Json, NewCommand, Retry, request::CommandRef};

use super::world::Style;

#[derive(Clone, Copy, Debug)]
pub(super) struct Recipe {
    pub style: Style,
    /// The low four bits count.
    pub options: u8,
}

impl Recipe {
    pub const QUESTION: Self = Self { style: Style::Question, options: 0 };

    pub fn from_byte(byte: u8) -> Self {
        Self { style: Style::ALL[usize::from(byte >> 4 & 3)], options: byte }
    }

    pub fn command(self, CommandRef { task_id, command_id }: CommandRef, input: Json) -> NewCommand {
        NewCommand {
            idempotent: self.is_idempotent(),
            retry: self.retry(),
            timeout_ms: self.timeout_ms(),
            ..NewCommand::new(task_id, command_id, self.style.runtime(), input)
        }
    }

    pub fn is_idempotent(self) -> bool {
        self.options & 0b11 == 0b11
    }

    pub fn retry(self) -> Option<Retry> {
        (self.options & 0b100 != 0).then(|| Retry::attempts(2))
    }

    pub fn timeout_ms(self) -> Option<NonZeroU64> {
        NonZeroU64::new(1500).filter(|_| self.options & 0b1000 != 0)
    }

    pub fn without_timeout(self) -> Self {
        Self { options: self.options & !0b1000, ..self }
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let options = [
            (self.is_idempotent(), ", idempotent"),
            (self.retry().is_some(), ", with retry"),
            (self.timeout_ms().is_some(), ", with a timeout"),
        ];
        write!(f, "{:?}", self.style)?;
        options.into_iter().filter(|(is_set, _)| *is_set).try_for_each(|(_, text)| f.write_str(text))
    }
}
