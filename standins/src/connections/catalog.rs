//! What can be connected.

use futures_util::future::join_all;
use quittance_engine::{
    Engine, Result,
    machines::SmolStr,
    read::{Page, page_limit},
};

use super::{Access, Providers, access::needs_account, access_to, registry::BUILT_IN};
use crate::provider::{DependencyStatus, Manifest, Provider, ResourcePage, ResourceQuery};

crate::messages! {
    /// Asks for a page of the providers.
    #[derive(Default)]
    pub struct ListCatalog {
        /// Only this one.
        pub provider_id: Option<SmolStr>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items.
        pub limit: Option<usize>,
    }

    /// One provider.
    #[derive(Default)]
    pub struct CatalogEntry {
        /// The `providerId` of its connections.
        pub id: SmolStr,
        /// A name for people.
        pub display_name: String,
        /// The kinds of thing that can be connected.
        pub resource_kinds: Vec<SmolStr>,
        /// The types that its events may have.
        pub event_types: Vec<SmolStr>,
        /// Whether its connections name an account.
        pub needs_account: bool,
        /// How the programs that it needs stand.
        pub dependencies: Vec<DependencyStatus>,
        /// Why it cannot be used now.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub disabled: Option<String>,
        /// All that it says of itself. A built-in or disabled one has none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub manifest: Option<Manifest>,
    }

    /// Asks what an account could be connected to.
    pub struct ListResources {
        /// The provider.
        pub provider_id: SmolStr,
        /// The account, if the provider needs one.
        pub profile: Option<SmolStr>,
        /// One of the provider's resource kinds.
        pub kind: SmolStr,
        /// Words to search for. With a `resourceQuerySchema`, the text of a JSON object.
        #[serde(default)]
        pub query: String,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
    }
}

/// A page of this host's providers, by id. It looks how their dependencies stand now.
pub async fn catalog(engine: &Engine, request: ListCatalog) -> Result<Page<CatalogEntry>> {
    engine.read(|_, _| Ok(())).await?;
    let (providers, limit) = (Providers::of(engine.provided()), page_limit(request.limit)?);
    let mut ids: Vec<_> = BUILT_IN.iter().map(|(id, ..)| *id).chain(providers.ids().map(SmolStr::as_str)).collect();
    ids.retain(|id| {
        request.provider_id.as_ref().is_none_or(|only| only == id) && Some(*id) > request.cursor.as_deref()
    });
    ids.sort_unstable();
    let items = join_all(ids.iter().take(limit).map(|id| entry(&providers, id))).await;
    Ok(Page { next_cursor: items.last().filter(|_| ids.len() > limit).map(|last| last.id.to_string()), items })
}

async fn entry(providers: &Providers, id: &str) -> CatalogEntry {
    let blank = CatalogEntry { id: id.into(), display_name: id.into(), ..CatalogEntry::default() };
    if let Some(&(_, name, kind)) = BUILT_IN.iter().find(|(known, ..)| *known == id) {
        return CatalogEntry { display_name: name.into(), resource_kinds: vec![kind.into()], ..blank };
    }
    let provider = match providers.get(id) {
        Ok(provider) => provider,
        Err(error) => return CatalogEntry { disabled: Some(error.message), ..blank },
    };
    let manifest = provider.declared();
    CatalogEntry {
        display_name: manifest.display_name.clone(),
        resource_kinds: manifest.resource_kinds.clone(),
        event_types: manifest.event_types.clone(),
        needs_account: needs_account(provider),
        dependencies: provider.dependencies().await,
        manifest: Some(manifest.clone()),
        ..blank
    }
}

/// A page of what an account could be connected to.
pub async fn resources(engine: &Engine, request: ListResources) -> Result<ResourcePage> {
    let ListResources { provider_id, profile, kind, query, cursor } = request;
    engine.check_may_change()?;
    let providers = Providers::of(engine.provided());
    if !needs_account(providers.get(&provider_id)?) {
        providers.check_may_set_up(&provider_id, engine.caller().has_host_grant())?;
    }
    let Access { provider, account } = access_to(engine, &provider_id, profile.as_deref()).await?;
    Ok(provider.list_resources(&account, &ResourceQuery { kind, query, cursor }).await?)
}
