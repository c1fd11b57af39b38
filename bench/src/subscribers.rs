//! Whether subscribers that have stopped reading, or whose owners are idle, slow the engine.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use quittance::OwnerId;
use quittance::rpc::methods::{SUBSCRIBE, Subscribe};
use quittance::rpc::{Client, Endpoint, Server};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;

use crate::contender::Contender;
use crate::contenders::quittance::Quittance;
use crate::driver::{Limit, drive};

const IN_FLIGHT: usize = 512;
const ROUNDS: usize = 5;
const WINDOW: Duration = Duration::from_secs(2);
/// Their sockets fill during this.
const WARM_UP: Duration = Duration::from_secs(2);

pub fn report(scratch: &Path) -> Result<()> {
    let audiences = [("none", 0, 0), ("4 that have stopped reading", 4, 0), ("1,000 of idle users", 0, 1000)];
    let mut rates = audiences.map(|_| Vec::new());
    for _ in 0..ROUNDS {
        for (&(_, stalled, idle), rates) in audiences.iter().zip(&mut rates) {
            rates.push(Runtime::new()?.block_on(measure(scratch, stalled, idle))?);
        }
    }
    let medians = rates.map(|mut rates| *rates.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    println!("| subscribers | commands a second | against none |\n|---|--:|--:|");
    for ((name, ..), rate) in audiences.into_iter().zip(medians) {
        println!("| {name} | {rate:.0} | {:.2}× |", rate / medians[0]);
    }
    Ok(())
}

async fn measure(scratch: &Path, stalled: usize, idle: u64) -> Result<f64> {
    let folder = tempfile::Builder::new().prefix("subscribers-").tempdir_in(scratch)?;
    let host = Arc::new(Quittance::start(folder.path()).await?);
    let server = Server::start(host.engine.clone(), ([127, 0, 0, 1], 0).into()).await?;
    let (client, mut sockets, mut feeds) = (Client::connect(server.endpoint()).await?, Vec::new(), Vec::new());
    for _ in 0..stalled {
        sockets.push(subscribe_and_stall(server.endpoint()).await?);
    }
    for owner in 1..=idle {
        feeds.push(client.for_owner(OwnerId(owner)).subscribe(&Subscribe::default()).await?);
    }
    drive(&host, IN_FLIGHT, Limit::Time(WARM_UP)).await?;
    let run = drive(&host, IN_FLIGHT, Limit::Time(WINDOW)).await?;
    Arc::into_inner(host).context("a caller outlived the run")?.stop().await?;
    Ok(run.per_second())
}

/// A client library would go on reading its socket, so this is done by hand.
async fn subscribe_and_stall(Endpoint { url, token, .. }: &Endpoint) -> Result<BufReader<TcpStream>> {
    let host = url.trim_start_matches("http://");
    let mut socket = BufReader::new(TcpStream::connect(host).await?);
    let upgrade = format!(
        "GET / HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
         Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    );
    socket.write_all(upgrade.as_bytes()).await?;
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        anyhow::ensure!(socket.read_line(&mut head).await? > 0, "the server answered {head:?}");
    }
    let call = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{SUBSCRIBE}","params":{{}}}}"#);
    // One text frame, masked with zeros.
    socket.write_all(&[&[0x81, 0x80 | call.len() as u8, 0, 0, 0, 0], call.as_bytes()].concat()).await?;
    let mut reply = Vec::new();
    socket.read_until(b'}', &mut reply).await?;
    let reply = String::from_utf8_lossy(&reply);
    anyhow::ensure!(reply.contains(r#""result""#), "the server answered {reply:?}");
    Ok(socket)
}
