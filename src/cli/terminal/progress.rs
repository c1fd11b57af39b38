//! Showing how far a long operation has come. Nothing is shown where standard error is not a terminal.

use std::{fmt::Write, time::Duration};

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use quittance::{
    rpc::methods::{GetProgress, Method, NoParams},
    store::Progress,
};

use crate::{failure::Result, hosting::Session};

const TICK: Duration = Duration::from_millis(100);

/// Does `work` in this process.
pub fn during<T>(doing: &'static str, progress: &Progress, work: impl FnOnce() -> T) -> T {
    let _line = show(doing, progress);
    work()
}

/// Shows the count until it is dropped.
fn show(doing: &'static str, progress: &Progress) -> ProgressBar {
    let progress = progress.clone();
    let rows =
        move |_: &ProgressState, out: &mut dyn Write| write!(out, "{}", HumanCount(progress.rows())).unwrap_or(());
    let style = ProgressStyle::with_template("{spinner} {msg}: {rows} rows ({elapsed})");
    let style = style.unwrap_or(ProgressStyle::default_spinner()).with_key("rows", rows);
    let line = ProgressBar::new_spinner().with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear);
    line.enable_steady_tick(TICK);
    line
}

/// Calls a method, and meanwhile asks the host how far it has come.
pub async fn call<M: Method>(session: &mut Session, doing: &'static str, params: &M::Params) -> Result<M::Output> {
    let progress = Progress::default();
    let line = show(doing, &progress);
    let work = async |client: &quittance::rpc::Client| {
        let mut call = std::pin::pin!(client.call::<M>(params));
        let mut seen = None;
        while !line.is_hidden() {
            let rows = client.call::<GetProgress>(&NoParams {}).await?.rows;
            progress.advance(rows.saturating_sub(seen.replace(rows).unwrap_or(rows)));
            if let Ok(reply) = tokio::time::timeout(TICK, &mut call).await {
                return Ok(reply?);
            }
        }
        Ok(call.await?)
    };
    session.with_client(work).await
}
