//! Outgoing mail: the draft that the owner approves, and the message that it becomes.

use lettre::{
    Address, Message,
    message::{
        Mailbox,
        header::{ContentType, HeaderName, HeaderValue},
    },
};
use quittance_standins::provider::{Action, Delivered, Delivery, Draft, ProviderResult, REPLY};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{bad_request, config::Login, decode, encode, mail::short_id, mime::Head};

pub(super) const SEND_EMAIL: &str = "send_email";
const RECIPIENTS: usize = 50;
const SUBJECT_BYTES: usize = 2000;
const TEXT_BYTES: usize = 64 << 10;

/// An answer to a mail.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Reply {
    /// The whole body, as plain text.
    text: String,
}

/// A new mail.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewMail {
    /// One address in each.
    #[schemars(length(min = 1, max = 50))]
    to: Vec<String>,
    /// Who gets a copy.
    cc: Option<Vec<String>>,
    /// One line.
    subject: String,
    /// The whole body, as plain text.
    text: String,
}

/// The server has taken the mail, which does not say that it arrived.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Sent {
    message_id: String,
    recipients: Vec<String>,
}

/// A draft's payload.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Letter {
    from: String,
    to: Vec<String>,
    cc: Vec<String>,
    subject: String,
    text: String,
    thread: Option<Thread>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Thread {
    in_reply_to: Option<String>,
    references: Vec<String>,
}

pub(super) fn draft(login: &Login, action: &Action) -> ProviderResult<Draft> {
    login.smtp()?;
    let (letter, only_to_sender) = match action.action.as_str() {
        REPLY => {
            let original = action.original.as_ref().and_then(|event| event.payload.as_ref()?.decode().ok());
            let original = original.ok_or_else(|| bad_request("a reply needs the mail that it answers"))?;
            reply(login, original, decode(&action.input, "the reply")?)?
        }
        SEND_EMAIL => {
            let NewMail { to, cc, subject, text } = decode(&action.input, "the mail")?;
            (Letter::new(login, &to, &cc.unwrap_or_default(), &subject, &text)?, false)
        }
        other => return Err(bad_request(format!("email has the actions reply and send_email, and no {other:?}"))),
    };
    Ok(Draft { recipients: letter.recipients(), content: letter.shown(), only_to_sender, payload: encode(&letter) })
}

fn reply(login: &Login, original: Head, Reply { text }: Reply) -> ProviderResult<(Letter, bool)> {
    let to = if original.reply_to.is_empty() { &original.from } else { &original.reply_to };
    if to.is_empty() {
        return Err(bad_request("that mail names no address to reply to"));
    }
    let marked = original.subject.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("re:"));
    let subject = if marked { original.subject.clone() } else { format!("Re: {}", original.subject) };
    let letter = Letter::new(login, to, &[], &subject, &text)?;

    // A mail chooses its own Reply-To, and an answer to a program or to ourselves may be answered in turn.
    let only_to_sender = match (&letter.to[..], &original.from[..]) {
        ([to], [from]) => {
            to.eq_ignore_ascii_case(from) && !to.eq_ignore_ascii_case(login.from.email.as_ref()) && !original.automatic
        }
        _ => false,
    };
    let mut references = original.references;
    if references.is_empty() {
        references.extend(original.in_reply_to);
    }
    references.extend(original.message_id.clone());
    references.retain(|id| fits_a_header(id));
    let thread = Thread { in_reply_to: original.message_id.filter(|id| fits_a_header(id)), references };
    Ok((Letter { thread: Some(thread), ..letter }, only_to_sender))
}

/// The message for an approved draft, and what to report once the server has it.
pub(super) fn compose(login: &Login, delivery: &Delivery) -> ProviderResult<(Message, Delivered)> {
    let letter: Letter = decode(&delivery.payload, "the draft")?;
    if letter.from != login.from.to_string() {
        return Err(bad_request("the account's sender has changed since this was drafted; draft it again"));
    }
    // Made of the key, so that whoever must settle an unknown delivery can look for it.
    let domain = Some(login.from.email.domain()).filter(|domain| domain.is_ascii()).unwrap_or("quittance.invalid");
    let message_id = format!("<{}@{domain}>", delivery.key);
    let recipients = letter.recipients();

    let mut builder = Message::builder().from(login.from.clone()).message_id(Some(message_id.clone()));
    for to in &letter.to {
        builder = builder.to(address(to)?.into());
    }
    for cc in &letter.cc {
        builder = builder.cc(address(cc)?.into());
    }
    if let Some(Thread { in_reply_to, references }) = letter.thread {
        // Tells other programs, and other stand-ins, not to answer by themselves.
        let automatic = HeaderName::new_from_ascii_str("Auto-Submitted");
        builder = builder.raw_header(HeaderValue::new(automatic, "auto-replied".into()));
        if let Some(id) = in_reply_to {
            builder = builder.in_reply_to(id);
        }
        if !references.is_empty() {
            builder = builder.references(references.join(" "));
        }
    }
    let message = builder.subject(letter.subject).header(ContentType::TEXT_PLAIN).body(letter.text);
    let message = message.map_err(|error| bad_request(format!("the draft makes no mail: {error}")))?;
    let id = Some(short_id(&message_id));
    Ok((message, Delivered { result: encode(&Sent { message_id, recipients }), message_id: id }))
}

impl Letter {
    fn new(login: &Login, to: &[String], cc: &[String], subject: &str, text: &str) -> ProviderResult<Self> {
        if to.is_empty() || to.len() + cc.len() > RECIPIENTS {
            return Err(bad_request(format!("a mail needs someone in to, and {RECIPIENTS} recipients at most")));
        }
        if subject.len() > SUBJECT_BYTES || subject.contains(char::is_control) {
            return Err(bad_request(format!("a subject is one line of at most {SUBJECT_BYTES} bytes")));
        }
        let text = text.replace("\r\n", "\n");
        if text.len() > TEXT_BYTES || text.contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
            return Err(bad_request(format!(
                "a mail's text has at most {TEXT_BYTES} bytes, and no control characters"
            )));
        }
        let mut everyone = Vec::new();
        let mut fresh = |list: &[String]| {
            let before = everyone.len();
            for text in list {
                let address = address(text)?.to_string();
                if !everyone.contains(&address) {
                    everyone.push(address);
                }
            }
            ProviderResult::Ok(everyone[before..].to_vec())
        };
        // A reader would show an encoded word as other words than those that were approved.
        let subject = if subject.contains("?=") { subject.replace("=?", "= ?") } else { subject.into() };
        let (from, subject) = (login.from.to_string(), subject.trim().into());
        Ok(Self { from, to: fresh(to)?, cc: fresh(cc)?, subject, text, thread: None })
    }

    fn recipients(&self) -> Vec<String> {
        [&self.to[..], &self.cc].concat()
    }

    fn shown(&self) -> String {
        let Self { from, to, cc, subject, text, .. } = self;
        let cc = if cc.is_empty() { String::new() } else { format!("Cc: {}\n", cc.join(", ")) };
        format!("From: {from}\nTo: {}\n{cc}Subject: {subject}\n\n{text}", to.join(", "))
    }
}

/// Drops any name, which could pass one address off as another.
fn address(text: &str) -> ProviderResult<Address> {
    let mailbox = text.trim().parse::<Mailbox>().ok().filter(|_| !text.trim().contains(char::is_control));
    mailbox.map(|mailbox| mailbox.email).ok_or_else(|| bad_request(format!("{text:?} is not one email address")))
}

fn fits_a_header(id: &str) -> bool {
    id.bytes().all(|byte| byte.is_ascii_graphic())
}
