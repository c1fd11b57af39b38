//! Commands out and responses in, each response cut from the stream before it is parsed.
//!
//! Strangers' mail shapes these responses. Cutting first bounds their size and their nesting, which the parser follows
//! by recursion, and lets one that cannot be parsed be passed over without losing the connection.

use std::{panic::catch_unwind, time::Duration};

use imap_proto::{MailboxDatum, Response, Status};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    time::{Instant, timeout, timeout_at},
};

use super::{Command, Fault};
use crate::email::one_line;

const RESPONSE_BYTES: usize = 16 << 20;
const NESTING: usize = 32;

pub(super) struct Wire<S> {
    stream: BufReader<S>,
    timeout: Duration,
    /// The number in the latest command's tag.
    commands: u64,
    state: State,
    /// How many mails the open folder has, and whether that has grown since the flag was cleared.
    pub mails: u32,
    pub grown: bool,
}

#[derive(PartialEq)]
enum State {
    Ready,
    Idling,
    /// In an exchange. If its future is dropped or fails, the connection stays so, and is not used again.
    Midway,
}

/// What ends a run of untagged responses.
#[derive(PartialEq)]
enum Turn {
    GoOn,
    Done,
}

struct Frame {
    bytes: Vec<u8>,
    too_deep: bool,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Wire<S> {
    pub fn new(stream: S, timeout: Duration) -> Self {
        Self { stream: BufReader::new(stream), timeout, commands: 0, state: State::Ready, mails: 0, grown: false }
    }

    /// Drops what was read ahead, so that nothing sent in the clear is taken for part of the encrypted session.
    pub fn into_stream(self) -> S {
        self.stream.into_inner()
    }

    pub fn is_reusable(&self) -> bool {
        self.state != State::Midway
    }

    /// Whether the server wants a login.
    pub async fn greeting(&mut self) -> Result<bool, Fault> {
        match self.next().await?.parse() {
            Some(Response::Data { status: Status::Ok, .. }) => Ok(true),
            Some(Response::Data { status: Status::PreAuth, .. }) => Ok(false),
            Some(Response::Data { .. }) => Err(Fault::Lost("it turned the connection away".into())),
            _ => Err(Fault::Garbled),
        }
    }

    /// Runs a command to its end, and shows each untagged response to `see`.
    pub async fn run(&mut self, command: &Command, mut see: impl FnMut(&Response<'_>)) -> Result<(), Fault> {
        match self.begin(command, &mut see).await? {
            Turn::Done => Ok(()),
            Turn::GoOn => Err(Fault::Garbled),
        }
    }

    /// Idles until the folder has grown, or for `longest`. The next command ends the IDLE, so this may be dropped.
    pub async fn idle(&mut self, longest: Duration) -> Result<(), Fault> {
        let end = Instant::now() + longest;
        if self.begin(&Command::new("IDLE"), &mut |_| ()).await? == Turn::Done {
            return Err(Fault::Garbled);
        }
        loop {
            self.state = State::Idling;
            if self.grown || timeout_at(end, self.stream.fill_buf()).await.is_err() {
                return Ok(());
            }
            self.state = State::Midway;
            if self.hear(&mut |_| ()).await?.is_some() {
                return Err(Fault::Lost("it ended the IDLE".into()));
            }
        }
    }

    async fn begin(&mut self, command: &Command, see: &mut impl FnMut(&Response<'_>)) -> Result<Turn, Fault> {
        match self.state {
            State::Ready => {}
            State::Idling => _ = self.say("DONE", &mut |_| ()).await.map_err(|_| closed())?,
            State::Midway => return Err(closed()),
        }
        self.commands += 1;
        let mut tag = format!("q{} ", self.commands);
        for piece in &command.announcing {
            if self.say(&(std::mem::take(&mut tag) + piece), see).await? == Turn::Done {
                return Err(Fault::Garbled);
            }
        }
        self.say(&(tag + &command.last), see).await
    }

    /// Sends a line, and reads until it is our turn again.
    async fn say(&mut self, line: &str, see: &mut impl FnMut(&Response<'_>)) -> Result<Turn, Fault> {
        self.state = State::Midway;
        let longest = self.timeout * 10;
        let exchange = async {
            let write = async {
                self.stream.write_all([line, "\r\n"].concat().as_bytes()).await?;
                self.stream.flush().await
            };
            timeout(longest / 10, write).await.map_err(|_| Fault::Silent)??;
            loop {
                if let Some(turn) = self.hear(see).await? {
                    return Ok(turn);
                }
            }
        };
        timeout(longest, exchange).await.map_err(|_| Fault::Silent)?
    }

    async fn hear(&mut self, see: &mut impl FnMut(&Response<'_>)) -> Result<Option<Turn>, Fault> {
        let frame = self.next().await?;
        if let Some(result) = frame.bytes.strip_prefix(format!("q{} ", self.commands).as_bytes()) {
            self.state = State::Ready;
            let refused = || Fault::Refused(one_line(&String::from_utf8_lossy(result), 300));
            return if starts_with(result, "OK") { Ok(Some(Turn::Done)) } else { Err(refused()) };
        }
        match frame.parse() {
            Some(Response::Continue(_)) => return Ok(Some(Turn::GoOn)),
            Some(response) => {
                match response {
                    Response::MailboxData(MailboxDatum::Exists(mails)) => {
                        self.grown |= mails > self.mails;
                        self.mails = mails;
                    }
                    Response::Expunge(_) => self.mails = self.mails.saturating_sub(1),
                    _ => {}
                }
                see(&response);
            }
            // To pass this one over would be to say that there is no such mail.
            None if starts_with(&frame.bytes, "* SEARCH") => return Err(Fault::Garbled),
            None => {}
        }
        Ok(None)
    }

    async fn next(&mut self) -> Result<Frame, Fault> {
        timeout(self.timeout, self.frame()).await.map_err(|_| Fault::Silent)?
    }

    /// A line, and if it announces a literal, that and what follows too.
    async fn frame(&mut self) -> Result<Frame, Fault> {
        let (mut bytes, mut nesting) = (Vec::new(), Nesting::default());
        loop {
            let start = bytes.len();
            (&mut self.stream).take((RESPONSE_BYTES - start) as u64).read_until(b'\n', &mut bytes).await?;
            let line = &bytes[start..];
            if !line.ends_with(b"\n") {
                return Err(if bytes.len() == RESPONSE_BYTES { Fault::Garbled } else { closed() });
            }
            nesting.follow(line);
            let prose =
                !bytes.starts_with(b"* ") || ["* OK", "* NO", "* BAD", "* BYE"].iter().any(|s| starts_with(&bytes, s));
            let Some(length) = literal_length(line).filter(|_| !prose) else {
                return Ok(Frame { bytes, too_deep: nesting.deepest > NESTING });
            };
            if length > RESPONSE_BYTES - bytes.len() {
                return Err(Fault::Garbled);
            }
            (&mut self.stream).take(length as u64).read_to_end(&mut bytes).await?;
        }
    }
}

impl Frame {
    fn parse(&self) -> Option<Response<'_>> {
        // The parser panics on `INTERNALDATE NIL`.
        let parse = || catch_unwind(|| Response::parse(&self.bytes).ok().map(|(_, response)| response)).ok()?;
        if self.too_deep { None } else { parse() }
    }
}

/// Counts the parentheses that are outside quotes.
#[derive(Default)]
struct Nesting {
    depth: usize,
    deepest: usize,
}

impl Nesting {
    fn follow(&mut self, line: &[u8]) {
        let (mut bytes, mut quoted) = (line.iter(), false);
        while let Some(byte) = bytes.next() {
            match (byte, quoted) {
                (b'"', _) => quoted = !quoted,
                (b'\\', true) => _ = bytes.next(),
                (b'(', false) => self.depth += 1,
                (b')', false) => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            self.deepest = self.deepest.max(self.depth);
        }
    }
}

fn literal_length(line: &[u8]) -> Option<usize> {
    let digits = line.strip_suffix(b"}\r\n")?.rsplit(|&byte| byte == b'{').next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

fn starts_with(bytes: &[u8], start: &str) -> bool {
    bytes.get(..start.len()).is_some_and(|bytes| bytes.eq_ignore_ascii_case(start.as_bytes()))
}

pub(super) fn closed() -> Fault {
    Fault::Lost("the connection was closed".into())
}
