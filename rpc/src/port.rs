//! The server's socket. It is bound before the engine starts, and where it was the last time, because programs are
//! told its URL at their launch and outlive the server.

use std::{
    fs,
    io::{self, Write},
    net::{SocketAddr, TcpListener},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use quittance_engine::{Builder, Part};
use quittance_store::files::private_file;

use crate::Server;

const FILE: &str = "port";
/// The host before lets go of the store a moment before it lets go of its port.
const HANDOVER: Duration = Duration::from_secs(1);

/// A loopback port for [`Server::start_on`]. As a [`Part`], it tells the engine its URL.
pub struct Port {
    listener: TcpListener,
    address: SocketAddr,
    /// Written only once the engine has the folder, which may not exist before.
    note_in: Option<PathBuf>,
}

impl Port {
    /// Binds a loopback address. Port 0 picks a free one.
    pub fn bind(listen: SocketAddr) -> io::Result<Self> {
        Server::check_address(listen)?;
        let listener = TcpListener::bind(listen)?;
        listener.set_nonblocking(true)?;
        Ok(Self { address: listener.local_addr()?, listener, note_in: None })
    }

    /// Like [`Self::bind`], but port 0 is the one that was last picked for this data folder, if that is free.
    pub async fn bind_again(listen: SocketAddr, data_folder: impl AsRef<Path>) -> io::Result<Self> {
        if listen.port() != 0 {
            return Self::bind(listen);
        }
        let file = data_folder.as_ref().join(FILE);
        if let Some(last) = fs::read_to_string(&file).ok().and_then(|text| text.trim().parse().ok()) {
            match Self::bind_once_free(SocketAddr::new(listen.ip(), last)).await {
                Ok(port) => return Ok(port),
                Err(error) => {
                    tracing::warn!(%error, "port {last} cannot be had again; running programs lose their tools")
                }
            }
        }
        Ok(Self { note_in: Some(file), ..Self::bind(listen)? })
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub(crate) fn into_listener(self) -> TcpListener {
        let note = |file| writeln!(private_file().truncate(true).open(file)?, "{}", self.address.port());
        if let Some(Err(error)) = self.note_in.as_ref().map(note) {
            tracing::warn!(%error, "the port cannot be noted, so the next start picks another");
        }
        self.listener
    }

    async fn bind_once_free(listen: SocketAddr) -> io::Result<Self> {
        let began = Instant::now();
        loop {
            match Self::bind(listen) {
                Err(error) if error.kind() == io::ErrorKind::AddrInUse && began.elapsed() < HANDOVER => {}
                bound => return bound,
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

impl Part for Port {
    fn add_to(&self, builder: Builder) -> Builder {
        builder.served_at(self.url())
    }
}
