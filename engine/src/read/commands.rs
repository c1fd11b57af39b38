//! Reading receipts.

use std::ops::Bound;

use quittance_machines::{Machine, command::Command};
use quittance_store::{Key, Order, Scan, Table, View};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{
    Page, Reader,
    listing::each_row,
    sieve::{Descent, Sieve},
    window::Window,
};
use crate::{
    Attempt, CommandKey, CommandState, Error, Json, OwnerId, Payload, Receipt, Result, Seq,
    admission::check_labels,
    facets::Facet,
    limits::check_id,
    request::{CommandRef, ListCommands},
    tables::{
        DECLARED_INDEXES, ERASURES, FacetPrefix, OPEN_BY_STATE, Record, UNFINISHED, check_version, find_command,
        index_prefix, machines, read_brief, read_payload, read_record, required,
    },
};

const RECOVERED_A_READ: usize = 1024;

/// What a command was submitted with.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Submitted {
    /// Its input. A finished command keeps none.
    pub input: Option<Json>,
}

impl Reader {
    /// A command's place in the store.
    pub fn find(&self, owner: OwnerId, command: &CommandRef) -> Result<CommandKey> {
        check_id("taskId", command.task_id.as_str())?;
        check_id("commandId", command.command_id.as_str())?;
        let seq = find_command(&self.store.view()?, self.store.secret(), owner, &command.task_id, &command.command_id)?;
        Ok(CommandKey { owner, seq: seq.ok_or_else(|| no_such_command(command))? })
    }

    /// A command's receipt.
    pub fn receipt(&self, key: CommandKey) -> Result<Receipt> {
        let view = self.store.view()?;
        self.show(&view, key, &load(&view, key)?)
    }

    /// A command's receipt and, from `started` on, its latest attempt.
    pub fn receipt_and_attempt(&self, key: CommandKey) -> Result<(Receipt, Option<Attempt>)> {
        let view = self.store.view()?;
        let command = load(&view, key)?;
        let attempt =
            command.native().filter(|_| !command.restored).map(|_| Attempt::latest(&self.store, key, &command));
        Ok((self.show(&view, key, &command)?, attempt))
    }

    /// What an unfinished command was submitted with.
    pub fn payload(&self, key: CommandKey) -> Result<Option<Payload>> {
        read_payload(&self.store.view()?, key)
    }

    /// The part of that which its owner is shown.
    pub fn submitted(&self, owner: OwnerId, command: &CommandRef) -> Result<Submitted> {
        Ok(Submitted { input: self.payload(self.find(owner, command)?)?.map(|payload| payload.input) })
    }

    /// A page of receipts. Those of deleted tasks are left out, and so are large results.
    pub fn commands(&self, owner: OwnerId, request: &ListCommands) -> Result<Page<Receipt>> {
        let view = self.store.view()?;
        let window = Window::new(request.cursor.as_deref(), request.limit)?;
        let window = window.during(&view, owner, request.since, request.until)?;
        let mut sieve = Sieve::new(&view, self.clauses(owner, request)?);
        let scan = Scan { prefix: &owner.0, from: Bound::Unbounded, order: Order::Ascending, limit: usize::MAX };
        let being_erased = view.scan(&ERASURES, scan)?;
        let show = |seq, ()| {
            let key = CommandKey { owner, seq };
            let Record { machine: command, large_result, .. } = load_brief(&view, key)?;
            if being_erased.binary_search(&((owner.0, command.accepted.task.0), ())).is_ok() {
                return Ok(None);
            }
            Ok(Some((
                Receipt { omitted_result_bytes: large_result, ..self.show(&view, key, &command)? },
                weight(&command),
            )))
        };
        let Some(task_id) = &request.task_id else { return window.fill_by(|before| sieve.search(before), show) };
        let first = self.live_task(&view, owner, task_id)?.0;
        let prefix = index_prefix(self.store.secret(), Command::KIND, owner, &Command::in_task(first));
        let mut joined = Descent::new(&view, DECLARED_INDEXES, prefix);
        let mut in_task =
            |number| Ok(joined.at_or_below(number)?.copied().or((first.0 <= number).then_some((first.0, ()))));
        window.fill_by(|before| sieve.search_among(before, &mut in_task), show)
    }

