//! `quittance connect`

mod accounts;
mod overview;
mod sources;

use quittance::{
    ErrorCode,
    machines::SmolStr,
    read::Page,
    rpc::methods::{self, Method},
    standins::connections::{AccountSummary, CatalogEntry, ListAccounts, ListCatalog},
};

use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::{ServeLock, Session},
    terminal::notice,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the accounts, and how each source stands. This is the default
    List,
    /// List the providers, or show what one needs
    Providers {
        /// Which one
        provider: Option<SmolStr>,
    },
    /// Check a login and store it. The secret comes from a hidden prompt, standard input or a file
    Add(accounts::Add),
    /// Remove an account and its secret
    Remove(accounts::Remove),
    /// List what an account could be connected to
    Find(sources::Find),
    /// Connect a source to a stand-in. Only what happens from now on is collected
    Source(sources::Connect),
    /// Disconnect a source
    Disconnect(sources::Disconnect),
    /// Collect a paused source again, from where it had got to
    Retry(sources::Retry),
}

/// Names an account.
#[derive(clap::Args)]
struct Login {
    /// The provider, such as email or github
    provider: SmolStr,
    /// Your name for the account [default: your only one with that provider, or else "default"]
    #[arg(long, value_name = "NAME")]
    profile: Option<SmolStr>,
}

pub async fn connect(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    match args.action.unwrap_or(Action::List) {
        Action::List => overview::list(session, common).await,
        Action::Providers { provider } => overview::providers(session, provider, common).await,
        Action::Add(args) => accounts::add(session, args, common).await,
        Action::Remove(args) => accounts::remove(session, args, common).await,
        Action::Find(args) => sources::find(session, args, common).await,
        Action::Source(args) => sources::connect(session, args, common).await,
        Action::Disconnect(args) => sources::disconnect(session, args, common).await,
        Action::Retry(args) => sources::retry(session, args, common).await,
    }
}

impl Login {
    /// The profile that was given, or else that of the only account.
    async fn profile(&self, session: &mut Session) -> Result<Option<SmolStr>> {
        if self.profile.is_some() {
            return Ok(self.profile.clone());
        }
        let profiles: Vec<_> =
            accounts(session, Some(&self.provider)).await?.into_iter().map(|it| it.profile).collect();
        if profiles.len() > 1 {
            return Err(Failure::new(format!("pass --profile with one of your accounts: {}", profiles.join(", "))));
        }
        Ok(profiles.into_iter().next())
    }
}

async fn accounts(session: &mut Session, provider_id: Option<&SmolStr>) -> Result<Vec<AccountSummary>> {
    let request = |cursor| ListAccounts { provider_id: provider_id.cloned(), cursor, limit: None };
    every::<methods::ListAccounts, _>(session, request).await
}

async fn provider(session: &mut Session, id: &SmolStr) -> Result<CatalogEntry> {
    let request = ListCatalog { provider_id: Some(id.clone()), ..ListCatalog::default() };
    session.call::<methods::ListProviders>(&request).await?.items.pop().ok_or_else(|| {
        let message = format!("there is no provider {id:?}; `connect providers` lists them");
        Failure { code: Some(ErrorCode::NotFound), ..Failure::new(message) }
    })
}

/// The items of every page.
async fn every<M, T>(session: &mut Session, request: impl Fn(Option<String>) -> M::Params) -> Result<Vec<T>>
where
    M: Method<Output = Page<T>>,
{
    let (mut items, mut cursor) = (Vec::new(), None);
    loop {
        let page = session.call::<M>(&request(cursor)).await?;
        items.extend(page.items);
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(items);
        }
    }
}

/// A subcommand that hosts the folder for a moment collects nothing.
fn warn_if_unserved(common: &Common) -> Result<()> {
    if !ServeLock::is_taken(&common.data_folder()?) {
        let serve = common.suggest_for("serve", None);
        notice(&format!("no server is up, and sources are collected only while one is. Start one with:\n  {serve}"));
    }
    Ok(())
}
