//! What it takes to call a provider for an owner.

use std::sync::Arc;

use quittance_engine::{Engine, Json, Result};

use super::{accounts, gates::Gates};
use crate::{
    api::read,
    provider::{Account, Checked, Problem, ProviderError, ProviderResult, Secret, Source},
    records::Records,
};

/// A provider, and an account with it.
#[derive(Clone)]
pub struct Access {
    /// The provider.
    pub provider: Arc<Checked>,
    /// The account, with its secret. It is blank for a provider that needs none.
    pub account: Account,
}

/// Gives what one call about a source of the engine's owner needs, once the account's rate limit allows it.
///
/// A disabled provider or a missing account is `setup_required`. Whether the source is connected is not looked at.
pub async fn access(engine: &Engine, source: &Source) -> Result<Access> {
    access_to(engine, &source.provider_id, source.profile.as_deref()).await
}

/// Like [`access`], for a call that is about no one source.
pub async fn access_to(engine: &Engine, provider_id: &str, profile: Option<&str>) -> Result<Access> {
    engine.check_may_change()?;
    let find = || {
        let (provider_id, profile) = (provider_id.to_owned(), profile.map(str::to_owned));
        read(engine, move |mut records| Ok(Access::find(&mut records, &provider_id, profile.as_deref())??))
    };
    let access = find().await?;
    let has_waited = Gates::of(engine, &access).pace().await;
    // The account may have been changed or deleted meanwhile.
    if has_waited { find().await } else { Ok(access) }
}

impl Access {
    /// The outer error is the store's.
    pub(crate) fn find(
        records: &mut impl Records,
        provider_id: &str,
        profile: Option<&str>,
    ) -> Result<ProviderResult<Self>> {
        let provider = match records.providers().get(provider_id) {
            Ok(provider) => Arc::clone(provider),
            Err(error) => return Ok(Err(error)),
        };
        let missing = |message| ProviderError::new(Problem::SetupRequired, message);
        let account = match (needs_account(&provider), profile) {
            (false, _) => Ok(Account {
                profile: profile.unwrap_or_default().into(),
                config: Json::empty_object(),
                secret: Secret::default(),
            }),
            (true, None) => {
                Err(missing(format!("profile is missing; it names one of your accounts with {provider_id}")))
            }
            (true, Some(profile)) => accounts::stored(records, provider_id, profile)?.ok_or_else(|| {
                missing(format!(
                    "profile \"{profile:.256}\" is not one of your accounts with {provider_id}; add it first"
                ))
            }),
        };
        Ok(account.map(|account| Self { provider, account }))
    }
}

pub(super) fn needs_account(provider: &Checked) -> bool {
    provider.declared().config_schema.is_some()
}
