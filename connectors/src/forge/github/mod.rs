//! GitHub's REST API.

mod history;
mod views;
mod wire;

use quittance_engine::Timestamp;
use quittance_standins::provider::{Problem, ProviderError, ProviderResult, async_trait};
use reqwest::Url;

use self::wire::{Issue, Notification};
use super::{
    api::Api,
    checkpoint::{Known, earlier},
    events::Activity,
    failure::{CLOSED, bad_request, unless},
    http::{is_loopback, joined},
    paging::{FULL, Page},
    read::{Item, Wanted},
    service::{Details, Kind, Listed, Repository, Service, State, Thread},
};

const LATEST_FIRST: [(&str, &str); 3] = [("sort", "updated"), ("direction", "desc"), FULL];

/// Makes a [`Forge`](super::Forge) speak to GitHub.
pub struct Hub;

#[async_trait]
impl Service for Hub {
    const ID: &str = "github";
    const NAME: &str = "GitHub";
    const SECRET: &str = "a personal access token (a classic one, for notifications)";
    const DEFAULT_URL: &str = "https://api.github.com";
    const HEADERS: &[(&str, &str)] =
        &[("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28")];
    const SUBGROUPS: bool = false;

    fn root(url: Url) -> Url {
        let host = url.host_str().unwrap_or_default().trim_start_matches("www.");
        if url.path() != "/" || host.starts_with("api.") || is_loopback(&url) {
            url
        } else if host == "github.com" || host.ends_with(".ghe.com") {
            Url::parse(&format!("https://api.{host}")).unwrap_or(url)
        } else {
            joined(url, &["api", "v3"])
        }
    }

    async fn repository(api: &Api, name: &str) -> ProviderResult<Repository> {
        api.get(under(api, name, &[], &[])).await
    }

    async fn repositories(api: &Api, _words: &str, page: Option<&str>) -> ProviderResult<Page<Repository>> {
        api.page(api.url(&["user", "repos"], &[("sort", "full_name"), FULL]), page).await
    }

    async fn changed(api: &Api, repository: &Repository, since: Timestamp) -> ProviderResult<Vec<Listed>> {
        let from = just_before(since);
        let query = [("state", "all"), ("since", &from), ("sort", "updated"), ("direction", "asc"), FULL];
        let read = |issue: &Issue| Some(Listed { thread: issue.thread(repository), at: issue.updated_at });
        api.listing(under(api, &repository.name, &["issues"], &query), since, read).await
    }

    async fn inbox(api: &Api, within: Option<&Repository>, since: Timestamp) -> ProviderResult<Vec<Listed>> {
        let from = just_before(since);
        let query = [("all", "true"), ("since", &from), ("per_page", "50")];
        let url = match within {
            Some(repository) => under(api, &repository.name, &["notifications"], &query),
            None => api.url(&["notifications"], &query),
        };
        api.listing(url, since, Notification::listed).await
    }

    async fn recent(api: &Api, repository: &Repository) -> ProviderResult<Vec<Details>> {
        let url =
            |list, state| under(api, &repository.name, &[list], &[&[("state", state)], &LATEST_FIRST[..]].concat());
        let mut recent = api.page::<Issue>(url("issues", "all"), None).await?.items;
        let pulls = unless(api.page::<Issue>(url("pulls", "open"), None).await, CLOSED)?;
        recent.extend(pulls.into_iter().flat_map(|page| page.items));
        Ok(recent.into_iter().map(|issue| issue.into_details(repository)).collect())
    }

    async fn details(api: &Api, thread: &Thread) -> ProviderResult<Details> {
        let url = of(api, thread, if thread.kind == Kind::Issue { "issues" } else { "pulls" }, &[], &[]);
        let reply = api.fetch(url.clone(), |_| true).await?;
        // A renamed repository redirects to its own id, and a transferred issue to another's.
        if reply.url != url && !reply.url.path().contains(&format!("/repositories/{}/", thread.repository.id)) {
            return Err(ProviderError::new(Problem::NotFound, format!("{thread} has moved to another repository")));
        }
        let details = reply.decode::<Issue>()?.into_details(&thread.repository);
        if details.thread.kind != thread.kind {
            return Err(bad_request(format!("number {} is a change_request, not an issue", thread.number)));
        }
        Ok(details)
    }

    async fn history(
        api: &Api,
        details: &Details,
        known: Option<&Known>,
        since: Timestamp,
    ) -> ProviderResult<Vec<Activity>> {
        history::of_thread(api, details, known, since).await
    }

    async fn failures(
        api: &Api,
        thread: &Thread,
        head: Option<&str>,
        _since: Timestamp,
    ) -> ProviderResult<Vec<Activity>> {
        if let Some(head) = head {
            return history::failures(api, thread, head).await;
        }
        let details = Self::details(api, thread).await?;
        match details.head().filter(|_| details.state == State::Open) {
            Some(head) => history::failures(api, thread, head).await,
            None => Ok(Vec::new()),
        }
    }

    async fn view(api: &Api, wanted: &Wanted) -> ProviderResult<Page<Item>> {
        views::page(api, wanted).await
    }

    fn comments_url(api: &Api, thread: &Thread) -> Url {
        of(api, thread, "issues", &["comments"], &[])
    }

    fn inert(text: &str) -> String {
        text.into()
    }
}

/// `repos/OWNER/NAME/REST`
fn under(api: &Api, name: &str, rest: &[&str], query: &[(&str, &str)]) -> Url {
    let segments: Vec<_> = ["repos"].into_iter().chain(name.split('/')).chain(rest.iter().copied()).collect();
    api.url(&segments, query)
}

/// `repos/OWNER/NAME/LIST/NUMBER/REST`
fn of(api: &Api, thread: &Thread, list: &str, rest: &[&str], query: &[(&str, &str)]) -> Url {
    joined(under(api, &thread.repository.name, &[list, &thread.number.to_string()], query), rest)
}

/// `repos/OWNER/NAME/commits/SHA/LIST`
fn of_commit(api: &Api, thread: &Thread, sha: &str, list: &str, size: (&str, &str)) -> Url {
    under(api, &thread.repository.name, &["commits", sha, list], &[size])
}

/// For `since`, which takes whole seconds and may leave out its own.
fn just_before(time: Timestamp) -> String {
    let time = earlier(time, 1000).to_string();
    format!("{}Z", time.split('.').next().unwrap_or_default())
}
