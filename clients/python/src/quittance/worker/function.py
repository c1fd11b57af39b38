"""A decorated function, and how it is run."""

import asyncio
import contextvars
import functools
import inspect
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, ClassVar

from ..runtimes import Input_contra, Output_co, Retry, Runtime
from ..transport.session import Session
from ..workflows.loop import refuse_in_workflow
from .job import Job

log = logging.getLogger("quittance")


class Function(Runtime[Input_contra, Output_co]):
    """A function that a worker serves. Outside a workflow it can still be called as it was written."""

    is_replayed: ClassVar[bool] = False

    def __init__(
        self, code: Callable[[Any], Any], name: str, concurrency: int, *, retry: Retry | None, idempotent: bool
    ) -> None:
        functools.update_wrapper(self, code, updated=())
        super().__init__(name, retry=retry, idempotent=idempotent)
        self.concurrency = concurrency
        self._code = code

    def __call__(self, input: Input_contra, /) -> Any:
        refuse_in_workflow(f"a direct call of {self.name}")
        return self._code(input)

    async def handle(self, job: Job, attempt: str, session: Session) -> object:
        if job.is_workflow_pass:
            log.error("%s is a function, but was started as a workflow; use submit or flow.step", self.name)
            # The runtime stalls a workflow whose pass settles without advancing it.
            return None
        if inspect.iscoroutinefunction(self._code):
            return await self._code(job.input)
        result = await _run_in_thread(functools.partial(self._code, job.input), self.name)
        # Behind another decorator, an async function looks like a plain one.
        return await result if inspect.isawaitable(result) else result


async def _run_in_thread(call: Callable[[], object], name: str) -> object:
    """Unlike `asyncio.to_thread`, this outlasts a cancel, since the thread does. Nor does it hold up an exit."""
    loop, finished = asyncio.get_running_loop(), asyncio.Event()
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(finished.set)

    threading.Thread(target=contextvars.copy_context().run, args=[run], name=name, daemon=True).start()
    task = asyncio.current_task()
    while not finished.is_set():
        try:
            await finished.wait()
        except asyncio.CancelledError:
            # Only the first cancel is a wish that the work stop. Another means that nobody will report on it.
            if task is None or task.cancelling() > 1:
                raise
    return outcome.result()
