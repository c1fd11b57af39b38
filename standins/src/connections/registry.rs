//! The providers that a host has. They are fixed when its engine starts.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use quittance_engine::{Error, ErrorCode, Result, machines::SmolStr};

use crate::{
    StandIns,
    arrangements::calendar::CALENDAR,
    intake::{CHANNEL, PUSH},
    projects::PROJECT,
    provider::{Checked, Problem, Provider, ProviderError, ProviderResult},
};

/// The sources that the host feeds itself, so that nothing is collected: an id, a name, and the one kind.
pub(super) const BUILT_IN: &[(&str, &str, &str)] =
    &[(PUSH, "Pushed events", CHANNEL), (CALENDAR, "Calendar", CALENDAR), (PROJECT, "Projects", PROJECT)];

/// Clones are cheap.
#[derive(Clone, Default)]
pub struct Providers(Arc<Registry>);

#[derive(Clone, Default)]
struct Registry {
    /// Each provider, or why it is disabled.
    entries: BTreeMap<SmolStr, std::result::Result<Arc<Checked>, String>>,
    for_every_user: BTreeSet<SmolStr>,
    mistake: Option<Error>,
}

impl StandIns {
    /// Adds a provider. If its manifest cannot be used, or another has its id, the engine does not start.
    #[must_use]
    pub fn provider(self, provider: impl Provider) -> Self {
        self.shared_provider(Arc::new(provider))
    }

    /// Like [`Self::provider`], for one that is shared or whose type is not known.
    #[must_use]
    pub fn shared_provider(mut self, provider: Arc<dyn Provider>) -> Self {
        let registry = Arc::make_mut(&mut self.providers.0);
        let added = Checked::new(provider)
            .and_then(|checked| registry.add(checked.declared().id.clone(), Ok(Arc::new(checked))));
        registry.mistake = registry.mistake.take().or(added.err());
        self
    }

    /// Names a provider that cannot be used now, and says why. Its sources keep their places until it is back.
    #[must_use]
    pub fn disabled_provider(mut self, id: impl Into<SmolStr>, reason: impl Into<String>) -> Self {
        let registry = Arc::make_mut(&mut self.providers.0);
        let added = registry.add(id.into(), Err(reason.into()));
        registry.mistake = registry.mistake.take().or(added.err());
        self
    }

    /// Lets users without the host grant set up this provider. They can then make this host connect to an address of
    /// their choice, or use whatever login the provider has here.
    #[must_use]
    pub fn for_every_user(mut self, provider_id: impl Into<SmolStr>) -> Self {
        Arc::make_mut(&mut self.providers.0).for_every_user.insert(provider_id.into());
        self
    }
}

impl Registry {
    fn add(&mut self, id: SmolStr, entry: std::result::Result<Arc<Checked>, String>) -> Result<()> {
        if is_built_in(&id) || self.entries.insert(id.clone(), entry).is_some() {
            return Err(Error::new(ErrorCode::Conflict, format!("two providers have the id {id:?}")));
        }
        Ok(())
    }
}

impl Providers {
    pub fn of(stand_ins: Option<&StandIns>) -> Self {
        stand_ins.map(|stand_ins| stand_ins.providers.clone()).unwrap_or_default()
    }

    /// The first mistake that was made in adding them.
    pub fn check(&self) -> Result<()> {
        self.0.mistake.clone().map_or(Ok(()), Err)?;
        match self.0.for_every_user.iter().find(|id| !self.0.entries.contains_key(*id)) {
            Some(id) => {
                Err(Error::bad_request(format!("{id:?} is to be for every user, and there is no such provider")))
            }
            None => Ok(()),
        }
    }

    /// A provider that is enabled. An unknown one is `bad_request`, and a disabled one `setup_required`.
    pub fn get(&self, id: &str) -> ProviderResult<&Arc<Checked>> {
        let (code, message) = match self.0.entries.get(id) {
            Some(Ok(provider)) => return Ok(provider),
            Some(Err(reason)) => (Problem::SetupRequired, format!("the provider {id} is disabled: {reason}")),
            None if is_built_in(id) => {
                (Problem::Unsupported, format!("{id} is built in, and has no accounts, resources, reads or actions"))
            }
            None => {
                let built_in = BUILT_IN.iter().map(|(id, ..)| *id);
                let known: Vec<_> = built_in.chain(self.ids().map(SmolStr::as_str)).collect();
                (
                    Problem::BadRequest,
                    format!("providerId \"{id:.256}\" is unknown; this host has: {}", known.join(", ")),
                )
            }
        };
        Err(ProviderError::new(code, message))
    }

    /// Those of the disabled ones too.
    pub fn ids(&self) -> impl Iterator<Item = &SmolStr> {
        self.0.entries.keys()
    }

    /// Refuses someone who may not choose what this host does through a provider.
    pub fn check_may_set_up(&self, id: &str, has_host_grant: bool) -> Result<()> {
        if has_host_grant || self.0.for_every_user.contains(id) {
            return Ok(());
        }
        let message =
            format!("{id} works with this host's network and programs, so setting it up needs the host grant");
        Err(Error::new(ErrorCode::PermissionDenied, message))
    }
}

pub(super) fn is_built_in(provider_id: &str) -> bool {
    BUILT_IN.iter().any(|(id, ..)| *id == provider_id)
}

impl fmt::Debug for Providers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.ids()).finish()
    }
}

/// None of these is `unavailable`, which would say that the request itself is undecided.
impl From<ProviderError> for Error {
    fn from(error: ProviderError) -> Self {
        let code = match error.code {
            Problem::AuthRequired => ErrorCode::AuthRequired,
            Problem::SetupRequired | Problem::Certificate => ErrorCode::SetupRequired,
            Problem::BadRequest | Problem::Unsupported => ErrorCode::BadRequest,
            Problem::Denied => ErrorCode::PermissionDenied,
            Problem::NotFound => ErrorCode::NotFound,
            Problem::BadData | Problem::CheckpointLost | Problem::Unavailable => ErrorCode::ProviderFailed,
        };
        Self::new(code, error.message)
    }
}
