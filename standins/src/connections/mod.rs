//! The host's side of connections: which providers there are, owners' accounts with them, and collecting.
//!
//! Each source that an owner's stand-ins are connected to has one [`Subscription`]. The collector reads its [`Job`],
//! calls the provider, and hands in what came of that with the job's [`Ticket`]. Every decision is made in that
//! transaction.

mod access;
mod accounts;
mod catalog;
mod collector;
mod connecting;
mod gates;
mod job;
mod registry;
mod status;
mod subscription;

pub use access::{Access, access, access_to};
pub use accounts::{AccountSummary, DeleteAccount, ListAccounts, SaveAccount, accounts, delete_account, save_account};
pub use catalog::{CatalogEntry, ListCatalog, ListResources, catalog, resources};
pub(crate) use collector::collect;
pub(crate) use connecting::{check_added, follow_settings, start_new, start_waiting};
pub use job::{Job, Ticket, Verdict};
pub(crate) use registry::Providers;
pub use status::{ListSources, RetrySource, SourceState, SourceStatus, retry, status};
pub use subscription::{Subscription, SubscriptionEvent};
