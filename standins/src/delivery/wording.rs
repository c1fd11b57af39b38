//! What the owner reads: the question about a draft, and the notice of what came of it.

use quittance_engine::CommandState;

use super::{DeliveryMachine, Phase};
use crate::provider::Draft;

const MARK: &str = "  | ";

impl DeliveryMachine {
    pub(super) fn prompt(&self, Draft { recipients, content, .. }: &Draft) -> String {
        let (role, action, source) = (&self.role, &self.action, self.source.to_string());
        let mut lines = vec![format!("May the stand-in {role:?} {action} through {source:?}?")];
        lines.extend(self.error.as_ref().map(|error| format!("Nothing was sent last time: {:?}", error.message)));
        if self.may_repeat {
            lines.push("Mind that this, or another answer to the same event, may have been sent already.".into());
        }
        lines.push(format!("It goes to {recipients:?}, and says:\n{}", quoted(content)));
        lines.join("\n")
    }

    pub(super) fn outcome(&self, draft: &Draft) -> (Option<CommandState>, String) {
        let (state, outcome) = match self.phase {
            Phase::Sending(progress) if progress.state == CommandState::Settled => {
                (Some(progress.state), "was taken by the service")
            }
            Phase::Sending(progress) if progress.state != CommandState::Cancelled => {
                (Some(progress.state), "may or may not have been sent, and is not tried again")
            }
            Phase::Lapsed => (None, "was waiting for approval in the backup, and may have been sent since"),
            Phase::Declined => (Some(CommandState::Cancelled), "was declined, and not sent"),
            _ => (Some(CommandState::Cancelled), "was cancelled, and not sent"),
        };
        let cause = self.error.as_ref().map_or(String::new(), |error| format!(": {}", error.message));
        (state, format!("The {} to {} {outcome}{cause}", self.action, draft.recipients.join(", ")))
    }
}

/// A draft's content as a person should see it. Each line is marked, so that none can pass for the host's words or for
/// another question, and a character that would not show is spelled out.
pub fn quoted(content: &str) -> String {
    let mut shown = String::from(MARK);
    for letter in content.chars() {
        match letter {
            '\n' => shown.extend(["\n", MARK]),
            _ if is_hidden(letter) => shown.extend(letter.escape_default()),
            _ => shown.push(letter),
        }
    }
    shown
}

fn is_hidden(letter: char) -> bool {
    match letter {
        '\t' | ' '..='~' | '\u{a0}' | '\u{3000}' => false,
        // Variation selectors and fillers count as printable. The two selectors that emoji use stay.
        '\u{fe00}'..='\u{fe0d}' | '\u{e0100}'..='\u{e01ef}' | '\u{180b}'..='\u{180f}' | '\u{34f}' => true,
        '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}' => true,
        // After a first letter, the standard library escapes only what is not printable, and no accent.
        _ => format!("a{letter}").escape_debug().count() > 2,
    }
}
