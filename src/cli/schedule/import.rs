//! `quittance schedule import`

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use quittance::{
    ErrorCode, Fingerprint, Json, ProcessInput, Secrets,
    arrangement::{
        api::preview,
        protocol::{Automation, Preview, Schedule},
    },
    limits::INPUT_BYTES,
    rpc::methods,
};
use serde::Serialize;

use super::{
    add::is_program,
    clock::zone_or_local,
    crontab::{Job, jobs},
    policy::Policy,
    warn_if_unserved,
};
use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    terminal::{notice, print, print_json, table},
};

const CRON_SHELL: &str = "/bin/sh";
const CRON_PATH: &str = "/usr/bin:/bin";
const NAME_LETTERS: usize = 32;

#[derive(clap::Args)]
pub struct Args {
    /// The crontab, or - for standard input, as in `crontab -l | quittance schedule import -`
    file: PathBuf,
    /// It has a user before each command, as /etc/crontab does. Only this user's lines are taken
    #[arg(long)]
    system: bool,
    /// The IANA time zone, until a CRON_TZ line names another [default: the local one]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// Only say what would be added
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    policy: Policy,
}

#[derive(Default, Serialize)]
struct Report {
    imported: Vec<Imported>,
    refused: Vec<Refused>,
}

#[derive(Serialize)]
struct Imported {
    line: usize,
    id: String,
    expression: String,
    timezone: String,
    command: String,
}

#[derive(Serialize)]
struct Refused {
    line: usize,
    reason: String,
}

struct Importer<'a> {
    args: &'a Args,
    /// The user ids of this host's accounts, by name.
    accounts: BTreeMap<String, u32>,
    /// How many lines have had each name so far.
    names: BTreeMap<String, usize>,
}

/// It takes every line that it can, and exits with 1 if there were others.
pub async fn import(session: &mut Session, args: Args, common: &Common) -> Result<u8> {
    let mut importer = Importer { args: &args, accounts: accounts(), names: BTreeMap::new() };
    let (mut report, mut wants_mail) = (Report::default(), false);
    for (line, job) in jobs(&read(&args.file)?, args.system) {
        wants_mail |= job.as_ref().is_ok_and(|job| job.variables.get("MAILTO").is_some_and(|to| !to.is_empty()));
        match job.map_err(Failure::new).and_then(|job| importer.convert(line, job)) {
            Ok((automation, imported)) => {
                if args.dry_run || add(session, automation).await? {
                    report.imported.push(imported);
                } else {
                    let id = imported.id;
                    let reason = format!(
                        "the schedule {id} has this line with another zone, variables or policy; remove that first, or add a comment to this line to keep both"
                    );
                    report.refused.push(Refused { line, reason });
                }
            }
            Err(failure) => report.refused.push(Refused { line, reason: failure.message }),
        }
    }
    report.tell(common)?;
    if wants_mail {
        notice("no mail is sent to MAILTO; each run's output is kept with its receipt");
    }
    if !args.dry_run && !report.imported.is_empty() {
        notice("now take the imported lines out of the crontab, or cron runs them too");
        warn_if_unserved(common)?;
    }
    Ok(u8::from(!report.refused.is_empty()))
}

/// Whether it is there now. It never replaces a schedule, which may be another file's job.
async fn add(session: &mut Session, automation: Automation) -> Result<bool> {
    match session.call::<methods::CreateAutomation>(&automation.into()).await {
        Err(failure) if failure.code == Some(ErrorCode::Conflict) => Ok(false),
        added => added.map(|_| true),
    }
}

