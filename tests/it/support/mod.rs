//! What the tests share. Nothing here measures time: a test waits for a condition, and a deadline only turns a
//! hang into a failure.

mod cli;
mod process;
mod rpc;
mod scratch;
mod server;
mod warden;

use std::time::{Duration, Instant};

pub use cli::{Cli, Finished, Running};
pub use process::Process;
pub use rpc::{Rpc, history, process_result};
pub use rustix::process::Signal;
pub use scratch::{BEGIN, Began, HOLD, QUITTANCE, Scratch, files_under, mode_of};
pub use server::{Server, post, refusal_of};
pub use warden::{Confiner, assert_cannot_confine};

pub const DEADLINE: Duration = Duration::from_secs(90);

/// Polls until `look` finds something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < DEADLINE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut is_met: impl FnMut() -> bool) {
    wait_for(what, || is_met().then_some(()));
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
