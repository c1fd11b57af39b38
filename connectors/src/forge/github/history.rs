//! What has happened in a GitHub thread.

use quittance_engine::Timestamp;
use quittance_standins::provider::ProviderResult;

use super::{
    of, of_commit,
    wire::{CheckRun, Comment, Entry, Status},
};
use crate::forge::{
    api::Api,
    checkpoint::Known,
    events::{Activity, Happening, digest},
    failure::{CLOSED, unless},
    paging::FULL,
    service::{Details, Kind, Thread},
};

/// How long after its cause a thread's `updated_at` may be set.
const SLACK_MS: u64 = 5000;

pub async fn of_thread(
    api: &Api<'_>,
    details: &Details,
    known: Option<&Known>,
    since: Timestamp,
) -> ProviderResult<Vec<Activity>> {
    let thread = &details.thread;
    // The thread is there, so a list of its that is not only has nothing to add.
    let timeline: Vec<Entry> = match api.all_if_there(of(api, thread, "issues", &["timeline"], &[FULL])).await? {
        Some(timeline) => timeline,
        None => {
            let comments = api.all_if_there::<Entry>(of(api, thread, "issues", &["comments"], &[FULL])).await?;
            comments.into_iter().flatten().map(|comment| Entry { event: "commented".into(), ..comment }).collect()
        }
    };
    let on_lines: Vec<Comment> = match thread.kind {
        Kind::ChangeRequest => {
            api.all_if_there(of(api, thread, "pulls", &["comments"], &[FULL])).await?.unwrap_or_default()
        }
        Kind::Issue => Vec::new(),
    };
    let times = timeline.iter().filter_map(Entry::at).chain(on_lines.iter().map(|comment| comment.updated_at));
    let explained = details.updated_at <= times.fold(details.created_at, Ord::max).plus_ms(SLACK_MS);

    let merged = timeline.iter().find(|entry| entry.event == "merged").and_then(Entry::at);
    let closed_by_merge = |entry: &Entry| entry.event == "closed" && merged.is_some() && entry.at() >= merged;
    let mut activities: Vec<_> = timeline.iter().filter(|entry| !closed_by_merge(entry)).filter_map(recorded).collect();
    activities.extend(on_lines.into_iter().map(|comment| on_line(comment, &timeline)));
    activities.extend(unrecorded(details, known, &timeline, explained, since));
    Ok(activities)
}

fn recorded(entry: &Entry) -> Option<Activity> {
    let (id, body) = (entry.id?, entry.body.as_deref().unwrap_or_default());
    let (what, text) = match entry.event.as_str() {
        "commented" => (Happening::Commented, body.into()),
        // Comments on lines come inside a review, which may say nothing itself.
        "reviewed" if body.is_empty() && entry.state.as_ref()?.eq_ignore_ascii_case("commented") => return None,
        "reviewed" => (Happening::Reviewed, format!("{}\n{body}", entry.state.as_ref()?.to_lowercase())),
        "review_dismissed" => (Happening::Reviewed, "dismissed a review".into()),
        "closed" => (Happening::Closed, String::new()),
        "reopened" => (Happening::Reopened, String::new()),
        "merged" => (Happening::Merged, String::new()),
        "renamed" => {
            let rename = entry.rename.as_ref()?;
            (Happening::Edited, format!("changed the title from {} to {}", rename.from, rename.to))
        }
        "ready_for_review" => (Happening::Edited, "marked it as ready".into()),
        "convert_to_draft" => (Happening::Edited, "marked it as a draft".into()),
        "assigned" => (Happening::Assigned, format!("assigned to {}", entry.assignee.as_ref()?.login)),
        "review_requested" => {
            let person = entry.requested_reviewer.as_ref().map(|user| &user.login);
            let asked = person.or(entry.requested_team.as_ref().map(|team| &team.name))?;
            (Happening::Assigned, format!("requested a review from {asked}"))
        }
        _ => return None,
    };
    let activity = Activity::new(what, format!("{}/{id}", entry.event), &[body], entry.at()?, text);
    Some(activity.by(entry.user.clone().or_else(|| entry.actor.clone())))
}

