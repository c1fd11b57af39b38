//! Lists that come in pages.

use std::num::NonZeroUsize;

use quittance::{limits::PAGE_ITEMS, read::Page, rpc::methods::Method};
use serde::Serialize;

use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    terminal::{notice, print, print_json},
};

#[derive(clap::Args)]
pub struct Paging {
    /// The most to show
    #[arg(long, value_name = "N", default_value = "50")]
    limit: NonZeroUsize,
    /// Go on from where an earlier list ended
    #[arg(long)]
    cursor: Option<String>,
}

impl Paging {
    /// The part of a list that is shown within something else.
    pub fn latest() -> Self {
        Self { limit: NonZeroUsize::MIN.saturating_add(19), cursor: None }
    }

    pub fn all() -> Self {
        Self { limit: NonZeroUsize::MAX, cursor: None }
    }

    /// Asks for as many pages as it takes. `request` is given each one's cursor and limit.
    pub async fn fetch<M: Method<Output = Page<T>>, T>(
        self,
        session: &mut Session,
        request: impl Fn(Option<String>, Option<usize>) -> M::Params,
    ) -> Result<Page<T>> {
        let mut all = Page { items: Vec::new(), next_cursor: self.cursor };
        loop {
            let room = PAGE_ITEMS.min(self.limit.get() - all.items.len());
            let page = session.call::<M>(&request(all.next_cursor, Some(room))).await?;
            all.items.extend(page.items);
            all.next_cursor = page.next_cursor;
            if all.next_cursor.is_none() || all.items.len() >= self.limit.get() {
                return Ok(all);
            }
        }
    }
}

pub fn show<T: Serialize>(page: &Page<T>, if_empty: &str, text: fn(&[T]) -> String, common: &Common) -> Result<()> {
    if common.json {
        return print_json(page);
    }
    if page.items.is_empty() {
        notice(if_empty);
        return Ok(());
    }
    print(&text(&page.items))?;
    page.next_cursor.iter().for_each(|cursor| notice(&format!("there are more; add --cursor {cursor}")));
    Ok(())
}
