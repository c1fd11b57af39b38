//! A subcommand's own turn at hosting the folder.

use std::{sync::Arc, time::Duration};

use rustix::process::{Signal, getpid, kill_process};
use tokio::{
    signal::unix::{self, SignalKind},
    sync::{Mutex, oneshot},
    task::JoinHandle,
};

use super::{Host, Role, ServeLock, Site};
use crate::failure::{Cause, Failure, Result};

/// A stop signal takes a moment to reach every thread, and none may take the folder back meanwhile.
const STOPPING: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct StandIn {
    turn: Arc<Mutex<Option<Turn>>>,
    heeds_ctrl_z: bool,
}

struct Turn {
    leave: oneshot::Sender<()>,
    serving: JoinHandle<Result<()>>,
}

impl StandIn {
    pub async fn begin(&mut self, site: &Site) -> Result<()> {
        if !std::mem::replace(&mut self.heeds_ctrl_z, true) {
            let ctrl_z = unix::signal(SignalKind::from_raw(Signal::TSTP.as_raw()));
            let ctrl_z = ctrl_z.map_err(Failure::while_trying("handle Ctrl-Z"))?;
            tokio::spawn(leave_before_suspending(ctrl_z, Arc::clone(&self.turn)));
        }
        let mut turn = self.turn.lock().await;
        // If this process was the host that went away, its reason is the user's answer.
        end(turn.take()).await?;
        if ServeLock::is_taken(&site.folder) {
            let message = "a server has the data folder but is not answering yet; try again";
            return Err(Failure { cause: Cause::FolderInUse, ..Failure::new(message) });
        }
        let (leave, left) = oneshot::channel();
        let serving =
            tokio::spawn(Host::open(site, Role::StandIn).await?.serve_until(left, std::future::pending::<()>()));
        *turn = Some(Turn { leave, serving });
        Ok(())
    }

    pub async fn leave(&self) -> Result<()> {
        end(self.turn.lock().await.take()).await
    }
}

async fn end(turn: Option<Turn>) -> Result<()> {
    let Some(Turn { leave, serving }) = turn else { return Ok(()) };
    drop(leave);
    serving.await.map_err(Failure::while_trying("host the data folder"))?
}

/// A host that was suspended would keep every other subcommand waiting until it was resumed.
async fn leave_before_suspending(mut ctrl_z: unix::Signal, turn: Arc<Mutex<Option<Turn>>>) {
    while ctrl_z.recv().await.is_some() {
        let mut turn = turn.lock().await;
        // A fault of the store shows again when the folder is next opened.
        end(turn.take()).await.ok();
        kill_process(getpid(), Signal::STOP).ok();
        tokio::time::sleep(STOPPING).await;
    }
}
