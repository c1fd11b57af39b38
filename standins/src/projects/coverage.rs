//! Which projects a stand-in covers, and since when. Each has a boundary of its own.

use std::collections::BTreeSet;

use quittance_engine::{
    Error, ErrorCode, Result, Timestamp,
    limits::{PAGE_ITEMS, check_id, check_size},
    machines::SmolStr,
};

use super::{PROJECT, source};
use crate::{
    provider::Source,
    settings::{Connection, Policy, Settings, StandIn},
};

crate::messages! {
    /// A stand-in that is connected to a project.
    pub struct Covering {
        /// Its id.
        pub role_id: SmolStr,
        /// What becomes of the project's assignments.
        pub policy: Policy,
        /// Only later assignments come to it by themselves. One that is not enabled has none.
        pub enabled_after: Option<Timestamp>,
    }

    /// Names a project to enable or disable stand-ins for.
    pub struct SwitchProject {
        /// The project.
        pub project_id: SmolStr,
        /// By default, enabling takes one that is connected or else the first, and disabling takes them all.
        pub role_id: Option<SmolStr>,
    }
}

impl Covering {
    pub(super) fn of(stand_in: &StandIn, project: &SmolStr) -> Option<Self> {
        let connection = stand_in.covering(&source(project.clone()))?;
        Some(Self {
            role_id: stand_in.id.clone(),
            policy: connection.policy,
            enabled_after: connection.boundary_of(project),
        })
    }
}

impl Connection {
    fn is_to_all_projects(&self) -> bool {
        self.provider_id == PROJECT && self.id == Source::WILDCARD
    }

    pub(super) fn boundary_of(&self, project: &str) -> Option<Timestamp> {
        self.enabled_after.map(|usual| self.project_boundaries.get(project).copied().unwrap_or(usual))
    }
}

impl StandIn {
    /// The connection that a source's events come by: its own, or for a project that to all projects.
    pub(crate) fn covering(&self, source: &Source) -> Option<&Connection> {
        let covers = |all: &&Connection| {
            source.provider_id == PROJECT && all.is_to_all_projects() && !all.except.contains(&source.id)
        };
        self.connection(source).or_else(|| self.connections.iter().find(covers))
    }
}

pub fn check_connection(connection: &Connection) -> Result<()> {
    if connection.provider_id == PROJECT {
        check_id("id", &connection.id)?;
        if connection.source() != source(connection.id.clone()) {
            return Err(Error::bad_request(format!(
                "kind must be {PROJECT:?} for the provider {PROJECT}, with no profile"
            )));
        }
    }
    if !connection.except.is_empty() && !connection.is_to_all_projects() {
        return Err(Error::bad_request("except is only for the connection to all projects, whose id is \"*\""));
    }
    check_size("except", connection.except.len(), PAGE_ITEMS, "projects")?;
    connection.except.iter().try_for_each(|id| check_id("except", id))
}

/// A project that was covered all along keeps its boundary, whichever connection covers it. Any other begins `now`.
pub fn keep_boundaries(stand_in: &mut StandIn, earlier: Option<&StandIn>, now: Timestamp) {
    let boundary = |id: &SmolStr| earlier.and_then(|earlier| Covering::of(earlier, id)?.enabled_after).unwrap_or(now);
    let were_to_projects =
        earlier.iter().flat_map(|earlier| &earlier.connections).filter(|it| it.provider_id == PROJECT);
    let named = were_to_projects.flat_map(|it| it.except.iter().chain(it.project_boundaries.keys()).chain([&it.id]));
    let named: BTreeSet<_> = named.filter(|id| *id != Source::WILDCARD).collect();
    for connection in &mut stand_in.connections {
        connection.project_boundaries.clear();
        let Some(usual) = connection.enabled_after.filter(|_| connection.provider_id == PROJECT) else { continue };
        if connection.is_to_all_projects() {
            let own = named.iter().filter(|id| !connection.except.contains(id)).map(|&id| (id.clone(), boundary(id)));
            connection.project_boundaries = own.filter(|(_, at)| *at != usual).collect();
        } else {
            connection.enabled_after = Some(boundary(&connection.id));
        }
    }
}

impl SwitchProject {
    /// Enables one stand-in, and connects it to the project. Its other connections then take events too.
    pub fn enable(&self, settings: &mut Settings) -> Result<()> {
        let source = source(self.project_id.clone());
        let set_up = || settings.stand_ins().filter(|it| **it != Settings::default().primary);
        let chosen = match &self.role_id {
            Some(role) => Some(settings.stand_in(role)?),
            None => set_up().find(|it| it.covering(&source).is_some()).or_else(|| set_up().next()),
        };
        let missing = || Error::new(ErrorCode::SetupRequired, "there is no stand-in yet; set one up first");
        let role = chosen.ok_or_else(missing)?.id.clone();
        for stand_in in settings.stand_ins_mut().filter(|it| it.id == role) {
            stand_in.enabled = true;
            stand_in.connections.iter_mut().for_each(|it| it.except.retain(|id| *id != self.project_id));
            if stand_in.covering(&source).is_none() {
                stand_in.connections.push(Connection::new(source.clone(), Policy::default()));
            }
        }
        Ok(())
    }

    /// Disconnects stand-ins from the project, and changes nothing else of them.
    pub fn disable(&self, settings: &mut Settings) -> Result<()> {
        let source = source(self.project_id.clone());
        self.role_id.iter().try_for_each(|role| settings.stand_in(role).map(drop))?;
        for stand_in in settings.stand_ins_mut().filter(|it| self.role_id.as_ref().is_none_or(|role| *role == it.id)) {
            stand_in.connections.retain(|connection| !connection.is_to(&source));
            let still_covering = stand_in
                .connections
                .iter_mut()
                .filter(|it| it.is_to_all_projects() && !it.except.contains(&self.project_id));
            still_covering.for_each(|all| all.except.push(self.project_id.clone()));
        }
        Ok(())
    }
}