fn on_line(comment: Comment, timeline: &[Entry]) -> Activity {
    // It may have been written long before its review was submitted, and nobody else could see it until then.
    let review = timeline.iter().find(|entry| entry.event == "reviewed" && entry.id == comment.pull_request_review_id);
    let at = review.and_then(Entry::at).unwrap_or_default().max(comment.updated_at);
    let (body, path) = (comment.body.unwrap_or_default(), comment.path.unwrap_or_default());
    let part = format!("review_comment/{}", comment.id);
    Activity::new(Happening::Commented, part, &[&body], at, format!("On {path}:\n{body}")).by(comment.user)
}

/// A new description or head. The timeline has no edits of the one, and no time for a push of the other.
fn unrecorded(
    details: &Details,
    known: Option<&Known>,
    timeline: &[Entry],
    explained: bool,
    since: Timestamp,
) -> Vec<Activity> {
    let forced = timeline.iter().rfind(|entry| entry.event == "head_ref_force_pushed");
    let committed = timeline.iter().filter_map(|entry| Some(entry.committer.as_ref()?.date)).max();
    // With nothing to compare, the evidence is a recent commit, or a change that nothing else accounts for.
    let changed = details.updated_at >= since && details.created_at < since;
    let pushed = match known.and_then(|known| known.head.as_ref()) {
        Some(head) => Some(head) != details.head(),
        None => changed && committed.max(forced.and_then(Entry::at)) >= Some(since),
    };
    let edited = match known {
        Some(known) => known.body != digest(&[&details.body]),
        None => changed && !explained && !pushed,
    };

    let at = details.updated_at.max(since);
    let push = details.head().filter(|_| pushed).map(|head| {
        // A forced push can bring back an earlier head.
        let forced = forced.and_then(|entry| entry.id).unwrap_or_default().to_string();
        Activity::new(Happening::Pushed, "head", &[head, &forced], at, format!("The head is now {head}"))
    });
    let edit = edited.then(|| {
        let doubt = if known.is_some() { "" } else { "Its description or commits may have changed. " };
        let text = format!("{doubt}The description is now:\n{}", details.body);
        Activity::new(Happening::Edited, "description", &[&details.body], at, text)
    });
    push.into_iter().chain(edit).collect()
}

pub async fn failures(api: &Api<'_>, thread: &Thread, head: &str) -> ProviderResult<Vec<Activity>> {
    // A token may be allowed only one of the two.
    let runs = unless(api.all::<CheckRun>(of_commit(api, thread, head, "check-runs", FULL)).await, CLOSED)?;
    let statuses = unless(api.all::<Status>(of_commit(api, thread, head, "status", FULL)).await, CLOSED)?;
    let failure = |part: String, name: &str, state: &str, at: Timestamp, more: [Option<String>; 2]| {
        let more: Vec<_> = more.into_iter().flatten().collect();
        let text = format!("{name}: {state} on {head}\n{}", more.join("\n"));
        // An app may run a check again under the same id.
        Activity::new(Happening::CheckFailed, part, &[head, state, &at.to_string()], at, text)
    };
    let runs = runs.into_iter().flatten().filter_map(|run| {
        let failed =
            |state: &String| matches!(&**state, "failure" | "timed_out" | "action_required" | "startup_failure");
        let (state, more) = (run.conclusion.filter(failed)?, [run.html_url, run.output.summary]);
        Some(failure(format!("check/{}", run.id), &run.name, &state, run.completed_at?, more))
    });
    let statuses = statuses.into_iter().flatten().filter(|status| matches!(&*status.state, "failure" | "error"));
    let statuses = statuses.map(|status| {
        let more = [status.target_url, status.description];
        failure(format!("status/{}", status.id), &status.context, &status.state, status.updated_at, more)
    });
    Ok(runs.chain(statuses).collect())
}
