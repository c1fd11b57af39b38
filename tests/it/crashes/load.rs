//! Callers that keep a server busy and remember what it told them, and programs that count their own effects.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use quittance::{
    CommandState, ErrorCode, NewCommand, Receipt, Retry,
    request::{CommandRef, GetCommand},
    rpc::{ClientError, methods},
};

use crate::support::{Rpc, Scratch, Server, files_under, process_result, wait_until};

const CALLERS: usize = 6;
/// In each input and each result, so that a long run flushes memtables and compacts tables.
const PADDING_BYTES: usize = 6000;
/// Enough commands to fill a memtable several times over.
const ENOUGH_TO_FLUSH: usize = 2000;

/// A promise that was not kept.
pub type Breach = String;

pub struct Load<'a> {
    scratch: &'a Scratch,
    began: Instant,
    rounds: usize,
    submitted: AtomicUsize,
    /// The latest that was said of each command.
    told: Mutex<BTreeMap<usize, Receipt>>,
    /// The commands of the last round, answered or not.
    recent: Mutex<BTreeSet<usize>>,
}

#[derive(Default)]
pub struct Tally {
    pub rounds: usize,
    pub acknowledged: usize,
    pub settled: usize,
    pub cut_off: usize,
    pub unknown: usize,
    tables: usize,
    took: Duration,
}

impl<'a> Load<'a> {
    pub fn new(scratch: &'a Scratch) -> Self {
        let (submitted, told, recent) = Default::default();
        Self { scratch, began: Instant::now(), rounds: 0, submitted, told, recent }
    }

    /// Checks what the last crash left, and calls `crash` in the midst of new work.
    pub fn round(&mut self, server: &Server, crash: impl FnOnce()) -> Result<(), Breach> {
        self.catch_up(&server.rpc)?;
        self.rounds += 1;
        let enough = self.submitted.load(Ordering::SeqCst) + CALLERS + self.rounds % 7;
        let acknowledged = self.told.lock().unwrap().len();
        thread::scope(|scope| {
            for _ in 0..CALLERS {
                scope.spawn(|| while self.call(&server.rpc).is_some() {});
            }
            wait_until("work to be under way", || {
                self.submitted.load(Ordering::SeqCst) >= enough && self.told.lock().unwrap().len() > acknowledged
            });
            thread::sleep(Duration::from_micros(self.rounds as u64 * 7919 % 20_000));
            crash();
        });
        Ok(())
    }

    /// Lets all work end, and holds every receipt against what was said and what the programs did.
    pub fn finish(self, server: Server) -> Result<Tally, Breach> {
        self.catch_up(&server.rpc)?;
        let mut effects = BTreeMap::<usize, usize>::new();
        let numbers = 0..self.submitted.load(Ordering::SeqCst);
        let receipts = numbers.map(|number| self.check_kept(&server.rpc, number, Some(u64::MAX)));
        let receipts = receipts.collect::<Result<Vec<_>, _>>()?;
        self.scratch.read("effects").lines().for_each(|line| *effects.entry(line.parse().unwrap()).or_default() += 1);

        let mut tally = Tally { rounds: self.rounds, acknowledged: receipts.len(), ..Tally::default() };
        for (number, receipt) in receipts.iter().enumerate() {
            let times = effects.get(&number).copied().unwrap_or(0);
            if times > if self.command(number).idempotent { 3 } else { 1 } {
                return Err(format!("job {number} ran {times} times"));
            }
            match (receipt.state, receipt.error.as_ref().and_then(|error| error.code.as_deref())) {
                (CommandState::Settled, _) if times > 0 && process_result(receipt).stdout == output(number) => {
                    tally.settled += 1;
                }
                (CommandState::Failed, Some("killed" | "interrupted")) => tally.cut_off += 1,
                (CommandState::RecoveryRequired, _) => tally.unknown += 1,
                _ => {
                    return Err(format!("job {number} ran {times} times and ended as {:.600}", format!("{receipt:?}")));
                }
            }
        }
        server.stop();
        self.scratch.cli(&["verify"]).exits(0);
        let trees = files_under(&self.scratch.path("data/store/data/keyspaces"));
        // Keyspace 0 is the storage engine's own.
        tally.tables = trees
            .iter()
            .filter(|path| {
                path.parent().is_some_and(|folder| folder.ends_with("tables") && !folder.ends_with("0/tables"))
            })
            .count();
        assert!(tally.acknowledged < ENOUGH_TO_FLUSH || tally.tables > 0, "no memtable was flushed");
        tally.took = self.began.elapsed();
        Ok(tally)
    }

