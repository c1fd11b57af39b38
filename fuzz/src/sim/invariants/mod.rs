//! The checks, a file for each family. They go by the ledger and the world, never by the core's own memory.

mod arrangements;
mod deliveries;
mod feed;
mod instances;
mod launches;
mod progress;
mod questions;
mod receipts;
mod replies;
mod sending;
mod sources;
mod standins;
mod standins_views;
mod undos;
mod workflows;

pub(super) use launches::check_last_effects;

const DURABLE_FIRST: &str = "durable before visible";
const ONE_EXECUTION: &str = "one id, one execution";
const EVIDENCE: &str = "evidence, never inference";
const NEVER_RESENT: &str = "unknown is never resent";
const FENCED: &str = "generations fence";
const A_PERSON_ANSWERS: &str = "a person answers questions";
const AUTHORITY: &str = "authority is checked at launch";
const CALLER: &str = "a user acts only on their own records";
const REFUSAL: &str = "a refused input changes nothing";
const CANCEL: &str = "a cancel bars any further attempt";
const SCHEDULING: &str = "the scheduler keeps its order and limits";
pub(super) const PAUSE: &str = "a pause holds until it is ended";
const ONE_TRANSACTION: &str = "an origin hears in the same transaction";
pub(super) const GAPLESS_FEED: &str = "the feed has every transition, in order";
const RESTORED: &str = "a machine from a backup waits for its owner";
const NO_IDLE_SLOT: &str = "only work holds a slot";
const REPLAY: &str = "every pass is given the same outcomes in the same order";
const TRUE_OUTCOMES: &str = "a body is given what really happened";
const ONCE_IN_ORDER: &str = "signals and events are taken once, in order";
const UNKNOWN_HOLDS: &str = "an unknown outcome holds its workflow";
const ENDS_LAST: &str = "a workflow ends after all that it began";
const ENDS_AS_ASKED: &str = "a workflow stops only as its body or its owner said";
const UNDONE_ONCE: &str = "settled steps are undone once, newest first";
const TIMERS: &str = "a timer fires once, in its time, unless it is cancelled";
const PROGRESS: &str = "everything ends or says why";
pub(super) const WHOLE_STORE: &str = "the store stays whole";
