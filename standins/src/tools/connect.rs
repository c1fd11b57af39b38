//! `connect_source`: finding out what could be connected. It takes no secret, and connects nothing.

use quittance_engine::{
    AttemptId, Engine, Json, Result,
    limits::PAGE_ITEMS,
    machines::{Machine, SmolStr},
};

use super::{Actor, Call, NOTICE, Tool};
use crate::{
    Desk,
    api::read,
    connections::{self, Access, CatalogEntry, ListAccounts, ListCatalog, Providers},
    provider::{
        DependencyState, Problem, Provider, ProviderError, ProviderResult, Resource, ResourcePage, ResourceQuery,
    },
};

crate::messages! {
    pub struct ConnectSource {
        /// The provider to look into. Without it you get the providers and your owner's accounts.
        provider_id: Option<SmolStr>,
        /// The account. It is needed only if there are several.
        profile: Option<SmolStr>,
        /// The kind of source. The default is the provider's first.
        kind: Option<SmolStr>,
        /// Words to search for. If you are given a querySchema, the text of a JSON object that meets it.
        #[serde(default)]
        query: String,
        /// The nextCursor of the page before.
        cursor: Option<String>,
    }

    #[derive(Default)]
    pub struct Discovery {
        status: Readiness,
        next_step: String,
        providers: Vec<Choice>,
        #[serde(skip_serializing_if = "Option::is_none")]
        profile: Option<SmolStr>,
        #[serde(skip_serializing_if = "Option::is_none")]
        query_schema: Option<Json>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        missing_fields: Vec<String>,
        notice: SmolStr,
        untrusted: Findings,
        next_cursor: Option<String>,
    }

    pub struct Choice {
        provider_id: SmolStr,
        name: String,
        kinds: Vec<SmolStr>,
        needs_account: bool,
        profiles: Vec<SmolStr>,
    }

    #[derive(Default)]
    pub struct Findings {
        resources: Vec<Resource>,
        #[serde(skip_serializing_if = "Option::is_none")]
        problem: Option<String>,
    }
}

crate::words! {
    #[derive(Default)]
    pub enum Readiness {
        #[default]
        Ready,
        SetupRequired,
        AuthRequired,
        Error,
    }
}

impl Tool for ConnectSource {
    const NAME: &'static str = "connect_source";
    const DESCRIPTION: &'static str = "Finds sources that could be connected, or says what your owner has to set up first. \
        It connects nothing: use propose_profile for that. Never ask for a password or a token.";
    type Output = Discovery;

    fn is_offered(actor: &Actor) -> bool {
        actor.is_conversation()
    }
}

impl Call for ConnectSource {
    async fn call(self, engine: &Engine, _: AttemptId, _: Actor) -> Result<Discovery> {
        let all = ListCatalog { provider_id: self.provider_id.clone(), cursor: None, limit: Some(PAGE_ITEMS) };
        let catalog = connections::catalog(engine, all).await?.items;
        let accounts =
            connections::accounts(engine, ListAccounts { limit: Some(PAGE_ITEMS), ..ListAccounts::default() })
                .await?
                .items;
        let choice = |entry: &CatalogEntry| Choice {
            provider_id: entry.id.clone(),
            name: entry.display_name.clone(),
            kinds: entry.resource_kinds.clone(),
            needs_account: entry.needs_account,
            profiles: accounts
                .iter()
                .filter(|account| account.provider_id == entry.id)
                .map(|account| account.profile.clone())
                .collect(),
        };
        let mut found = Discovery {
            providers: catalog.iter().map(choice).collect(),
            notice: NOTICE.into(),
            ..Discovery::default()
        };
        let Some(id) = self.provider_id.clone() else {
            return Ok(Discovery { next_step: "Call this again with a providerId.".into(), ..found });
        };
        let connect = format!("`quittance connect {id}` in their own terminal");
        (found.status, found.next_step) = match self.search(engine, &id, catalog.first(), &mut found).await? {
            Ok(ResourcePage { items, next_cursor }) => {
                (found.untrusted.resources, found.next_cursor) = (items, next_cursor);
                (
                    Readiness::Ready,
                    "Nothing is connected or read yet. Propose a connection with propose_profile.".into(),
                )
            }
            Err(ProviderError { code, message, .. }) => {
                found.untrusted.problem = Some(message);
                match code {
                    Problem::AuthRequired => {
                        (Readiness::AuthRequired, format!("Your owner has to sign in again, with {connect}."))
                    }
                    _ if !found.missing_fields.is_empty() => {
                        (Readiness::SetupRequired, "Ask your owner for the missingFields.".into())
                    }
                    Problem::SetupRequired => {
                        (Readiness::SetupRequired, format!("Your owner has to set this up, with {connect}."))
                    }
                    _ => (
                        Readiness::Error,
                        "Tell your owner what went wrong. It does not show that a login is missing.".into(),
                    ),
                }
            }
        };
        Ok(found)
    }
}

impl ConnectSource {
    /// Notes in `found` what it learns on the way. The outer error is the engine's.
    async fn search(
        self,
        engine: &Engine,
        id: &SmolStr,
        entry: Option<&CatalogEntry>,
        found: &mut Discovery,
    ) -> Result<ProviderResult<ResourcePage>> {
        let setup = |why: String| Ok(Err(ProviderError::new(Problem::SetupRequired, why)));
        let providers = Providers::of(engine.provided());
        let (provider, entry) = match (providers.get(id), entry) {
            (Ok(provider), Some(entry)) => (provider, entry),
            // Its sources have any name that the owner likes.
            (Err(ProviderError { code: Problem::Unsupported, .. }), _) | (Ok(_), None) => {
                return Ok(Ok(ResourcePage { items: Vec::new(), next_cursor: None }));
            }
            (Err(error), _) => return Ok(Err(error)),
        };
        if let Some(lacking) = entry.dependencies.iter().find(|dependency| dependency.state != DependencyState::Ready) {
            return setup(format!(
                "it needs {}: {}",
                lacking.id,
                lacking.detail.as_deref().unwrap_or("that cannot be used")
            ));
        }
        let profiles = found.providers.first().map_or(&[][..], |choice| &choice.profiles);
        found.profile = match (self.profile, profiles) {
            (Some(profile), known) if known.contains(&profile) || !entry.needs_account => Some(profile),
            (None, [only]) => Some(only.clone()),
            (None, _) if !entry.needs_account => None,
            (None, [_, _, ..]) => {
                found.missing_fields = vec!["profile".into()];
                return setup("there are several accounts".into());
            }
            _ => return setup("there is no such account".into()),
        };
        // Without an account of the owner's, it would show what this host's own login can see.
        let has_host_grant = read(engine, |records| records.has_host_grant::<Desk>(records.find::<Desk>(Desk::KIND)?));
        if !entry.needs_account && providers.check_may_set_up(id, has_host_grant.await?).is_err() {
            return setup("it uses this host's own login, and the settings were saved without the host grant".into());
        }
        let kind = self.kind.or_else(|| entry.resource_kinds.first().cloned()).unwrap_or_default();
        let query = ResourceQuery { kind, query: self.query, cursor: self.cursor };
        found.query_schema.clone_from(&provider.declared().resource_query_schema);
        found.missing_fields = provider.missing_fields(&query);
        let Access { provider, account } = connections::access_to(engine, id, found.profile.as_deref()).await?;
        Ok(provider.list_resources(&account, &query).await)
    }
}
