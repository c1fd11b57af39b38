//! Serving beyond loopback, where tokens must not travel in the clear.

use std::{io, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use tokio::net::{TcpListener, TcpStream};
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

    /// Gives each connection to `serve` once its handshake is done. It never returns.
    pub(crate) async fn accept_all<F: Future<Output = ()> + Send>(
        self,
        listener: TcpListener,
        serve: impl FnOnce(TlsStream<TcpStream>) -> F + Clone + Send + 'static,
    ) {
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                // Most likely out of files, which only time mends.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            socket.set_nodelay(true).ok();
            let (handshake, serve) = (tokio::time::timeout(HANDSHAKE, self.acceptor.accept(socket)), serve.clone());
            tokio::spawn(async move {
                if let Ok(Ok(stream)) = handshake.await {
                    serve(stream).await;
                }
            });
        }
    }
}
