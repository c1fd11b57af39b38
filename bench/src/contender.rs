//! What a runtime must offer to be measured.

use std::path::Path;

use anyhow::Result;

/// A runtime under test. Dropping one must end every process it started, because a failed run skips `stop`.
pub trait Contender: Sized + Send + Sync + 'static {
    /// Whether it contacts the internet unasked. Its cells then run on a network that has only loopback.
    const CALLS_HOME: bool = false;

    /// Fetches whatever `start` needs, before anything is measured.
    fn install() -> Result<()> {
        Ok(())
    }

    /// Starts on an empty folder, which must hold all its data, and returns when operations can begin.
    fn start(folder: &Path) -> impl Future<Output = Result<Self>>;

    /// Durably runs one step that returns the length of `input`, and waits for that result.
    fn operate(&self, id: String, input: String) -> impl Future<Output = Result<u64>> + Send;

    /// The other processes whose memory counts as this contender's.
    fn extra_pids(&self) -> Vec<u32> {
        Vec::new()
    }

    /// Shuts down cleanly, so that the folder holds what the contender keeps at rest.
    fn stop(self) -> impl Future<Output = Result<()>>;
}
