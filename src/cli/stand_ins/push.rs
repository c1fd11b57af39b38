//! `quittance events push`

use std::{
    collections::BTreeMap,
    io::{self, BufRead, IsTerminal, Read},
};

use quittance::{
    Json, Timestamp,
    limits::{PAGE_ITEMS, RESULT_BYTES},
    rpc::methods,
    standins::{
        intake::{Channel, Intake, Push},
        provider::Event,
    },
    without_position,
};
use tokio::sync::mpsc;

use super::{next_steps::warn_if_unserved, with_next_step};
use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    send::fresh_id,
    terminal::{notice, print, print_json},
};

/// The largest event fits, even with every character escaped.
const LINE_BYTES: usize = Event::BYTES * 8;
const LINES_READ_AHEAD: usize = 256;

#[derive(clap::Args)]
pub struct Args {
    /// The channel
    channel: String,
    /// What the event says. Without it, standard input has one event on each line, as JSON with at least id and text
    text: Option<String>,
    /// Its id, which makes this command line safe to repeat [default: a new one]
    #[arg(long, requires = "text")]
    id: Option<String>,
    /// The name of who sent it
    #[arg(long, value_name = "NAME", requires = "text")]
    sender: Option<String>,
    /// The id of the event that it replies to. It goes to that one's work
    #[arg(long, value_name = "ID", requires = "text")]
    reply_to: Option<String>,
}

/// An event, and how long its line was.
type Line = Result<(Event, usize)>;

pub async fn push(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    let mut pusher = Pusher { session, channel: Channel { id: args.channel.into() }, total: Intake::default(), common };
    match args.text {
        Some(text) => {
            let event = Event {
                sender_name: args.sender.map(Into::into),
                quoted_message_id: args.reply_to.map(Into::into),
                ..Event::new(args.id.unwrap_or_else(|| fresh_id("event")), text, now())
            };
            pusher.send(vec![event]).await?;
        }
        None if io::stdin().is_terminal() => {
            return Err(Failure::new("give the event's text, or pipe in events as lines of JSON"));
        }
        None => pusher.send_lines().await?,
    }
    let Intake { stored, duplicates, too_old, .. } = pusher.total;
    if common.json {
        print_json(&pusher.total)?;
    } else {
        print(&format!("{stored} stored, {duplicates} known already.\n"))?;
    }
    if too_old > 0 {
        notice(&format!(
            "{too_old} dropped, for an \"at\" from before the connection was made; leave it out to mean now"
        ));
    }
    if stored > 0 { warn_if_unserved("no event is routed", common) } else { Ok(()) }
}

struct Pusher<'a> {
    session: &'a mut Session,
    channel: Channel,
    total: Intake,
    common: &'a Common,
}

impl Pusher<'_> {
    /// Sends whatever has been read, so that a slow pipe's events wait for no page to fill.
    async fn send_lines(&mut self) -> Result<()> {
        let (sender, mut lines) = mpsc::channel(LINES_READ_AHEAD);
        std::thread::spawn(move || read_lines(&sender));
        while let Some(first) = lines.recv().await {
            let (mut events, mut bytes, mut next, mut flaw) = (Vec::new(), 0, Some(first), None);
            while let Some(line) = next.take() {
                match line {
                    Ok((event, length)) => {
                        events.push(event);
                        bytes += length;
                    }
                    Err(failure) => flaw = Some(failure),
                }
                if events.len() < PAGE_ITEMS && bytes < RESULT_BYTES - LINE_BYTES {
                    next = lines.try_recv().ok();
                }
            }
            if !events.is_empty() {
                self.send(events).await?;
            }
            flaw.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    async fn send(&mut self, events: Vec<Event>) -> Result<()> {
        let page = self.session.call::<methods::PushEvents>(&Push { source: self.channel.clone(), events }).await?;
        if page.stand_ins == 0 {
            let message =
                format!("no enabled stand-in is connected to the channel {:?}, so it keeps nothing", self.channel.id);
            return Err(with_next_step(Failure::new(message), "See the connections", super::ROLES, self.common));
        }
        self.total += page;
        Ok(())
    }
}

/// It stops after the first line that is wrong.
fn read_lines(lines: &mpsc::Sender<Line>) {
    let mut stdin = io::stdin().lock();
    for number in 1.. {
        let mut line = String::new();
        let event = match stdin.by_ref().take(LINE_BYTES as u64).read_line(&mut line) {
            Ok(0) => return,
            Ok(LINE_BYTES) => Err(format!("it is longer than {LINE_BYTES} bytes")),
            Ok(_) => match line.trim_start_matches('\u{feff}').trim() {
                "" => continue,
                json => parse(json),
            },
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Err("it is not UTF-8".into()),
            Err(error) => Err(error.to_string()),
        };
        let wrong = |cause| {
            let earlier = if number > 1 { "; earlier lines are stored, and safe to push again" } else { "" };
            Failure::new(format!("line {number}: {cause}. Mend it and push again{earlier}"))
        };
        let is_last = event.is_err();
        if lines.blocking_send(event.map(|event| (event, line.len())).map_err(wrong)).is_err() || is_last {
            return;
        }
    }
}

fn parse(line: &str) -> std::result::Result<Event, String> {
    let mut fields: BTreeMap<String, Json> = serde_json::from_str(line).map_err(|error| {
        format!(r#"expected one object such as {{"id": "1", "text": "Hello"}} ({})"#, without_position(&error))
    })?;
    fields.entry("at".into()).or_insert_with(|| Json::string(&now().to_string()));
    let json = serde_json::to_string(&fields).map_err(|error| error.to_string())?;
    let event: Event =
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&json)).map_err(|error| {
            let field = if error.path().iter().len() == 0 { String::new() } else { format!("{}: ", error.path()) };
            format!("{field}{}", without_position(error.inner()))
        })?;
    event.check().map(|()| event).map_err(|error| error.message)
}

fn now() -> Timestamp {
    Timestamp::from_unix_ms(jiff::Timestamp::now().as_millisecond().try_into().unwrap_or(0))
}
