//! Making a connection: encrypted first, and only then logged in.

use imap_proto::{Capability, Response};
use quittance_standins::provider::{ProviderError, ProviderResult};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::{TlsConnector, client::TlsStream, rustls::pki_types::ServerName};

use super::{Command, Fault, wire::Wire};
use crate::email::{
    config::{Login, Security, setup},
    passing, tls,
};

pub(super) struct Link {
    pub wire: Wire<TlsStream<TcpStream>>,
    pub can_idle: bool,
}

impl Link {
    pub async fn open(login: &Login, connector: TlsConnector) -> ProviderResult<Self> {
        let mut wire = secure(login, connector).await?;
        let server = &login.config.imap;
        let command = Command::new("LOGIN").string(&login.config.username).string(&login.password.0);
        wire.run(&command, |_| ()).await.map_err(|fault| match fault {
            Fault::Refused(_) if fault.is_busy() || fault.says("[SERVERBUG]") => {
                passing(format!("{server} cannot take the login just now; it may have too many connections"))
            }
            Fault::Refused(_) => server.refused_login("IMAP"),
            other => other.into(),
        })?;

        let (mut can_idle, mut takes_id) = (false, false);
        let capabilities = Command::new("CAPABILITY");
        wire.run(&capabilities, |response| {
            if let Response::Capabilities(all) = response {
                let has =
                    |name| all.iter().any(|one| matches!(one, Capability::Atom(it) if it.eq_ignore_ascii_case(name)));
                (can_idle, takes_id) = (has("IDLE"), has("ID"));
            }
        })
        .await?;
        // Some servers open no folder for a client that has not named itself.
        if takes_id {
            let id = Command::new(concat!(r#"ID ("name" "Quittance" "version" ""#, env!("CARGO_PKG_VERSION"), r#"")"#));
            match wire.run(&id, |_| ()).await {
                Ok(()) | Err(Fault::Refused(_)) => {}
                Err(fault) => return Err(fault.into()),
            }
        }
        Ok(Self { wire, can_idle })
    }
}

async fn secure(login: &Login, connector: TlsConnector) -> ProviderResult<Wire<TlsStream<TcpStream>>> {
    let server = &login.config.imap;
    let name = ServerName::try_from(server.host.clone());
    let name =
        name.map_err(|_| setup(format!("{:?} is no host name; give one such as imap.example.com", server.host)))?;
    let silent = |_| passing(format!("{server} did not answer in time"));
    let failure = |error: std::io::Error| tls::failure(server, &error);

    let connect = TcpStream::connect((server.host.as_str(), server.port.get()));
    let mut stream = timeout(login.timeout, connect).await.map_err(silent)?.map_err(failure)?;
    stream.set_nodelay(true).map_err(failure)?;
    if server.security == Security::StartTls {
        let mut clear = Wire::new(stream, login.timeout);
        // A session that begins logged in can no longer be encrypted.
        if !clear.greeting().await? {
            return Err(tls::no_starttls(server));
        }
        clear.run(&Command::new("STARTTLS"), |_| ()).await.map_err(|fault| match fault {
            Fault::Refused(_) if !fault.is_busy() => tls::no_starttls(server),
            other => ProviderError::from(other),
        })?;
        stream = clear.into_stream();
    }
    let stream = timeout(login.timeout, connector.connect(name, stream)).await.map_err(silent)?.map_err(failure)?;
    let mut wire = Wire::new(stream, login.timeout);
    if server.security == Security::Tls {
        wire.greeting().await?;
    }
    Ok(wire)
}
