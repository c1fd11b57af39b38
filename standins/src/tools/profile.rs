//! `read_profile` and `propose_profile`: a conversation looks at the settings, and asks the owner to change them.
//!
//! A proposal cannot touch what runs a stand-in or what confines it, so confirming one grants nothing on the host.

use quittance_engine::{Error, Result, Scope, machines::SmolStr, read};

use super::{Actor, Change, Post, Query, Tool, actor::denied};
use crate::{
    Id, continuation,
    settings::{Connection, PRIMARY, Policy, Settings, StandIn},
};

crate::messages! {
    pub struct ReadProfile {}

    pub struct Profiles {
        stand_ins: Vec<Profile>,
    }

    pub struct Profile {
        role_id: SmolStr,
        name: String,
        enabled: bool,
        instructions: String,
        connections: Vec<Connection>,
    }

    pub struct ProposeProfile {
        /// The stand-in to change; you by default. An id that none has makes a new one.
        role_id: Option<SmolStr>,
        /// Its new name.
        name: Option<String>,
        /// Its new instructions, whole.
        instructions: Option<String>,
        /// Whether it takes events.
        enabled: Option<bool>,
        /// All of its connections, with those that it is to keep.
        connections: Option<Vec<Connection>>,
        /// Set this if your owner's present request cannot go on without the change. You are then woken once it is saved.
        #[serde(default)]
        continue_current_request: bool,
    }

    /// Nothing is saved yet.
    pub struct Proposed {
        proposal_id: Id,
        will_continue_current_request: bool,
    }
}

impl Tool for ReadProfile {
    const NAME: &'static str = "read_profile";
    const DESCRIPTION: &'static str = "Gives the settings that you may propose changes to.";
    type Output = Profiles;

    fn is_offered(actor: &Actor) -> bool {
        actor.is_conversation()
    }
}

impl Tool for ProposeProfile {
    const NAME: &'static str = "propose_profile";
    const DESCRIPTION: &'static str = "Asks your owner to confirm a change to one stand-in's settings, and returns at once. \
        Nothing is saved until they do. What you leave out stays as it is. It replaces your earlier proposal.";
    type Output = Proposed;

    fn is_offered(actor: &Actor) -> bool {
        actor.is_conversation()
    }
}

fn may_configure(actor: &Actor, role: &str) -> bool {
    actor.role == PRIMARY || actor.role == role
}

impl Query for ReadProfile {
    fn read(self, _: &read::Records<'_>, actor: &Actor) -> Result<Profiles> {
        let show = |StandIn { id, name, enabled, instructions, connections, .. }| Profile {
            role_id: id,
            name,
            enabled,
            instructions,
            connections: connections
                .iter()
                .map(|connection| Connection {
                    except: connection.except.clone(),
                    ..Connection::new(connection.source(), connection.policy)
                })
                .collect(),
        };
        let own = actor.settings.stand_ins().filter(|stand_in| may_configure(actor, &stand_in.id));
        Ok(Profiles { stand_ins: own.cloned().map(show).collect() })
    }
}

impl Change for ProposeProfile {
    fn apply(self, desk: &mut Scope<'_, '_>, actor: &Actor) -> Result<Proposed> {
        let role = self.role_id.unwrap_or_else(|| actor.role.clone());
        let (Post::Work(conversation, work), true) = (&actor.post, may_configure(actor, &role)) else {
            return Err(denied("only the primary may propose changes to another stand-in"));
        };
        let before = actor.settings.stand_in(&role).ok();
        let execution = actor.stand_in()?.execution.clone();
        let blank = StandIn { execution: execution.clone(), ..StandIn::new(role.clone(), execution.runtime) };
        let base = before.cloned().unwrap_or(blank);
        let mut after = StandIn {
            name: self.name.unwrap_or(base.name),
            instructions: self.instructions.unwrap_or(base.instructions),
            enabled: self.enabled.unwrap_or(base.enabled),
            connections: self.connections.unwrap_or(base.connections),
            ..base
        };
        after.fill_in_policies();
        let changes = changes(before, &after);
        if changes.is_empty() {
            return Err(Error::bad_request("the proposal changes nothing"));
        }

        let mut settings = Settings::clone(&actor.settings);
        if before.is_none() {
            settings.roles.push(after.clone());
        }
        settings.stand_ins_mut().filter(|stand_in| stand_in.id == role).for_each(|stand_in| *stand_in = after.clone());
        // A message that is queued behind this turn is a newer request than the one that it is about.
        let request = work.request_of(actor.turn).filter(|_| self.continue_current_request);
        let text = format!("For the stand-in {role:?}:\n- {}", changes.join("\n- "));
        let proposal = continuation::propose(desk, (actor.role.clone(), *conversation), request, (settings, text))?;
        Ok(Proposed {
            proposal_id: proposal.proposal_id,
            will_continue_current_request: proposal.will_continue_current_request,
        })
    }
}

/// The model's texts are quoted, so that none can pass for another line.
fn changes(before: Option<&StandIn>, after: &StandIn) -> Vec<String> {
    let differs = |same: fn(&StandIn, &StandIn) -> bool| before.is_none_or(|before| !same(before, after));
    let mut lines = Vec::new();
    lines.extend(before.is_none().then(|| "add it, running as the primary does".into()));
    lines.extend(differs(|a, b| a.name == b.name).then(|| format!("name it {:?}", after.name)));
    lines.extend(
        differs(|a, b| a.enabled == b.enabled).then(|| if after.enabled { "enable it" } else { "disable it" }.into()),
    );
    lines.extend(
        differs(|a, b| a.instructions == b.instructions).then(|| format!("instruct it: {:?}", after.instructions)),
    );
    for gone in before.iter().flat_map(|before| &before.connections).map(Connection::source) {
        lines.extend(after.connection(&gone).is_none().then(|| format!("disconnect {:?}", gone.to_string())));
    }
    for connection in &after.connections {
        let source = connection.source();
        if before
            .and_then(|before| before.connection(&source))
            .is_none_or(|earlier| (earlier.policy, &earlier.except) != (connection.policy, &connection.except))
        {
            let except =
                if connection.except.is_empty() { String::new() } else { format!(" except {:?}", connection.except) };
            lines.push(format!("connect {:?}{except}: {}", source.to_string(), in_words(connection.policy)));
        }
    }
    lines
}

fn in_words(Policy { automatic, ask_before_act, immediate, auto_reply }: Policy) -> String {
    let timing = match (automatic, immediate) {
        (false, _) => "events wait for you",
        (true, Some(true)) => "each event becomes work at once",
        (true, _) => "events are assessed in batches",
    };
    let acting = if ask_before_act { "it asks before acting" } else { "it acts without asking" };
    format!("{timing}, {acting}{}", if auto_reply { ", and it may reply to senders without asking" } else { "" })
}
