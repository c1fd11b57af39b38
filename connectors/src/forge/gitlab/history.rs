//! What has happened in a GitLab thread.

use quittance_engine::Timestamp;
use quittance_standins::provider::{Problem, ProviderResult};

use super::{
    LATEST_FIRST, of, under,
    wire::{Issue, Job, Note, StateEvent},
};
use crate::forge::{
    api::Api,
    events::{Activity, Happening},
    failure::{CLOSED, unless},
    paging::FULL,
    service::Thread,
};

/// How the system notes that are news begin. They are stored in English, whatever the user's language.
const RECORDS: [(&str, Happening); 10] = [
    ("changed the description", Happening::Edited),
    ("changed title", Happening::Edited),
    ("changed target branch", Happening::Edited),
    ("marked this merge request as", Happening::Edited),
    ("assigned to", Happening::Assigned),
    ("requested review from", Happening::Assigned),
    ("approved this merge request", Happening::Reviewed),
    ("unapproved this merge request", Happening::Reviewed),
    ("requested changes", Happening::Reviewed),
    ("left review comments", Happening::Reviewed),
];

pub async fn of_thread(api: &Api<'_>, thread: &Thread, since: Timestamp) -> ProviderResult<Vec<Activity>> {
    let notes = api.until(of(api, thread, &["notes"], &LATEST_FIRST), |note: &Note| note.updated_at < since).await;
    // The thread is there, so a list of its that is not only has nothing to add.
    let notes = unless(notes, &[Problem::NotFound])?.unwrap_or_default();
    let states: Vec<StateEvent> =
        api.all_if_there(of(api, thread, &["resource_state_events"], &[FULL])).await?.unwrap_or_default();
    let first_closed = states.iter().filter(|event| event.state == "closed").map(|event| event.id).min();
    let states = states.into_iter().filter_map(|event| {
        let what = match event.state.as_str() {
            "closed" => Happening::Closed,
            "merged" => Happening::Merged,
            "reopened" | "opened" if first_closed.is_some_and(|closed| closed < event.id) => Happening::Reopened,
            _ => return None,
        };
        let part = format!("state/{}", event.id);
        Some(Activity::new(what, part, &[&event.state], event.created_at, String::new()).by(event.user))
    });
    Ok(notes.into_iter().filter_map(noted).chain(states).collect())
}

fn noted(note: Note) -> Option<Activity> {
    let body = note.body.as_deref().unwrap_or_default();
    let what = if note.system { recorded(body)? } else { Happening::Commented };
    // Resolving a discussion moves its notes' `updated_at`, and says nothing new.
    let resolved = note.resolved_at.is_some_and(|at| note.updated_at <= at.plus_ms(1000));
    let at = if note.system || resolved { note.created_at } else { note.updated_at };
    let text = note.path().map_or_else(|| body.into(), |path| format!("On {path}:\n{body}"));
    let activity = Activity::new(what, format!("note/{}", note.id), &[body], at, text);
    Some(Activity { internal: note.is_internal(), ..activity.by(note.author) })
}

fn recorded(body: &str) -> Option<Happening> {
    let words: Vec<_> = body.split_whitespace().take(3).collect();
    if matches!(words[..], ["added", _, "commit" | "commits"]) {
        return Some(Happening::Pushed);
    }
    // Some are stored as HTML.
    let body = body.trim_start_matches("<div>").trim_start_matches("<p>");
    RECORDS.into_iter().find(|(beginning, _)| body.starts_with(beginning)).map(|(_, what)| what)
}

/// The head pipeline, if it has failed.
pub async fn failure(api: &Api<'_>, thread: &Thread, since: Timestamp) -> ProviderResult<Option<Activity>> {
    let request: Issue = api.get(of(api, thread, &[], &[])).await?;
    let Some(pipeline) = request.head_pipeline else { return Ok(None) };
    let at = pipeline.finished_at.unwrap_or(pipeline.updated_at);
    if request.state != "opened" || pipeline.status != "failed" || at < since {
        return Ok(None);
    }
    // A retry keeps the pipeline's id and gets new jobs. The pipeline may be in a fork that the token cannot see.
    let (project, id) = (pipeline.project_id.unwrap_or(thread.repository.id), pipeline.id.to_string());
    let jobs = api.all::<Job>(under(api, project, &["pipelines", &id, "jobs"], &[("scope[]", "failed"), FULL])).await;
    let mut jobs = unless(jobs, CLOSED)?.unwrap_or_default();
    jobs.sort_by_key(|job| job.id);
    let ids: Vec<_> = jobs.iter().map(|job| job.id.to_string()).collect();
    let run = if ids.is_empty() { at.to_string() } else { ids.join(" ") };
    let names: Vec<_> = jobs.iter().map(|job| job.name.as_str()).collect();
    let text = format!("Pipeline {id} failed on {}\n{}\n{}", pipeline.sha, pipeline.web_url, names.join("\n"));
    Ok(Some(Activity::new(Happening::CheckFailed, format!("pipeline/{id}"), &[&pipeline.sha, &run], at, text)))
}
