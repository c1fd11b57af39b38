"""Spans of time, which callers give in seconds and the protocol takes in milliseconds."""

import math
from datetime import timedelta

from .errors import BadRequest

Duration = float | timedelta


def seconds(duration: Duration) -> float:
    span = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not span >= 0:
        raise BadRequest(f"a duration is zero or more seconds, not {span}")
    return span


def milliseconds(duration: Duration | None) -> int | None:
    if duration is None:
        return None
    span = seconds(duration) * 1000
    if span >= 2**64:
        raise BadRequest(f"a duration of {duration} is too long")
    # The inner rounding keeps a float's error from adding a millisecond.
    return math.ceil(round(span, 6))
