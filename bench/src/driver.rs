//! The closed loop: each caller begins its next operation when its last one has ended.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use hdrhistogram::Histogram;
use tokio::task::JoinSet;

use crate::contender::Contender;
use crate::workload::Operation;

const LONGEST_LATENCY: Duration = Duration::from_secs(3600);
const SIGNIFICANT_DIGITS: u8 = 3;

/// When callers stop beginning operations.
#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Time(Duration),
    Operations(u64),
}

#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub operations: u64,
    /// Up to the end of the last operation, so that slow ones are counted rather than cut off.
    pub elapsed: Duration,
    pub p50: Duration,
    pub p99: Duration,
}

impl Run {
    pub fn per_second(&self) -> f64 {
        self.operations as f64 / self.elapsed.as_secs_f64()
    }
}

/// Keeps `in_flight` operations going until `limit`, and fails at the first error or wrong result.
pub async fn drive<C: Contender>(contender: &Arc<C>, in_flight: usize, limit: Limit) -> Result<Run> {
    let progress = Arc::new(Progress::new(limit)?);
    let mut callers: JoinSet<_> = (0..in_flight).map(|_| call(Arc::clone(contender), Arc::clone(&progress))).collect();
    while let Some(ended) = callers.join_next().await {
        ended??;
    }
    Ok(progress.summary())
}

async fn call<C: Contender>(contender: Arc<C>, progress: Arc<Progress>) -> Result<()> {
    let mut rng = Rng::new();
    while progress.claim_operation() {
        let operation = Operation::random(&mut rng);
        let began = Instant::now();
        operation.run_and_check(&*contender).await?;
        progress.record(began.elapsed());
    }
    Ok(())
}

struct Progress {
    limit: Limit,
    began: Instant,
    claimed: AtomicU64,
    /// A histogram has a fixed size, so a faster contender is not charged more memory for its samples.
    latency_nanos: Mutex<Histogram<u64>>,
}

impl Progress {
    fn new(limit: Limit) -> Result<Self> {
        let histogram = Histogram::new_with_max(LONGEST_LATENCY.as_nanos() as u64, SIGNIFICANT_DIGITS)?;
        Ok(Self { limit, began: Instant::now(), claimed: AtomicU64::new(0), latency_nanos: Mutex::new(histogram) })
    }

    fn claim_operation(&self) -> bool {
        match self.limit {
            Limit::Time(window) => self.began.elapsed() < window,
            Limit::Operations(count) => self.claimed.fetch_add(1, Ordering::Relaxed) < count,
        }
    }

    fn record(&self, latency: Duration) {
        self.latency_nanos.lock().expect("recording never panics").saturating_record(latency.as_nanos() as u64);
    }

    fn summary(&self) -> Run {
        let latency_nanos = self.latency_nanos.lock().expect("recording never panics");
        let at = |quantile| Duration::from_nanos(latency_nanos.value_at_quantile(quantile));
        Run { operations: latency_nanos.len(), elapsed: self.began.elapsed(), p50: at(0.5), p99: at(0.99) }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::path::Path;

    use super::*;

    #[derive(Default)]
    struct Fake {
        ids: Mutex<HashSet<String>>,
        off_by: u64,
    }

    impl Contender for Fake {
        async fn start(_folder: &Path) -> Result<Self> {
            Ok(Self::default())
        }

        async fn operate(&self, id: String, input: String) -> Result<u64> {
            self.ids.lock().unwrap().insert(id);
            tokio::task::yield_now().await;
            Ok(input.len() as u64 + self.off_by)
        }

        async fn stop(self) -> Result<()> {
            Ok(())
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_count_runs_exactly_that_many_distinct_operations() {
        let fake = Arc::new(Fake::default());
        let run = drive(&fake, 64, Limit::Operations(1000)).await.unwrap();
        assert_eq!(run.operations, 1000);
        assert_eq!(Arc::into_inner(fake).unwrap().ids.into_inner().unwrap().len(), 1000);
    }

    #[tokio::test]
    async fn a_wrong_result_fails_the_run() {
        let fake = Arc::new(Fake { off_by: 1, ..Fake::default() });
        assert!(drive(&fake, 1, Limit::Operations(1)).await.is_err());
    }
}
