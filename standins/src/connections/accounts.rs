//! An owner's logins with providers. They are rows of the desk, encrypted like every other.

use std::{collections::BTreeSet, sync::Arc};

use quittance_engine::{
    Engine, Error, ErrorCode, Json, Result, Scope, Shelf,
    decide::Transact,
    limits::{check_id, check_size},
    machines::{SmolStr, Term},
    read::{self, Page, page_limit},
};

use super::{Providers, access::needs_account, connecting::tell, gates::Gates, subscription::SubscriptionEvent};
use crate::{
    Desk,
    api::read,
    provider::{Account, Provider, Secret, Source},
    records::{ONLY, Records},
    settings::Settings,
};

const MOST_ACCOUNTS: usize = 1000;

/// Under [`key`]. One that was never saved reads as `None`.
const ACCOUNTS: Shelf<Option<Account>> = Shelf::new("accounts");
/// The provider and profile of each.
const NAMES: Shelf<BTreeSet<(SmolStr, SmolStr)>> = Shelf::new("account names");

crate::messages! {
    /// A login to check and store. It replaces, whole, the one that has this name.
    pub struct SaveAccount {
        /// Whom it is with.
        pub provider_id: SmolStr,
        /// Your name for it.
        pub profile: SmolStr,
        /// As the provider's `configSchema` declares.
        #[serde(default = "Json::empty_object")]
        pub config: Json,
        /// The password or token. It is given with every change, so that it cannot be sent elsewhere by one who lacks it.
        #[serde(default)]
        pub secret: Secret,
    }

    /// An account to remove.
    pub struct DeleteAccount {
        /// Whom it is with.
        pub provider_id: SmolStr,
        /// Your name for it.
        pub profile: SmolStr,
        /// Removes it though stand-ins are connected through it. Their sources pause until it is saved again.
        #[serde(default)]
        pub force: bool,
    }

    /// Asks for a page of accounts.
    #[derive(Default)]
    pub struct ListAccounts {
        /// Only those with this provider.
        pub provider_id: Option<SmolStr>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items.
        pub limit: Option<usize>,
    }

    /// An account, without its secret.
    pub struct AccountSummary {
        /// Whom it is with.
        pub provider_id: SmolStr,
        /// Your name for it.
        pub profile: SmolStr,
        /// As it was saved.
        pub config: Json,
        /// The stand-ins that are connected through it.
        pub stand_ins: Vec<SmolStr>,
    }
}

/// Checks a login with its provider, and then stores it. Sources that were paused for want of it go on.
pub async fn save_account(engine: &Engine, request: SaveAccount) -> Result<AccountSummary> {
    engine.check_may_change()?;
    let providers = Providers::of(engine.provided());
    request.check(&providers, engine.caller().has_host_grant())?;
    providers.get(&request.provider_id)?.check(&request.account()).await?;
    engine.transact(request.transaction(engine.caller().has_host_grant())).await
}

/// Removes an account with its secret, and gives it as it was.
pub async fn delete_account(engine: &Engine, request: DeleteAccount) -> Result<AccountSummary> {
    let deleted = engine.transact(request.transaction()?).await?;
    Gates::forget(engine, deleted.provider_id.clone(), deleted.profile.clone());
    Ok(deleted)
}

/// A page of the owner's accounts, by provider and profile.
pub async fn accounts(engine: &Engine, request: ListAccounts) -> Result<Page<AccountSummary>> {
    read(engine, move |records| request.read(records)).await
}

impl SaveAccount {
    /// The request as the core takes it, once the login has been tried.
    pub fn transaction(self, has_host_grant: bool) -> Transact<AccountSummary> {
        let bytes = self.config.as_str().len() + self.secret.0.len();
        let save = move |desk: &mut Scope<'_, '_>| {
            self.check(&desk.providers(), has_host_grant)?;
            change(desk, &self.provider_id, &self.profile, Some(self.account()))?;
            Ok(summary(&*desk.settings()?, &self.provider_id, self.account()))
        };
        Transact::new::<Desk>(save).weighing(bytes)
    }

    fn check(&self, providers: &Providers, has_host_grant: bool) -> Result<()> {
        check_id("profile", &self.profile)?;
        let provider = providers.get(&self.provider_id)?;
        providers.check_may_set_up(&self.provider_id, has_host_grant)?;
        if !needs_account(provider) {
            return Err(Error::bad_request(format!("{} needs no account; just connect its sources", self.provider_id)));
        }
        provider.check_account(&self.account()).map_err(|error| Error::bad_request(error.message))
    }

