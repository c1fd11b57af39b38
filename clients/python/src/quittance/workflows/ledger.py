"""What a body has begun in one pass, and what it is waiting for."""

import asyncio
from collections import deque
from dataclasses import dataclass
from typing import Any

from ..codec import Encoded
from ..commands import CommandState, Failure


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    """How one operation ended, or one signal."""

    state: CommandState
    operation: int | None = None
    signal: str | None = None
    result: Any = None
    error: Failure | None = None


class Ledger:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._begun = 0
        self._unsent: list[Encoded] = []
        self._operations: dict[int, asyncio.Future[Outcome]] = {}
        self._listeners: dict[str, deque[asyncio.Future[Outcome]]] = {}

    def begin(self, operation: Encoded) -> asyncio.Future[Outcome]:
        outcome = self._operations[self._begun] = self._loop.create_future()
        self._begun += 1
        self._unsent.append(operation)
        return outcome

    def listen(self, signal: str) -> asyncio.Future[Outcome]:
        outcome = self._loop.create_future()
        self._listeners.setdefault(signal, deque()).append(outcome)
        return outcome

    def take_unsent(self) -> list[Encoded]:
        unsent, self._unsent = self._unsent, []
        return unsent

    def awaited_signals(self) -> list[str]:
        for signal, listeners in list(self._listeners.items()):
            while listeners and listeners[0].done():
                listeners.popleft()
            if not listeners:
                del self._listeners[signal]
        return list(self._listeners)

    def awaits_anything(self) -> bool:
        return any(not outcome.done() for outcome in reversed(self._operations.values())) or bool(
            self.awaited_signals()
        )

    def deliver(self, outcome: Outcome) -> None:
        if outcome.operation is not None:
            waiter = self._operations.pop(outcome.operation)
        else:
            waiter = self._listeners[str(outcome.signal)].popleft()
        if not waiter.done():
            waiter.set_result(outcome)
