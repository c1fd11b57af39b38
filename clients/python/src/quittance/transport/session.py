"""Calls that outlast a connection."""

import asyncio
import math
import random
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from ssl import SSLContext
from typing import Any, Protocol, TypedDict, TypeVar, Unpack

from ..codec import record
from ..durations import Duration, milliseconds, seconds
from ..errors import PermissionDenied, QuittanceError, Unavailable
from ..records import read
from ..workflows.loop import refuse_in_workflow
from .connection import Connection
from .endpoint import Folder, Locator

LONGEST_HOLD = 30.0
_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 1.0

T = TypeVar("T")


class ServerOptions(TypedDict, total=False):
    """How to reach the server, beyond its data folder."""

    url: str
    """In place of a data folder. It needs `token`."""
    token: str
    """In place of the device's token, which the data folder has."""
    ssl: SSLContext
    """For an `https://` address whose certificate the system does not trust."""
    user_id: int
    """Selects an owner."""
    patience: Duration
    """How long a call is repeated while the server is away. The default is 30 s."""


class Session:
    def __init__(self, data_dir: Folder | None, **options: Unpack[ServerOptions]) -> None:
        if unknown := options.keys() - ServerOptions.__optional_keys__:
            raise TypeError(f"there is no option {min(unknown)!r}")
        self._locator = Locator(data_dir, options.get("url"), options.get("token"))
        self._ssl = options.get("ssl")
        self._user_id = options.get("user_id")
        self._patience = seconds(options.get("patience", 30))
        self._opening: asyncio.Task[Connection | QuittanceError] | None = None
        self._is_closed = False

    async def call(
        self, method: str, members: Mapping[str, object], *, repeatable: bool = True, patience: float | None = None
    ) -> Any:
        """Calls until there is an answer. A call that is not `repeatable` is sent once at most."""
        params = record(**{"user_id": self._user_id, **members})
        patience = self._patience if patience is None else patience
        deadline, pause = math.inf, _FIRST_PAUSE
        while True:
            connection = None
            try:
                connection = await self._connection()
                return await connection.call(method, params)
            except Unavailable as error:
                if connection is not None and not repeatable:
                    raise
                deadline = min(deadline, time.monotonic() + patience)
                left = deadline - time.monotonic()
                if left <= 0:
                    raise Unavailable(f"{method} had no answer within {patience:g} s: {error}") from None
            await asyncio.sleep(min(left, random.uniform(pause / 2, pause)))
            pause = min(pause * 2, _LONGEST_PAUSE)

    async def fetch(self, shape: type[T], method: str, /, **members: object) -> T:
        return read(shape, await self.call(method, members))

    async def fetch_all(self, shape: type[T], method: str, /, **members: object) -> AsyncIterator[T]:
        cursor = None
        while True:
            page = await self.call(method, {**members, "cursor": cursor})
            for item in page["items"]:
                yield read(shape, item)
            if (cursor := page.get("nextCursor")) is None:
                return

    async def close(self) -> None:
        self._is_closed = True
        if (opening := self._opening) is None:
            return
        opening.cancel()
        await asyncio.wait([opening])
        if connection := _opened(opening):
            await connection.close()

    async def _connection(self) -> Connection:
        refuse_in_workflow("a client's call")
        if self._is_closed:
            raise RuntimeError("the client is closed")
        opening = self._opening
        if opening is not None and opening.get_loop() is not asyncio.get_running_loop():
            raise RuntimeError("an AsyncClient belongs to the event loop that first used it; make another")
        if opening is not None and (connection := _opened(opening)):
            return connection
        if opening is None or opening.done():
            opening = self._opening = asyncio.create_task(self._open())
        # Callers share one attempt, which `wait` leaves running if one of them is cancelled.
        await asyncio.wait([opening])
        outcome = Unavailable("connecting was cut short") if opening.cancelled() else opening.result()
        if isinstance(outcome, QuittanceError):
            raise type(outcome)(outcome.message)
        return outcome

    async def _open(self) -> Connection | QuittanceError:
        try:
            return await Connection.open(self._locator.locate(), self._ssl)
        except PermissionDenied as error:
            # A server that has just restarted on the same port may not have written its new token yet.
            return Unavailable(error.message) if self._locator.reads_token else error
        except Unavailable as error:
            return error


def _opened(opening: asyncio.Task[Connection | QuittanceError]) -> Connection | None:
    outcome = opening.result() if opening.done() and not opening.cancelled() else None
    return outcome if isinstance(outcome, Connection) and outcome.is_open else None


def new_id() -> str:
    """An id for a call that was given none, so that repeating the call is safe."""
    return uuid.uuid4().hex


class _State(Protocol):
    @property
    def is_under_way(self) -> bool: ...


class _Stateful(Protocol):
    @property
    def state(self) -> _State: ...


S = TypeVar("S", bound=_Stateful)


async def wait_for_rest(get: Callable[[int | None], Awaitable[S]], what: str, timeout: Duration | None) -> S:
    """Calls `get` with a `waitMs` until what it returns is no longer under way."""
    deadline = math.inf if timeout is None else time.monotonic() + seconds(timeout)
    while True:
        latest = await get(milliseconds(min(max(deadline - time.monotonic(), 0), LONGEST_HOLD)))
        if not latest.state.is_under_way:
            return latest
        if time.monotonic() >= deadline:
            raise TimeoutError(f"{what} is still {latest.state}")
