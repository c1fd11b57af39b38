//! A runner's rate limit, on the clock that the core is given.

use std::time::Duration;

use governor::{
    Quota, RateLimiter,
    clock::{Clock, FakeRelativeClock},
    middleware::NoOpMiddleware,
    nanos::Nanos,
    state::{InMemoryState, NotKeyed},
};

use crate::Rate;

/// Keeps governor's arithmetic, which is in 64-bit nanoseconds, far from overflow.
const LONGEST_SPAN: Duration = Duration::from_secs(10 * 365 * 86_400);

pub(super) struct Pace {
    /// governor's hand-wound clock, wound to each batch's monotonic time.
    limiter: RateLimiter<NotKeyed, InMemoryState, FakeRelativeClock, NoOpMiddleware<Nanos>>,
    now: Duration,
    resumes_at: Option<Duration>,
}

impl Pace {
    /// `None` for an interval of zero, which limits nothing.
    pub fn new(rate: Rate) -> Option<Self> {
        let quota = Quota::with_period(rate.interval.min(LONGEST_SPAN / rate.burst.get()))?.allow_burst(rate.burst);
        let limiter = RateLimiter::direct_with_clock(quota, FakeRelativeClock::default());
        Some(Self { limiter, now: Duration::ZERO, resumes_at: None })
    }

    pub fn advance_to(&mut self, now: Duration) {
        self.limiter.clock().advance(now.saturating_sub(self.now));
        self.now = self.now.max(now);
        self.resumes_at.take_if(|resumes_at| *resumes_at <= now);
    }

    /// Spends one launch, or notes when there will be one.
    pub fn try_launch(&mut self) -> bool {
        let Err(not_until) = self.limiter.check() else { return true };
        self.resumes_at = Some(self.now + not_until.wait_time_from(self.limiter.clock().now()));
        false
    }

    pub fn resumes_at(&self) -> Option<Duration> {
        self.resumes_at
    }
}