    /// Looks for what was acknowledged, and repeats every call as a caller in doubt would.
    fn catch_up(&self, rpc: &Rpc) -> Result<(), Breach> {
        let recent = std::mem::take(&mut *self.recent.lock().unwrap());
        for number in recent {
            if self.told.lock().unwrap().contains_key(&number) {
                self.check_kept(rpc, number, None)?;
            }
            let receipt = match rpc.try_call::<methods::Create>(&self.command(number)) {
                Err(ClientError::Refused(error)) if error.code == ErrorCode::CommandRecoveryRequired => {
                    *error.receipt.unwrap()
                }
                reply => reply.unwrap(),
            };
            self.told.lock().unwrap().insert(number, receipt);
        }
        Ok(())
    }

    fn check_kept(&self, rpc: &Rpc, number: usize, wait_ms: Option<u64>) -> Result<Receipt, Breach> {
        let found = rpc.try_call::<methods::GetCommand>(&GetCommand { wait_ms, ..name(number).into() });
        let found = found.map_err(|error| format!("job {number} was acknowledged and then lost: {error}"))?;
        let told = &self.told.lock().unwrap()[&number];
        let was_final = !told.state.is_pending() && told.state != CommandState::RecoveryRequired;
        if found.accepted_at != told.accepted_at || was_final && found != *told {
            return Err(format!("job {number} was {}, and that was lost: it is {}", told.state, found.state));
        }
        Ok(found)
    }

    /// Submits a command and waits for its end. `None` once the server is gone.
    fn call(&self, rpc: &Rpc) -> Option<()> {
        let number = self.submitted.fetch_add(1, Ordering::SeqCst);
        self.recent.lock().unwrap().insert(number);
        let note = |reply| match reply {
            Ok(receipt) => {
                self.told.lock().unwrap().insert(number, receipt);
                Some(())
            }
            Err(ClientError::Refused(error)) if error.code != ErrorCode::Unavailable => panic!("{error}"),
            Err(_) => None,
        };
        note(rpc.try_call::<methods::Create>(&self.command(number)))?;
        note(rpc.try_call::<methods::GetCommand>(&GetCommand { wait_ms: Some(u64::MAX), ..name(number).into() }))
    }

    fn command(&self, number: usize) -> NewCommand {
        let pause = ["", "sleep 0.01;", "sleep 0.05;"][number % 3];
        let script = format!("echo {number} >> effects; {pause} echo {}", output(number));
        let retry = Retry { initial_delay_ms: 10, ..Retry::attempts(3) };
        NewCommand {
            retry: (number % 2 == 1).then_some(retry),
            idempotent: number % 10 == 9,
            ..self.scratch.command(&format!("job-{number}"), &script)
        }
    }
}

fn name(number: usize) -> CommandRef {
    CommandRef::new(format!("job-{number}"), format!("job-{number}"))
}

fn output(number: usize) -> String {
    format!("{number:0PADDING_BYTES$}\n")
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rounds, acknowledged, settled, cut_off, unknown, tables, took } = self;
        write!(f, "{rounds} rounds in {took:.0?}: {acknowledged} commands acknowledged, {settled} settled, ")?;
        write!(f, "{cut_off} killed or interrupted, {unknown} unknown; {tables} tables on disk")
    }
}
