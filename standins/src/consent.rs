//! A question that the owner answers with yes or no.

use quittance_engine::{CommandState, Followed, Question};

pub const ACCEPT: &str = "accept";
pub const DECLINE: &str = "decline";

pub enum Word {
    Yes,
    No,
    Withdrawn,
}

pub fn question(id: &str, prompt: String) -> Question {
    Question::new(id, prompt).options([ACCEPT, DECLINE])
}

/// What a change in the question's command, or in its answer's, has decided.
pub fn word_in(command: Followed<'_>) -> Option<Word> {
    let is_accepted =
        command.result.as_ref().is_some_and(|value| value.decode::<String>().is_ok_and(|word| word == ACCEPT));
    match command.state {
        CommandState::Settled if is_accepted => Some(Word::Yes),
        CommandState::Settled => Some(Word::No),
        _ => command.withdrawn.then_some(Word::Withdrawn),
    }
}
