//! Following a command's output.

use std::time::Duration;

use tokio::time::Instant;

use super::{Engine, wait_of};
use crate::{
    Attempt, OutputPage, Result,
    driver::Until,
    request::{CommandRef, GetOutput},
};

impl Engine {
    /// The output of a command's latest attempt, after a cursor. The last page carries the receipt.
    pub async fn output(&self, request: GetOutput) -> Result<OutputPage> {
        let key = self.find(CommandRef::new(request.task_id, request.command_id)).await?;
        let (began, wait) = (Instant::now(), wait_of(request.wait_ms));
        let mut cursor = request.cursor;
        loop {
            let mut place = self.shared().waiters.wait(key, Until::AnyChange);
            let (receipt, attempt) = self.read(move |reader, _| reader.receipt_and_attempt(key)).await?;
            let is_pending = receipt.state.is_pending();
            let left = if is_pending { wait.saturating_sub(began.elapsed()) } else { Duration::ZERO };
            let page = tokio::select! {
                biased;
                page = self.runner_output(attempt.as_ref(), cursor.as_deref(), left) => page?,
                _ = &mut place.woken, if is_pending => continue,
            };
            cursor = page.next_cursor.or(cursor);
            if !page.items.is_empty() || !is_pending || began.elapsed() >= wait {
                let receipt = (page.items.is_empty() && !is_pending).then_some(receipt);
                return Ok(OutputPage { items: page.items, next_cursor: cursor, receipt });
            }
        }
    }

    async fn runner_output(
        &self,
        attempt: Option<&Attempt>,
        cursor: Option<&str>,
        wait: Duration,
    ) -> Result<OutputPage> {
        match attempt.and_then(|attempt| Some((attempt, self.shared().attendants.runners.get(&attempt.runtime)?))) {
            Some((attempt, runner)) => runner.output(attempt, cursor, wait).await,
            None => {
                tokio::time::sleep(wait).await;
                Ok(OutputPage::default())
            }
        }
    }
}