impl Importer<'_> {
    fn convert(&mut self, line: usize, job: Job) -> Result<(Automation, Imported)> {
        let variable = |name: &str| job.variables.get(name).filter(|value| !value.is_empty()).cloned();
        let timezone = zone_or_local(variable("CRON_TZ").or(self.args.tz.clone()))?;
        let schedule = Schedule::cron(&job.expression);
        preview(Preview {
            schedule: schedule.clone(),
            timezone: Some(timezone.as_str().into()),
            after: None,
            count: Some(1),
        })?;
        let (shell, path) =
            (variable("SHELL").unwrap_or(CRON_SHELL.into()), variable("PATH").unwrap_or(CRON_PATH.into()));
        self.check_user(&job, &path)?;
        let id = self.name_for(&job)?;
        let program = ProcessInput {
            cwd: variable("HOME"),
            env: [("SHELL".into(), shell.clone()), ("PATH".into(), path)].into(),
            prompt: job.stdin,
            ..ProcessInput::new([shell, "-c".into(), job.command.clone()])
        };
        let own_name = self.accounts.iter().find(|(_, id)| **id == own_id()).map(|(name, _)| name);
        let account =
            own_name.into_iter().flat_map(|name| ["LOGNAME", "USER"].map(|key| (key.to_owned(), name.clone())));
        // People keep passwords in these.
        let secrets = Secrets(account.chain(job.variables).collect());
        let automation = self.args.policy.automation(&id, (schedule, &timezone), &program, secrets)?;
        Ok((automation, Imported { line, id, expression: job.expression, timezone, command: job.command }))
    }

    fn check_user(&self, job: &Job, path: &str) -> Result<()> {
        match (&job.user, job.command.split_once(char::is_whitespace)) {
            (Some(user), _) if self.accounts.get(user) != Some(&own_id()) => {
                Err(Failure::new(format!("it is for the user {user:?}; import it as that user")))
            }
            (None, Some((first, _)))
                if self.accounts.contains_key(first) && !is_program(first, Path::new("/"), path) =>
            {
                Err(Failure::new(format!("{first:?} is a user and not a program; for a system crontab, pass --system")))
            }
            _ => Ok(()),
        }
    }

    /// It depends on the line's text alone, so importing a file again adds nothing.
    fn name_for(&mut self, job: &Job) -> Result<String> {
        let text = Json::string(&format!("{} {} {:?}", job.expression, job.command, job.stdin));
        let digest =
            Fingerprint::of(&"crontab".into(), &text).map_err(Failure::while_trying("name the line"))?.to_string();
        let name = format!("{}-{}", program_name(&job.command), &digest[digest.len().saturating_sub(8)..]);
        let count = self.names.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        Ok(if *count == 1 { name } else { format!("{name}-{count}") })
    }
}

impl Report {
    fn tell(&self, common: &Common) -> Result<()> {
        let row = |Imported { line, id, expression, timezone, command }: &Imported| {
            [line.to_string(), id.clone(), format!("{expression} ({timezone})"), command.clone()]
        };
        let heading = ["LINE", "NAME", "SCHEDULE", "COMMAND"].map(String::from);
        if common.json {
            print_json(self)?;
        } else if !self.imported.is_empty() {
            print(&table([heading].into_iter().chain(self.imported.iter().map(row))))?;
        } else if self.refused.is_empty() {
            notice("the crontab has no jobs");
        }
        self.refused
            .iter()
            .for_each(|Refused { line, reason }| notice(&format!("line {line} is not imported: {reason}")));
        Ok(())
    }
}

/// The program of the last command in a chain such as `cd /srv && ./backup.sh > log`.
fn program_name(command: &str) -> String {
    let mut words = command.rsplit("&&").next().unwrap_or(command).split_whitespace();
    let program = words.find(|word| !word.contains('=')).and_then(|word| word.rsplit('/').next()).unwrap_or_default();
    let letters = program.chars().filter(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '.' | '-'));
    let name: String = letters.skip_while(|letter| !letter.is_ascii_alphanumeric()).take(NAME_LETTERS).collect();
    if name.is_empty() { "cron".into() } else { name }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    let (mut bytes, limit) = (Vec::new(), INPUT_BYTES as u64 + 1);
    let read = match file.to_str() {
        Some("-") => std::io::stdin().take(limit).read_to_end(&mut bytes),
        _ => File::open(file).and_then(|file| file.take(limit).read_to_end(&mut bytes)),
    };
    match read.map_err(Failure::while_trying(format!("read {}", file.display())))? {
        size if size > INPUT_BYTES => {
            Err(Failure::new(format!("the crontab is past the limit of {INPUT_BYTES} bytes")))
        }
        _ if bytes.contains(&0) => Err(Failure::new("the crontab is UTF-16 or binary; save it as UTF-8")),
        _ => Ok(bytes),
    }
}

fn accounts() -> BTreeMap<String, u32> {
    let account = |line: &str| {
        let mut fields = line.split(':');
        Some((fields.next()?.to_owned(), fields.nth(1)?.parse().ok()?))
    };
    let mut accounts: BTreeMap<_, _> =
        std::fs::read_to_string("/etc/passwd").unwrap_or_default().lines().filter_map(account).collect();
    // An account from a directory service is not in that file.
    if let Ok(name) = std::env::var("USER") {
        accounts.entry(name).or_insert_with(own_id);
    }
    accounts
}

fn own_id() -> u32 {
    rustix::process::geteuid().as_raw()
}
