"""An event loop with no clock, threads or I/O, on which the same outcomes always lead to the same run."""

import asyncio
import inspect
import logging
import sys
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from typing import Any, NoReturn, TypeVarTuple
from weakref import WeakSet

log = logging.getLogger("quittance")

Ts = TypeVarTuple("Ts")

_MOST_ROUNDS = 100_000
_MOST_CANCELS = 100
_USE_SLEEP = "use flow.sleep, or flow.signal with a timeout"
_USE_STEP = "move it into a function, and run that with flow.step"


class NotDurable(RuntimeError):
    """A workflow's body did something that would not come out the same when it is run again."""


def refuse_in_workflow(what: str) -> None:
    if isinstance(asyncio._get_running_loop(), BodyLoop):
        raise NotDurable(f"{what} would be repeated whenever this workflow's body runs; use flow.step")


class BodyLoop(asyncio.AbstractEventLoop):
    """Run it from a plain callback of the real loop: since Python 3.14, no task can step inside another."""

    def __init__(self) -> None:
        self._ready: deque[asyncio.Handle] = deque()
        self._tasks: dict[asyncio.Task[Any], None] = {}
        self._generators: WeakSet[AsyncGenerator[Any, Any]] = WeakSet()
        self._is_discarded = False

    def run_until_blocked(self) -> None:
        with self._running():
            for _ in range(_MOST_ROUNDS):
                if not self._ready:
                    return
                for _ in range(len(self._ready)):
                    handle = self._ready.popleft()
                    if not handle.cancelled():
                        handle._run()
        raise NotDurable("the body spins without waiting for anything; await the task or the flow's operation")

    def discard(self) -> None:
        """Unwinds every task in silence. Cleanup that waits for something is cancelled in its turn."""
        self._is_discarded = True
        for _ in range(_MOST_CANCELS):
            if self._tasks:
                for task in self._tasks:
                    task.cancel()
            elif self._generators:
                while self._generators:
                    self._close_generator(self._generators.pop())
            else:
                break
            with suppress(NotDurable, SystemExit):
                self.run_until_blocked()
        self._ready.clear()

    def call_soon(
        self, callback: Callable[[*Ts], object], *args: *Ts, context: Context | None = None
    ) -> asyncio.Handle:
        handle = asyncio.Handle(callback, args, self, context)
        self._ready.append(handle)
        return handle

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        task = asyncio.Task(coro, loop=self, **options)
        self._tasks[task] = None
        task.add_done_callback(self._tasks.pop)
        return task

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        if not self._is_discarded:
            log.error("in a workflow's body: %s", context["message"], exc_info=context.get("exception"))

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return asyncio._get_running_loop() is self

    def is_closed(self) -> bool:
        return False

    def _close_generator(self, generator: AsyncGenerator[Any, Any]) -> None:
        self.create_task(generator.aclose())

    @contextmanager
    def _running(self) -> Iterator[None]:
        outer, outer_hooks = asyncio._get_running_loop(), sys.get_asyncgen_hooks()
        asyncio._set_running_loop(self)
        sys.set_asyncgen_hooks(self._generators.add, self._close_generator)
        try:
            yield
        finally:
            sys.set_asyncgen_hooks(*outer_hooks)
            asyncio._set_running_loop(outer)


def _refusal(method: str) -> Callable[..., NoReturn]:
    if method in ("time", "call_later", "call_at"):
        message = f"a workflow's body has no clock, so no asyncio.sleep or timeouts; {_USE_SLEEP}"
    else:
        message = f"a workflow's body has no threads or I/O (it called loop.{method}); {_USE_STEP}"

    def refuse(*_args: object, **_options: object) -> NoReturn:
        raise NotDurable(message)

    return refuse


for _method, _ in inspect.getmembers(asyncio.AbstractEventLoop, inspect.isfunction):
    if not _method.startswith("_") and _method not in vars(BodyLoop):
        setattr(BodyLoop, _method, _refusal(_method))
