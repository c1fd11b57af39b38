//! `quittance connect add` and `remove`

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use quittance::{
    ErrorCode, Json,
    limits::INPUT_BYTES,
    rpc::methods,
    standins::{
        connections::{DeleteAccount, SaveAccount},
        provider::Secret,
    },
};

use super::{Login, provider};
use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    terminal::{notice, plain, print, print_json, shell_word},
};

const DEFAULT_PROFILE: &str = "default";

#[derive(clap::Args)]
pub struct Add {
    #[command(flatten)]
    login: Login,
    /// Its configuration, as `connect providers PROVIDER` describes [default: what it has, or else {}]
    #[arg(long, value_name = "JSON")]
    config: Option<String>,
    /// The same, from a file
    #[arg(long, value_name = "FILE", conflicts_with = "config")]
    config_file: Option<PathBuf>,
    /// A file that holds the password or token
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Remove {
    #[command(flatten)]
    login: Login,
    /// Remove it though stand-ins are connected through it. Their sources pause
    #[arg(long)]
    force: bool,
}

pub async fn add(session: &mut Session, args: Add, common: &Common) -> Result<()> {
    let (entry, profile) = (provider(session, &args.login.provider).await?, args.login.profile(session).await?);
    let (provider_id, profile) = (entry.id, profile.unwrap_or(DEFAULT_PROFILE.into()));
    let config = match args.config_file.as_deref().map(read_file).transpose()?.or(args.config) {
        Some(text) => text.parse().map_err(Failure::while_trying("read the configuration as JSON"))?,
        None => {
            let stored = super::accounts(session, Some(&provider_id)).await?.into_iter();
            stored.filter(|account| account.profile == profile).fold(Json::empty_object(), |_, account| account.config)
        }
    };
    let secret = Secret(match (args.secret_file, entry.manifest.and_then(|manifest| manifest.secret_name)) {
        (Some(path), _) => read_file(&path)?,
        (None, None) => String::new(),
        (None, Some(name)) if io::stdin().is_terminal() => {
            let prompt = plain(&format!("The {name} for {provider_id} {profile:?}: "));
            tokio::task::block_in_place(|| rpassword::prompt_password(prompt))
                .map_err(Failure::while_trying("read the secret"))?
        }
        (None, Some(_)) => tokio::task::block_in_place(|| read_text(io::stdin()))
            .map_err(Failure::while_trying("read the secret from standard input"))?,
    });
    let account = session.call::<methods::SaveAccount>(&SaveAccount { provider_id, profile, config, secret }).await?;
    if common.json {
        return print_json(&account);
    }
    print(&format!("The login works, and is stored as {:?}.\n", account.profile))?;
    if let (true, Some(kind)) = (account.stand_ins.is_empty(), entry.resource_kinds.first()) {
        let [provider, kind, profile] = [&account.provider_id, kind, &account.profile].map(|word| shell_word(word));
        let find = common.suggest_for(&format!("connect find --profile={profile} {provider} {kind}"), common.user);
        notice(&format!("nothing is connected through it yet. See what can be with:\n  {find}"));
    }
    Ok(())
}

pub async fn remove(session: &mut Session, Remove { login, force }: Remove, common: &Common) -> Result<()> {
    let profile = login.profile(session).await?.unwrap_or(DEFAULT_PROFILE.into());
    let request = DeleteAccount { provider_id: login.provider, profile, force };
    let account = session.call::<methods::DeleteAccount>(&request).await.map_err(|failure| match failure.code {
        Some(ErrorCode::Conflict) => Failure { message: format!("{} (--force)", failure.message), ..failure },
        _ => failure,
    })?;
    if common.json { print_json(&account) } else { print("Removed.\n") }
}

fn read_file(path: &Path) -> Result<String> {
    File::open(path).and_then(read_text).map_err(Failure::while_trying(format!("read {}", path.display())))
}

/// Without the mark and the last line break that an editor or `echo` adds. Spaces may be part of a password.
fn read_text(input: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if input.take(INPUT_BYTES as u64 + 1).read_to_end(&mut bytes)? > INPUT_BYTES {
        return Err(io::Error::other(format!("it has over {INPUT_BYTES} bytes")));
    }
    let text = String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into())
}
