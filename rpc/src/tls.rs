//! Serving beyond loopback, where tokens must not travel in the clear.

use std::{io, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use tokio::net::TcpStream;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::ring,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
    server::TlsStream,
};

const HANDSHAKE: Duration = Duration::from_secs(10);

/// An address to serve with TLS, besides the plain one on loopback.
#[derive(Clone)]
pub struct Tls {
    pub(crate) listen: SocketAddr,
    pub(crate) hosts: Vec<String>,
    acceptor: TlsAcceptor,
}

impl Tls {
    /// Reads a certificate chain and its key from PEM files. `hosts` are the names that clients use.
    pub fn new(listen: SocketAddr, certificate: &Path, key: &Path, hosts: Vec<String>) -> io::Result<Self> {
        let unusable =
            |path: &Path, error: &dyn std::error::Error| io::Error::other(format!("{}: {error}", path.display()));
        let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
        let chain = chain.map_err(|error| unusable(certificate, &error))?;
        let private = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(key, &error))?;
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, but ring is already built for the store")]
        let provider = Arc::new(ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, private))
            .map_err(|error| unusable(certificate, &error))?;
        Ok(Self { listen, hosts, acceptor: Arc::new(config).into() })
    }

    /// Gives nothing if the client fails, or takes too long.
    pub(crate) async fn handshake(&self, socket: TcpStream) -> Option<TlsStream<TcpStream>> {
        tokio::time::timeout(HANDSHAKE, self.acceptor.accept(socket)).await.ok()?.ok()
    }
}
