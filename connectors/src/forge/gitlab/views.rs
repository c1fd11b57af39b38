//! GitLab's lists, as the items of a read.

use quittance_standins::provider::ProviderResult;

use super::{
    of, under,
    wire::{Approvals, Issue, Job, Note, Pipeline},
};
use crate::forge::{
    api::Api,
    paging::Page,
    read::{Item, SMALL, View, Wanted, login},
};

pub async fn page(api: &Api<'_>, wanted: &Wanted) -> ProviderResult<Page<Item>> {
    let (thread, sha, next) = (&wanted.thread, &wanted.sha, wanted.next.as_deref());
    Ok(match wanted.view {
        View::Details | View::Comments | View::ReviewComments => {
            let url = of(api, thread, &["notes"], &[("order_by", "created_at"), ("sort", "asc"), SMALL]);
            let shown = |note: &Note| !note.system && (wanted.view != View::ReviewComments || note.position.is_some());
            api.page(url, next).await?.filter_map(|note| shown(&note).then(|| comment(note)))
        }
        View::Reviews | View::Approvals => {
            Page { items: vec![approvals(api.get(of(api, thread, &["approvals"], &[])).await?)], next: None }
        }
        View::Checks => pipelines(api, wanted).await?.map(pipeline),
        View::Statuses => {
            let url = under(api, thread.repository.id, &["repository", "commits", sha, "statuses"], &[SMALL]);
            api.page(url, next).await?.map(|job| Item { sha: Some(sha.clone()), ..status(job) })
        }
    })
}

async fn pipelines(api: &Api<'_>, wanted: &Wanted) -> ProviderResult<Page<Pipeline>> {
    let Wanted { thread, sha, next, .. } = wanted;
    let project = thread.repository.id;
    let mut page = api.page(under(api, project, &["pipelines"], &[("sha", sha), SMALL]), next.as_deref()).await?;
    if next.is_none() {
        // The head's pipeline is not in that list if it ran in a fork, or on the result of merging.
        let request: Issue = api.get(of(api, thread, &[], &[])).await?;
        let head = request.head_pipeline.filter(|_| request.sha.as_ref() == Some(sha));
        page.items.extend(head.filter(|head| head.sha != *sha || head.project_id.is_some_and(|id| id != project)));
    }
    Ok(page)
}

fn comment(note: Note) -> Item {
    Item {
        id: note.id.to_string(),
        title: note.path(),
        state: note.is_internal().then(|| "internal".into()),
        text: note.body,
        author: login(note.author),
        at: Some(note.updated_at),
        ..Item::default()
    }
}

fn approvals(approvals: Approvals) -> Item {
    Item {
        id: "approvals".into(),
        state: approvals.approved.map(|approved| if approved { "approved" } else { "unapproved" }.into()),
        approved_by: Some(approvals.approved_by.into_iter().map(|approval| approval.user.login).collect()),
        approvals_left: approvals.approvals_left,
        ..Item::default()
    }
}

fn pipeline(pipeline: Pipeline) -> Item {
    Item {
        id: pipeline.id.to_string(),
        state: Some(pipeline.status),
        at: Some(pipeline.updated_at),
        url: Some(pipeline.web_url),
        sha: Some(pipeline.sha),
        ..Item::default()
    }
}

fn status(job: Job) -> Item {
    Item {
        id: job.id.to_string(),
        title: Some(job.name),
        text: job.description,
        state: Some(job.status),
        at: job.finished_at,
        url: job.target_url,
        ..Item::default()
    }
}
