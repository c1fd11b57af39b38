//! How fast one account is used, and by how many collections at once.

use std::{collections::BTreeMap, num::NonZeroU32, sync::Arc};

use futures_util::FutureExt;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};
use parking_lot::Mutex;
use quittance_engine::{Engine, OwnerId, machines::SmolStr};
use tokio::sync::Semaphore;

use super::{Access, access::needs_account};

/// Mail servers commonly allow one user ten connections.
pub const CALLS_AN_ACCOUNT: usize = 4;

/// A provider, and whose account with it. All who use a provider that has no accounts share one gate.
type Key = (SmolStr, Option<(OwnerId, SmolStr)>);

#[derive(Default)]
pub struct Gates(Mutex<BTreeMap<Key, Arc<Gate>>>);

pub struct Gate {
    /// Collections take one of these first, so other calls queue behind only a few of them.
    pub collections: Semaphore,
    /// The lock serves callers in the order that they came.
    limiter: Option<tokio::sync::Mutex<DefaultDirectRateLimiter>>,
}

impl Gates {
    pub fn of(engine: &Engine, Access { provider, account }: &Access) -> Arc<Gate> {
        let manifest = provider.declared();
        let key = (manifest.id.clone(), needs_account(provider).then(|| (engine.owner(), account.profile.clone())));
        let limiter = || manifest.calls_per_minute.map(|calls| RateLimiter::direct(quota(calls)).into());
        let new = || Arc::new(Gate { collections: Semaphore::new(CALLS_AN_ACCOUNT), limiter: limiter() });
        Arc::clone(engine.extension::<Self>().0.lock().entry(key).or_insert_with(new))
    }

    pub fn forget(engine: &Engine, provider_id: SmolStr, profile: SmolStr) {
        engine.extension::<Self>().0.lock().remove(&(provider_id, Some((engine.owner(), profile))));
    }
}

impl Gate {
    /// Spends one call, and says whether it had to wait for that.
    pub async fn pace(&self) -> bool {
        let Some(limiter) = &self.limiter else { return false };
        let mut turn = std::pin::pin!(async {
            let limiter = limiter.lock().await;
            while let Err(not_until) = limiter.check() {
                tokio::time::sleep(not_until.wait_time_from(limiter.clock().now())).await;
            }
        });
        let has_to_wait = turn.as_mut().now_or_never().is_none();
        if has_to_wait {
            turn.await;
        }
        has_to_wait
    }
}

/// A quarter may go at once and the rest are evenly spaced, so that no minute holds more than `calls`.
fn quota(calls: NonZeroU32) -> Quota {
    let burst = NonZeroU32::new(calls.get() / 4).unwrap_or(NonZeroU32::MIN);
    Quota::per_minute(NonZeroU32::MIN.saturating_add(calls.get() - burst.get())).allow_burst(burst)
}
