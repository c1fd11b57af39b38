//! Connections kept between calls, and a call's hold on one.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use imap_proto::{MailboxDatum, NameAttribute, Response};
use parking_lot::Mutex;
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
    task::AbortHandle,
    time::Instant,
};

use super::{Command, Fault, link::Link, utf7, wire::closed};
use crate::email::{config::Login, tls::Connectors};

/// How long a connection is kept unused.
const LINGER: Duration = Duration::from_secs(150);
/// How many of an account's connections may be in calls, and how many more may idle. Servers allow about ten in all.
const AT_ONCE: usize = 4;

#[derive(Default)]
pub(in crate::email) struct Pool {
    spares: Arc<Mutex<HashMap<blake3::Hash, Vec<Spare>>>>,
    turns: Mutex<HashMap<(blake3::Hash, Purpose), Arc<Semaphore>>>,
    connectors: Connectors,
}

#[derive(PartialEq, Eq, Hash)]
enum Purpose {
    Call,
    Idle,
}

struct Spare {
    link: Link,
    until: Instant,
    expiry: AbortHandle,
}

/// One call's connection. Dropped between two commands it returns to the pool, and dropped within one it closes.
pub(in crate::email) struct Session<'a> {
    pool: &'a Pool,
    login: Login,
    link: Option<Link>,
    _turn: Option<OwnedSemaphorePermit>,
}

impl Pool {
    /// Waits for the account's other calls, if it has many.
    pub async fn session(&self, login: Login) -> Session<'_> {
        let turn = self.turns(&login, Purpose::Call).acquire_owned().await.ok();
        Session { pool: self, login, link: None, _turn: turn }
    }

    /// Nothing if as many of the account's folders idle as may.
    pub fn idle_session(&self, login: Login) -> Option<Session<'_>> {
        let turn = self.turns(&login, Purpose::Idle).try_acquire_owned().ok()?;
        Some(Session { pool: self, login, link: None, _turn: Some(turn) })
    }

    fn turns(&self, login: &Login, purpose: Purpose) -> Arc<Semaphore> {
        self.turns.lock().entry((login.fingerprint, purpose)).or_insert_with(|| Semaphore::new(AT_ONCE).into()).clone()
    }

    fn take(&self, account: &blake3::Hash) -> Option<Link> {
        let mut spares = self.spares.lock();
        let spare = spares.get_mut(account)?.pop()?;
        if spares.get(account).is_some_and(Vec::is_empty) {
            spares.remove(account);
        }
        spare.expiry.abort();
        Some(spare.link)
    }

    fn keep(&self, account: blake3::Hash, link: Link, runtime: &Handle) {
        let (all, until) = (Arc::downgrade(&self.spares), Instant::now() + LINGER);
        let expire = runtime.spawn(async move {
            tokio::time::sleep_until(until).await;
            let Some(all) = all.upgrade() else { return };
            let mut all = all.lock();
            let mut kept = all.remove(&account).unwrap_or_default();
            kept.retain(|spare| spare.until > until);
            if !kept.is_empty() {
                all.insert(account, kept);
            }
        });
        let mut spares = self.spares.lock();
        let spares = spares.entry(account).or_default();
        spares.push(Spare { link, until, expiry: expire.abort_handle() });
        if spares.len() > AT_ONCE {
            spares.remove(0).expiry.abort();
        }
    }
}

impl Session<'_> {
    pub(super) fn username(&self) -> &str {
        &self.login.config.username
    }

    /// Makes a new connection, whatever is kept.
    pub async fn log_in(&mut self) -> Result<(), Fault> {
        self.link = None;
        let connector = self.pool.connectors.trusting(&self.login.config.ca_pem).map_err(Fault::Other)?;
        self.link = Some(Link::open(&self.login, connector).await.map_err(Fault::Other)?);
        Ok(())
    }

    /// The names of the folders that can be opened.
    pub async fn folders(&mut self) -> Result<BTreeSet<String>, Fault> {
        let closed = |attribute: &NameAttribute<'_>| match attribute {
            NameAttribute::Extension(name) => name.eq_ignore_ascii_case("\\NonExistent"),
            other => *other == NameAttribute::NoSelect,
        };
        let mut names = BTreeSet::new();
        self.begin(&Command::new(r#"LIST "" "*""#), |response| {
            if let Response::MailboxData(MailboxDatum::List(folder)) = response
                && !folder.name_attributes.iter().any(closed)
            {
                // The parser leaves a quoted name's escapes in.
                let name = folder.name.replace("\\\"", "\"").replace(r"\\", "\\");
                names.insert(utf7::decode(&name).unwrap_or(name));
            }
        })
        .await?;
        Ok(names)
    }

    /// Runs a command that needs no open folder. A kept connection may have died, which costs only a new login.
    pub(super) async fn begin(&mut self, command: &Command, mut see: impl FnMut(&Response<'_>)) -> Result<(), Fault> {
        if self.link.is_none() {
            self.link = self.pool.take(&self.login.fingerprint);
        }
        if let Some(link) = &mut self.link
            && link.wire.run(command, &mut see).await.is_ok()
        {
            return Ok(());
        }
        self.log_in().await?;
        self.link()?.wire.run(command, see).await
    }

    pub(super) fn link(&mut self) -> Result<&mut Link, Fault> {
        self.link.as_mut().ok_or_else(closed)
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if let Some(link) = self.link.take().filter(|link| link.wire.is_reusable())
            && let Ok(runtime) = Handle::try_current()
        {
            self.pool.keep(self.login.fingerprint, link, &runtime);
        }
    }
}
