//! The workflow, and the endpoint on which the server calls it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use restate_sdk::hyper::HyperEndpoint;
use restate_sdk::prelude::*;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

struct Length {
    steps: usize,
}

#[restate_sdk::workflow]
impl Length {
    #[handler]
    async fn run(&self, ctx: WorkflowContext<'_>, input: String) -> HandlerResult<u64> {
        let (length, mut total) = (input.len() as u64, 0);
        for _ in 0..self.steps {
            total += ctx.run(|| async move { Ok(length) }).await?;
        }
        Ok(total / self.steps as u64)
    }
}

/// Stops accepting when dropped.
pub struct Service {
    pub address: SocketAddr,
    acceptor: JoinHandle<io::Result<()>>,
}

impl Service {
    pub async fn start(steps: usize) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        Ok(Self { address: listener.local_addr()?, acceptor: tokio::spawn(serve(listener, steps)) })
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.acceptor.abort();
    }
}

/// The loop of the SDK's `HttpServer`, plus TCP_NODELAY, without which small frames wait for an acknowledgement.
async fn serve(listener: TcpListener, steps: usize) -> io::Result<()> {
    let endpoint = HyperEndpoint::new(Endpoint::builder().bind(Length { steps }).build());
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let connection = http2::Builder::new(TokioExecutor::new());
        tokio::spawn(connection.serve_connection(TokioIo::new(stream), endpoint.clone()));
    }
}
