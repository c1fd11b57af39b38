//! `quittance token`

use quittance::{
    Caller, OwnerId, Token,
    read::Page,
    request::{CreateToken, ListTokens, TokenRef},
    rpc::methods,
};

use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    terminal::{distance, notice, print, print_json, table},
};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Make a token for the user that --user names. It is shown only once
    Create(Create),
    /// List the valid tokens
    List,
    /// Revoke a token, also for the connections that are using it
    Revoke {
        /// Its id, as `token list` shows it
        id: String,
    },
}

#[derive(clap::Args)]
pub struct Create {
    /// A name for people
    #[arg(long)]
    name: Option<String>,
    /// It may only read
    #[arg(long, conflicts_with_all = ["host_grant", "worker"])]
    read_only: bool,
    /// It may run programs and Codex on this host, with all of this account's rights
    #[arg(long, conflicts_with = "worker")]
    host_grant: bool,
    /// It may only poll and report, for these runtimes
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    worker: Vec<String>,
    /// It may only read /metrics, and is for no user
    #[arg(long, conflicts_with_all = ["read_only", "host_grant", "worker", "user"])]
    metrics: bool,
    /// More users for a worker's token
    #[arg(long, value_name = "N,...", value_delimiter = ',', requires = "worker")]
    also_users: Vec<u64>,
}

pub async fn token(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    match args {
        Args::Create(args) => create(session, args, common).await,
        Args::List => list(session, common).await,
        Args::Revoke { id } => {
            let token = session.call::<methods::RevokeToken>(&TokenRef { id }).await?;
            if common.json { print_json(&token) } else { print("Revoked.\n") }
        }
    }
}

async fn create(session: &mut Session, args: Create, common: &Common) -> Result<()> {
    let owner = common.user.ok_or_else(|| Failure::new("a token is for a user; pass --user N"));
    let caller = if args.metrics {
        Caller::Monitor
    } else if !args.worker.is_empty() {
        let runtime = |name: &String| format!("worker:{}", name.strip_prefix("worker:").unwrap_or(name)).into();
        let owners = [owner?].into_iter().chain(args.also_users.into_iter().map(OwnerId)).collect();
        Caller::Worker { runtimes: args.worker.iter().map(runtime).collect(), owners }
    } else if args.read_only {
        Caller::Reader { owner: owner? }
    } else {
        Caller::User { owner: owner?, host_grant: args.host_grant }
    };
    let new = session.call::<methods::CreateToken>(&CreateToken { caller, name: args.name }).await?;
    if common.json {
        return print_json(&new);
    }
    notice(&format!(
        "token {} is for {}; it is not stored, so keep it now",
        new.details.id,
        describe(&new.details.caller)
    ));
    print(&format!("{}\n", new.token))
}

async fn list(session: &mut Session, common: &Common) -> Result<()> {
    let (mut request, mut items) = (ListTokens::default(), Vec::new());
    loop {
        let page = session.call::<methods::ListTokens>(&request).await?;
        items.extend(page.items);
        request.cursor = page.next_cursor;
        if request.cursor.is_none() {
            break;
        }
    }
    if common.json {
        return print_json(&Page { items, next_cursor: None });
    }
    let row =
        |token: Token| [token.id, describe(&token.caller), distance(token.created_at), token.name.unwrap_or_default()];
    print(&table([["ID", "FOR", "CREATED", "NAME"].map(String::from)].into_iter().chain(items.into_iter().map(row))))
}

fn describe(caller: &Caller) -> String {
    fn list<T: ToString>(items: &[T]) -> String {
        items.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
    }
    match caller {
        Caller::User { owner, host_grant: true } => format!("user {owner}, with the host grant"),
        Caller::User { owner, .. } => format!("user {owner}"),
        Caller::Reader { owner } => format!("user {owner}, read-only"),
        Caller::Worker { runtimes, owners } => format!("{} of users {}", list(runtimes), list(owners)),
        Caller::Monitor => "metrics".into(),
        _ => "the device".into(),
    }
}
