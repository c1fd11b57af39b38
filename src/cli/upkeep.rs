//! `quittance backup`, `restore`, `verify` and `prune`

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use quittance::{
    BackupReport, OwnerId,
    read::unfinished_commands,
    request::{Backup, Prune},
    rpc::methods::{self, NoParams},
    store::Folder,
    wall_clock,
};
use serde::Serialize;

use crate::{
    args::Common,
    config::Config,
    failure::{Failure, Result},
    hosting::Session,
    terminal::{local, notice, plain, print, print_json, progress},
};

const FORGOTTEN: &str = "Ids accepted after the backup are forgotten: submitted again, they will run again.";

#[derive(clap::Args)]
pub struct BackupArgs {
    /// Where to write it. Only an earlier backup of the same store is replaced
    file: PathBuf,
    /// Save what is left of a store that has lost its latest commits and will not open
    #[arg(long)]
    salvage: bool,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// The backup
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// A backup to check in place of the store
    file: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct PruneArgs {
    /// Only what has been finished for this long, such as 30d. It covers every user unless --user names one
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    older_than: Duration,
}

#[derive(Serialize)]
struct Restored {
    #[serde(flatten)]
    backup: BackupReport,
    /// How many commands of each user are now `recovery_required`.
    unfinished: BTreeMap<OwnerId, usize>,
}

pub async fn backup(session: &mut Session, args: BackupArgs, common: &Common) -> Result<()> {
    let folder = folder_with_store(common)?;
    let path = std::path::absolute(&args.file).map_err(Failure::while_trying("find the backup's place"))?;
    if path.to_str().is_none() {
        return Err(Failure::new("the backup's name is not UTF-8; choose another"));
    }
    let report = match args.salvage {
        true => {
            progress::during("salvaging", &folder.progress, || folder.salvage(&path, wall_clock().unix_ms()))?.into()
        }
        false => progress::call::<methods::Backup>(session, "backing up", &Backup { path }).await?,
    };
    if args.salvage {
        notice(
            "a salvage ends at the last commit that survived, which may be long before now; ids accepted after that are forgotten",
        );
    }
    let (file, key) = (shown(&args.file), shown(&folder.key_file));
    let text = format!(
        "Backed up {} rows to {file}.\nIt cannot be read without the key, which is not in it: keep {key} safe too.\n",
        report.rows
    );
    tell(common, &report, &text)
}

/// There is no store to host yet, so this is the one subcommand that is no client.
pub fn restore(args: &RestoreArgs, common: &Common) -> Result<()> {
    let folder = folder(common)?;
    let (store, summary) = progress::during("reading and restoring", &folder.progress, || {
        folder.restore(&args.file, wall_clock().unix_ms())
    })?;
    let restored = Restored { backup: summary.into(), unfinished: unfinished_commands(&store)? };
    let mut text = format!(
        "Restored the store as it was at {}.\n{FORGOTTEN}\nEarlier tokens are void.\n",
        local(restored.backup.taken_at)
    );
    for (owner, count) in &restored.unfinished {
        let resolve = common.suggest_for("resolve --all", Some(*owner).filter(|owner| owner.0 != 0));
        text += &format!(
            "\nUser {owner} had {count} unfinished commands. They may have run since, so they are recovery_required.\n\
             Check them, then resolve them one by one, or together with one of:\n  {resolve} --abandon\n  {resolve} --release\n"
        );
    }
    if common.json {
        notice(FORGOTTEN);
    }
    tell(common, &restored, &text)
}

pub async fn verify(session: &mut Session, args: VerifyArgs, common: &Common) -> Result<()> {
    if let Some(file) = args.file {
        let folder = folder(common)?;
        let report = BackupReport::from(progress::during("reading the backup", &folder.progress, || {
            folder.check_backup(&file)
        })?);
        return tell(
            common,
            &report,
            &format!("The backup is whole: {} rows, taken at {}.\n", report.rows, local(report.taken_at)),
        );
    }
    folder_with_store(common)?;
    let audit = progress::call::<methods::Verify>(session, "reading the store", &NoParams {}).await?;
    let text = format!(
        "The store is whole: {} rows, {} commands, {} of them unfinished.\n",
        audit.rows, audit.commands, audit.unfinished
    );
    tell(common, &audit, &text)
}

pub async fn prune(session: &mut Session, args: PruneArgs, common: &Common) -> Result<()> {
    folder_with_store(common)?;
    let older_than_ms = u64::try_from(args.older_than.as_millis()).unwrap_or(u64::MAX);
    let request = Prune { older_than_ms, all_users: common.user.is_none() };
    let report = progress::call::<methods::Prune>(session, "pruning", &request).await?;
    tell(
        common,
        &report,
        &format!("Pruned the results and history of {} finished machines. Their ids stay spent.\n", report.pruned),
    )
}

fn folder(common: &Common) -> Result<Folder> {
    let path = common.data_folder()?;
    Ok(Config::load(&path)?.folder(&path))
}

/// A mistyped folder must not become a new store, whose empty backup would replace a good one.
pub fn folder_with_store(common: &Common) -> Result<Folder> {
    let folder = folder(common)?;
    folder.check_has_store()?;
    Ok(folder)
}

fn tell(common: &Common, report: &impl Serialize, text: &str) -> Result<()> {
    if common.json { print_json(report) } else { print(text) }
}

fn shown(path: &Path) -> String {
    plain(&path.to_string_lossy())
}
