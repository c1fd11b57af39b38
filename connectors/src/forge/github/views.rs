//! GitHub's lists, as the items of a read.

use quittance_standins::provider::ProviderResult;

use super::{
    of, of_commit,
    wire::{CheckRun, Comment, Review, Status},
};
use crate::forge::{
    api::Api,
    paging::Page,
    read::{Item, SMALL, View, Wanted, login},
};

pub async fn page(api: &Api<'_>, wanted: &Wanted) -> ProviderResult<Page<Item>> {
    let (thread, sha, next) = (&wanted.thread, &wanted.sha, wanted.next.as_deref());
    let list = |list, rest| of(api, thread, list, &[rest], &[SMALL]);
    let on_commit = |item| Item { sha: Some(sha.clone()), ..item };
    Ok(match wanted.view {
        View::Details | View::Comments => api.page(list("issues", "comments"), next).await?.map(comment),
        View::ReviewComments => api.page(list("pulls", "comments"), next).await?.map(comment),
        View::Reviews | View::Approvals => api.page(list("pulls", "reviews"), next).await?.map(review),
        View::Checks => {
            api.page(of_commit(api, thread, sha, "check-runs", SMALL), next).await?.map(check).map(on_commit)
        }
        View::Statuses => {
            api.page(of_commit(api, thread, sha, "status", SMALL), next).await?.map(status).map(on_commit)
        }
    })
}

fn comment(comment: Comment) -> Item {
    Item {
        id: comment.id.to_string(),
        title: comment.path,
        text: comment.body,
        author: login(comment.user),
        at: Some(comment.updated_at),
        url: Some(comment.html_url),
        sha: comment.commit_id,
        ..Item::default()
    }
}

fn review(review: Review) -> Item {
    Item {
        id: review.id.to_string(),
        text: review.body,
        author: login(review.user),
        state: Some(review.state.to_lowercase()),
        at: review.submitted_at,
        url: Some(review.html_url),
        sha: review.commit_id,
        ..Item::default()
    }
}

fn check(run: CheckRun) -> Item {
    Item {
        id: run.id.to_string(),
        title: Some(run.name),
        text: run.output.summary,
        state: run.conclusion.or(Some(run.status)),
        at: run.completed_at,
        url: run.html_url,
        ..Item::default()
    }
}

fn status(status: Status) -> Item {
    Item {
        id: status.id.to_string(),
        title: Some(status.context),
        text: status.description,
        state: Some(status.state),
        at: Some(status.updated_at),
        url: status.target_url,
        ..Item::default()
    }
}
