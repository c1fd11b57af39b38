//! Cuts a question down to the engine's limit. Refused, it would leave its turn waiting with no way to answer.

use quittance_engine::{Question, limits::QUESTION_BYTES, machines::transcript::Item};

const MARKER_BYTES: usize = 128;

/// If it had to cut, it gives the whole question as an item, which the marker says is in the transcript.
pub(super) fn to_fit(question: &mut Question) -> Option<Item> {
    if question.prompt.len() + constraint_bytes(question) <= QUESTION_BYTES {
        return None;
    }
    // These cannot be cut, so they are only shown. Options are in the prompt already.
    if constraint_bytes(question) > QUESTION_BYTES / 2 {
        question.options = None;
        question.prompt.extend(question.schema.take().map(|schema| format!("\nSchema: {}", schema.as_str())));
    }
    let room = QUESTION_BYTES - constraint_bytes(question);
    if question.prompt.len() <= room {
        return None;
    }
    // The middle goes, because an approval ends with the further rights that it would give.
    let (whole, kept_at_each_end) = (question.prompt.clone(), (room - MARKER_BYTES) / 2);
    let cut = whole.floor_char_boundary(kept_at_each_end)..whole.ceil_char_boundary(whole.len() - kept_at_each_end);
    let marker =
        format!("\n[… {} bytes are left out here. The task's transcript has the whole question. …]\n", cut.len());
    question.prompt.replace_range(cut, &marker);
    Some(Item { id: question.id.as_str().into(), position: None, kind: "question".into(), text: Some(whole) })
}

fn constraint_bytes(question: &Question) -> usize {
    let options: usize = question.options.iter().flatten().map(|option| option.len() + 1).sum();
    options + question.schema.as_ref().map_or(0, |schema| schema.as_str().len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_prompt_keeps_both_ends_and_counts_what_is_left_out() {
        let whole = format!("Run this? {} Permissions: all", "€".repeat(QUESTION_BYTES));
        let mut question = Question::new("q", &whole).options(["accept"]);
        assert_eq!(to_fit(&mut question).unwrap().text.unwrap(), whole);
        let [head, marker, tail] = question.prompt.lines().collect::<Vec<_>>().try_into().unwrap();
        assert!(head.starts_with("Run this?") && tail.ends_with("Permissions: all"));
        assert!(marker.contains(&format!(" {} bytes", whole.len() - head.len() - tail.len())));
        assert!(to_fit(&mut question).is_none() && question.options.is_some());
    }

    #[test]
    fn options_that_are_too_large_leave_the_answer_free() {
        let mut question = Question::new("q", "Which?").options(["x".repeat(QUESTION_BYTES)]);
        assert!(to_fit(&mut question).is_none());
        assert_eq!(question, Question::new("q", "Which?"));
    }
}
