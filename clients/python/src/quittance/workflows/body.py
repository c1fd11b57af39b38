"""One run of a workflow's code, taken from one outcome to the next."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from ..codec import Encoded, encode, record
from ..worker.failures import describe, failure
from ..worker.job import Failed
from .flow import Flow
from .ledger import Ledger, Outcome
from .loop import BodyLoop, NotDurable

log = logging.getLogger("quittance")


class Body:
    def __init__(self, code: Callable[[Flow, Any], Awaitable[Any]], workflow_id: str, input: object) -> None:
        self._loop = BodyLoop()  # type: ignore[abstract]
        self._ledger = Ledger(self._loop)
        self._flow = Flow(workflow_id, self._ledger)

        async def run() -> Encoded:
            return encode(await code(self._flow, input))

        self._main = self._loop.create_task(run())

    def advance(self, outcome: Outcome | None) -> dict[str, object]:
        """Runs the code until it is blocked, and says what the runtime is to be told."""
        if outcome is not None:
            self._ledger.deliver(outcome)
        end = self._run()
        operations = self._ledger.take_unsent()
        return {"operations": operations, "signals": [] if end else self._ledger.awaited_signals(), "end": end}

    def discard(self) -> None:
        """Whatever the code begins from here on is never sent."""
        self._loop.discard()
        for operation in self._flow._unawaited():
            operation.close()

    def _run(self) -> Encoded | None:
        try:
            self._loop.run_until_blocked()
            return self._end()
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return self._end_by(error)

    def _end(self) -> Encoded | None:
        unawaited = self._flow._unawaited()
        if not self._main.done():
            if not self._ledger.awaits_anything():
                raise NotDurable("the body is blocked, but on no step, sleep, question, child or signal")
            return None
        result = self._main.result()
        if unawaited:
            raise RuntimeError(f"the body returned without awaiting {', '.join(unawaited.values())}")
        return record(returned=result)

    def _end_by(self, error: BaseException) -> Encoded:
        if (failed := _as_failure(error)) is not None:
            return record(failed=failure(failed.code, failed.message))
        log.error("the workflow %r has stalled", self._flow.workflow_id, exc_info=error)
        return record(stalled=failure("exception", describe(error)))


def _as_failure(error: BaseException) -> Failed | None:
    """A task group's errors are a failure only if there is no bug among them."""
    if isinstance(error, BaseExceptionGroup):
        failures = [_as_failure(inner) for inner in error.exceptions]
        return None if None in failures else failures[0]
    return error if isinstance(error, Failed) else None
