//! `quittance schedule add`

use std::{collections::BTreeMap, num::NonZeroU64, path::Path};

use clap::builder::NonEmptyStringValueParser;
use quittance::{
    ErrorCode, ProcessInput, ProcessRunner, Secrets,
    arrangement::protocol::{Automation, OneAutomation, Schedule},
    rpc::methods::{self, NoParams},
    standins::settings::{PRIMARY, StandIn},
};

use super::{
    clock::{parse_ms, parse_time, zone_or_local},
    policy::{Policy, command},
    put,
    show::summary,
    warn_if_unserved,
};
use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    terminal::{notice, print, print_json},
};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("when").required(true)), group(clap::ArgGroup::new("what").required(true)))]
pub struct Args {
    /// A name for the schedule
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    name: String,
    /// Whenever the clock matches this, such as '0 2 * * *' or @daily
    #[arg(long, group = "when", value_name = "EXPRESSION")]
    cron: Option<String>,
    /// At this interval from now, such as 90s or 6h
    #[arg(long, group = "when", value_name = "TIME", value_parser = parse_ms)]
    every: Option<NonZeroU64>,
    /// Once, such as at '2030-01-31 09:00'
    #[arg(long, group = "when", value_name = "WHEN")]
    at: Option<String>,
    /// The IANA time zone of --cron and --at [default: the local one]
    #[arg(long, value_name = "ZONE")]
    tz: Option<String>,
    /// Give the program this variable, with its present value unless one is given. It is kept secret
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// The stand-in that it belongs to [default with --prompt or --calendar: primary]
    #[arg(long, value_name = "ID")]
    role: Option<String>,
    /// In place of a program, ask the stand-in to do this
    #[arg(long, group = "what", value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    prompt: Option<String>,
    /// In place of a program, give the stand-in this as an event from its calendar
    #[arg(long, group = "what", value_name = "TEXT", conflicts_with_all = ["env", "timeout", "overlap"])]
    calendar: Option<String>,
    /// In place of a program, have the primary review the seven days before each run
    #[arg(long, group = "what", conflicts_with_all = ["env", "timeout", "overlap", "role"])]
    weekly_review: bool,
    /// Replace a schedule that has this name
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    policy: Policy,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", group = "what", trailing_var_arg = true)]
    argv: Vec<String>,
}

pub async fn add(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    // An interval is the same in every zone.
    let zone = zone_or_local(args.tz.clone()).or_else(|why| args.every.map(|_| "UTC".into()).ok_or(why))?;
    let program = args.program()?;
    let automation = args.automation(session, &zone, &program).await?;
    let automation = match args.replace {
        true => put(session, automation).await?,
        false => {
            session.call::<methods::CreateAutomation>(&automation.into()).await.map_err(taken(&args.name))?.automation
        }
    };
    let (cwd, path) = (program.cwd.as_deref().unwrap_or_default(), program.env.get("PATH"));
    if let Some(name) =
        args.argv.first().filter(|name| !is_program(name, Path::new(cwd), path.map_or("", String::as_str)))
    {
        notice(&format!("there is no program {name:?} to run yet; no shell reads the command, so use sh -c for that"));
    }
    let role = automation.role_id.clone();
    if common.json { print_json(&OneAutomation { automation }) } else { print(&summary(&automation)) }?;
    if let Some(role) = role
        && !stand_in(session, &role).await?.enabled
    {
        notice(&format!("the stand-in {role:?} is not enabled, and its runs are cancelled until it is"));
    }
    warn_if_unserved(common)
}

async fn stand_in(session: &mut Session, role: &str) -> Result<StandIn> {
    Ok(session.call::<methods::GetStandIns>(&NoParams {}).await?.stand_in(role)?.clone())
}

impl Args {
    async fn automation(&self, session: &mut Session, zone: &str, program: &ProcessInput) -> Result<Automation> {
        let (name, schedule, role) =
            (self.name.as_str(), self.schedule(zone)?, self.role.as_deref().unwrap_or(PRIMARY));
        let automation = match (&self.calendar, &self.prompt) {
            _ if self.weekly_review => Automation::weekly_review(name, schedule, role),
            (Some(text), _) => Automation::calendar(name, schedule, role, text),
            (None, Some(prompt)) => {
                let runtime = stand_in(session, role).await?.execution.runtime;
                let command = command(runtime, &BTreeMap::from([("prompt", prompt)]), self.secrets()?)?;
                Automation { role_id: Some(role.into()), ..Automation::new(name, schedule, command) }
            }
            (None, None) => {
                let command = command(ProcessRunner::RUNTIME.into(), program, self.secrets()?)?;
                Automation { role_id: self.role.as_deref().map(Into::into), ..Automation::new(name, schedule, command) }
            }
        };
        Ok(self.policy.apply(automation, zone))
    }

    fn schedule(&self, zone: &str) -> Result<Schedule> {
        match (self.every.map(NonZeroU64::get), &self.at) {
            (Some(ms), _) if ms.is_multiple_of(1000) => Ok(Schedule::every_seconds(ms / 1000)),
            (Some(_), _) => Err(Failure::new("--every takes whole seconds")),
            (_, Some(at)) => Ok(Schedule::OneTime { execute_at: parse_time("--at", at, zone)? }),
            (None, None) => Ok(Schedule::cron(self.cron.clone().unwrap_or_default())),
        }
    }

    fn program(&self) -> Result<ProcessInput> {
        let cwd = std::env::current_dir().map_err(Failure::while_trying("read the current directory"))?;
        let cwd = cwd.into_os_string().into_string();
        let cwd = cwd.map_err(|_| Failure::new("the current directory's name is not UTF-8; add it from another"))?;
        let path = self.secrets()?.0.remove("PATH").or_else(|| std::env::var("PATH").ok());
        let env = path.map(|path| ("PATH".into(), path)).into_iter().collect();
        Ok(ProcessInput { cwd: Some(cwd), env, ..ProcessInput::new(&self.argv) })
    }

    fn secrets(&self) -> Result<Secrets> {
        let variable = |text: &String| match text.split_once('=') {
            Some((name, value)) => Ok((name.into(), value.into())),
            None => match std::env::var(text) {
                Ok(value) => Ok((text.clone(), value)),
                Err(_) => Err(Failure::new(format!("--env {text:?} is not set, or is not UTF-8"))),
            },
        };
        self.env.iter().map(variable).collect::<Result<_>>().map(Secrets)
    }
}

fn taken(name: &str) -> impl FnOnce(Failure) -> Failure {
    move |failure| match failure.code {
        Some(ErrorCode::Conflict) => Failure {
            message: format!("there is another schedule named {name:?}; pass --replace, or a new name"),
            ..failure
        },
        _ => failure,
    }
}

/// Whether a process in `cwd` with that PATH would find it.
pub fn is_program(name: &str, cwd: &Path, path: &str) -> bool {
    use std::os::unix::fs::PermissionsExt;
    let runs = |folder: &Path| {
        cwd.join(folder)
            .join(name)
            .metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if name.contains('/') { runs(cwd) } else { std::env::split_paths(path).any(|folder| runs(&folder)) }
}
