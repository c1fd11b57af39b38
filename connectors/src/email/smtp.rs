//! Handing one message to the SMTP server, step by step, so that a failure says whether it may have been sent.

use std::fmt::Display;

use lettre::{
    Message,
    transport::smtp::{
        Error,
        authentication::{Credentials, Mechanism},
        client::{AsyncSmtpConnection, Certificate, TlsParameters},
        commands::{Data, Mail, Rcpt},
        extension::{ClientId, Extension, MailBodyParameter, MailParameter},
        response::Severity,
    },
};
use quittance_standins::provider::{DeliveryError, Problem, ProviderError, ProviderResult};
use tokio::time::timeout;

use super::{
    bad_request,
    config::{Login, Security, Server, setup},
    one_line, passing, tls,
};

const MECHANISMS: &[Mechanism] = &[Mechanism::Plain, Mechanism::Login];

pub(super) async fn check(login: &Login) -> ProviderResult<()> {
    Smtp::log_in(login).await?.quit();
    Ok(())
}

pub(super) async fn send(login: &Login, message: &Message) -> Result<(), DeliveryError> {
    let mut smtp = Smtp::log_in(login).await.map_err(DeliveryError::NotBegun)?;
    smtp.announce(message).await.map_err(DeliveryError::NotBegun)?;
    // Servers scan a message before they answer, and giving up here leaves the outcome unknown.
    let cause = match timeout(login.timeout * 3, smtp.connection.message(&message.formatted())).await {
        Ok(Ok(answer)) if answer.code().severity == Severity::PositiveCompletion => {
            smtp.quit();
            return Ok(());
        }
        Ok(Err(error)) if error.status().is_some() => {
            return Err(DeliveryError::NotBegun(refusal(smtp.server, "the message", &error)));
        }
        Ok(Ok(_)) => "gave an answer that makes no sense",
        Ok(Err(_)) => "dropped the link",
        Err(_) => "did not answer in time",
    };
    let id = message.headers().get_raw("Message-ID").unwrap_or_default();
    let message = format!("{} {cause} once the message was under way, so it may have been sent, as {id}", smtp.server);
    Err(DeliveryError::Unknown(ProviderError::new(Problem::Unavailable, message)))
}

struct Smtp<'a> {
    connection: AsyncSmtpConnection,
    login: &'a Login,
    server: &'a Server,
}

impl<'a> Smtp<'a> {
    async fn log_in(login: &'a Login) -> ProviderResult<Self> {
        let server = login.smtp()?;
        let mut parameters = TlsParameters::builder(server.host.clone());
        if let Some(pem) = &login.config.ca_pem {
            let authority = Certificate::from_pem(pem.as_bytes()).map_err(|_| tls::bad_ca_pem())?;
            parameters = parameters.add_root_certificate(authority);
        }
        let parameters = parameters.build_rustls().map_err(|_| tls::bad_ca_pem())?;
        let failure = |error: Error| match error.status() {
            Some(_) => refusal(server, "the connection", &error),
            None => tls::failure(server, &error),
        };

        let (hello, address) = (ClientId::default(), (server.host.as_str(), server.port.get()));
        let at_once = (server.security == Security::Tls).then(|| parameters.clone());
        let connect = AsyncSmtpConnection::connect_tokio1(address, None, &hello, at_once, None);
        let mut connection = step(login, connect).await?.map_err(failure)?;
        if connection.can_starttls() {
            let upgraded = step(login, connection.starttls(parameters, &hello)).await?;
            upgraded.map_err(|error| if error.is_permanent() { tls::no_starttls(server) } else { failure(error) })?;
        }
        if !connection.is_encrypted() {
            return Err(tls::no_starttls(server));
        }

        if connection.server_info().get_auth_mechanism(MECHANISMS).is_none() {
            return Err(setup(format!("{server} takes no password; use its submission port, usually 465 or 587")));
        }
        let credentials = Credentials::new(login.config.username.clone(), login.password.0.clone());
        match step(login, connection.auth(MECHANISMS, &credentials)).await? {
            Ok(_) => Ok(Self { connection, login, server }),
            Err(error) if error.is_permanent() => Err(server.refused_login("SMTP")),
            Err(_) => Err(passing(format!("{server} could not check the login just now"))),
        }
    }

    /// Everything before the data. One refused recipient stops it for all, so that no delivery is partial.
    async fn announce(&mut self, message: &Message) -> ProviderResult<()> {
        let envelope = message.envelope();
        let mut options = Vec::new();
        if !envelope.to().iter().chain(envelope.from()).all(|address| AsRef::<str>::as_ref(address).is_ascii()) {
            if !self.connection.server_info().supports_feature(Extension::SmtpUtfEight) {
                return Err(bad_request(format!("{} takes only addresses in ASCII", self.server)));
            }
            options = vec![MailParameter::SmtpUtfEight, MailParameter::Body(MailBodyParameter::EightBitMime)];
        }
        let sender = format!("the sender {}", self.login.from.email);
        self.command(Mail::new(envelope.from().cloned(), options), &sender, Severity::PositiveCompletion).await?;
        for to in envelope.to() {
            let recipient = format!("the recipient {to}");
            self.command(Rcpt::new(to.clone(), Vec::new()), &recipient, Severity::PositiveCompletion).await?;
        }
        self.command(Data, "the message", Severity::PositiveIntermediate).await
    }

    async fn command(&mut self, command: impl Display, what: &str, expected: Severity) -> ProviderResult<()> {
        let server = self.server;
        match step(self.login, self.connection.command(command)).await? {
            Ok(answer) if answer.code().severity == expected => Ok(()),
            Ok(answer) => {
                Err(ProviderError::new(Problem::BadData, format!("{server} answered {} to {what}", answer.code())))
            }
            Err(error) if error.status().is_some() => Err(refusal(server, what, &error)),
            Err(error) => Err(passing(format!("lost the link to {server}: {error}"))),
        }
    }

    /// The outcome is settled, so nobody waits for the goodbye.
    fn quit(self) {
        let (mut connection, patience) = (self.connection, self.login.timeout);
        tokio::spawn(async move { timeout(patience, connection.abort()).await });
    }
}

async fn step<T>(login: &Login, step: impl Future<Output = T>) -> ProviderResult<T> {
    let server = login.smtp()?;
    timeout(login.timeout, step).await.map_err(|_| passing(format!("{server} did not answer in time")))
}

fn refusal(server: &Server, what: &str, error: &Error) -> ProviderError {
    let message = format!("{server} refused {what}: {}", one_line(&error.to_string(), 300));
    if error.is_transient() { passing(message) } else { ProviderError::new(Problem::Denied, message) }
}
