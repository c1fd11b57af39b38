//! What a finished run means for its caller.

use quittance::{CommandState, Error, ErrorCode, Failure as CommandFailure, ProcessResult, Receipt};

use crate::{args::Common, failure::Result, show::way_out, terminal::notice};

/// The codes that shells and `timeout` use for the same things.
const TIMED_OUT: u8 = 124;
const NOT_STARTED: u8 = 127;
pub const INTERRUPTED: u8 = 130;

/// Fails if the receipt has no outcome to pass on.
pub fn check_known(receipt: &Receipt, common: &Common) -> Result<()> {
    let id = receipt.command_id.as_str();
    let (code, message) = match (receipt.state, &receipt.evidence) {
        (CommandState::RecoveryRequired, Some(evidence)) => (
            ErrorCode::CommandRecoveryRequired,
            format!(
                "{id:?} is recovery_required: {}.\nIt may have done all, part or none of its work, so it was not started again.\n{}",
                evidence.reason,
                way_out(receipt, common)
            ),
        ),
        (CommandState::Abandoned, _) => (
            ErrorCode::CommandAbandoned,
            format!("{id:?} was abandoned with its outcome unknown, and never runs again; use a new id"),
        ),
        (state, _) if receipt.erased => (
            ErrorCode::NotFound,
            format!("{id:?} is {state}, but its result is no longer stored; to run again, use a new id"),
        ),
        _ => return Ok(()),
    };
    Err(Error::new(code, message).with_receipt(receipt.clone()).into())
}

pub fn process_result(receipt: &Receipt) -> Option<ProcessResult> {
    receipt.result.as_ref()?.decode().ok()
}

/// Also says why, where the program's own output cannot have.
pub fn exit_code(receipt: &Receipt) -> u8 {
    if receipt.state == CommandState::Cancelled {
        notice("the command was cancelled");
        return INTERRUPTED;
    }
    let code = match (receipt.error.as_ref().and_then(|error| error.code.as_deref()), process_result(receipt)) {
        (Some(CommandFailure::TIMED_OUT), _) => TIMED_OUT,
        (_, Some(ProcessResult { exit_code: Some(code), .. })) => return u8::try_from(code).unwrap_or(u8::MAX),
        (_, Some(ProcessResult { signal: Some(signal), .. })) => u8::try_from(128 + signal).unwrap_or(u8::MAX),
        (Some(ProcessResult::NOT_STARTED), _) => NOT_STARTED,
        _ => crate::RUN_FAILED,
    };
    receipt.error.iter().for_each(|error| notice(&error.message));
    code
}
