"""Polls for as much as there is room for, and stops without losing any of it."""

import asyncio
import logging
from collections.abc import Collection
from typing import Any

from ..durations import milliseconds
from ..errors import Overloaded, Unavailable
from ..transport.session import Session
from .attempt import Attempt
from .handler import Handler
from .reporter import Reporter

log = logging.getLogger("quittance")

# A poll cannot be withdrawn, and what it brings would wait out a lease if it were dropped. So stopping waits for it.
_POLL_SECONDS = 1.0
_MOST_A_POLL = 1000
_LAST_REPORTS_SECONDS = 3.0


class Worker:
    def __init__(self, handlers: Collection[Handler], session: Session, grace: float) -> None:
        self._session, self._grace = session, grace
        self._reporter = Reporter(session)
        self._vacancies = {handler: asyncio.Event() for handler in handlers}
        self._attempts: dict[asyncio.Task[None], Attempt] = {}
        self._is_stopping = False
        self._is_cut_off = False

    async def serve(self) -> None:
        """Serves until it is cancelled or a poll is refused. A second cancel cuts the grace period short."""
        pollers = [asyncio.create_task(self._take_work(handler)) for handler in self._vacancies]
        try:
            refused, _ = await asyncio.wait(pollers, return_when=asyncio.FIRST_COMPLETED)
            refused.pop().result()
        finally:
            try:
                await self._drain(pollers)
            finally:
                await self._leave(pollers)

    async def _take_work(self, handler: Handler) -> None:
        running: set[asyncio.Task[None]] = set()
        vacancy = self._vacancies[handler]

        def release(task: asyncio.Task[None]) -> None:
            running.remove(task)
            del self._attempts[task]
            vacancy.set()

        while not self._is_stopping:
            if len(running) >= handler.concurrency:
                vacancy.clear()
                await vacancy.wait()
                continue
            for delivery in await self._poll(handler, handler.concurrency - len(running)):
                attempt = Attempt(handler, delivery, self._session, self._reporter)
                task = asyncio.create_task(attempt.run())
                self._attempts[task] = attempt
                running.add(task)
                task.add_done_callback(release)

    async def _poll(self, handler: Handler, room: int) -> Any:
        offer = {"runtime": handler.name, "max": min(room, _MOST_A_POLL), "wait_ms": milliseconds(_POLL_SECONDS)}
        try:
            # What a lost reply carried was never started, so the runtime delivers it again.
            reply = await self._session.call("runtime.workers.poll", offer, patience=_POLL_SECONDS)
        except Overloaded:
            await asyncio.sleep(_POLL_SECONDS)
            return []
        except Unavailable as error:
            if not self._is_cut_off:
                log.warning("waiting for the server: %s", error)
            self._is_cut_off = True
            return []
        if self._is_cut_off:
            log.warning("the server is back")
        self._is_cut_off = False
        return reply["commands"]

    async def _drain(self, pollers: list[asyncio.Task[None]]) -> None:
        self._is_stopping = True
        for vacancy in self._vacancies.values():
            vacancy.set()
        await asyncio.wait(pollers, timeout=3 * _POLL_SECONDS)
        for attempt in self._attempts.values():
            if attempt.handler.is_replayed:
                attempt.interrupt()
        if self._attempts:
            log.info("stopping: waiting up to %g s for %d commands", self._grace, len(self._attempts))
            await asyncio.wait(self._attempts, timeout=self._grace)

    async def _leave(self, pollers: list[asyncio.Task[None]]) -> None:
        for poller in pollers:
            poller.cancel()
        for attempt in self._attempts.values():
            attempt.interrupt()
        try:
            if self._attempts:
                await asyncio.wait(self._attempts, timeout=_LAST_REPORTS_SECONDS)
        finally:
            for task in self._attempts:
                task.cancel()
            await asyncio.gather(*pollers, *self._attempts, return_exceptions=True)
            await self._reporter.close()