    fn account(&self) -> Account {
        Account { profile: self.profile.clone(), config: self.config.clone(), secret: self.secret.clone() }
    }
}

impl DeleteAccount {
    /// The request as the core takes it. It works whether or not the provider is still there.
    pub fn transaction(self) -> Result<Transact<AccountSummary>> {
        let Self { provider_id, profile, force } = self;
        check_id("providerId", &provider_id)?;
        check_id("profile", &profile)?;
        Ok(Transact::new::<Desk>(move |desk| {
            let missing = || Error::not_found(format_args!("account {profile:?} with {provider_id:?}"));
            let account = stored(desk, &provider_id, &profile)?.ok_or_else(missing)?;
            let account = summary(&*desk.settings()?, &provider_id, account);
            if !force && !account.stand_ins.is_empty() {
                let message = format!(
                    "these stand-ins are connected through the account: {:?}; disconnect them, or set force",
                    account.stand_ins
                );
                return Err(Error::new(ErrorCode::Conflict, message));
            }
            change(desk, &provider_id, &profile, None).map(|()| account)
        }))
    }
}

impl ListAccounts {
    /// Answers it.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<Page<AccountSummary>> {
        let (settings, names) = (records.settings()?, records.desk_row(&NAMES, &ONLY)?);
        let bad_cursor = || Error::bad_request("cursor is not a nextCursor of this list");
        let after = self.cursor.as_deref().map(|cursor| cursor.split_once('/').ok_or_else(bad_cursor)).transpose()?;
        let mut wanted = names.iter().filter(|(provider_id, profile)| {
            self.provider_id.as_ref().is_none_or(|only| only == provider_id)
                && after.is_none_or(|after| (provider_id.as_str(), profile.as_str()) > after)
        });
        let mut items = Vec::new();
        for (provider_id, profile) in wanted.by_ref().take(page_limit(self.limit)?) {
            let account = stored(&mut records, provider_id, profile)?;
            items.push(summary(
                &settings,
                provider_id,
                account.ok_or_else(|| Error::damaged("an account is missing"))?,
            ));
        }
        let last = items.last().filter(|_| wanted.next().is_some());
        Ok(Page { next_cursor: last.map(|last| format!("{}/{}", last.provider_id, last.profile)), items })
    }
}

pub(super) fn stored(records: &mut impl Records, provider_id: &str, profile: &str) -> Result<Option<Account>> {
    records.desk_row(&ACCOUNTS, &key(provider_id, profile)).map(Arc::unwrap_or_clone)
}

/// Stores or removes an account, and voids whatever is being collected with the one before.
fn change(desk: &mut Scope<'_, '_>, provider_id: &SmolStr, profile: &SmolStr, account: Option<Account>) -> Result<()> {
    let (mut names, name) =
        (Arc::unwrap_or_clone(desk.desk_row(&NAMES, &ONLY)?), (provider_id.clone(), profile.clone()));
    if account.is_some() {
        names.insert(name);
        check_size("the list of accounts", names.len(), MOST_ACCOUNTS, "entries")?;
        desk.put(&ACCOUNTS, &key(provider_id, profile), account);
    } else {
        names.remove(&name);
        desk.remove(&ACCOUNTS, &key(provider_id, profile));
    }
    desk.put(&NAMES, &ONLY, names);
    let sources: BTreeSet<_> = desk.settings()?.links().map(|link| link.connection.source()).collect();
    let mut its_own = sources.iter().filter(|source| is_of(source, provider_id, profile));
    its_own.try_for_each(|source| tell(desk, source, &SubscriptionEvent::AccountChanged))
}

fn summary(settings: &Settings, provider_id: &SmolStr, Account { profile, config, .. }: Account) -> AccountSummary {
    let users = settings.stand_ins().filter(|stand_in| {
        stand_in.connections.iter().any(|connection| is_of(&connection.source(), provider_id, &profile))
    });
    let stand_ins = users.map(|stand_in| stand_in.id.clone()).collect();
    AccountSummary { provider_id: provider_id.clone(), profile, config, stand_ins }
}

fn is_of(source: &Source, provider_id: &str, profile: &str) -> bool {
    source.provider_id == provider_id && source.profile.as_deref() == Some(profile)
}

/// No provider's id has a slash.
fn key(provider_id: &str, profile: &str) -> Term {
    Term::Text(format!("{provider_id}/{profile}").into())
}
