//! Says why a command has not begun, so that it never just seems to hang.

use std::cell::Cell;

use quittance::{
    CommandState, Receipt, WaitingOn,
    request::{GetCommand, ListCommands},
    rpc::{Client, methods},
};

use crate::{args::Common, failure::Result, show::way_out, terminal::notice};

/// What a command waits on may change with no transition of its own, so it is looked at this often.
const LOOK_EVERY_MS: u64 = 1000;

#[derive(Default)]
pub struct Waits {
    last_said: Cell<String>,
}

impl Waits {
    /// Does `work`, and meanwhile tells what the command waits for.
    pub async fn during<T>(
        &self,
        work: impl Future<Output = Result<T>>,
        client: &Client,
        mut receipt: Receipt,
        common: &Common,
    ) -> Result<T> {
        let explain = async {
            let request = GetCommand { wait_ms: Some(LOOK_EVERY_MS), ..receipt.command().into() };
            let mut has_waited = false;
            while receipt.state.is_pending() {
                self.tell(client, &receipt, has_waited, common).await?;
                (receipt, has_waited) = (client.call::<methods::GetCommand>(&request).await?, true);
            }
            std::future::pending().await
        };
        tokio::select! { done = work => done, failed = explain => failed }
    }

    /// Gives each new reason once.
    pub async fn tell(&self, client: &Client, receipt: &Receipt, has_waited: bool, common: &Common) -> Result<()> {
        if let Some(reason) = reason(client, receipt, has_waited, common).await?
            && self.last_said.replace(reason.clone()) != reason
        {
            notice(&format!("{:?} {reason}", receipt.command_id.as_str()));
        }
        Ok(())
    }
}

/// The reasons that usually pass in a moment are given only once it `has_waited`.
async fn reason(client: &Client, receipt: &Receipt, has_waited: bool, common: &Common) -> Result<Option<String>> {
    Ok(match (receipt.waiting_on, &receipt.error) {
        (Some(WaitingOn::Task), _) => Some("waits for the commands before it in its task".into()),
        (Some(WaitingOn::Recovery), _) => {
            let state = Some(CommandState::RecoveryRequired);
            let request = ListCommands { task_id: Some(receipt.task_id.clone()), state, ..Default::default() };
            client.call::<methods::ListCommands>(&request).await?.items.first().map(|blocker| {
                let (id, way_out) = (blocker.command_id.as_str(), way_out(blocker, common));
                format!("waits for {id:?}, which is recovery_required.\n{way_out}")
            })
        }
        (Some(WaitingOn::Question), _) => Some(format!(
            "waits for the answer to a question in its task. See:\n  {}",
            common.suggest_for("questions", common.user)
        )),
        _ if !has_waited => None,
        (Some(WaitingOn::Worker), _) => Some(format!("waits for a worker or a host that has {}", receipt.runtime)),
        (Some(WaitingOn::Time), Some(error)) => Some(format!("waits to be tried again: {}", error.message)),
        (Some(WaitingOn::Capacity), _) => {
            Some("waits for a free slot; max_running in quittance.toml sets how many".into())
        }
        (Some(WaitingOn::Rate), _) => Some("waits for its turn under the rate in quittance.toml".into()),
        (Some(WaitingOn::Paused), _) => {
            let line = common.suggest_for("paused", common.user);
            Some(format!("waits because its task or runner is paused, or the server is stopping. See:\n  {line}"))
        }
        _ => None,
    })
}
