//! Lists that come in pages.

use std::collections::BTreeMap;

use quittance_engine::Timestamp;
use quittance_standins::provider::{Problem, ProviderError, ProviderResult};
use reqwest::{Url, header::HeaderMap};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::{
    api::Api,
    checkpoint::QUEUED,
    failure::unless,
    http::{Reply, number},
    service::Listed,
};

/// Asks for the largest page that the services give.
pub const FULL: (&str, &str) = ("per_page", "100");
const PAGES: usize = 500;
const READINGS: usize = 3;

pub struct Page<T> {
    pub items: Vec<T>,
    /// The query string of the next page.
    pub next: Option<String>,
}

impl<T> Page<T> {
    pub fn filter_map<U>(self, change: impl FnMut(T) -> Option<U>) -> Page<U> {
        Page { items: self.items.into_iter().filter_map(change).collect(), next: self.next }
    }

    pub fn map<U>(self, mut change: impl FnMut(T) -> U) -> Page<U> {
        self.filter_map(|item| Some(change(item)))
    }
}

/// Only a link's query is kept, so that no link and no cursor can lead to another origin or path.
pub fn next(url: &Url, headers: &HeaderMap) -> Option<String> {
    let links = headers.get_all("link").iter().filter_map(|value| value.to_str().ok());
    let link = links.flat_map(|links| links.split('<')).filter_map(|link| link.split_once('>')).find(|(_, rest)| {
        rest.split([';', ',']).any(|parameter| matches!(parameter.trim(), "rel=\"next\"" | "rel=next"))
    });
    if let Some((link, _)) = link {
        return url.join(link).ok()?.query().map(String::from);
    }
    let page = number(headers, "x-next-page")?.to_string();
    let mut next = url.clone();
    let kept = url.query_pairs().filter(|(name, _)| name != "page");
    next.query_pairs_mut().clear().extend_pairs(kept).append_pair("page", &page);
    next.query().map(String::from)
}

fn items<T: DeserializeOwned>(reply: &Reply) -> ProviderResult<Vec<T>> {
    #[derive(Deserialize)]
    struct Wrapped<T> {
        #[serde(alias = "statuses")]
        check_runs: Vec<T>,
    }
    if reply.body.trim_ascii_start().starts_with(b"{") {
        return Ok(reply.decode::<Wrapped<T>>()?.check_runs);
    }
    reply.decode()
}

impl Api<'_> {
    /// The first page at `url`, or the one that an earlier page named as `next`.
    pub async fn page<T: DeserializeOwned>(&self, mut url: Url, next: Option<&str>) -> ProviderResult<Page<T>> {
        let size = url.query_pairs().find(|(name, _)| name == "per_page").and_then(|(_, size)| size.parse().ok());
        if next.is_some() {
            url.set_query(next);
        }
        // A last page that is full stays "not modified" when another page comes to follow it.
        let reusable = |reply: &Reply| {
            reply.next.is_some() || items::<IgnoredAny>(reply).is_ok_and(|items| Some(items.len()) < size)
        };
        let reply = self.fetch(url, reusable).await?;
        Ok(Page { items: items(&reply)?, next: reply.next.clone() })
    }

    pub async fn all<T: DeserializeOwned>(&self, url: Url) -> ProviderResult<Vec<T>> {
        self.until(url, |_| false).await
    }

    pub async fn all_if_there<T: DeserializeOwned>(&self, url: Url) -> ProviderResult<Option<Vec<T>>> {
        unless(self.all(url).await, &[Problem::NotFound])
    }

    /// Pages, up to and including the first that ends in something `old`.
    pub async fn until<T: DeserializeOwned>(&self, url: Url, old: impl Fn(&T) -> bool) -> ProviderResult<Vec<T>> {
        Ok(self.pages(url, |pages| last_of(pages).is_some_and(&old)).await?.into_iter().flatten().collect())
    }

    /// The threads of a list that runs from the newest down to `since`, or the first of one that runs up from there.
    ///
    /// An entry that moves or leaves between two pages can hide another, so a list of several pages is read again
    /// until that shows nothing more.
    pub async fn listing<T: DeserializeOwned>(
        &self,
        url: Url,
        since: Timestamp,
        read: impl Fn(&T) -> Option<Listed>,
    ) -> ProviderResult<Vec<Listed>> {
        let mut found = BTreeMap::new();
        for _ in 0..READINGS {
            let is_enough = |pages: &[Vec<T>]| {
                let times: Vec<_> = pages.iter().flatten().filter_map(&read).map(|listed| listed.at).collect();
                let (Some(first), Some(last)) = (times.first(), times.last()) else { return false };
                let last_queued = times.iter().filter(|at| **at >= since).nth(QUEUED - 1);
                // Running up, it is enough once a sweep's queue is full, with every thread of that time.
                (*last < since && last < first) || last_queued.is_some_and(|queued| last > queued)
            };
            let (before, pages) = (found.len(), self.pages(url.clone(), is_enough).await?);
            let listed = pages.iter().flatten().filter_map(&read);
            found.extend(listed.map(|listed| ((listed.thread.key(), listed.at), listed)));
            if pages.len() == 1 || found.len() == before {
                break;
            }
        }
        Ok(found.into_values().collect())
    }

    async fn pages<T: DeserializeOwned>(
        &self,
        url: Url,
        is_enough: impl Fn(&[Vec<T>]) -> bool,
    ) -> ProviderResult<Vec<Vec<T>>> {
        let (mut pages, mut next) = (Vec::new(), None);
        while pages.len() < PAGES {
            let page = self.page::<T>(url.clone(), next.as_deref()).await?;
            if page.next.is_some() && page.next == next {
                break;
            }
            pages.push(page.items);
            next = page.next.filter(|_| !is_enough(&pages));
            if next.is_none() {
                return Ok(pages);
            }
        }
        let message = format!("the list at {} does not end within {PAGES} pages", url.path());
        Err(ProviderError::new(Problem::BadData, message))
    }
}

fn last_of<T>(pages: &[Vec<T>]) -> Option<&T> {
    pages.last()?.last()
}
