//! Typed, encrypted tables over a small ordered key-value trait. It knows no machine.
//!
//! A [`Store`] is read through a [`View`] and written through a [`Transaction`], whose [`Batch`] is
//! committed atomically and synced. [`Folder`] opens one on disk.

pub mod backend;
mod backup;
mod cipher;
mod error;
pub mod files;
mod folder;
mod head;
mod key;
mod mark;
mod progress;
mod recent;
mod store;
mod table;
mod transaction;
mod view;

pub use backend::{Batch, KeyValue, Order, Space};
pub use backup::BackupSummary;
pub use cipher::{Sealer, SecretKey};
pub use error::{Result, StoreError};
pub use folder::{Backend, FORMAT_VERSION, Folder, Opened};
pub use head::Incarnation;
pub use key::{Key, KeyBytes};
pub use progress::Progress;
pub use recent::Recent;
pub use store::Store;
pub use table::{Table, Value};
pub use transaction::{Savepoint, Transaction};
pub use view::{Scan, View};