    fn clauses(&self, owner: OwnerId, request: &ListCommands) -> Result<Vec<Vec<FacetPrefix>>> {
        check_labels(&request.labels)?;
        request.runtime.iter().try_for_each(|runtime| check_id("runtime", runtime.as_str()))?;
        let secret = self.store.secret();
        let labels = request.labels.iter().map(|(name, value)| Facet::label(secret, owner, name, value));
        let facets = labels.chain(request.runtime.clone().map(Facet::Runtime)).chain(request.state.map(Facet::State));
        let mut clauses: Vec<_> = facets.map(|facet| vec![facet.prefix(secret, owner)]).collect();
        if clauses.is_empty() && request.task_id.is_none() {
            clauses.push(CommandState::ALL.map(|state| Facet::state_prefix(state, owner)).into());
        }
        Ok(clauses)
    }

    fn show(&self, view: &View<'_>, key: CommandKey, command: &Command) -> Result<Receipt> {
        if command.state == CommandState::Queued {
            self.board.catch_up(view.commits()?);
        }
        Ok(self.board.receipt(key, command))
    }
}

/// Visits every unfinished command, each owner's in the order of their acceptance.
pub(crate) fn open_commands(view: &View<'_>, mut visit: impl FnMut(CommandKey, &Record<Command>)) -> Result<()> {
    let mut keys = Vec::new();
    let mut note = |owner, seq| keys.push(CommandKey { owner: OwnerId(owner), seq: Seq(seq) });
    each_key(view, &UNFINISHED, &(), |key| note(key.0, key.1))?;
    let asking = (SmolStr::new_static(Command::KIND), SmolStr::new_static(CommandState::AwaitingUser.name()));
    each_key(view, &OPEN_BY_STATE, &asking, |key| note(key.2, key.3))?;
    keys.sort_unstable();
    for keys in keys.chunks(RECOVERED_A_READ) {
        let places: Vec<_> = keys.iter().map(|key| key.record()).collect();
        for (key, record) in keys.iter().zip(view.get_many(&machines::<Command>(), &places)?) {
            let record = check_version::<Command, _>(Ok(record), || Ok(None))?;
            visit(*key, &required(record, "an unfinished command")?);
        }
    }
    Ok(())
}

fn each_key<K: Key>(view: &View<'_>, table: &Table<K, ()>, prefix: &impl Key, mut visit: impl FnMut(&K)) -> Result<()> {
    each_row(view, table, prefix, RECOVERED_A_READ, |key, ()| {
        visit(key);
        Ok(())
    })
}

pub(crate) fn no_such_command(command: &CommandRef) -> Error {
    Error::not_found(format_args!("command {:?} in task {:?}", command.command_id.as_str(), command.task_id.as_str()))
}

pub(super) fn load(view: &View<'_>, key: CommandKey) -> Result<Command> {
    Ok(required(read_record::<Command>(view, &key.record())?, "a command")?.machine)
}

pub(super) fn load_brief(view: &View<'_>, key: CommandKey) -> Result<Record<Command>> {
    Ok(required(read_brief::<Command>(view, &key.record())?, "a command")?)
}

/// About how many bytes of users' own its receipt has.
fn weight(command: &Command) -> usize {
    let labels = command.accepted.labels.iter().map(|(name, value)| name.len() + value.len());
    let questions = command.questions.iter().map(|question| {
        let options = question.options.iter().flatten().map(String::len).sum::<usize>();
        question.prompt.len() + options + question.schema.as_ref().map_or(0, |schema| schema.as_str().len())
    });
    let texts = [
        command.result.as_ref().map(Json::as_str),
        command.accepted.title.as_deref(),
        command.error.as_ref().map(|error| error.message.as_str()),
    ];
    texts.into_iter().flatten().map(str::len).chain(labels).chain(questions).sum()
}
