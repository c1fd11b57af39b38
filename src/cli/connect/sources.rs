//! `quittance connect find`, `source`, `disconnect` and `retry`

use quittance::{
    ErrorCode,
    machines::SmolStr,
    read::Page,
    rpc::methods::{self, NoParams},
    standins::{
        connections::{ListResources, RetrySource, SourceState},
        provider::{Resource, Source},
        settings::{Connection, PRIMARY, Policy, Save, Settings, StandIn},
    },
};

use super::{Login, overview, warn_if_unserved};
use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    terminal::{notice, plain, print, print_json, shell_word, table},
};

/// How often an edit is made again because someone else saved first.
const REDOS: usize = 5;

/// Names a source.
#[derive(clap::Args)]
struct Named {
    #[command(flatten)]
    login: Login,
    /// Its kind, such as folder or repository
    kind: SmolStr,
    /// Which one, such as INBOX or owner/name. A kind of which an account has only one takes none
    id: Option<SmolStr>,
}

#[derive(clap::Args)]
pub struct Find {
    #[command(flatten)]
    login: Login,
    /// The kind, such as folder or repository
    kind: SmolStr,
    /// Words to search for
    words: Option<String>,
    /// Go on from where an earlier list ended
    #[arg(long)]
    cursor: Option<String>,
}

#[derive(clap::Args)]
pub struct Connect {
    #[command(flatten)]
    source: Named,
    /// The stand-in
    #[arg(long, value_name = "ID", default_value = PRIMARY)]
    to: SmolStr,
    /// Also enable the stand-in, if it is disabled
    #[arg(long)]
    enable: bool,
    /// Leave its events pending, for you to hand over
    #[arg(long)]
    manual: bool,
}

#[derive(clap::Args)]
pub struct Disconnect {
    #[command(flatten)]
    source: Named,
    /// The stand-in [default: every one]
    #[arg(long, value_name = "ID")]
    from: Option<SmolStr>,
}

#[derive(clap::Args)]
pub struct Retry {
    /// The provider [default: every source that is paused or retrying]
    provider: Option<SmolStr>,
    /// Only this kind
    kind: Option<SmolStr>,
    /// Only this one
    id: Option<SmolStr>,
    /// Only this account's
    #[arg(long, value_name = "NAME")]
    profile: Option<SmolStr>,
}

pub async fn find(session: &mut Session, Find { login, kind, words, cursor }: Find, common: &Common) -> Result<()> {
    let (profile, query) = (login.profile(session).await?, words.unwrap_or_default());
    let request = ListResources { provider_id: login.provider, profile, kind, query, cursor };
    let page = session.call::<methods::ListResources>(&request).await?;
    if common.json {
        return print_json(&page);
    }
    let row = |resource: Resource| [resource.kind.into(), resource.id.into(), resource.name];
    print(&table([["KIND", "ID", "NAME"].map(String::from)].into_iter().chain(page.items.into_iter().map(row))))?;
    page.next_cursor.iter().for_each(|cursor| notice(&format!("there are more; add --cursor={}", shell_word(cursor))));
    Ok(())
}

pub async fn connect(session: &mut Session, args: Connect, common: &Common) -> Result<()> {
    let source = args.source.resolve(session).await?;
    let saved = edit(session, |settings| {
        settings.stand_in(&args.to)?;
        for stand_in in stand_ins(settings).filter(|stand_in| stand_in.id == args.to) {
            stand_in.enabled |= args.enable;
            match stand_in.connections.iter_mut().find(|connection| connection.source() == source) {
                Some(connection) => connection.policy.automatic &= !args.manual,
                None => {
                    let policy = Policy { automatic: !args.manual, ..Policy::default() };
                    stand_in.connections.push(Connection::new(source.clone(), policy));
                }
            }
        }
        Ok(())
    });
    let saved = saved.await?;
    let stand_in = saved.stand_in(&args.to)?;
    match common.json {
        true => print_json(&stand_in.connection(&source))?,
        false => print(&(plain(&format!("{source} is connected to {:?}.", stand_in.id)) + "\n"))?,
    }
    if stand_in.enabled {
        return warn_if_unserved(common);
    }
    notice("that stand-in is disabled, so the source is neither checked nor collected yet; repeat this with --enable");
    Ok(())
}

