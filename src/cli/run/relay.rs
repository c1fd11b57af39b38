//! Passes a program's output on, each byte once, whether it comes live or from the stored result.

use std::{
    io::{self, Write},
    time::Duration,
};

use quittance::{
    OutputChunk, Receipt, Stream,
    request::{CommandRef, GetOutput},
    rpc::{Client, methods},
};
use tokio::task::JoinHandle;

use super::verdict::process_result;
use crate::{
    failure::{Failure, Result},
    terminal::{name_of, notice},
};

/// How often the supervisor is shown that this reader is still there, so that it keeps what we have not read.
const HEARTBEAT: Duration = Duration::from_secs(5);

pub struct Relay {
    request: GetOutput,
    /// For standard output and standard error.
    progress: [Progress; 2],
    /// Kept here so that, if the host is lost meanwhile, the next write still comes after this one.
    writing: Option<JoinHandle<io::Result<()>>>,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    offset: u64,
    missed: u64,
}

impl Relay {
    pub fn new(CommandRef { task_id, command_id }: CommandRef) -> Self {
        let request = GetOutput { task_id, command_id, cursor: None, wait_ms: Some(HEARTBEAT.as_secs() * 1000) };
        Self { request, progress: Default::default(), writing: None }
    }

    /// Relays live output until the command is no longer pending. It reads a page while it writes the last.
    pub async fn follow(&mut self, client: &Client) -> Result<Receipt> {
        loop {
            let page = client.call::<methods::GetOutput>(&self.request).await?;
            match tokio::time::timeout(HEARTBEAT, self.written()).await {
                Ok(written) => written?,
                // Our own reader is slow. Asking for the same page again is the heartbeat.
                Err(_) => continue,
            }
            self.request.cursor = page.next_cursor;
            self.write(page.items);
            if let Some(receipt) = page.receipt {
                return Ok(receipt);
            }
        }
    }

    /// Writes what the result has beyond the live output, and owns up to anything that is missing.
    pub async fn finish(mut self, receipt: &Receipt, is_repeat: bool) -> Result<()> {
        self.written().await?;
        let Some(result) = process_result(receipt) else { return Ok(()) };
        let mut gaps = Vec::new();
        for stream in [Stream::Stdout, Stream::Stderr] {
            let (stored, truncated) = result.bytes(stream);
            let length = stored.len() as u64 + truncated;
            let end = OutputChunk { stream, offset: length, bytes: Vec::new() };
            self.write(vec![OutputChunk { stream, offset: 0, bytes: stored.into_owned() }, end]);
            self.written().await?;
            match self.progress[stream as usize].missed {
                0 => {}
                missed => gaps.push(format!("{missed} of the {length} bytes of {}", name_of(&stream))),
            }
        }
        if result.output_left_open {
            notice(
                "the program left something running that holds its output; what that writes from now on is not kept",
            );
        }
        let message = format!("the output is truncated: {} were not kept", gaps.join(" and "));
        match (gaps.is_empty(), is_repeat) {
            (true, _) => {}
            (false, true) => notice(&message),
            (false, false) => return Err(Failure::new(format!("{message}; the command itself is {}", receipt.state))),
        }
        Ok(())
    }

    /// Begins writing the parts of `chunks` that have not been written yet.
    fn write(&mut self, mut chunks: Vec<OutputChunk>) {
        for chunk in &mut chunks {
            let progress = &mut self.progress[chunk.stream as usize];
            let end = chunk.offset + chunk.bytes.len() as u64;
            chunk.bytes.drain(..(progress.offset.clamp(chunk.offset, end) - chunk.offset) as usize);
            progress.missed += chunk.offset.saturating_sub(progress.offset);
            progress.offset = progress.offset.max(end);
        }
        chunks.retain(|chunk| !chunk.bytes.is_empty());
        let write = |chunk: &OutputChunk| match chunk.stream {
            Stream::Stdout => io::stdout().write_all(&chunk.bytes).and_then(|()| io::stdout().flush()),
            Stream::Stderr => io::stderr().write_all(&chunk.bytes),
        };
        self.writing =
            (!chunks.is_empty()).then(|| tokio::task::spawn_blocking(move || chunks.iter().try_for_each(write)));
    }

    async fn written(&mut self) -> Result<()> {
        let Some(writing) = &mut self.writing else { return Ok(()) };
        let written = writing.await.unwrap_or_else(|error| Err(error.into()));
        self.writing = None;
        written.map_err(Failure::of_output)
    }
}
