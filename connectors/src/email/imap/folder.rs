//! A folder, opened for reading only, and the UIDs in it.

use std::{ops::RangeInclusive, time::Duration};

use imap_proto::{MailboxDatum, Response, ResponseCode};
use quittance_standins::provider::{Problem, ProviderError, ProviderResult};

use super::{Command, Fault, Session, utf7};

pub(in crate::email) struct Folder<'a> {
    pub(super) session: Session<'a>,
    name: String,
    pub validity: u32,
    /// Not every server gives it.
    next_uid: Option<u32>,
}

impl<'a> Folder<'a> {
    pub async fn open(session: Session<'a>, name: &str) -> ProviderResult<Self> {
        let mut folder = Self { session, name: name.into(), validity: 0, next_uid: None };
        let refusal = match folder.examine().await {
            Ok(validity) => return Ok(Self { validity, ..folder }),
            Err(fault) => fault,
        };
        let problem = match &refusal {
            Fault::Refused(_) if refusal.says("[NOPERM]") => Problem::Denied,
            Fault::Refused(_) => Problem::NotFound,
            _ => return Err(refusal.into()),
        };
        let error = ProviderError::from(refusal);
        let message = format!("cannot open the folder {name:?}: {error}");
        Err(if error.retry_after_ms.is_some() { error } else { ProviderError::new(problem, message) })
    }

    /// Whose folder it is, as a digest. It outlasts a change of the server's address or of the password.
    pub fn owner(&self) -> String {
        blake3::hash(self.session.username().to_lowercase().as_bytes()).to_hex().chars().take(16).collect()
    }

    /// Gets a fresh view of the folder, on a new connection if need be.
    pub(super) async fn reopen(&mut self) -> Result<(), Fault> {
        let same = self.examine().await? == self.validity;
        if same { Ok(()) } else { Err(Fault::Lost("the folder was renumbered meanwhile".into())) }
    }

    async fn examine(&mut self) -> Result<u32, Fault> {
        let (mut validity, mut next_uid) = (None, None);
        let command = Command::new("EXAMINE").string(&utf7::encode(&self.name));
        let see = |response: &Response<'_>| {
            let Response::Data { outcome, .. } = response else { return };
            match outcome.code {
                Some(ResponseCode::UidValidity(value)) => validity = Some(value),
                Some(ResponseCode::UidNext(value)) => next_uid = Some(value),
                _ => {}
            }
        };
        self.session.begin(&command, see).await?;
        self.session.link()?.wire.grown = false;
        self.next_uid = next_uid.filter(|&uid| uid > 0);
        validity.ok_or(Fault::Garbled)
    }

    /// No mail so far has a higher UID, and every later one will.
    pub async fn last_uid(&mut self) -> Result<u32, Fault> {
        match self.next_uid {
            Some(next) => Ok(next - 1),
            None if self.session.link()?.wire.mails == 0 => Ok(0),
            None => self.found(&Command::new("UID SEARCH UID *")).await?.pop().ok_or(Fault::Garbled),
        }
    }

    /// The first UIDs above `last`, `most` at most, and whether there may be more.
    pub async fn after(&mut self, mut last: u32, most: usize) -> Result<(Vec<u32>, bool), Fault> {
        // A window at a time, so that each page of a long backlog does not list all the rest.
        let mut span = 200_u32;
        while last < u32::MAX {
            let end = Some(last.saturating_add(span)).filter(|&end| self.next_uid.is_some_and(|next| end < next - 1));
            let mut uids = self.search(last + 1..=end.unwrap_or(u32::MAX), &Command::default()).await?;
            match end {
                Some(end) if uids.is_empty() => (last, span) = (end, span.saturating_mul(8)),
                _ => {
                    let more = end.is_some() || uids.len() > most;
                    uids.truncate(most);
                    return Ok((uids, more));
                }
            }
        }
        Ok((Vec::new(), false))
    }

    /// The UIDs in `range` that meet `criteria`, lowest first.
    pub async fn search(&mut self, range: RangeInclusive<u32>, criteria: &Command) -> Result<Vec<u32>, Fault> {
        if self.session.link()?.wire.mails == 0 {
            return Ok(Vec::new());
        }
        let charset = if criteria.announcing.is_empty() { "" } else { " CHARSET UTF-8" };
        let end = if *range.end() == u32::MAX { "*".into() } else { range.end().to_string() };
        let command = Command::new(&format!("UID SEARCH{charset} UID {}:{end}", range.start())).then(criteria);
        let mut uids = self.found(&command).await?;
        // `392:*` takes in the last mail, even if that is 286.
        uids.retain(|uid| range.contains(uid));
        Ok(uids)
    }

    async fn found(&mut self, search: &Command) -> Result<Vec<u32>, Fault> {
        let mut uids = Vec::new();
        let see = |response: &Response<'_>| {
            if let Response::MailboxData(MailboxDatum::Search(found)) = response {
                uids.extend(found);
            }
        };
        self.session.link()?.wire.run(search, see).await?;
        uids.sort_unstable();
        uids.dedup();
        Ok(uids)
    }

    pub fn can_idle(&mut self) -> bool {
        self.session.link().is_ok_and(|link| link.can_idle)
    }

    /// Returns once mail has come since the folder was opened, or after `longest`.
    pub async fn idle(&mut self, longest: Duration) -> Result<(), Fault> {
        self.session.link()?.wire.idle(longest).await
    }
}
