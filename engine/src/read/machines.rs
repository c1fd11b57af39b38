//! Reading machines of any kind, and their histories.

use std::{cmp::Reverse, collections::BTreeMap, ops::Bound};

use quittance_machines::{IndexEntry, Machine, Term, Transition};
use quittance_store::{Order, Scan, Value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Among, Link, Page, Reader, listing::Source, window::Window};
use crate::{
    Error, OwnerId, PARKED, Result, Seq, Shelf, Timestamp,
    kind::{AnyKind, Outline},
    limits::{check_id, check_size},
    log,
    request::{GetMachine, ListMachines},
    tables::{OPEN_BY_STATE, shelves},
};

/// A history longer than this is shown from its newest end.
const HISTORY_STEPS: usize = 10_000;

/// The ids by which people know a machine, such as `taskId` and `commandId`.
pub(super) type Subject = BTreeMap<SmolStr, SmolStr>;

/// A machine in a list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MachineSummary {
    /// Its kind.
    pub kind: SmolStr,
    /// Its id within the kind.
    pub id: String,
    /// Its state.
    pub state: SmolStr,
    /// The ids by which people know it.
    pub subject: Subject,
    /// What keeps it from going on until a person or other code steps in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// A machine and how it came to its state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct MachineDetail {
    /// The machine.
    #[serde(flatten)]
    pub summary: MachineSummary,
    /// Oldest first. The step of its creation has no `from`.
    pub history: Vec<HistoryStep>,
    /// Its kind's states and transitions, as Mermaid.
    pub diagram: String,
    /// The machines that it has to do with.
    pub links: Vec<Link>,
}

/// A kind of machine that the host has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KindSummary {
    /// Its name.
    pub kind: SmolStr,
    /// The states and transitions that are known beforehand, as Mermaid.
    pub diagram: String,
}

/// One transition of a machine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HistoryStep {
    /// The state before.
    pub from: Option<SmolStr>,
    /// The state after, which may be the same.
    pub to: SmolStr,
    /// When.
    pub at: Timestamp,
    /// The event.
    pub cause: SmolStr,
}

impl From<log::Entry> for HistoryStep {
    fn from(entry: log::Entry) -> Self {
        Self { from: entry.previous.map(|(_, state)| state), to: entry.to, at: entry.at, cause: entry.cause }
    }
}

impl Reader {
    /// A machine of a known type.
    pub fn machine_state<M: Machine>(&self, owner: OwnerId, seq: Seq) -> Result<M> {
        self.records(owner)?.machine(seq)?.ok_or_else(|| Error::not_found(format_args!("{} {seq}", M::KIND)))
    }

    /// A page of the machines of a known type, newest first. `show` gives each one's item and its size in bytes.
    pub fn machine_states<M: Machine, T>(
        &self,
        owner: OwnerId,
        request: &ListMachines,
        show: impl Fn(Seq, M) -> (T, usize),
    ) -> Result<Page<T>> {
        let (among, records) = (request.state.as_deref().map_or(Among::All, Among::State), self.records(owner)?);
        let window = Window::new(request.cursor.as_deref(), request.limit)?;
        let window = window.during(&records.view, owner, request.since, request.until)?;
        records.fill(among, window, |seq, machine| Ok(Some(show(seq, machine))))
    }

    /// Every owner's unfinished machines of kind `M`.
    pub fn unfinished<M: Machine>(&self) -> Result<Vec<(OwnerId, Seq)>> {
        let prefix = SmolStr::new_static(M::KIND);
        let all = Scan { prefix: &prefix, from: Bound::Unbounded, order: Order::Ascending, limit: usize::MAX };
        let found = self.store.view()?.scan(&OPEN_BY_STATE, all)?;
        Ok(found.into_iter().map(|((_, _, owner, seq), ())| (OwnerId(owner), Seq(seq))).collect())
    }

    /// The number of the machine of kind `M` with that name.
    pub fn find_machine<M: Machine>(&self, owner: OwnerId, name: &str) -> Result<Seq> {
        self.records(owner)?.find::<M>(name)
    }

