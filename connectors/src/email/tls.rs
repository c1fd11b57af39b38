//! Whom to trust, and telling a bad certificate from a bad link.

use std::{
    collections::HashMap,
    error::Error,
    io, iter,
    sync::{Arc, LazyLock},
};

use parking_lot::Mutex;
use quittance_standins::provider::{Problem, ProviderError, ProviderResult};
use tokio_rustls::{
    TlsConnector,
    rustls::{
        self, ClientConfig, RootCertStore,
        pki_types::{CertificateDer, pem::PemObject},
    },
};

use super::{
    config::{Server, setup},
    passing,
};

static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

/// One connector for each `caPem`, so that connections share their roots.
#[derive(Default)]
pub(super) struct Connectors(Mutex<HashMap<Option<String>, TlsConnector>>);

impl Connectors {
    pub fn trusting(&self, ca_pem: &Option<String>) -> ProviderResult<TlsConnector> {
        if let Some(connector) = self.0.lock().get(ca_pem) {
            return Ok(connector.clone());
        }
        let mut roots = SYSTEM_ROOTS.clone();
        if let Some(pem) = ca_pem {
            let certificates = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten();
            if roots.add_parsable_certificates(certificates).0 == 0 {
                return Err(bad_ca_pem());
            }
        }
        #[allow(deprecated, reason = "it is deprecated only for having no post-quantum key exchange")]
        let config = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(|error| setup(error.to_string()))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(self.0.lock().entry(ca_pem.clone()).or_insert(Arc::new(config).into()).clone())
    }
}

pub(super) fn bad_ca_pem() -> ProviderError {
    setup("caPem must be the text of a PEM certificate, from -----BEGIN CERTIFICATE----- on")
}

pub(super) fn no_starttls(server: &Server) -> ProviderError {
    let message = format!("{server} does not offer STARTTLS, so the password was not sent; try its port for tls");
    ProviderError::new(Problem::Certificate, message)
}

/// Why a secure connection could not be made. Only a fault of the link passes.
pub(super) fn failure(server: &Server, error: &(dyn Error + 'static)) -> ProviderError {
    let causes = iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => error.source(),
    });
    let message = match causes.filter_map(|cause| cause.downcast_ref::<rustls::Error>()).next() {
        None | Some(rustls::Error::AlertReceived(rustls::AlertDescription::InternalError)) => {
            return passing(format!("cannot reach {server}: {error}"));
        }
        Some(cause @ rustls::Error::InvalidCertificate(_)) => {
            format!("{server} is not trusted ({cause}); check the host, or give its authority as caPem")
        }
        Some(cause) => format!("TLS with {server} failed ({cause}); check its port, and tls against starttls"),
    };
    ProviderError::new(Problem::Certificate, message)
}
