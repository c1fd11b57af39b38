//! Reading mails: first each one's outline, and then only its text.

use std::collections::{BTreeMap, HashMap};

use imap_proto::{AttributeValue, MessageSection, Response, SectionPath};
use quittance_engine::{Timestamp, wall_clock};

use super::{Command, Fault, Folder};
use crate::email::{
    mail::{Mail, MailId},
    mime::{self, Body, FETCH_BYTES, Head, Outline},
};

/// What the server has said of one mail.
#[derive(Default)]
struct Fetched {
    at: Option<Timestamp>,
    outline: Option<Outline>,
    sections: HashMap<String, Vec<u8>>,
}

type Batch = BTreeMap<u32, Fetched>;

impl Folder<'_> {
    /// These mails, lowest UID first, but for any that is gone. One that is broken has what could be read of it.
    pub async fn mails(&mut self, uids: &[u32]) -> Result<Vec<Mail>, Fault> {
        Ok(self.mails_until_withheld(uids, |_| false).await?.0)
    }

    /// Like `mails`, but it ends before a mail that `can_wait` and that a fault of the whole server may be holding
    /// back, and gives that one's UID.
    pub async fn mails_until_withheld(
        &mut self,
        uids: &[u32],
        can_wait: impl Fn(u32) -> bool,
    ) -> Result<(Vec<Mail>, Option<u32>), Fault> {
        let mut mails = unless_broken(self.by_outline(uids).await)?;
        let mut withheld = None;
        for &uid in uids {
            if mails.iter().any(|mail| mail.id.uid == uid) || !self.still_has(uid).await? {
                continue;
            }
            let mut mail = self.with_care(uid).await?;
            if mail.is_none() && can_wait(uid) {
                if !self.gives_a_later_mail(uid).await? {
                    mails.retain(|mail| mail.id.uid < uid);
                    withheld = Some(uid);
                    break;
                }
                // The fault may have passed just now.
                mail = self.with_care(uid).await?;
            }
            if mail.is_none() && self.still_has(uid).await? {
                let at = unless_broken(self.dates(&[uid]).await)?.remove(&uid);
                mail = Some(self.mail(uid, at, Head::default(), Body::unreadable()));
            }
            mails.extend(mail);
        }
        mails.sort_by_key(|mail| mail.id.uid);
        Ok((mails, withheld))
    }

    /// When each of these was received.
    pub async fn dates(&mut self, uids: &[u32]) -> Result<BTreeMap<u32, Timestamp>, Fault> {
        let mut batch = Batch::new();
        self.fetch(uids, "INTERNALDATE", &mut batch).await?;
        Ok(batch.into_iter().map(|(uid, fetched)| (uid, fetched.at.unwrap_or_else(wall_clock))).collect())
    }

    /// Asks for less and less.
    async fn with_care(&mut self, uid: u32) -> Result<Option<Mail>, Fault> {
        self.reopen().await?;
        if let Some(mail) = unless_broken(self.by_outline(&[uid]).await)?.pop() {
            return Ok(Some(mail));
        }
        self.reopen().await?;
        unless_broken(self.by_beginning(uid).await)
    }

    /// Tries the next and the newest. An earlier one proves little, since a fault may touch only what is new.
    async fn gives_a_later_mail(&mut self, uid: u32) -> Result<bool, Fault> {
        self.reopen().await?;
        let mut later = self.search(uid..=u32::MAX, &Command::default()).await?.into_iter().filter(|&it| it > uid);
        for other in [later.next(), later.next_back()].into_iter().flatten() {
            self.reopen().await?;
            if unless_broken(self.by_beginning(other).await)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A mail counts as gone only when a search of the reopened folder says so.
    async fn still_has(&mut self, uid: u32) -> Result<bool, Fault> {
        self.reopen().await?;
        Ok(!self.search(uid..=uid, &Command::default()).await?.is_empty())
    }

    /// Leaves out any mail of which the server held something back, or whose text it took for a header.
    async fn by_outline(&mut self, uids: &[u32]) -> Result<Vec<Mail>, Fault> {
        let mut batch = Batch::new();
        self.fetch(uids, &format!("INTERNALDATE BODYSTRUCTURE {}", peek("HEADER")), &mut batch).await?;
        // Most mails have their text in the same place, so a page takes few commands.
        let mut alike = BTreeMap::<String, Vec<u32>>::new();
        for (&uid, fetched) in &batch {
            let items: Vec<_> = fetched.outline.iter().flat_map(Outline::sections).map(peek).collect();
            if !items.is_empty() {
                alike.entry(items.join(" ")).or_default().push(uid);
            }
        }
        for (items, uids) in alike {
            self.fetch(&uids, &items, &mut batch).await?;
        }
        let mail = |(uid, Fetched { at, outline, sections }): (u32, Fetched)| {
            let outline = outline?;
            let head = Head::parse(sections.get("HEADER").filter(|raw| mime::has_header(raw))?, outline.charset());
            Some(self.mail(uid, at, head, outline.fill(&sections)?))
        };
        Ok(batch.into_iter().filter_map(mail).collect())
    }

    async fn by_beginning(&mut self, uid: u32) -> Result<Option<Mail>, Fault> {
        let mut batch = Batch::new();
        self.fetch(&[uid], &format!("INTERNALDATE {}", peek("")), &mut batch).await?;
        let Fetched { at, sections, .. } = batch.remove(&uid).unwrap_or_default();
        Ok(sections.get("").map(|raw| self.mail(uid, at, Head::parse(raw, None), mime::salvage(raw))))
    }

    async fn fetch(&mut self, uids: &[u32], items: &str, batch: &mut Batch) -> Result<(), Fault> {
        if uids.is_empty() {
            return Ok(());
        }
        let set: Vec<_> = uids.iter().map(u32::to_string).collect();
        let command = Command::new(&format!("UID FETCH {} (UID {items})", set.join(",")));
        let see = |response: &Response<'_>| {
            let Response::Fetch(_, attributes) = response else { return };
            let uid =
                attributes.iter().find_map(|it| if let AttributeValue::Uid(uid) = it { Some(*uid) } else { None });
            if let Some(uid) = uid.filter(|uid| uids.contains(uid)) {
                attributes.iter().for_each(|attribute| batch.entry(uid).or_default().note(attribute));
            }
        };
        self.session.link()?.wire.run(&command, see).await
    }

    fn mail(&self, uid: u32, at: Option<Timestamp>, head: Head, body: Body) -> Mail {
        Mail { id: MailId { validity: self.validity, uid }, at: at.unwrap_or_else(wall_clock), head, body }
    }
}

