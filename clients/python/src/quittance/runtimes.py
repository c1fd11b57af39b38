"""Names for the runners of commands, with the rules for repeating their work."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from .codec import Encoded, record
from .durations import Duration, milliseconds

Input_contra = TypeVar("Input_contra", contravariant=True)
Output_co = TypeVar("Output_co", covariant=True)


@dataclass(frozen=True, slots=True)
class Retry:
    """Repeats a failure that the work itself reported. `max_attempts` counts the first."""

    max_attempts: int | None = None
    initial_delay: Duration | None = None
    max_delay: Duration | None = None

    def encoded(self) -> Encoded:
        return record(
            max_attempts=self.max_attempts,
            initial_delay_ms=milliseconds(self.initial_delay),
            max_delay_ms=milliseconds(self.max_delay),
        )


class Runtime(Generic[Input_contra, Output_co]):
    """A runner, such as `process` or `worker:charge`, and the defaults for its commands."""

    def __init__(self, name: str, *, retry: Retry | None = None, idempotent: bool = False) -> None:
        self.name, self.retry, self.idempotent = name, retry, idempotent

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


def runtime_members(
    runtime: Runtime[Any, Any] | str, retry: Retry | None = None, idempotent: bool | None = None
) -> dict[str, object]:
    """The members of a request that say who runs it, and when it may be repeated."""
    if isinstance(runtime, str):
        runtime = Runtime(runtime)
    if not isinstance(runtime, Runtime):
        raise TypeError(f"{runtime!r} is neither decorated with @app.function nor the name of a runtime")
    retry = retry or runtime.retry
    return {
        "runtime": runtime.name,
        "retry": retry and retry.encoded(),
        "idempotent": runtime.idempotent if idempotent is None else idempotent,
    }
