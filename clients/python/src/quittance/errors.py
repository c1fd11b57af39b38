"""Why a call was not carried out."""

from typing import Any

from .commands import Receipt
from .records import OpenEnum, read


class ErrorCode(OpenEnum):
    BAD_REQUEST = "bad_request"
    METHOD_NOT_FOUND = "method_not_found"
    TOO_LARGE = "too_large"
    NOT_FOUND = "not_found"
    PERMISSION_DENIED = "permission_denied"
    CONFLICT = "conflict"
    UNKNOWN_RUNTIME = "unknown_runtime"
    COMMAND_CONFLICT = "command_conflict"
    COMMAND_RECOVERY_REQUIRED = "command_recovery_required"
    COMMAND_ABANDONED = "command_abandoned"
    COMMAND_RESOLUTION_CONFLICT = "command_resolution_conflict"
    COMMAND_RESOLUTION_ACTIVE = "command_resolution_active"
    QUESTION_CLOSED = "question_closed"
    INVALID_ANSWER = "invalid_answer"
    NOT_STARTED = "not_started"
    STALE_ATTEMPT = "stale_attempt"
    CURSOR_EXPIRED = "cursor_expired"
    OVERLOADED = "overloaded"
    DAMAGED = "damaged"
    UNAVAILABLE = "unavailable"
    UNREADABLE_REPLY = "unreadable_reply"


class QuittanceError(Exception):
    """A call that was not carried out. Unless it is `Unavailable`, nothing changed."""

    code: ErrorCode

    def __init__(self, message: str, code: ErrorCode | None = None) -> None:
        super().__init__(message)
        self.message = message
        if code is not None:
            self.code = code


class BadRequest(QuittanceError):
    code = ErrorCode.BAD_REQUEST


class NotJson(BadRequest):
    """A value that JSON cannot carry exactly."""


class TooLarge(QuittanceError):
    code = ErrorCode.TOO_LARGE


class NotFound(QuittanceError):
    code = ErrorCode.NOT_FOUND


class PermissionDenied(QuittanceError):
    code = ErrorCode.PERMISSION_DENIED


class Conflict(QuittanceError):
    """The id is spent on other input, or the call does not fit the present state."""

    code = ErrorCode.CONFLICT


class OutcomeUnknown(QuittanceError):
    """The id belongs to a command that may or may not have happened."""

    receipt: Receipt


class QuestionClosed(QuittanceError):
    code = ErrorCode.QUESTION_CLOSED


class InvalidAnswer(QuittanceError):
    code = ErrorCode.INVALID_ANSWER


class CursorExpired(QuittanceError):
    code = ErrorCode.CURSOR_EXPIRED


class Overloaded(QuittanceError):
    code = ErrorCode.OVERLOADED


class Unavailable(QuittanceError):
    """The server did not answer in time. The call may or may not have been carried out."""

    code = ErrorCode.UNAVAILABLE


_CLASSES: dict[ErrorCode, type[QuittanceError]] = {
    **{kind.code: kind for kind in QuittanceError.__subclasses__() if hasattr(kind, "code")},
    ErrorCode.METHOD_NOT_FOUND: BadRequest,
    ErrorCode.UNKNOWN_RUNTIME: BadRequest,
    ErrorCode.COMMAND_CONFLICT: Conflict,
    ErrorCode.COMMAND_RESOLUTION_CONFLICT: Conflict,
    ErrorCode.COMMAND_RESOLUTION_ACTIVE: Conflict,
    ErrorCode.COMMAND_RECOVERY_REQUIRED: OutcomeUnknown,
    ErrorCode.COMMAND_ABANDONED: OutcomeUnknown,
}


def read_error(error: dict[str, Any]) -> QuittanceError:
    data = error.get("data")
    details = data if isinstance(data, dict) else {}
    # JSON-RPC's own errors have no code of ours, and some of them come after the call has been carried out.
    code = ErrorCode(details.get("code", ErrorCode.UNREADABLE_REPLY))
    refusal = _CLASSES.get(code, QuittanceError)(error["message"], code)
    if isinstance(refusal, OutcomeUnknown):
        refusal.receipt = read(Receipt, details["receipt"])
    return refusal
