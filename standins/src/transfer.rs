//! Moving a stand-in to another Quittance: export it here, import it there, and pause it here with that one's receipt.
//!
//! Only what it knows travels. Its conversations, connections, grants, folders and programs stay.

use std::collections::{BTreeMap, BTreeSet};

use quittance_engine::{
    Error, ErrorCode, Result, RuntimeName, Scope, Shelf,
    decide::Transact,
    limits::{RESULT_BYTES, check_id, check_size},
    machines::{SmolStr, Term},
    read,
};
use serde::{Deserialize, Serialize};

use crate::{
    Desk,
    memory::{self, MemoryScope},
    prompt,
    records::{Records, encoded},
    settings::{self, Execution, PRIMARY, Settings, StandIn},
};

/// What has been made of each bundle's origin.
const IMPORTS: Shelf<Arrival> = Shelf::new("imports");

const FORMAT: u32 = 1;
/// Leaves room in a role's id for a number.
const ID_BYTES: usize = 56;

/// Field names are part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
struct Arrival {
    role: SmolStr,
    profile: SmolStr,
    /// The hashes of the memories that have come, so that one which was since changed or forgotten does not come back.
    memories: BTreeSet<SmolStr>,
}

#[derive(Serialize, Deserialize)]
struct ModelInput {
    model: Option<String>,
}

crate::messages! {
    /// Names a stand-in.
    pub struct RoleRef {
        /// Its id.
        pub role_id: SmolStr,
    }

    /// A stand-in, ready to travel.
    pub struct RoleBundle {
        /// The version of this form.
        pub format: u32,
        /// Tells this stand-in from those of any other user or store.
        pub origin: SmolStr,
        /// Its id where it came from.
        pub role_id: SmolStr,
        /// A name for people.
        pub name: String,
        /// What it is to do.
        pub instructions: String,
        /// What ran it.
        pub runtime: RuntimeName,
        /// The `model` of its input.
        pub model: Option<String>,
        /// Its tags.
        pub tags: Vec<SmolStr>,
        /// Its own memories and its owner's, oldest first.
        pub memories: Vec<String>,
    }

    /// A stand-in to take in, as a role that is not enabled.
    pub struct ImportRole {
        /// What the export gave.
        pub bundle: RoleBundle,
        /// What is to run it here, in place of the bundle's runtime and model.
        pub execution: Option<Execution>,
    }

    /// A stand-in has arrived.
    pub struct Imported {
        /// Its id here.
        pub role_id: SmolStr,
        /// How many memories this request added.
        pub memories_added: usize,
        /// Shows its source that it has arrived whole.
        pub receipt: SmolStr,
    }

    /// Pauses a stand-in that has arrived elsewhere.
    pub struct PauseExported {
        /// Its id here.
        pub role_id: SmolStr,
        /// What the import gave.
        pub receipt: SmolStr,
    }
}

fn digest(value: &impl Serialize) -> Result<SmolStr> {
    Ok(blake3::hash(encoded(value)?.as_str().as_bytes()).to_hex()[..32].into())
}

impl RoleRef {
    /// The stand-in as a bundle. It changes nothing.
    pub fn export(&self, mut records: &read::Records<'_>) -> Result<RoleBundle> {
        let settings = records.settings()?;
        let stand_in = settings.stand_in(&self.role_id)?;
        let scopes = memory::of_stand_in(stand_in);
        let memories = memory::all(records, |memory| scopes.contains(&memory.scope))?;
        let StandIn { id, name, instructions, execution, tags, .. } = stand_in.clone();
        let bundle = RoleBundle {
            format: FORMAT,
            origin: digest(&(records.life(), records.owner_id(), &id))?,
            role_id: id,
            name,
            instructions,
            model: execution.input.and_then(|input| input.decode::<ModelInput>().ok()?.model),
            runtime: execution.runtime,
            tags,
            memories: memories.into_iter().rev().map(|memory| memory.text).collect(),
        };
        bundle.check().map(|_| bundle)
    }
}

impl RoleBundle {
    /// Gives its size.
    fn check(&self) -> Result<usize> {
        if self.format != FORMAT {
            return Err(Error::bad_request(format!(
                "bundle.format is {}, and this Quittance reads {FORMAT}; use a newer one",
                self.format
            )));
        }
        check_id("bundle.origin", &self.origin)?;
        check_id("bundle.roleId", &self.role_id)?;
        let bytes = self.memories.iter().map(String::len).sum();
        check_size("bundle.memories", bytes, RESULT_BYTES, "bytes").map(|()| bytes)
    }

