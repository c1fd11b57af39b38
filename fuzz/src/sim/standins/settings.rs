//! An owner who changes their settings, and what each change should begin and end.

use std::time::Duration;

use quittance_engine::{Error, Json, Payload, Result, Timestamp, machines::SmolStr};
use quittance_standins::{
    intake::channel,
    provider::Source,
    settings::{Connection, PRIMARY, Policy, RouterChoice, Settings, StandIn},
};

use super::{Past, Record, Request, Spell};
use crate::sim::world::Style;

pub(in crate::sim) const WINDOW: Duration = Duration::from_secs(1);
pub(super) const ROLES: [&str; 2] = [PRIMARY, "clerk"];
pub(super) const CHANNELS: [&str; 2] = ["mail", "chat"];

/// In a stand-in's input, it has the runners refuse all but its conversation.
const FUSSY: &str = "fussy";

pub(in crate::sim) fn check_input(payload: &Payload) -> Result<()> {
    let input = payload.input.as_str();
    let is_refused = input.contains(FUSSY) && !input.contains(r#""purpose":"conversation""#);
    if is_refused { Err(Error::bad_request("this runner only converses")) } else { Ok(()) }
}

pub(in crate::sim) fn without_cutoffs(mut settings: Settings) -> Settings {
    let stand_ins = [&mut settings.primary].into_iter().chain(&mut settings.roles);
    for connection in stand_ins.flat_map(|stand_in| &mut stand_in.connections) {
        *connection = Connection::new(connection.source(), connection.policy);
    }
    settings
}

/// The primary has both channels assessed, and its role takes the second directly.
fn ordinary(role: &str, style: u8) -> StandIn {
    let channels = if role == PRIMARY { &CHANNELS[..] } else { &CHANNELS[1..] };
    let connections = channels.iter().map(|id| connection(id, role != PRIMARY)).collect();
    StandIn { connections, ..StandIn::new(role, Style::ALL[usize::from(style % 4)].runtime()) }
}

pub(super) fn connection(id: &str, is_immediate: bool) -> Connection {
    Connection::new(channel(id), Policy { immediate: Some(is_immediate), ..Policy::default() })
}

impl Past {
    /// Most changes lead back to the ordinary, so that events keep coming.
    pub(super) fn edit(&self, what: u8, how: u8) -> Request {
        let (mut settings, is_odd) = (self.settings.clone(), how >> 4 < 7);
        let (role, id) = (ROLES[usize::from(what >> 4) % ROLES.len()], CHANNELS[usize::from(what >> 7)]);
        let stand_in = if role == PRIMARY { Some(&mut settings.primary) } else { settings.roles.first_mut() };
        match (stand_in.filter(|_| self.settings.version > 0), what % 16) {
            (None, _) | (_, 0 | 1) => {
                (settings.primary, settings.roles) = (ordinary(PRIMARY, how), vec![ordinary(ROLES[1], how >> 2)]);
            }
            (Some(stand_in), 2 | 3) => match stand_in.connections.iter().position(|it| it.id == id) {
                Some(place) => drop(stand_in.connections.remove(place)),
                None => stand_in.connections.push(connection(id, is_odd)),
            },
            (Some(stand_in), 4) => stand_in.enabled = !is_odd,
            (Some(stand_in), 5) => stand_in.connections.iter_mut().for_each(|it| it.policy.immediate = Some(is_odd)),
            (Some(stand_in), 6 | 7) => stand_in.connections.iter_mut().for_each(|it| it.policy.automatic = !is_odd),
            (Some(stand_in), 8) => stand_in.execution = ordinary(role, how).execution,
            (Some(stand_in), 9..=11) => {
                stand_in.execution.input = Json::encode(&serde_json::json!({ FUSSY: true })).ok().filter(|_| is_odd);
            }
            (_, 12 | 13) => settings.router = if is_odd { RouterChoice::Outside } else { RouterChoice::BuiltIn },
            (_, 14) => settings.roles.clear(),
            _ => {}
        }
        Request::Save(Box::new(settings))
    }

    /// The same settings with inputs that every runner takes, unless they have those.
    pub(super) fn mended(&self) -> Option<Request> {
        let mut settings = self.settings.clone();
        [&mut settings.primary].into_iter().chain(&mut settings.roles).for_each(|it| it.execution.input = None);
        (settings != self.settings).then(|| Request::Save(Box::new(settings)))
    }

    pub(super) fn take_in_settings(&mut self, settings: Settings, now: Timestamp) {
        let settings = without_cutoffs(settings);
        if settings != self.settings {
            let running = self.batches.values_mut().filter(|batch| super::is_open(&batch.state));
            running.for_each(|batch| batch.is_stale = true);
        }
        let (version, earlier) = (settings.version + 1, std::mem::take(&mut self.spells));
        for stand_in in settings.stand_ins().filter(|stand_in| stand_in.enabled) {
            for link in stand_in.connections.iter().map(|connection| (stand_in.id.clone(), connection.source())) {
                let spell = earlier.get(&link).copied().unwrap_or(Spell { version, since: now });
                self.spells.insert(link, spell);
            }
        }
        self.settings = Settings { version, ..settings };
    }

    pub fn connection(&self, (role, source): &(SmolStr, Source)) -> Option<&Connection> {
        self.settings.stand_in(role).ok()?.connection(source)
    }

    /// The policy of an event's connection, unless that has ended.
    pub fn policy_of(&self, record: &Record) -> Option<Policy> {
        let is_live = self.spells.get(&record.link).copied() == record.spell;
        self.connection(&record.link).filter(|_| is_live).map(|connection| connection.policy)
    }

    pub fn is_fussy(&self, role: &str) -> bool {
        self.settings.stand_in(role).is_ok_and(|stand_in| stand_in.execution.input.is_some())
    }
}
