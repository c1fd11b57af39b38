//! GitLab's REST API.

mod history;
mod views;
mod wire;

use quittance_engine::Timestamp;
use quittance_standins::provider::{Problem, ProviderResult, async_trait};
use reqwest::Url;

use self::wire::{Issue, Todo};
use super::{
    api::Api,
    checkpoint::{Known, earlier},
    events::Activity,
    failure::{CLOSED, unless},
    http::joined,
    paging::{FULL, Page},
    read::{Item, Wanted},
    service::{Details, Kind, Listed, Repository, Service, Thread},
};

const LATEST_FIRST: [(&str, &str); 3] = [("order_by", "updated_at"), ("sort", "desc"), FULL];

/// Makes a [`Forge`](super::Forge) speak to GitLab.
pub struct Lab;

#[async_trait]
impl Service for Lab {
    const ID: &str = "gitlab";
    const NAME: &str = "GitLab";
    const SECRET: &str = "an access token with the scope read_api, or api to comment";
    const DEFAULT_URL: &str = "https://gitlab.com";
    const HEADERS: &[(&str, &str)] = &[("accept", "application/json")];
    const SUBGROUPS: bool = true;

    fn root(url: Url) -> Url {
        if url.path().trim_end_matches('/').ends_with("/api/v4") { url } else { joined(url, &["api", "v4"]) }
    }

    async fn repository(api: &Api, name: &str) -> ProviderResult<Repository> {
        api.get(api.url(&["projects", name], &[])).await
    }

    async fn repositories(api: &Api, words: &str, page: Option<&str>) -> ProviderResult<Page<Repository>> {
        let mine = [("membership", "true"), ("simple", "true"), ("order_by", "id"), ("sort", "asc"), FULL];
        let search = [("search", words), ("search_namespaces", "true")];
        let search = if words.is_empty() { &[] } else { &search[..] };
        api.page(api.url(&["projects"], &[&mine, search].concat()), page).await
    }

    async fn changed(api: &Api, repository: &Repository, since: Timestamp) -> ProviderResult<Vec<Listed>> {
        // GitLab keeps microseconds, and shows milliseconds.
        let from = earlier(since, 1).to_string();
        let query = [("scope", "all"), ("updated_after", &from), ("order_by", "updated_at"), ("sort", "asc"), FULL];
        let list = |kind| {
            let read =
                move |issue: &Issue| Some(Listed { thread: issue.thread(repository, kind), at: issue.updated_at });
            api.listing(under(api, repository.id, &[list_of(kind)], &query), since, read)
        };
        // A project may have turned off either, and then refuses its list.
        let Some(mut listed) = unless(list(Kind::Issue).await, &[Problem::Denied])? else {
            return list(Kind::ChangeRequest).await;
        };
        listed.extend(unless(list(Kind::ChangeRequest).await, &[Problem::Denied])?.into_iter().flatten());
        Ok(listed)
    }

    async fn inbox(api: &Api, within: Option<&Repository>, since: Timestamp) -> ProviderResult<Vec<Listed>> {
        let project = within.map(|repository| repository.id.to_string());
        let mut listed = Vec::new();
        // In this order, one that is done meanwhile is in at least one list.
        for state in ["pending", "done"] {
            let mut query = vec![("state", state), FULL];
            query.extend(project.as_deref().map(|id| ("project_id", id)));
            let url = api.url(&["todos"], &query);
            listed.extend(api.listing(url.clone(), since, Todo::listed).await?);
            if state == "pending" {
                // What follows in a thread makes no new item. The list is not in that order, so only its first page is followed.
                let newest = api.page::<Todo>(url, None).await?.items;
                listed.extend(newest.iter().filter_map(Todo::followed).filter(|listed| listed.at >= since));
            }
        }
        Ok(listed)
    }

    async fn recent(api: &Api, repository: &Repository) -> ProviderResult<Vec<Details>> {
        let query = [&[("scope", "all"), ("state", "opened")], &LATEST_FIRST[..]].concat();
        let page = api.page::<Issue>(under(api, repository.id, &["merge_requests"], &query), None).await;
        let open = unless(page, CLOSED)?.into_iter().flat_map(|page| page.items);
        Ok(open.map(|request| request.into_details(repository, Kind::ChangeRequest)).collect())
    }

    async fn details(api: &Api, thread: &Thread) -> ProviderResult<Details> {
        Ok(api.get::<Issue>(of(api, thread, &[], &[])).await?.into_details(&thread.repository, thread.kind))
    }

    async fn history(
        api: &Api,
        details: &Details,
        _: Option<&Known>,
        since: Timestamp,
    ) -> ProviderResult<Vec<Activity>> {
        history::of_thread(api, &details.thread, since).await
    }

    async fn failures(
        api: &Api,
        thread: &Thread,
        _head: Option<&str>,
        since: Timestamp,
    ) -> ProviderResult<Vec<Activity>> {
        history::failure(api, thread, since).await.map(Vec::from_iter)
    }

    async fn view(api: &Api, wanted: &Wanted) -> ProviderResult<Page<Item>> {
        views::page(api, wanted).await
    }

    fn comments_url(api: &Api, thread: &Thread) -> Url {
        of(api, thread, &["notes"], &[])
    }

    /// A line such as `/merge` is a quick action. Markdown shows `\/merge` just the same, and it does nothing.
    fn inert(text: &str) -> String {
        // GitLab drops carriage returns before it looks for them.
        let text = text.replace('\r', "");
        let lines = text.split_inclusive('\n').map(|line| {
            let name = line.split_whitespace().next().and_then(|word| word.strip_prefix('/')).unwrap_or_default();
            let is_command = !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
            if is_command { line.replacen('/', "\\/", 1) } else { line.into() }
        });
        lines.collect()
    }
}

fn list_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Issue => "issues",
        Kind::ChangeRequest => "merge_requests",
    }
}

/// `projects/ID/REST`
fn under(api: &Api, project: u64, rest: &[&str], query: &[(&str, &str)]) -> Url {
    joined(api.url(&["projects", &project.to_string()], query), rest)
}

/// `projects/ID/LIST/NUMBER/REST`
fn of(api: &Api, thread: &Thread, rest: &[&str], query: &[(&str, &str)]) -> Url {
    joined(under(api, thread.repository.id, &[list_of(thread.kind), &thread.number.to_string()], query), rest)
}
