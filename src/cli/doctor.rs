//! `quittance doctor`: checks the data folder and this host. It makes no store, and mends nothing.

use std::{
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use quittance::{
    ALERT_LABEL, CommandState, Concern,
    request::{ListCommands, ListOwners},
    rpc::methods,
    standins::{connections::ListCatalog, provider::DependencyState},
    store::Folder,
};
use serde::Serialize;

use crate::{
    args::Common,
    config::Config,
    failure::Result,
    hosting::Session,
    terminal::{name_of, print, print_json, shell_word, table},
};

const LITTLE_SPACE: u64 = 1 << 30;
/// The magic numbers of file systems that keep nothing over a reboot, and of those whose locks or syncs are in doubt.
const IN_MEMORY: [u64; 2] = [0x0102_1994, 0x8584_58f6];
const REMOTE: [u64; 4] = [0x6969, 0xff53_4d42, 0xfe53_4d42, 0x0102_1997];

#[derive(Serialize)]
struct Report {
    checks: Vec<Check>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    verdict: Verdict,
    message: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    Warning,
    Failed,
}

type Finding = (Verdict, String);

/// It exits 1 if any check has failed.
pub async fn doctor(session: &mut Session, common: &Common) -> Result<u8> {
    let (path, mut checks) = (common.data_folder()?, Vec::new());
    let mut note = |name, (verdict, message): Finding| checks.push(Check { name, verdict, message });
    let config = Config::load(&path);
    match &config {
        Err(failure) => note("configuration", (Verdict::Failed, failure.message.clone())),
        Ok(config) => {
            let trouble =
                config.tls(&path).err().map(|failure| failure.message).or_else(|| config.missing_alert_program(&path));
            note("configuration", trouble.map_or((Verdict::Ok, "it can be used".into()), |why| (Verdict::Failed, why)));
            let folder = config.folder(&path);
            match folder.check_has_store() {
                Err(why) => note("store", (Verdict::Warning, why.to_string())),
                Ok(()) => {
                    note("privacy", privacy(&path, &folder));
                    served(session, common, &mut note).await;
                }
            }
        }
    }
    note("disk", disk(&path));
    note("confinement", confinement());
    note("codex", codex(config.ok().and_then(|config| config.codex_program(&path))));

    let exit_code = checks.iter().any(|check| check.verdict == Verdict::Failed).into();
    if common.json {
        return print_json(&Report { checks }).map(|()| exit_code);
    }
    let row = |check: Check| [check.name.into(), name_of(&check.verdict), check.message.replace('\n', " ")];
    print(&table(checks.into_iter().map(row))).map(|()| exit_code)
}

/// The checks that need the store open.
async fn served(session: &mut Session, common: &Common, note: &mut impl FnMut(&'static str, Finding)) {
    let in_need = match session.call::<methods::ListOwnersInNeed>(&ListOwners::default()).await {
        Ok(page) => page.items,
        Err(failure) => return note("store", (Verdict::Failed, failure.message)),
    };
    let suggest = |words| common.suggest_for(words, common.user);
    note("store", (Verdict::Ok, format!("it opens; `{}` reads all of it", suggest("verify"))));
    note(
        "server",
        match session.is_own_host() {
            true => (
                Verdict::Warning,
                format!("none is running, so nothing queued or scheduled starts; run `{}`", suggest("serve")),
            ),
            false => (Verdict::Ok, "it answers".into()),
        },
    );
    note(
        "attention",
        match in_need.is_empty() {
            true => (Verdict::Ok, "nothing needs a person".into()),
            false => (Verdict::Warning, format!("something needs a person; see `{}`", suggest("status"))),
        },
    );
    if let Some(finding) = latest_alert(session, common).await {
        note("alerts", finding);
    }

    let catalog = session.call::<methods::ListProviders>(&ListCatalog::default()).await.map(|page| page.items);
    let settings = session.call::<methods::GetStandIns>(&methods::NoParams {}).await;
    let (Ok(catalog), Ok(settings)) = (catalog, settings) else {
        return note("providers", (Verdict::Failed, "the server did not list them; look at its log".into()));
    };
    let is_used =
        |id: &str| settings.stand_ins().flat_map(|it| &it.connections).any(|connection| connection.provider_id == id);
    for provider in catalog.into_iter().filter(|provider| is_used(&provider.id)) {
        let lacking = provider.dependencies.iter().find(|dependency| dependency.state != DependencyState::Ready);
        let trouble =
            lacking.map(|it| format!("{} needs {}: {}", provider.id, it.id, it.detail.as_deref().unwrap_or_default()));
        note(
            "provider",
            trouble
                .or(provider.disabled)
                .map_or((Verdict::Ok, format!("{} is ready", provider.id)), |why| (Verdict::Failed, why)),
        );
    }
}

async fn latest_alert(session: &mut Session, common: &Common) -> Option<Finding> {
    let mut latest = Vec::new();
    for concern in Concern::ALL {
        let labels = [(ALERT_LABEL.into(), name_of(&concern))].into();
        let request = ListCommands { labels, limit: Some(1), ..ListCommands::default() };
        latest.extend(session.call::<methods::ListCommands>(&request).await.ok()?.items);
    }
    let alert = latest.into_iter().filter(|alert| !alert.state.is_pending()).max_by_key(|alert| alert.accepted_at)?;
    Some(match alert.state {
        CommandState::Settled => (Verdict::Ok, "the latest was sent".into()),
        state => {
            (Verdict::Failed, format!("the latest is {state}; see `{}`", common.suggest("show", &alert.command())))
        }
    })
}

fn privacy(path: &Path, folder: &Folder) -> Finding {
    let is_shared = |path: &&Path| path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o077 != 0);
    match [&folder.key_file, path].into_iter().find(is_shared) {
        Some(shared) => (
            Verdict::Warning,
            format!("others can get at it; run `chmod go= {}`", shell_word(&shared.to_string_lossy())),
        ),
        None => (Verdict::Ok, "only this user can read the folder and the key".into()),
    }
}

fn disk(path: &Path) -> Finding {
    let Some(found) = path.ancestors().find_map(|folder| rustix::fs::statfs(folder).ok()) else {
        return (Verdict::Failed, "its file system does not answer; check that it is mounted".into());
    };
    let (sort, free) = (found.f_type as u64 & 0xffff_ffff, found.f_bavail.saturating_mul(found.f_bsize as u64));
    match () {
        () if IN_MEMORY.contains(&sort) => {
            (Verdict::Warning, "it is in memory, so a reboot forgets every id; use a disk".into())
        }
        () if REMOTE.contains(&sort) => (Verdict::Warning, "it is on a network file system; use a local one".into()),
        () if free < LITTLE_SPACE => {
            (Verdict::Warning, format!("only {} MiB are free; make room, or prune", free >> 20))
        }
        () => (Verdict::Ok, format!("{} GiB are free", free >> 30)),
    }
}

fn confinement() -> Finding {
    match run(Command::new("bwrap").args([
        "--unshare-user",
        "--unshare-pid",
        "--ro-bind",
        "/",
        "/",
        "--proc",
        "/proc",
        "true",
    ])) {
        Ok(_) => (Verdict::Ok, "bubblewrap works".into()),
        Err(why) => (
            Verdict::Warning,
            format!("programs cannot work on outside events; install bubblewrap and allow user namespaces ({why})"),
        ),
    }
}

/// One that the configuration names is meant to be used.
fn codex(named: Option<PathBuf>) -> Finding {
    match run(Command::new(named.as_deref().unwrap_or("codex".as_ref())).arg("--version")) {
        Ok(version) => (Verdict::Ok, version),
        Err(why) if named.is_some() => {
            (Verdict::Failed, format!("it cannot be run ({why}); correct program under [runners.codex]"))
        }
        Err(_) => (Verdict::Ok, "it is not installed, which only the runtime codex needs".into()),
    }
}

fn run(command: &mut Command) -> std::result::Result<String, String> {
    let output = command.stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().into();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}
