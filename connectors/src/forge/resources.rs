//! The two kinds of source.

use quittance_standins::provider::{ProviderResult, Resource, ResourcePage, ResourceQuery, Source};

use super::{
    api::Api,
    failure::{CLOSED, bad_request, unless},
    service::{Repository, Service},
};

pub const REPOSITORY: &str = "repository";
pub const PERSONAL: &str = "personal";
/// How many pages a search goes through for a match before it returns an empty one.
const SEARCHED: usize = 10;

/// A source's repository, or `None` if it is personal.
pub async fn repository_of<S: Service>(api: &Api<'_>, source: &Source) -> ProviderResult<Option<Repository>> {
    match source.kind.as_str() {
        REPOSITORY => named::<S>(api, &source.id).await.map(Some),
        // An account has one inbox, whatever it is called.
        PERSONAL => Ok(None),
        _ => Err(bad_request("the kind must be repository or personal")),
    }
}

pub async fn named<S: Service>(api: &Api<'_>, name: &str) -> ProviderResult<Repository> {
    if !is_name::<S>(name) {
        let deeper = if S::SUBGROUPS { " or group/subgroup/name" } else { "" };
        return Err(bad_request(format!("a repository is named owner/name{deeper}, in letters, digits and . _ -")));
    }
    S::repository(api, name).await
}

fn is_name<S: Service>(name: &str) -> bool {
    let is_segment = |segment: &str| {
        !matches!(segment, "" | "." | "..")
            && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    let depth = name.split('/').count();
    (depth == 2 || depth > 2 && S::SUBGROUPS) && name.len() <= 256 && name.split('/').all(is_segment)
}

/// A token can see a repository and not its issues, or log in and not read notifications, so this tries the listing.
pub async fn validate<S: Service>(api: &Api<'_>, source: &Source) -> ProviderResult<()> {
    let repository = repository_of::<S>(api, source).await?;
    api.owner().await?;
    match repository {
        Some(repository) => S::changed(api, &repository, api.now()).await.map(drop),
        None => S::inbox(api, None, api.now()).await.map(drop),
    }
}

pub async fn list<S: Service>(api: &Api<'_>, query: &ResourceQuery) -> ProviderResult<ResourcePage> {
    match query.kind.as_str() {
        REPOSITORY => search::<S>(api, query.query.trim(), query.cursor.clone()).await,
        PERSONAL => {
            let inbox = Resource { kind: PERSONAL.into(), id: "".into(), name: format!("Your {} inbox", S::NAME) };
            Ok(ResourcePage { items: vec![inbox], next_cursor: None })
        }
        _ => Err(bad_request("the kind must be repository or personal")),
    }
}

async fn search<S: Service>(api: &Api<'_>, words: &str, mut next: Option<String>) -> ProviderResult<ResourcePage> {
    let mut found = Vec::new();
    // A whole name finds a public repository too, though the account is no member of it.
    if next.is_none() && is_name::<S>(words) {
        found.extend(unless(S::repository(api, words).await, CLOSED)?);
    }
    let lower = words.to_lowercase();
    let matches = |found: &Repository| lower.split_whitespace().all(|word| found.name.to_lowercase().contains(word));
    for _ in 0..SEARCHED {
        if !found.is_empty() {
            break;
        }
        let page = S::repositories(api, words, next.as_deref()).await?;
        found.extend(page.items.into_iter().filter(matches));
        next = page.next;
        if next.is_none() {
            break;
        }
    }
    let resource =
        |found: Repository| Resource { kind: REPOSITORY.into(), name: found.name.to_string(), id: found.name };
    Ok(ResourcePage { items: found.into_iter().map(resource).collect(), next_cursor: next })
}
