//! Watches one program: carries its output, stops it on request, and sees it end.

use std::{fs::File, io, os::fd::OwnedFd, time::Duration};

use quittance_engine::Stream;
use quittance_store::SecretKey;
use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe::Receiver,
    signal::unix::{self, SignalKind},
    time::{Instant, sleep},
};

use super::program::Program;
use crate::{
    attempt_folder::{AttemptFolder, Pipe},
    exit::{Captured, Disturbance, End, ExitRecord},
    group::Group,
    spool,
};

/// From SIGTERM to SIGKILL.
const STOP_GRACE: Duration = Duration::from_secs(5);
/// Output may trail the exit, as it does through a `tee`, but a daemon may hold the pipes for ever. So they are
/// read until what is left has been idle for the first of these, and for the second at most.
const TRAILING_IDLE: Duration = Duration::from_millis(200);
const TRAILING_OUTPUT: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(10);
const CHUNK_BYTES: usize = 64 << 10;

pub(super) struct Watch {
    group: Group,
    spool: spool::Writer,
    stop: Receiver,
    signals: [unix::Signal; 3],
    outputs: [Output; 2],
}

struct Output {
    stream: Stream,
    pipe: Option<Receiver>,
    buffer: Vec<u8>,
    captured: Captured,
}

impl Watch {
    /// All that can fail is done here, before the claim.
    pub fn new(folder: &AttemptFolder, key: SecretKey, group: Group) -> io::Result<Self> {
        let output =
            |stream| Output { stream, pipe: None, buffer: vec![0; CHUNK_BYTES], captured: Captured::default() };
        let [terminate, interrupt, hangup] =
            [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()].map(unix::signal);
        Ok(Self {
            group,
            spool: spool::Writer::new(folder.0.clone(), key),
            stop: Receiver::from_file(folder.open_pipe(Pipe::Stop, true)?)?,
            signals: [terminate?, interrupt?, hangup?],
            outputs: [output(Stream::Stdout), output(Stream::Stderr)],
        })
    }

    pub fn group(&self) -> &Group {
        &self.group
    }

    pub async fn until_exit(&mut self, mut program: Program, stdin: Option<String>) -> io::Result<ExitRecord> {
        let child = &mut program.child;
        if let Some((mut pipe, text)) = child.stdin.take().zip(stdin) {
            // A program is free not to read it.
            tokio::spawn(async move { pipe.write_all(text.as_bytes()).await.ok() });
        }
        self.outputs[0].connect(child.stdout.take().map(|pipe| pipe.into_owned_fd()))?;
        self.outputs[1].connect(child.stderr.take().map(|pipe| pipe.into_owned_fd()))?;

        let (end, disturbance) = self.carry(&mut program).await?;
        for output in &mut self.outputs {
            output.drain(&mut self.spool);
        }
        let [stdout, stderr] = self.outputs.each_mut().map(|output| std::mem::take(&mut output.captured));
        let is_left_open = self.outputs.iter().any(|output| output.pipe.is_some());
        Ok(ExitRecord { end, disturbance, stdout, stderr, is_left_open })
    }

    /// Tells the runtime that the record is there. Then it keeps the pipes open for whatever the program left
    /// running, which would otherwise die of SIGPIPE.
    pub async fn linger(mut self) -> io::Result<()> {
        rustix::stdio::dup2_stdout(File::create("/dev/null")?)?;
        std::env::set_current_dir("/")?;
        drop((self.spool, self.stop));
        let [stdout, stderr] = &mut self.outputs;
        while stdout.pipe.is_some() || stderr.pipe.is_some() {
            tokio::select! {
                _ = stdout.read() => {}
                _ = stderr.read() => {}
                _ = received(&mut self.signals) => break,
            }
        }
        Ok(())
    }

    async fn carry(&mut self, program: &mut Program) -> io::Result<(End, Option<Disturbance>)> {
        let (mut exit, mut disturbance, mut kill_at) = (None::<(End, Instant)>, None, None::<Instant>);
        let (mut wish, mut last_activity) = ([0], (Instant::now(), 0));
        loop {
            if kill_at.is_some_and(|kill_at| Instant::now() >= kill_at) {
                self.group.signal(Signal::KILL).ok();
            }
            let [stdout, stderr] = &mut self.outputs;
            let (is_open, bytes) =
                (stdout.pipe.is_some() || stderr.pipe.is_some(), stdout.captured.length + stderr.captured.length);
            if exit.is_none() || bytes != last_activity.1 || is_open && self.group.is_busy() {
                last_activity = (Instant::now(), bytes);
            }
            if let Some((end, at)) = &exit
                && (!is_open || last_activity.0.max(*at).elapsed() >= TRAILING_IDLE || at.elapsed() >= TRAILING_OUTPUT)
                // A stop is confirmed only once the whole group has gone.
                && (kill_at.is_none() || !self.group.is_alive().unwrap_or(false))
            {
                return Ok((end.clone(), disturbance));
            }
            let has_room = self.spool.make_room();
            tokio::select! {
                end = program.wait(), if exit.is_none() => exit = Some((end?, Instant::now())),
                length = stdout.read(), if has_room => stdout.keep(length, &mut self.spool),
                length = stderr.read(), if has_room => stderr.keep(length, &mut self.spool),
                _ = self.stop.read(&mut wish), if exit.is_none() && kill_at.is_none() => {
                    (disturbance, kill_at) = (Some(Disturbance::Stop), Some(Instant::now() + STOP_GRACE));
                    self.group.signal(Signal::TERM).ok();
                }
                signal = received(&mut self.signals), if exit.is_none() => {
                    disturbance = disturbance.or(Some(Disturbance::Outside));
                    self.group.signal(signal).ok();
                }
                () = sleep(TICK), if exit.is_some() || kill_at.is_some() || !has_room => {}
            }
        }
    }
}

async fn received([terminate, interrupt, hangup]: &mut [unix::Signal; 3]) -> Signal {
    tokio::select! {
        _ = terminate.recv() => Signal::TERM,
        _ = interrupt.recv() => Signal::INT,
        _ = hangup.recv() => Signal::HUP,
    }
}

impl Output {
    fn connect(&mut self, pipe: Option<io::Result<OwnedFd>>) -> io::Result<()> {
        self.pipe = pipe.map(|pipe| Receiver::from_owned_fd(pipe?)).transpose()?;
        Ok(())
    }

    /// Fills the buffer and gives the length. It gives 0 once, when the pipe closes, and then waits for ever.
    async fn read(&mut self) -> usize {
        let Some(pipe) = &mut self.pipe else { return std::future::pending().await };
        let length = pipe.read(&mut self.buffer).await.unwrap_or(0);
        if length == 0 {
            self.pipe = None;
        }
        length
    }

    fn keep(&mut self, length: usize, spool: &mut spool::Writer) {
        let bytes = &self.buffer[..length];
        // A full disk costs live output, never the program or its record.
        if length > 0 && spool.append(self.stream, self.captured.length, bytes).is_ok() {
            // Standard output is the bell. If its pipe is full, it has been rung enough.
            rustix::io::write(io::stdout(), &[0]).ok();
        }
        self.captured.extend(bytes);
    }

    /// Takes what is in the pipe now, and no more.
    fn drain(&mut self, spool: &mut spool::Writer) {
        let mut left = self.pipe.as_ref().and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok()).unwrap_or(0);
        while let Some(pipe) = self.pipe.as_ref().filter(|_| left > 0)
            && let Ok(length @ 1..) = rustix::io::read(pipe, &mut self.buffer[..])
        {
            left = left.saturating_sub(length as u64);
            self.keep(length, spool);
        }
    }
}
