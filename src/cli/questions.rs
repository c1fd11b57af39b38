//! `quittance questions` and `quittance answer`

use quittance::{
    Answer, Json, NewCommand, QUESTION_RUNTIME, TaskId,
    read::{OpenQuestion, Page},
    request::{CommandRef, ListQuestions},
    rpc::methods,
};

use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    send,
    stand_ins::warn_if_unserved,
    terminal::{notice, plain, print, print_json, shell_word},
};

#[derive(clap::Args)]
pub struct ListArgs {
    /// Only this task's questions
    #[arg(long)]
    task: Option<String>,
}

#[derive(clap::Args)]
pub struct AnswerArgs {
    /// The command that asked
    #[arg(long)]
    id: String,
    /// Its task [default: ID]
    #[arg(long)]
    task: Option<String>,
    /// Which of its questions. It may be left out if the command asked only one
    #[arg(long)]
    question: Option<String>,
    /// Read the answer as JSON, and not as text
    #[arg(long)]
    value_json: bool,
    /// Return once the answer is stored, without waiting for the work that follows
    #[arg(long)]
    no_wait: bool,
    /// The answer
    #[arg(allow_hyphen_values = true)]
    value: String,
}

pub async fn questions(session: &mut Session, args: ListArgs, common: &Common) -> Result<()> {
    let items = fetch(session, args.task.map(Into::into)).await?;
    if common.json {
        return print_json(&Page { items, next_cursor: None });
    }
    if items.is_empty() {
        notice("there are no open questions");
    }
    print(&describe(&items, common))
}

pub async fn answer(session: &mut Session, args: AnswerArgs, common: &Common) -> Result<u8> {
    let asker = CommandRef::new(args.task.unwrap_or_else(|| args.id.clone()), args.id);
    let receipt = crate::show::find(session, asker.clone()).await?;
    let question_id = match args.question {
        Some(id) => id,
        None => match receipt.questions.as_slice() {
            [only] => only.id.clone(),
            [] => return Err(Failure::new("that command asked nothing; `quittance questions` shows those that did")),
            _ => return Err(Failure::new("that command asked several questions; pass --question")),
        },
    };
    let value = match args.value_json {
        true => args.value.parse().map_err(Failure::while_trying("read the answer as JSON"))?,
        false => Json::string(&args.value),
    };
    let answer = Answer { command_id: asker.command_id, question_id, value };
    let new = NewCommand::answer(asker.task_id, send::fresh_id("answer"), answer);
    let code = send::follow(session, new, args.no_wait, common).await?;
    // What a machine does about its answer is in other tasks than the answer's.
    if receipt.runtime.as_str() == QUESTION_RUNTIME {
        warn_if_unserved("what follows from the answer waits", common)?;
    }
    Ok(code)
}

pub async fn fetch(session: &mut Session, task_id: Option<TaskId>) -> Result<Vec<OpenQuestion>> {
    let (mut request, mut items) = (ListQuestions { task_id, ..ListQuestions::default() }, Vec::new());
    loop {
        let page = session.call::<methods::ListQuestions>(&request).await?;
        items.extend(page.items);
        request.cursor = page.next_cursor;
        if request.cursor.is_none() {
            return Ok(items);
        }
    }
}

/// Each question, with a command line that answers it.
pub fn describe(questions: &[OpenQuestion], common: &Common) -> String {
    let one = |question: &OpenQuestion| {
        let asker = CommandRef::new(question.task_id.clone(), question.command_id.clone());
        let mut text: String = question.prompt.lines().map(|line| plain(line) + "\n").collect();
        if let Some(options) = &question.options {
            text += &format!("  one of: {}\n", plain(&options.join(", ")));
        }
        if let Some(schema) = &question.schema {
            text += &format!("  schema: {}\n", plain(schema.as_str()));
        }
        let json = if question.schema.is_some() && question.options.is_none() { " --value-json" } else { "" };
        text + &format!("  {} --question={}{json} ANSWER\n", common.suggest("answer", &asker), shell_word(&question.id))
    };
    questions.iter().map(one).collect::<Vec<_>>().join("\n")
}
