//! `quittance run`

mod relay;
mod request;
mod verdict;

use std::cell::Cell;

use quittance::{
    ErrorCode, NewCommand, Receipt,
    request::CommandRef,
    rpc::{Client, ClientError, methods},
};
pub use request::Args;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::SetOnce,
};

use self::{relay::Relay, verdict::INTERRUPTED};
use crate::{
    args::Common,
    failure::{Cause, Failure, Result},
    hosting::Session,
    terminal::{local, notice, print_json},
    waits::Waits,
};

/// One command, followed to its end through any number of hosts.
struct Run<'a> {
    new: NewCommand,
    command: CommandRef,
    common: &'a Common,
    /// Whether the command may have been stored.
    is_submitted: Cell<bool>,
    is_repeat: Cell<bool>,
    cancel_wanted: SetOnce<()>,
    waits: Waits,
}

/// A hang-up or SIGTERM needs no handling: it ends this process, and the program goes on under its supervisor.
pub async fn run(session: &mut Session, args: Args, common: &Common) -> Result<u8> {
    let (command, new) = args.into_command()?;
    let run = Run {
        new,
        command,
        common,
        is_submitted: false.into(),
        is_repeat: false.into(),
        cancel_wanted: SetOnce::new(),
        waits: Waits::default(),
    };
    let mut relay = Relay::new(run.command.clone());
    let followed = tokio::select! {
        followed = session.with_client(async |client| run.follow(client, &mut relay).await) => followed,
        left = run.handle_interrupts() => return left.map(|()| INTERRUPTED),
    };
    let receipt = followed.map_err(|failure| run.explain(failure))?;
    verdict::check_known(&receipt, common)?;
    if common.json {
        print_json(&receipt)?;
    } else {
        relay.finish(&receipt, run.is_repeat.get()).await?;
    }
    Ok(verdict::exit_code(&receipt))
}

impl Run<'_> {
    /// Submitting again to each new host changes nothing, except that a stand-in then launches the task.
    async fn follow(&self, client: &Client, relay: &mut Relay) -> Result<Receipt> {
        let is_first = !self.is_submitted.get();
        if is_first {
            self.is_repeat.set(self.exists(client).await?);
        }
        self.is_submitted.set(true);
        let receipt = client.call::<methods::Create>(&self.new).await?;
        if is_first && self.is_repeat.get() {
            self.announce_repeat(&receipt);
            if !receipt.state.is_pending() {
                return Ok(receipt);
            }
        }
        let cancel = async {
            self.cancel_wanted.wait().await;
            client.call::<methods::Cancel>(&self.command).await?;
            std::future::pending().await
        };
        let end = async { if self.common.json { self.wait(client).await } else { relay.follow(client).await } };
        tokio::select! {
            ended = self.waits.during(end, client, receipt, self.common) => ended,
            failed = cancel => failed,
        }
    }

    async fn exists(&self, client: &Client) -> Result<bool> {
        match client.call::<methods::GetCommand>(&self.command.clone().into()).await {
            Err(ClientError::Refused(error)) if error.code == ErrorCode::NotFound => Ok(false),
            found => Ok(found.map(|_| true)?),
        }
    }

    async fn wait(&self, client: &Client) -> Result<Receipt> {
        let request = quittance::request::GetCommand { wait_ms: Some(u64::MAX), ..self.command.clone().into() };
        Ok(client.call::<methods::GetCommand>(&request).await?)
    }

    fn announce_repeat(&self, receipt: &Receipt) {
        let id = self.command.command_id.as_str();
        notice(&match receipt.state {
            _ if receipt.erased => return,
            state if state.is_pending() => format!("{id:?} is already {state}; reattaching"),
            _ => {
                format!("{id:?} was already run (accepted {}); this is its recorded result", local(receipt.accepted_at))
            }
        });
    }

    /// Returns if the user leaves without waiting for the outcome.
    async fn handle_interrupts(&self) -> Result<()> {
        let mut interrupts = signal(SignalKind::interrupt()).map_err(Failure::while_trying("handle Ctrl-C"))?;
        interrupts.recv().await;
        if self.is_submitted.get() {
            notice("cancelling; press Ctrl-C again to leave without waiting");
            self.cancel_wanted.set(()).ok();
            interrupts.recv().await;
            notice(&format!(
                "left before the end; see how it went with:\n  {}",
                self.common.suggest("show", &self.command)
            ));
        }
        Ok(())
    }

    fn explain(&self, failure: Failure) -> Failure {
        if let Some(Err(unknown)) = failure.receipt.as_ref().map(|receipt| verdict::check_known(receipt, self.common)) {
            return unknown;
        }
        if failure.cause == Cause::OutputClosed {
            notice(&format!(
                "the output was closed, and the program goes on; to stop it:\n  {}",
                self.common.suggest("cancel", &self.command)
            ));
        }
        match failure.code {
            Some(ErrorCode::CommandConflict) => {
                let message =
                    format!("{}. The input is the program, its arguments and the current directory.", failure.message);
                Failure { message, ..failure }
            }
            _ => failure,
        }
    }
}
