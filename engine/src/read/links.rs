//! The ways from one machine to others.

use quittance_machines::{IndexEntry, Machine, MachineRef, SmolStr, command::Command};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Among, Records, Source};
use crate::{
    Result, Seq, TaskId,
    kind::{AnyKind, Outline},
    request::CommandRef,
    tables::{TASK_IDS, task_digest},
};

/// A machine links to this many others of one sort at most, the newest. Lists have the rest.
pub const LINKS: usize = 50;

/// A machine that another has to do with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "MachineLink")]
pub struct Link {
    /// What it is to that other, such as `origin` or `command`.
    pub relation: SmolStr,
    /// Its kind.
    pub kind: SmolStr,
    /// Its id within the kind.
    pub id: String,
}

impl Link {
    /// A link to the machine of kind `M` with that number.
    pub fn to<M: Machine>(relation: &'static str, seq: Seq) -> Self {
        Self { relation: SmolStr::new_static(relation), kind: SmolStr::new_static(M::KIND), id: seq.to_string() }
    }
}

impl Records<'_> {
    /// Links to the newest of the machines that declare `entry` and pass `test`.
    pub fn links_to<M: Machine>(
        &self,
        relation: &'static str,
        entry: &IndexEntry,
        test: impl Fn(&M) -> bool,
    ) -> Result<Vec<Link>> {
        let link = |seq, machine: M| Ok(test(&machine).then(|| (Link::to::<M>(relation, seq), 0)));
        Ok(self.page(Among::Declaring(entry), None, Some(LINKS), link)?.items)
    }

    /// A kind that this host lacks has none.
    pub(crate) fn links_of_command(&self, origin: &MachineRef, command: Seq) -> Result<Vec<Link>> {
        self.reader
            .catalog
            .kind(&origin.kind)
            .map_or(Ok(Vec::new()), |kind| kind.links(self, origin.seq, Some(command)))
    }

    pub(super) fn links_from(&self, kind: &dyn AnyKind, seq: Seq, outline: &Outline) -> Result<Vec<Link>> {
        let is_command = kind.name() == Command::KIND;
        let relation = SmolStr::new_static(if is_command { "origin" } else { "parent" });
        let parent =
            outline.parent.clone().map(|MachineRef { kind, seq }| Link { relation, kind, id: seq.to_string() });
        let commands = if is_command { Vec::new() } else { self.commands_in(outline)? };
        let mut links = kind.links(self, seq, None)?;
        links.extend(commands.into_iter().map(|command| Link::to::<Command>("command", command)));
        // A kind's own word for its parent says more.
        links.extend(
            parent.filter(|parent| !links.iter().any(|link| (&link.kind, &link.id) == (&parent.kind, &parent.id))),
        );
        Ok(links)
    }

    /// The command that a subject names, or else the newest of the task that it names.
    fn commands_in(&self, outline: &Outline) -> Result<Vec<Seq>> {
        let field = |name| outline.subject.iter().find(|(field, _)| *field == name).map(|(_, value)| value.clone());
        let (secret, owner) = (self.reader.store.secret(), self.owner());
        let Some(task_id) = field("taskId").map(TaskId::from) else { return Ok(Vec::new()) };
        if let Some(command_id) = field("commandId") {
            return Ok(self.find_command(&CommandRef::new(task_id, command_id))?.into_iter().collect());
        }
        let task = self.view.get(&TASK_IDS, &task_digest(secret, owner, &task_id))?;
        task.map_or(Ok(Vec::new()), |task| Source::in_task(secret, owner, task.0).newest(&self.view, u64::MAX, LINKS))
    }
}
