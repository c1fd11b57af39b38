//! What makes a question askable, and an answer fit for it.

use std::collections::BTreeSet;

use jsonschema::{PatternOptions, Validator};

use crate::{
    Error, ErrorCode, Json, Question, Result, RuntimeName,
    limits::{QUESTION_BYTES, QUESTIONS, check_id, check_size},
};

/// The runtime of the questions that machines ask, and of their answers.
pub const QUESTION_RUNTIME: &str = "question";

pub(crate) fn is_question(runtime: &RuntimeName) -> bool {
    runtime.as_str() == QUESTION_RUNTIME
}

/// Refuses questions that nobody could answer, since they would hold their task.
pub(crate) fn check_questions(questions: &[Question]) -> Result<()> {
    check_size("questions", questions.len(), QUESTIONS, "entries")?;
    if questions.is_empty() {
        return Err(Error::bad_request("questions is empty; awaiting_user needs at least one"));
    }
    let mut ids = BTreeSet::new();
    for question in questions {
        check_id("a question's id", &question.id)?;
        let options: usize = question.options.iter().flatten().map(|option| option.len() + 1).sum();
        let schema = question.schema.as_ref().map_or(0, |schema| schema.as_str().len());
        check_size("a question", question.prompt.len() + options + schema, QUESTION_BYTES, "bytes")?;
        if !ids.insert(&question.id) {
            return Err(Error::bad_request(format!("questions has the id {:?} twice", question.id)));
        }
        if question.options.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::bad_request(format!("the options of question {:?} are empty", question.id)));
        }
        question.schema.iter().try_for_each(|schema| validator(schema).map(drop))?;
    }
    Ok(())
}

pub(crate) fn check_answer(question: &Question, value: &Json) -> Result<()> {
    let invalid = |why: String| Err(Error::new(ErrorCode::InvalidAnswer, format!("answer.value {why}")));
    if let Some(options) = &question.options
        && !value.decode::<String>().is_ok_and(|chosen| options.contains(&chosen))
    {
        return invalid(format!("is not one of {options:?}"));
    }
    let Some(schema) = &question.schema else { return Ok(()) };
    let Ok(value) = value.decode::<serde_json::Value>() else {
        return invalid("has a number that is out of range".into());
    };
    match validator(schema)?.validate(&value) {
        Ok(()) => Ok(()),
        Err(error) => {
            invalid(format!("does not fit the question's schema at \"{}\": {}", error.instance_path(), error.masked()))
        }
    }
}

/// Answers are checked by the writer, so patterns must run in linear time. Nothing is fetched.
fn validator(schema: &Json) -> Result<Validator> {
    let unusable =
        |error: &dyn std::fmt::Display| Error::bad_request(format!("a question's schema cannot be used: {error}"));
    let schema: serde_json::Value = schema.decode().map_err(|error| unusable(&error))?;
    jsonschema::draft202012::options()
        .with_pattern_options(PatternOptions::regex())
        .build(&schema)
        .map_err(|error| unusable(&error))
}
