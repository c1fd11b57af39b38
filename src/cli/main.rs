//! The `quittance` binary. Subcommands that use a working store are RPC clients, `serve` aside.

mod args;
mod cancel;
mod config;
mod connect;
mod doctor;
mod failure;
mod hosting;
mod json_file;
mod labels;
mod list;
mod logging;
mod mcp;
mod open;
mod otlp;
mod pause;
mod questions;
mod resolve;
mod run;
mod schedule;
mod send;
mod serve;
mod show;
mod stand_ins;
mod status;
mod terminal;
mod token;
mod toml_file;
mod upkeep;
mod waits;
mod watch;
mod why;
mod workflow;

use std::{path::PathBuf, process::ExitCode, time::Duration};

use clap::Parser;
use quittance::Supervisor;

use self::{
    args::{Args, Subcommand},
    failure::{Failure, Result},
    hosting::{Session, Site},
};

/// `run` exits with the program's code, so its own failures need one that programs leave alone.
const RUN_FAILED: u8 = 125;

fn main() -> ExitCode {
    let supervisor = quittance::supervise();
    let args = match Args::try_parse() {
        Ok(args) => args,
        Err(usage) => {
            usage.print().ok();
            return ExitCode::from(if !usage.use_stderr() {
                0
            } else if args::names_run() {
                RUN_FAILED
            } else {
                2
            });
        }
    };
    let (json, is_run) = (args.common.json, matches!(args.subcommand, Subcommand::Run(_)));
    ExitCode::from(
        start(args, supervisor).unwrap_or_else(|failure| failure.report(json, if is_run { RUN_FAILED } else { 1 })),
    )
}

fn start(args: Args, supervisor: Supervisor) -> Result<u8> {
    logging::start(if let Subcommand::Serve(serve) = &args.subcommand { Some(serve.log_format) } else { None })?;
    let folder = match args.subcommand {
        // It uses none, and may have no home in which to look for one.
        Subcommand::Mcp | Subcommand::Completions { .. } => PathBuf::new(),
        _ => args.common.data_folder()?,
    };
    let site = Site { folder, supervisor };
    let runtime = tokio::runtime::Runtime::new().map_err(Failure::while_trying("start"))?;
    let outcome = runtime.block_on(dispatch(args, site));
    // A write to a pipe that nobody reads must not keep the process alive.
    runtime.shutdown_timeout(Duration::from_millis(500));
    outcome
}

async fn dispatch(Args { common, subcommand }: Args, site: Site) -> Result<u8> {
    let mut session = Session::new(site.clone(), common.user);
    let outcome = match subcommand {
        Subcommand::Serve(args) => serve::serve(&site, args, &common).await.map(|()| 0),
        Subcommand::Run(args) => run::run(&mut session, args, &common).await,
        Subcommand::Status => status::status(&mut session, &common).await.map(|()| 0),
        Subcommand::Why(args) => why::why(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Doctor => doctor::doctor(&mut session, &common).await,
        Subcommand::Completions { shell } => args::print_completions(shell).map(|()| 0),
        Subcommand::List(args) => list::list(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Show(args) => show::show(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Cancel(args) => cancel::cancel(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Resolve(args) => resolve::resolve(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Pause(args) => pause::pause(&mut session, args, true, &common).await.map(|()| 0),
        Subcommand::Resume(args) => pause::pause(&mut session, args, false, &common).await.map(|()| 0),
        Subcommand::Paused => pause::paused(&mut session, &common).await.map(|()| 0),
        Subcommand::ForceStart(args) => pause::force_start(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Watch(args) => watch::watch(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Send(args) => send::send(&mut session, args, &common).await,
        Subcommand::Questions(args) => questions::questions(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Answer(args) => questions::answer(&mut session, args, &common).await,
        Subcommand::Open(args) => open::open(&site, args, &common).await.map(|()| 0),
        Subcommand::Mcp => mcp::mcp().await.map(|()| 0),
        Subcommand::Schedule(args) => schedule::schedule(&mut session, args, &common).await,
        Subcommand::Workflow(args) => workflow::workflow(&mut session, args, &common).await.map(|()| 0),
        Subcommand::StandIn(args) => stand_ins::stand_in(&mut session, args, &common).await,
        Subcommand::Events(args) => stand_ins::events(&mut session, args, &common).await,
        Subcommand::Work(args) => stand_ins::work(&mut session, args, &common).await,
        Subcommand::Deliveries(args) => stand_ins::deliveries(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Memory(args) => stand_ins::memory(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Notifications(args) => stand_ins::notifications(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Project(args) => stand_ins::project(&mut session, args, &common).await,
        Subcommand::Connect(args) => connect::connect(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Token(args) => token::token(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Backup(args) => upkeep::backup(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Restore(args) => upkeep::restore(&args, &common).map(|()| 0),
        Subcommand::Verify(args) => upkeep::verify(&mut session, args, &common).await.map(|()| 0),
        Subcommand::Prune(args) => upkeep::prune(&mut session, args, &common).await.map(|()| 0),
    };
    session.end().await;
    outcome
}