pub async fn disconnect(session: &mut Session, args: Disconnect, common: &Common) -> Result<()> {
    let Named { login, kind, id } = &args.source;
    let saved = edit(session, |settings| {
        let is_chosen = |stand_in: &&mut StandIn| args.from.as_ref().is_none_or(|only| *only == stand_in.id);
        // By the settings and not the accounts, since its account may be gone.
        let is_named = |connection: &mut Connection| {
            (&connection.provider_id, &connection.kind) == (&login.provider, kind)
                && connection.id == id.as_deref().unwrap_or_default()
                && (login.profile.is_none() || login.profile == connection.profile)
        };
        let removed = stand_ins(settings).filter(is_chosen).flat_map(|it| it.connections.extract_if(.., is_named));
        let mut profiles: Vec<_> = removed.map(|connection| connection.profile).collect();
        profiles.dedup();
        match profiles.len() {
            0 => Err(Failure { code: Some(ErrorCode::NotFound), ..Failure::new("there is no such connection") }),
            1 => Ok(()),
            _ => Err(Failure::new("several accounts have such a source; pass --profile")),
        }
    });
    let saved = saved.await?;
    if common.json { print_json(&saved) } else { print("Disconnected.\n") }
}

pub async fn retry(session: &mut Session, args: Retry, common: &Common) -> Result<()> {
    let fits = |given: &Option<SmolStr>, part: &SmolStr| given.as_ref().is_none_or(|given| given == part);
    let mut sources = overview::sources(session).await?;
    sources.retain(|status| {
        let Source { provider_id, profile, kind, id } = &status.source;
        let is_its_account = args.profile.is_none() || args.profile == *profile;
        fits(&args.provider, provider_id) && fits(&args.kind, kind) && fits(&args.id, id) && is_its_account
    });
    if sources.is_empty() {
        return Err(Failure { code: Some(ErrorCode::NotFound), ..Failure::new("no such source is being collected") });
    }
    let mut items = Vec::new();
    for status in sources.into_iter().filter(|status| status.state != SourceState::Collecting) {
        items.push(session.call::<methods::RetrySource>(&RetrySource { source: status.source }).await?);
    }
    match (common.json, items.is_empty()) {
        (true, _) => print_json(&Page { items, next_cursor: None })?,
        (false, true) => notice("nothing is paused or retrying"),
        (false, false) => overview::print_sources(&items)?,
    }
    warn_if_unserved(common)
}

impl Named {
    async fn resolve(&self, session: &mut Session) -> Result<Source> {
        let (profile, id) = (self.login.profile(session).await?, self.id.clone().unwrap_or_default());
        Ok(Source { provider_id: self.login.provider.clone(), profile, kind: self.kind.clone(), id })
    }
}

/// Changes the latest settings. A change that leaves them as they are saves nothing.
async fn edit(session: &mut Session, change: impl Fn(&mut Settings) -> Result<()>) -> Result<Settings> {
    let mut redos = 0;
    loop {
        let before = session.call::<methods::GetStandIns>(&NoParams {}).await?;
        let mut settings = before.clone();
        change(&mut settings)?;
        if settings == before {
            return Ok(settings);
        }
        match session.call::<methods::SaveStandIns>(&Save { settings }).await {
            Err(failure) if failure.code == Some(ErrorCode::Conflict) && redos < REDOS => redos += 1,
            saved => return saved,
        }
    }
}

fn stand_ins(settings: &mut Settings) -> impl Iterator<Item = &mut StandIn> {
    [&mut settings.primary].into_iter().chain(&mut settings.roles)
}
