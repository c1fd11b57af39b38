//! The command line, and the order in which cells run.

use std::fs;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};
use quittance_bench::cell::Cell;
use quittance_bench::contenders::{self, Entry, remote};
use quittance_bench::hardware::Hardware;
use quittance_bench::network::Network;
use quittance_bench::report::{IN_FLIGHT, Report, Row};
use quittance_bench::waiting::{self, Waiting};
use quittance_bench::{
    TARGET_DIR, collecting, context, events, footprint, isolation, lists, long, merge, schedules, subscribers,
};

/// Measures durable runtimes side by side and prints a Markdown table.
#[derive(Parser)]
struct Options {
    /// Measure these contenders rather than all
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    only: Vec<String>,
    /// The length of each timed window
    #[arg(long, value_name = "N", default_value = "5")]
    seconds: NonZeroU64,
    /// Measure everything this many times and report each row's median round
    #[arg(long, value_name = "N", default_value = "1")]
    rounds: NonZeroUsize,
    /// A folder on the disk to measure [default: bench/target/scratch]
    #[arg(long, value_name = "SCRATCH")]
    dir: Option<PathBuf>,
    /// Do without network namespaces, which lets Restate check for a newer release
    #[arg(long)]
    host_network: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Measure Quittance's memory, disk and start-up time around many commands
    Footprint {
        #[arg(long, value_name = "N", default_value = "1000000")]
        commands: NonZeroU64,
    },
    /// Measure the memory of many waiting state machines
    Waiting {
        #[arg(long, value_name = "N", default_value = "1000000")]
        count: NonZeroU64,
        /// Of workflows, in their place
        #[arg(long)]
        workflows: bool,
    },
    /// Measure list pages and details over RPC, with many commands stored
    Lists {
        #[arg(long, value_name = "N", default_value = "1000000")]
        commands: NonZeroU64,
    },
    /// Measure the first and last steps of long workflows, and resuming them
    Long,
    /// Measure the cost of idle schedules, and how soon due runs start
    Schedules {
        #[arg(long, value_name = "N", default_value = "100000")]
        count: NonZeroU64,
    },
    /// Measure collecting waiting mail, and the cost of idle mail folders, against Dovecot
    Collecting {
        #[arg(long, value_name = "N", default_value = "1000")]
        count: NonZeroUsize,
    },
    /// Measure stand-ins' intake, a quiet source in a flood, and snapshots
    Events {
        /// Measure only this
        part: Option<events::Part>,
        /// The handled events in the larger store of snapshots
        #[arg(long, value_name = "N", default_value = "1000000")]
        handled: NonZeroUsize,
    },
    /// Measure a stand-in's context with many memories, and its history with many tasks
    Context {
        #[arg(long, value_name = "N", default_value = "1000000")]
        tasks: NonZeroU64,
    },
    /// Measure the engine beside subscribers that have stopped reading
    Subscribers,
    /// Measure merging a long transcript
    Merge,
    #[command(name = remote::SERVER_COMMAND, hide = true)]
    Server { folder: PathBuf },
    #[command(name = remote::WORKER_COMMAND, hide = true)]
    Worker,
    #[command(name = footprint::IDLE_COMMAND, hide = true)]
    Idle { folder: PathBuf, name: String },
    #[command(name = isolation::CHILD_COMMAND, hide = true)]
    Child { cell_json: String },
}

fn main() -> Result<()> {
    let options = Options::parse();
    match &options.command {
        Some(Command::Child { cell_json }) => isolation::run_as_child(cell_json),
        Some(Command::Footprint { commands }) => footprint::report(&scratch_folder(&options)?, commands.get()),
        Some(Command::Idle { folder, name }) => footprint::report_idle(folder, name),
        Some(Command::Waiting { count, workflows: false }) => {
            waiting::report::<Waiting<false>>(&scratch_folder(&options)?, count.get(), "state machines")
        }
        Some(Command::Waiting { count, workflows: true }) => {
            waiting::report::<Waiting<true>>(&scratch_folder(&options)?, count.get(), "workflows")
        }
        Some(Command::Lists { commands }) => lists::report(&scratch_folder(&options)?, commands.get()),
        Some(Command::Long) => long::report(&scratch_folder(&options)?),
        Some(Command::Schedules { count }) => schedules::report(&scratch_folder(&options)?, count.get()),
        Some(Command::Collecting { count }) => collecting::report(&scratch_folder(&options)?, count.get()),
        Some(Command::Events { part, handled }) => events::report(&scratch_folder(&options)?, *part, handled.get()),
        Some(Command::Context { tasks }) => context::report(&scratch_folder(&options)?, tasks.get()),
        Some(Command::Subscribers) => subscribers::report(&scratch_folder(&options)?),
        Some(Command::Merge) => {
            merge::report();
            Ok(())
        }
        Some(Command::Server { folder }) => remote::serve(folder),
        Some(Command::Worker) => remote::work(),
        None => compare(options),
    }
}

fn compare(options: Options) -> Result<()> {
    let mut entrants = Vec::new();
    for entry in chosen(&options.only)? {
        let network = if entry.calls_home && !options.host_network { Network::loopback_only()? } else { Network::Host };
        (entry.install)()?;
        entrants.push((entry.name, network));
    }

    let scratch = scratch_folder(&options)?;
    let hardware = Hardware::probe(&scratch)?;

    // Contenders take turns at each level, so that drift in the machine's speed falls on all of them alike.
    let window = Duration::from_secs(options.seconds.get());
    let mut cells = Vec::new();
    for in_flight in IN_FLIGHT {
        for &(name, network) in &entrants {
            let cell = Cell { contender: name.to_owned(), in_flight, window, scratch: scratch.clone() };
            cells.push((cell, network));
        }
    }

    let rows = measure_rounds(cells, options.rounds)?;
    println!("{}", Report { rows, hardware });
    Ok(())
}

/// Not the system's temporary folder: that is often in memory, where a sync costs nothing.
fn scratch_folder(options: &Options) -> Result<PathBuf> {
    let scratch = options.dir.clone().unwrap_or_else(|| Path::new(TARGET_DIR).join("scratch"));
    fs::create_dir_all(&scratch).with_context(|| format!("cannot create {}", scratch.display()))?;
    Ok(scratch.canonicalize()?)
}

fn chosen(only: &[String]) -> Result<Vec<&'static Entry>> {
    ensure!(!contenders::ALL.is_empty(), "this build has no contenders");
    if only.is_empty() {
        return Ok(contenders::ALL.iter().collect());
    }
    only.iter().map(|name| contenders::find(name)).collect()
}

fn measure_rounds(cells: Vec<(Cell, Network)>, rounds: NonZeroUsize) -> Result<Vec<Row>> {
    let mut results = vec![Vec::new(); cells.len()];
    for round in 1..=rounds.get() {
        for ((cell, network), results) in cells.iter().zip(&mut results) {
            let figures = isolation::measure_in_child(cell, *network)?;
            eprintln!("round {round}: {} at {} in flight, {:.0}/s", cell.contender, cell.in_flight, figures.per_second);
            results.push(figures);
        }
    }
    Ok(cells.into_iter().zip(results).map(|((cell, _), results)| Row::median(cell, results)).collect())
}
