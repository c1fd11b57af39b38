//! The part of the app-server protocol that the runner uses. Fields and kinds that it does not know are skipped.

pub(super) mod calls;
pub(super) mod events;
pub(super) mod items;
pub(super) mod profile;
