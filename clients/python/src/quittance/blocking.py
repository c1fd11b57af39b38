"""The blocking client, which is the async one on a thread of its own."""

import asyncio
import functools
import os
import threading
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from .client import AsyncClient
from .commands import Change
from .transport.endpoint import Folder
from .transport.session import ServerOptions
from .workflows.client import AsyncWorkflows
from .workflows.loop import refuse_in_workflow

P = ParamSpec("P")
T = TypeVar("T")


class _Portal:
    """Runs coroutines on a background loop, for any number of threads."""

    def __init__(self, client: AsyncClient) -> None:
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._is_closed = False
        self._closing = asyncio.Event()
        started: Future[asyncio.AbstractEventLoop] = Future()

        async def serve() -> None:
            async with client:
                started.set_result(asyncio.get_running_loop())
                await self._closing.wait()

        self._thread = threading.Thread(target=lambda: asyncio.run(serve()), name="quittance-client", daemon=True)
        self._thread.start()
        self._loop = started.result()

    def run(self, begin: Callable[[], Awaitable[T]]) -> T:
        refuse_in_workflow("a client's call")
        if os.getpid() != self._pid:
            raise RuntimeError("a Client does not survive a fork; make another in the new process")

        async def call() -> T:
            return await begin()

        with self._lock:
            if self._is_closed:
                raise RuntimeError("the client is closed")
            outcome = asyncio.run_coroutine_threadsafe(call(), self._loop)
        try:
            return outcome.result()
        finally:
            outcome.cancel()

    def begin_closing(self) -> None:
        if os.getpid() == self._pid:
            with self._lock, suppress(RuntimeError):
                self._is_closed = True
                self._loop.call_soon_threadsafe(self._closing.set)

    def close(self) -> None:
        self.begin_closing()
        self._thread.join()


class _Handle:
    """Closes its portal once the client, its `workflows` and its iterators are all gone."""

    def __init__(self, portal: _Portal) -> None:
        self.run, self.close = portal.run, portal.close
        weakref.finalize(self, portal.begin_closing)

    def iterate(self, items: AsyncIterator[T]) -> Iterator[T]:
        with suppress(StopAsyncIteration):
            while True:
                yield self.run(items.__anext__)


def _blocking(method: Callable[Concatenate[Any, P], Awaitable[T]]) -> Callable[Concatenate[Any, P], T]:
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        handle: _Handle = self._handle
        return handle.run(lambda: method(self._inner, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


def _iterating(method: Callable[Concatenate[Any, P], AsyncIterator[T]]) -> Callable[Concatenate[Any, P], Iterator[T]]:
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        handle: _Handle = self._handle
        return handle.iterate(method(self._inner, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


class Workflows:
    """`AsyncWorkflows`, blocking."""

    def __init__(self, inner: AsyncWorkflows, handle: _Handle) -> None:
        self._inner, self._handle = inner, handle

    start = _blocking(AsyncWorkflows.start)
    get = _blocking(AsyncWorkflows.get)
    wait = _blocking(AsyncWorkflows.wait)
    signal = _blocking(AsyncWorkflows.signal)
    cancel = _blocking(AsyncWorkflows.cancel)
    resume = _blocking(AsyncWorkflows.resume)
    steps = _iterating(AsyncWorkflows.steps)
    list = _iterating(AsyncWorkflows.list)


class Client:
    """`AsyncClient`, blocking. Threads may share one."""

    def __init__(self, data_dir: Folder | None = None, **options: Unpack[ServerOptions]) -> None:
        self._inner = AsyncClient(data_dir, **options)
        self._handle = _Handle(_Portal(self._inner))
        self.workflows = Workflows(self._inner.workflows, self._handle)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._handle.close()

    submit = _blocking(AsyncClient.submit)
    get = _blocking(AsyncClient.get)
    wait = _blocking(AsyncClient.wait)
    list = _iterating(AsyncClient.list)
    cancel = _blocking(AsyncClient.cancel)
    resolve = _blocking(AsyncClient.resolve)
    questions = _iterating(AsyncClient.questions)
    answer = _blocking(AsyncClient.answer)
    call = _blocking(AsyncClient.call)

    def watch(self, after: str | None = None) -> Iterator[Change]:
        """Every transition after a change's `cursor`, or `"start"`, or else from this call on. It has no gaps."""
        return self._handle.iterate(self._handle.run(lambda: self._inner.watch(after)))
