//! Reads an attempt's folder as evidence.

use std::io;

use quittance_engine::{Binding, Evidence, Execution, Liveness};

use crate::attempt_folder::{AttemptFolder, Ticket};

/// Call it only when no supervisor of this runtime is on its way to the ticket, because it fences.
pub(super) fn examine(folder: &AttemptFolder, attempt: &Execution) -> io::Result<Evidence> {
    let never_began = |reason: &str| Ok(Evidence::NeverBegan { reason: reason.into() });
    match folder.fence()? {
        Ticket::Fenced => return never_began("its supervisor did not get as far as starting the program"),
        // No supervisor is started before `started` is committed.
        Ticket::Missing if attempt.binding().is_none() => {
            return never_began("the runtime stopped before it had a ticket");
        }
        Ticket::Missing => return Ok(Evidence::unknown(Liveness::Unsure, "the files of the attempt are gone")),
        Ticket::Claimed => {}
    }
    // In this order, a supervisor that ends between the two looks has left its record for the second.
    let is_supervised = folder.is_supervised()?;
    let loss = match folder.read_exit(&attempt.key()) {
        Ok(Some(record)) => return Ok(Evidence::Ended(record.outcome()?)),
        Ok(None) if is_supervised => return Ok(Evidence::Running(Binding::default())),
        Ok(None) => "its supervisor is gone and left no exit record",
        Err(error) if error.kind() == io::ErrorKind::InvalidData => "its exit record is damaged",
        Err(error) => return Err(error),
    };
    Ok(if folder.read_group()?.map_or(Ok(false), |group| group.is_alive())? {
        Evidence::unknown(Liveness::Alive, format!("{loss}; the program is still running"))
    } else {
        Evidence::unknown(Liveness::Gone, format!("{loss}; nothing of the program is running"))
    })
}
