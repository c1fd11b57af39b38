//! Reading the questions that wait for a person.

use quittance_machines::{Machine, command::Command};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Page, Reader,
    commands::load,
    listing::Source,
    window::{Found, Window},
};
use crate::{CommandId, CommandKey, CommandState, Json, OwnerId, Result, TaskId, request::ListQuestions};

/// A question that is neither answered nor withdrawn.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OpenQuestion {
    /// The task that it holds.
    pub task_id: TaskId,
    /// The command that asked.
    pub command_id: CommandId,
    /// Its id, which an answer gives as `questionId`.
    pub id: String,
    /// What is asked.
    pub prompt: String,
    /// The only answers that it takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options: Option<Vec<String>>,
    /// A JSON Schema that the answer must meet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Json>,
}

impl Reader {
    /// A page of open questions. A command's questions are never split between pages.
    pub fn questions(&self, owner: OwnerId, request: &ListQuestions) -> Result<Page<OpenQuestion>> {
        let window = Window::new(request.cursor.as_deref(), request.limit)?;
        let view = self.store.view()?;
        let open = Source::Open(Command::KIND.into(), CommandState::AwaitingUser.name().into(), owner);
        let show = |seq, ()| {
            let command = load(&view, CommandKey { owner, seq })?;
            let size = command.questions.iter().map(|question| question.prompt.len()).sum();
            Ok(Some((command, size)))
        };
        let page = if let Some(task_id) = &request.task_id {
            let in_task = Source::in_task(self.store.secret(), owner, self.live_task(&view, owner, task_id)?.0);
            // Each index skips to where the other has got.
            let search = |before| {
                let Some(own) = in_task.newest(&view, before, 1)?.pop() else { return Ok(Found::NoneFrom(0)) };
                Ok(match open.newest(&view, own.0 + 1, 1)?.pop() {
                    Some(asking) if asking == own => Found::At(own, ()),
                    asking => Found::NoneFrom(asking.map_or(0, |asking| asking.0 + 1)),
                })
            };
            window.fill_by(search, show)?
        } else {
            window.fill(
                |before, limit| Ok(open.newest(&view, before, limit)?.into_iter().map(|seq| (seq, ())).collect()),
                show,
            )?
        };
        Ok(Page { items: page.items.into_iter().flat_map(open_questions).collect(), next_cursor: page.next_cursor })
    }
}

fn open_questions(command: Command) -> impl Iterator<Item = OpenQuestion> {
    let Command { questions, open_questions, accepted, .. } = command;
    questions.into_iter().filter(move |question| open_questions.contains(&question.id)).map(move |question| {
        OpenQuestion {
            task_id: accepted.task_id.clone(),
            command_id: accepted.id.clone(),
            id: question.id,
            prompt: question.prompt,
            options: question.options,
            schema: question.schema,
        }
    })
}
