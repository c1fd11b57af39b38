//! Reading receipts.

use std::ops::Bound;

use quittance_machines::{Machine, command::Command};
use quittance_store::{Key, Order, Scan, Table, View};
use smol_str::SmolStr;

use super::{
    Page, Reader,
    listing::{Source, Window, each_row},
};
use crate::{
    Attempt, CommandKey, CommandState, Error, OwnerId, Payload, Receipt, Result, Seq,
    limits::check_id,
    request::{CommandRef, ListCommands},
    tables::{
        ERASURES, OPEN_BY_STATE, Record, UNFINISHED, check_version, find_command, machines, read_payload, read_record,
        required,
    },
};

const RECOVERED_A_READ: usize = 1024;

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

    /// A page of receipts. Those of deleted tasks are left out.
    pub fn commands(&self, owner: OwnerId, request: &ListCommands) -> Result<Page<Receipt>> {
        let window = Window::new(request.cursor.as_deref(), request.limit)?;
        let view = self.store.view()?;
        let task = request.task_id.as_ref().map(|task_id| self.live_task(&view, owner, task_id)).transpose()?;
        let task = task.map(|pointer| pointer.0);
        // A task has few open commands beside its finished ones, and an owner few open beside all of theirs.
        let is_rare = request.state.is_some_and(|state| !state.is_finished());
        let source = match task.filter(|_| !is_rare) {
            Some(task) => Source::in_task(self.store.secret(), owner, task),
            None => Source::of_kind(Command::KIND, request.state.map(CommandState::name), owner),
        };
        let candidates =
            |before, limit| Ok(source.newest(&view, before, limit)?.into_iter().map(|seq| (seq, ())).collect());
        let scan = Scan { prefix: &owner.0, from: Bound::Unbounded, order: Order::Ascending, limit: usize::MAX };
        let being_erased = view.scan(&ERASURES, scan)?;
        window.fill(candidates, |seq, ()| {
            let key = CommandKey { owner, seq };
            let command = load(&view, key)?;
            let is_wanted = !command.erased
                && being_erased.binary_search(&((owner.0, command.accepted.task.0), ())).is_err()
                && task.is_none_or(|task| task == command.accepted.task)
                && request.state.is_none_or(|state| state == command.state);
            let labels = command.accepted.labels.iter().map(|(name, value)| name.len() + value.len());
            let size = command.result.as_ref().map_or(0, |result| result.as_str().len()) + labels.sum::<usize>();
            is_wanted.then(|| Ok((self.show(&view, key, &command)?, size))).transpose()
        })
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
