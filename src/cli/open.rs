//! `quittance open`

use std::{
    env,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use quittance::rpc::{Client, Endpoint, SignIn, methods};

use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Site,
    terminal::{notice, print, print_json},
};

/// A browser that has not failed by then is taken to have started.
const BROWSER_START: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// Print the link, and start no browser
    #[arg(long)]
    print: bool,
    /// Sign in to read one user's records, with no actions
    #[arg(long)]
    read_only: bool,
}

/// Unlike the other subcommands it never hosts the folder itself, since the page would end with it.
pub async fn open(site: &Site, args: Args, common: &Common) -> Result<()> {
    let endpoint = Endpoint::published_in(&site.folder).ok_or_else(|| {
        let (folder, serve) = (site.folder.display(), common.suggest_for("serve", None));
        Failure::new(format!("no server is up for {folder}. Start one, and try again:\n  {serve}"))
    })?;
    let client = Client::connect(&endpoint).await?;
    let client = common.user.map_or(client.clone(), |user| client.for_owner(user));
    let code = client.call::<methods::CreateSignInCode>(&SignIn { read_only: args.read_only }).await?.code;
    // A fragment is never sent to a server, so it reaches no proxy's log.
    let url = format!("{}/#code={code}", endpoint.url);
    if common.json {
        return print_json(&serde_json::json!({ "url": url }));
    }
    if !args.print && starts_browser(&url).await {
        return print(&format!("Opened {} in your browser.\n", endpoint.url));
    }
    let cause = if args.print { "" } else { "no browser could be started; " };
    notice(&format!("{cause}this link signs in once, within five minutes"));
    print(&format!("{url}\n"))
}

async fn starts_browser(url: &str) -> bool {
    let setting = |name| env::var(name).ok().filter(|value| !value.is_empty());
    // With no display, xdg-open would start a text browser, which cannot run the page.
    let desktop = setting("DISPLAY").or(setting("WAYLAND_DISPLAY")).map(|_| "xdg-open".into());
    let Some(program) = setting("BROWSER").or(desktop) else { return false };
    let started =
        Command::new(program).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let (Ok(mut browser), began) = (started, Instant::now()) else { return false };
    while began.elapsed() < BROWSER_START {
        if let Ok(Some(status)) = browser.try_wait() {
            return status.success();
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    true
}
