//! Who has the data folder. One process hosts it: `serve`, or else whichever subcommand came first. All the
//! others are its clients, and one of them takes over when it leaves.

mod host;
mod session;
mod signs;
mod stand_in;

use std::path::PathBuf;

pub use host::{Host, Role};
use quittance::Supervisor;
pub use session::Session;
pub use signs::ServeLock;

/// What any process needs in order to host.
#[derive(Clone)]
pub struct Site {
    pub folder: PathBuf,
    pub supervisor: Supervisor,
}