    /// Up to `limit` of a machine's numbered rows, from `first` on.
    pub fn rows<V: Value>(
        &self,
        (owner, machine): (OwnerId, Seq),
        shelf: &Shelf<V>,
        first: u64,
        limit: usize,
    ) -> Result<Vec<(u64, V)>> {
        let from = shelf.key(self.store.secret(), owner, machine, &Term::Number(first));
        let prefix = (from.0, from.1, from.2.clone(), 0);
        let scan = Scan { prefix: &prefix, from: Bound::Included(&from), order: Order::Ascending, limit };
        Ok(self.store.view()?.scan(&shelves::<V>(), scan)?.into_iter().map(|(key, row)| (key.3.1, row)).collect())
    }

    /// A page of the numbers of the machines that declare `entry`.
    pub fn machines_by<M: Machine>(
        &self,
        owner: OwnerId,
        entry: &IndexEntry,
        cursor: Option<&str>,
    ) -> Result<Page<Seq>> {
        self.records(owner)?.page(Among::Declaring(entry), cursor, None, |seq, _: M| Ok(Some((seq, 0))))
    }

    /// A machine and its history.
    pub fn machine(&self, owner: OwnerId, request: &GetMachine) -> Result<MachineDetail> {
        check_id("kind", &request.kind)?;
        check_id("id", &request.id)?;
        let steps = request.history_limit.unwrap_or(HISTORY_STEPS);
        check_size("historyLimit", steps, HISTORY_STEPS, "steps")?;
        let kind = self.catalog.kind(&request.kind)?;
        let missing = || Error::not_found(format_args!("{} {:?}", kind.name(), request.id));
        let seq = Seq(request.id.parse().map_err(|_| missing())?);
        let records = self.records(owner)?;
        let outline = kind.outline(&records.view, owner, seq)?.ok_or_else(missing)?;
        let links = records.links_from(kind, seq, &outline)?;
        let history = log::history(&records.view, owner, outline.latest, steps)?;
        let history: Vec<HistoryStep> = history.into_iter().map(Into::into).collect();
        let mut diagram = kind.diagram().clone();
        for HistoryStep { from, to, cause, .. } in history.iter().cloned() {
            match from {
                Some(from) => diagram.transitions.insert(Transition { from, cause, to }),
                None => diagram.starts.insert(to),
            };
        }
        Ok(MachineDetail { summary: summary(kind, seq, outline), history, diagram: diagram.to_string(), links })
    }

    /// Every kind, by name.
    pub fn kinds(&self) -> Page<KindSummary> {
        let show = |kind: &dyn AnyKind| KindSummary { kind: kind.name().into(), diagram: kind.diagram().to_string() };
        Page { items: self.catalog.kinds().map(show).collect(), next_cursor: None }
    }

    /// A page of machines.
    pub fn machines(&self, owner: OwnerId, request: &ListMachines) -> Result<Page<MachineSummary>> {
        request.kind.iter().try_for_each(|kind| check_id("kind", kind))?;
        request.state.iter().try_for_each(|state| check_id("state", state))?;
        let kinds = match &request.kind {
            Some(name) => vec![self.catalog.kind(name)?],
            None => self.catalog.kinds().collect(),
        };
        let view = self.store.view()?;
        let candidates = |before, limit| {
            let mut found = Vec::new();
            for &kind in &kinds {
                let source = Source::of_kind(kind.name(), request.state.as_deref(), owner);
                found.extend(source.newest(&view, before, limit)?.into_iter().map(|seq| (seq, kind)));
            }
            found.sort_unstable_by_key(|(seq, _)| Reverse(*seq));
            found.truncate(limit);
            Ok(found)
        };
        let window = Window::new(request.cursor.as_deref(), request.limit)?;
        window.during(&view, owner, request.since, request.until)?.fill(candidates, |seq, kind| {
            let is_wanted = |outline: &Outline| {
                request.state.as_ref().is_none_or(|state| outline.state == *state || outline.state == PARKED)
            };
            Ok(kind.outline(&view, owner, seq)?.filter(is_wanted).map(|outline| (summary(kind, seq, outline), 0)))
        })
    }
}

pub(crate) fn summary(kind: &dyn AnyKind, seq: Seq, outline: Outline) -> MachineSummary {
    MachineSummary {
        kind: kind.name().into(),
        id: seq.to_string(),
        state: outline.state.clone(),
        problem: outline.problem.clone(),
        subject: subject(outline),
    }
}

pub(super) fn subject(outline: Outline) -> Subject {
    outline.subject.into_iter().map(|(field, value)| (field.into(), value)).collect()
}
