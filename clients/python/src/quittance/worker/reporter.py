"""Sends reports in batches, until they are answered."""

import asyncio
import math
from dataclasses import dataclass

from ..codec import Encoded
from ..errors import BadRequest, ErrorCode, Overloaded, QuittanceError, TooLarge
from ..records import read
from ..transport.connection import MAX_REQUEST_BYTES
from ..transport.session import Session

_BATCH_REPORTS = 1000
# A character takes four bytes at most, and the request has more in it than reports.
_BATCH_CHARACTERS = MAX_REQUEST_BYTES // 8
_OVERLOAD_PAUSE = 0.25


@dataclass(frozen=True, slots=True)
class Acknowledgement:
    accepted: bool
    code: ErrorCode | None = None
    message: str | None = None
    cancel: bool = False


class Reporter:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._reports: list[Encoded] = []
        self._characters = 0
        self._batch: asyncio.Task[list[Acknowledgement]] | None = None
        self._batches: set[asyncio.Task[list[Acknowledgement]]] = set()

    async def report(self, report: Encoded) -> Acknowledgement:
        """Joins the reports that are made in the same turn of the event loop."""
        is_full = len(self._reports) == _BATCH_REPORTS or self._characters + len(report.text) > _BATCH_CHARACTERS
        if self._batch is None or is_full:
            self._reports, self._characters = [], 0
            self._batch = asyncio.create_task(self._send_batch(self._reports))
            self._batches.add(self._batch)
            self._batch.add_done_callback(self._batches.discard)
        place = len(self._reports)
        self._reports.append(report)
        self._characters += len(report.text)
        return (await asyncio.shield(self._batch))[place]

    async def close(self) -> None:
        for batch in self._batches:
            batch.cancel()
        await asyncio.gather(*self._batches, return_exceptions=True)

    async def _send_batch(self, reports: list[Encoded]) -> list[Acknowledgement]:
        if reports is self._reports:
            self._batch, self._reports = None, []
        return await self._send(reports)

    async def _send(self, reports: list[Encoded]) -> list[Acknowledgement]:
        while True:
            try:
                reply = await self._session.call("runtime.workers.report", {"reports": reports}, patience=math.inf)
                return [read(Acknowledgement, result) for result in reply["results"]]
            except Overloaded:
                await asyncio.sleep(_OVERLOAD_PAUSE)
            except QuittanceError as error:
                if isinstance(error, (BadRequest, TooLarge)) and len(reports) > 1:
                    # One malformed report must not cost the others theirs.
                    return [alone for (alone,) in await asyncio.gather(*(self._send([one]) for one in reports))]
                return [Acknowledgement(False, error.code, error.message)] * len(reports)
