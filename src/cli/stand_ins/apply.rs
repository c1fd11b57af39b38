//! `quittance stand-in apply` and `show`

use std::path::{Path, PathBuf};

use quittance::{
    ErrorCode,
    rpc::methods,
    standins::settings::{Save, Settings},
};
use serde::Serialize;

use super::{changes, file::File, next_steps::warn_if_unserved, settings};
use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    terminal::{is_unsafe, notice, plain, print, print_json},
    toml_file::{self, unusable},
};

#[derive(clap::Args)]
pub struct Args {
    /// The file, or - for standard input
    file: PathBuf,
    /// Remove the roles and connections that the file leaves out, and cancel their pending events
    #[arg(long)]
    remove: bool,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Applied {
    saved: bool,
    changes: Vec<String>,
    settings: Settings,
}

pub async fn apply(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    let (file, folder) = read(&args.file)?;
    let stored = settings(session).await?;
    let wanted = file.settings(&stored, &folder)?;
    let changes = changes::between(&File::of(&stored), &File::of(&wanted));
    if !args.remove && !args.dry_run {
        check_nothing_is_left_out(&stored, &wanted, &args.file)?;
    }
    let saved = !changes.is_empty() && !args.dry_run;
    let settings = match saved {
        true => save(session, wanted, &file, &args.file).await?,
        false => stored,
    };
    let has_connections = settings.stand_ins().any(|stand_in| stand_in.enabled && !stand_in.connections.is_empty());
    if common.json {
        print_json(&Applied { saved, changes, settings })?;
    } else if changes.is_empty() {
        print("Nothing has changed.\n")?;
    } else {
        let lines: String = changes.iter().map(|line| plain(line) + "\n").collect();
        print(&(lines + if saved { "Saved.\n" } else { "Nothing was saved.\n" }))?;
    }
    for (name, table) in file.stand_ins() {
        for word in table.bare_file_names(&folder) {
            notice(&format!(
                "{name} does not run in the file's folder; if {word:?} means the file there, write \"./{word}\""
            ));
        }
    }
    if saved && has_connections { warn_if_unserved("no event is routed", common) } else { Ok(()) }
}

pub async fn show(session: &mut Session, common: &Common) -> Result<()> {
    let settings = settings(session).await?;
    if common.json {
        return print_json(&settings);
    }
    let file = File::with_primary(&settings);
    let escape = |letter: char| match is_unsafe(letter) && !matches!(letter, '\n' | '\t') {
        true => format!("\\u{:04X}", u32::from(letter)),
        false => letter.into(),
    };
    let text = toml::to_string(&file).map(|text| text.chars().map(escape).collect::<String>());
    // TOML has no null, and a literal string has no escapes.
    let is_exact = |text: &String| toml::from_str(text).is_ok_and(|again| changes::between(&file, &again).is_empty());
    let unwritable = || Failure::new("the settings hold a null or a character that TOML cannot show; add --json");
    print(&text.ok().filter(is_exact).ok_or_else(unwritable)?)
}

/// `connect` and proposals add what no file knows of, and events that come while it is gone are lost.
fn check_nothing_is_left_out(stored: &Settings, wanted: &Settings, path: &Path) -> Result<()> {
    let left_out = changes::left_out(&File::of(stored), &File::of(wanted));
    if left_out.is_empty() {
        return Ok(());
    }
    let advice = "begin again from what `stand-in show` prints, or add --remove if that is meant";
    Err(unusable(path, format!("it leaves out {}; {advice}", left_out.join(", "))))
}

/// The file, and the folder that its paths start from.
fn read(path: &Path) -> Result<(File, PathBuf)> {
    let file: File = toml_file::parse(path, toml_file::read(path))?;
    if file.stand_ins().next().is_none() {
        return Err(unusable(
            path,
            "it has neither [primary] nor a [roles.NAME]; `stand-in show` prints a file to begin with",
        ));
    }
    for (name, table) in file.stand_ins() {
        let sources: std::collections::BTreeSet<_> = table.connections.iter().map(|one| one.source()).collect();
        if sources.iter().any(|source| source.kind.is_empty()) {
            return Err(unusable(
                path,
                format!("{name} has a connection with no kind, which only \"push\" and \"project\" may leave out"),
            ));
        }
        if sources.len() < table.connections.len() {
            return Err(unusable(path, format!("{name} has the same connection twice; remove one")));
        }
    }
    let folder = Path::new(".").join(path.parent().unwrap_or(path)).canonicalize();
    Ok((file, folder.map_err(|error| unusable(path, error))?))
}

async fn save(session: &mut Session, settings: Settings, file: &File, path: &Path) -> Result<Settings> {
    session.call::<methods::SaveStandIns>(&Save { settings }).await.map_err(|failure| match failure.code {
        Some(ErrorCode::Conflict) => {
            Failure { message: "the settings were changed meanwhile; apply the file again".into(), ..failure }
        }
        Some(ErrorCode::BadRequest | ErrorCode::TooLarge | ErrorCode::UnknownRuntime) => {
            Failure { code: failure.code, ..unusable(path, in_terms_of(file, &failure.message)) }
        }
        _ => failure,
    })
}

/// The server's message, with the field that it names spelled as in the file.
fn in_terms_of(file: &File, message: &str) -> String {
    let Some((field, rest)) = message.split_once(' ') else { return message.into() };
    let roles = file.roles.keys().enumerate().map(|(index, id)| (format!("roles[{index}]"), format!("roles.{id}")));
    let keys = [(".execution", ""), (".providerId", ".provider"), (".mcpServers", ".mcp_servers")]
        .map(|(from, to)| (from.into(), to.into()));
    format!("{} {rest}", roles.chain(keys).fold(field.to_owned(), |field, (from, to)| field.replace(&from, &to)))
}