    fn profile(&self) -> Result<SmolStr> {
        digest(&(&self.name, &self.instructions, &self.runtime, &self.model, &self.tags))
    }

    /// The first id like its own that no stand-in has, or has had a conversation under.
    fn free_id(&self, desk: &mut Scope<'_, '_>, settings: &Settings) -> Result<SmolStr> {
        let stem = prompt::beginning(if self.role_id == PRIMARY { "moved" } else { &self.role_id }, ID_BYTES);
        for number in 1.. {
            let id = SmolStr::from(if number == 1 { stem.into() } else { format!("{stem}-{number}") });
            let is_remembered = memory::has_any(desk, &MemoryScope::Role { role_id: id.clone() })?;
            if settings.stand_in(&id).is_err() && !is_remembered && desk.named::<crate::work::Work>(&id)?.is_none() {
                return Ok(id);
            }
        }
        Err(Error::damaged("every id is taken"))
    }
}

impl ImportRole {
    /// The request as the core takes it. Like any save, it gives the stand-ins its caller's authority.
    pub fn transaction(self) -> Result<Transact<Imported>> {
        let (bytes, receipt) = (self.bundle.check()?, digest(&self.bundle)?);
        Ok(Transact::redefining::<Desk>(move |desk| self.import(desk, receipt)).weighing(bytes))
    }

    fn import(self, desk: &mut Scope<'_, '_>, receipt: SmolStr) -> Result<Imported> {
        let (key, profile, settings) =
            (Term::Text(self.bundle.origin.clone()), self.bundle.profile()?, desk.settings()?);
        // A profile that has changed at its source arrives as another role, since nothing here is overwritten.
        let earlier = desk
            .lookup()
            .row(&IMPORTS, &key)?
            .filter(|it| it.profile == profile && settings.stand_in(&it.role).is_ok());
        let mut arrival = match earlier {
            Some(earlier) => Arrival::clone(&earlier),
            None => Arrival { role: self.add_role(desk, &settings)?, profile, memories: BTreeSet::new() },
        };
        let known = arrival.memories.len();
        for text in self.bundle.memories {
            if arrival.memories.insert(digest(&text)?) {
                let added = memory::add(desk, MemoryScope::Role { role_id: arrival.role.clone() }, text, None);
                added.map_err(settings::within("bundle.memories"))?;
            }
        }
        let imported =
            Imported { role_id: arrival.role.clone(), memories_added: arrival.memories.len() - known, receipt };
        desk.put(&IMPORTS, &key, arrival);
        Ok(imported)
    }

    fn add_role(&self, desk: &mut Scope<'_, '_>, settings: &Settings) -> Result<SmolStr> {
        let RoleBundle { name, instructions, runtime, model, tags, .. } = &self.bundle;
        let input = model.clone().map(|model| encoded(&ModelInput { model: Some(model) })).transpose()?;
        let execution = self.execution.clone().unwrap_or(Execution { runtime: runtime.clone(), input });
        let (id, mut settings) = (self.bundle.free_id(desk, settings)?, settings.clone());
        let (name, instructions, tags) = (name.clone(), instructions.clone(), tags.clone());
        settings.roles.push(StandIn {
            name,
            instructions,
            tags,
            execution,
            enabled: false,
            ..StandIn::new(id.clone(), "")
        });
        settings::check(&settings)?;
        let cannot_run =
            |error: Error| Error::new(error.code, format!("{error}; give the execution that is to run it here"));
        settings::save(desk, settings, &BTreeMap::new()).map(|_| id).map_err(cannot_run)
    }
}

impl PauseExported {
    /// The settings with the stand-in paused, if what arrived is all that it is now.
    pub fn settings(&self, records: &read::Records<'_>) -> Result<Settings> {
        if digest(&RoleRef { role_id: self.role_id.clone() }.export(records)?)? != self.receipt {
            let message = "the stand-in or its memories have changed since that export; export and import it again";
            return Err(Error::new(ErrorCode::Conflict, message));
        }
        let mut settings = Settings::read(records)?;
        settings.stand_ins_mut().filter(|it| it.id == self.role_id).for_each(|stand_in| stand_in.enabled = false);
        Ok(settings)
    }
}