impl Fetched {
    fn note(&mut self, attribute: &AttributeValue<'_>) {
        match attribute {
            AttributeValue::InternalDate(date) => {
                let at = jiff::Timestamp::strptime("%d-%b-%Y %H:%M:%S %z", date.trim()).ok();
                self.at = at.map(|at| Timestamp::from_unix_ms(at.as_millisecond().try_into().unwrap_or(0)));
            }
            AttributeValue::BodyStructure(structure) => self.outline = Outline::of(structure),
            // Of a mail that was deleted meanwhile, servers give NIL or nothing.
            AttributeValue::BodySection { section, data: Some(data), .. } if !data.is_empty() => {
                let name = match section {
                    None => String::new(),
                    Some(SectionPath::Full(MessageSection::Header)) => "HEADER".into(),
                    Some(SectionPath::Part(path, None)) => mime::section(path),
                    Some(SectionPath::Part(path, Some(MessageSection::Header))) => mime::section(path) + ".HEADER",
                    Some(_) => return,
                };
                self.sections.insert(name, data[..data.len().min(FETCH_BYTES)].to_vec());
            }
            _ => {}
        }
    }
}

/// Nothing, in place of a fault that one mail may have caused. Dovecot hangs up on a mail that it cannot read.
fn unless_broken<T: Default>(result: Result<T, Fault>) -> Result<T, Fault> {
    match result {
        Err(fault @ (Fault::Lost(_) | Fault::Refused(_) | Fault::Garbled)) if !fault.is_busy() => Ok(T::default()),
        other => other,
    }
}

fn peek(section: &str) -> String {
    format!("BODY.PEEK[{section}]<0.{FETCH_BYTES}>")
}
