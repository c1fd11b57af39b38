//! The checks, a file for each family. They go by the ledger and the world, never by the core's own memory.

mod feed;
mod launches;
mod progress;
mod receipts;
mod replies;

pub(super) use launches::check_last_effects;

const DURABLE_FIRST: &str = "durable before visible";
const ONE_EXECUTION: &str = "one id, one execution";
const EVIDENCE: &str = "evidence, never inference";
const NEVER_RESENT: &str = "unknown is never resent";
const FENCED: &str = "generations fence";
const AUTHORITY: &str = "authority is checked at launch";
const CALLER: &str = "a user acts only on their own records";
const REFUSAL: &str = "a refused input changes nothing";
const CANCEL: &str = "a cancel bars any further attempt";
const SCHEDULING: &str = "the scheduler keeps its order and limits";
const ONE_TRANSACTION: &str = "an origin hears in the same transaction";
const GAPLESS_FEED: &str = "the feed has every transition, in order";
const PROGRESS: &str = "everything ends or says why";
pub(super) const WHOLE_STORE: &str = "the store stays whole";
