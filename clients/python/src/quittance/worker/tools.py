"""The tools that a command's origin gives it."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..records import read
from ..transport.session import Session


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool:
    """A tool as an agent is told of it."""

    name: str
    description: str
    input_schema: Any


class Tools:
    """They work until the command ends or is cancelled. A function in a thread calls them with `asyncio.run`."""

    def __init__(self, session: Session, attempt: str) -> None:
        self._session, self._attempt, self._loop = session, attempt, asyncio.get_running_loop()

    async def list(self) -> tuple[Tool, ...]:
        """Those that this command may call."""
        return read(tuple[Tool, ...], (await self._ask("runtime.tools.list", {}, repeatable=True))["items"])

    async def call(self, name: str, arguments: Mapping[str, object] | None = None) -> Any:
        """Sent once at most. After `Unavailable` it may or may not have taken effect."""
        return await self._ask("runtime.tools.call", {"name": name, "arguments": arguments}, repeatable=False)

    async def _ask(self, method: str, members: Mapping[str, object], *, repeatable: bool) -> Any:
        call = self._session.call(method, {"attempt": self._attempt, **members}, repeatable=repeatable)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, self._loop))
