"""Failures as the protocol carries them."""

import traceback

from ..codec import Encoded, record

INTERRUPTED = "interrupted"
"""The code of work that was cut off, which only `idempotent` repeats."""

_MESSAGE_BYTES = 4096
_CODE_BYTES = 256


def failure(code: object, message: object) -> Encoded:
    """Takes anything, because a failure that cannot be reported would leave the outcome unknown."""
    return record(code=_clip(code, _CODE_BYTES) if code else None, message=_clip(message, _MESSAGE_BYTES))


def describe(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(describe, error.exceptions))
    return "".join(traceback.format_exception_only(error)).strip()


def _clip(text: object, limit: int) -> str:
    return str(text).encode(errors="backslashreplace")[:limit].decode(errors="ignore")
