"""The functions and workflows that one program serves."""

import asyncio
import inspect
import signal
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Protocol, TypeVar, Unpack, overload

from .durations import Duration, seconds
from .runtimes import Retry
from .transport.endpoint import Folder
from .transport.session import ServerOptions, Session
from .worker.function import Function
from .worker.handler import Handler
from .worker.worker import Worker
from .workflows.flow import Flow
from .workflows.passes import WorkflowBody

Input = TypeVar("Input")
Output = TypeVar("Output")
H = TypeVar("H", bound=Handler)


class _FunctionDecorator(Protocol):
    @overload
    def __call__(self, code: Callable[[Input], Awaitable[Output]], /) -> Function[Input, Output]: ...
    @overload
    def __call__(self, code: Callable[[Input], Output], /) -> Function[Input, Output]: ...


class _WorkflowDecorator(Protocol):
    def __call__(self, code: Callable[[Flow, Input], Awaitable[Output]], /) -> WorkflowBody[Input, Output]: ...


class App:
    """A worker. Each function or workflow is the runtime `worker:NAME`, and is named after itself by default."""

    def __init__(self) -> None:
        self._handlers: dict[str, Handler] = {}

    @overload
    def function(self, code: Callable[[Input], Awaitable[Output]], /) -> Function[Input, Output]: ...
    @overload
    def function(self, code: Callable[[Input], Output], /) -> Function[Input, Output]: ...
    @overload
    def function(
        self, /, *, name: str | None = ..., concurrency: int = ..., retry: Retry | None = ..., idempotent: bool = ...
    ) -> _FunctionDecorator: ...
    def function(
        self,
        code: Callable[[Any], Any] | None = None,
        /,
        *,
        name: str | None = None,
        concurrency: int = 32,
        retry: Retry | None = None,
        idempotent: bool = False,
    ) -> Any:
        """Serves a function of one JSON input. A plain one runs in a thread, and an async one on the event loop.

        `retry` and `idempotent` are defaults for callers that pass this function, rather than its runtime's name.
        """

        def decorate(code: Callable[[Any], Any]) -> Function[Any, Any]:
            _check_parameters(code, "input")
            return self._add(Function(code, _runtime(name, code), concurrency, retry=retry, idempotent=idempotent))

        return decorate if code is None else decorate(code)

    @overload
    def workflow(self, code: Callable[[Flow, Input], Awaitable[Output]], /) -> WorkflowBody[Input, Output]: ...
    @overload
    def workflow(self, /, *, name: str | None = ..., concurrency: int = ...) -> _WorkflowDecorator: ...
    def workflow(
        self,
        code: Callable[[Flow, Any], Awaitable[Any]] | None = None,
        /,
        *,
        name: str | None = None,
        concurrency: int = 256,
    ) -> Any:
        """Serves an async function of a `Flow` and one JSON input. It may be run from the top any number of times."""

        def decorate(code: Callable[[Flow, Any], Awaitable[Any]]) -> WorkflowBody[Any, Any]:
            _check_parameters(code, "flow", "input")
            if not inspect.iscoroutinefunction(inspect.unwrap(code)) and not inspect.iscoroutinefunction(code):
                raise TypeError(f"the workflow {code!r} must be an `async def`")
            return self._add(WorkflowBody(code, _runtime(name, code), concurrency))

        return decorate if code is None else decorate(code)

    def run(self, data_dir: Folder | None = None, *, grace: Duration = 30, **options: Unpack[ServerOptions]) -> None:
        """Serves until SIGTERM or Ctrl-C. Functions then have `grace` to finish, or until a second signal."""

        async def serve_until_signalled() -> None:
            loop, serving = (
                asyncio.get_running_loop(),
                asyncio.create_task(self.serve(data_dir, grace=grace, **options)),
            )
            if threading.current_thread() is threading.main_thread():
                # Windows has no such handlers, and there `asyncio.run` turns Ctrl-C into a cancel.
                with suppress(NotImplementedError):
                    loop.add_signal_handler(signal.SIGINT, serving.cancel)
                    loop.add_signal_handler(signal.SIGTERM, serving.cancel)
            with suppress(asyncio.CancelledError):
                await serving

        asyncio.run(serve_until_signalled())

    async def serve(
        self, data_dir: Folder | None = None, *, grace: Duration = 30, **options: Unpack[ServerOptions]
    ) -> None:
        """Serves on the caller's event loop. Cancelling it does what a signal does to `run`."""
        if not self._handlers:
            raise ValueError("the app has no function or workflow to serve")
        session = Session(data_dir, **options)
        try:
            await Worker(self._handlers.values(), session, seconds(grace)).serve()
        finally:
            await session.close()

    def _add(self, handler: H) -> H:
        if handler.name in self._handlers:
            raise ValueError(f"the app already serves {handler.name}; give one of them another name=")
        if handler.concurrency < 1:
            raise ValueError(f"the concurrency of {handler.name} must be at least 1")
        self._handlers[handler.name] = handler
        return handler


def _runtime(name: str | None, code: Callable[..., Any]) -> str:
    return f"worker:{code.__name__ if name is None else name}"


def _check_parameters(code: Callable[..., Any], *names: str) -> None:
    if inspect.isgeneratorfunction(code) or inspect.isasyncgenfunction(code):
        raise TypeError(f"{code!r} must return its result, not yield")
    try:
        inspect.signature(code).bind(*names)
    except TypeError:
        raise TypeError(f"{code!r} must be a function of ({', '.join(names)})") from None
