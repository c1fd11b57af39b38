"""One delivery, from `started` to its last report."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

from ..codec import Encoded, encode, record
from ..commands import Question
from ..errors import ErrorCode
from ..records import read
from ..transport.session import Session
from .failures import INTERRUPTED, describe, failure
from .handler import Handler
from .job import Ask, Cancelled, Failed, Job, running_job
from .reporter import Reporter
from .tools import Tools

log = logging.getLogger("quittance")

# The answer to a renewal is also how a cancel arrives, so a long lease is renewed sooner than it needs.
_LONGEST_SILENCE = 2.0


class Attempt:
    def __init__(self, handler: Handler, delivery: dict[str, Any], session: Session, reporter: Reporter) -> None:
        self.handler, self._session, self._reporter = handler, session, reporter
        self._secret: str = delivery["attempt"]
        self._renew_every = min(delivery["leaseMs"] / 3000, _LONGEST_SILENCE)
        self._job = read(Job, {**delivery, "tools": Tools(session, self._secret)})
        self._work: asyncio.Task[Encoded] | None = None
        self._is_interrupted = False

    def __str__(self) -> str:
        return f"{self.handler.name} (task {self._job.task_id!r}, command {self._job.command_id!r})"

    async def run(self) -> None:
        started = self._report("started")
        permission = await self._reporter.report(started)
        if not permission.accepted:
            log.warning("%s was not begun: %s", self, permission.message)
            return
        if permission.cancel:
            self._stop()
        work = asyncio.create_task(self._perform())
        try:
            while not (await asyncio.wait([work], timeout=self._renew_every))[0]:
                if (await self._reporter.report(started)).cancel:
                    self._stop()
        except asyncio.CancelledError:
            log.warning("%s is left running, and its outcome will be unknown", self)
            work.cancel()
            raise
        await self._finish(work.result())

    def interrupt(self) -> None:
        """Asks the work to stop for the worker's own reasons."""
        self._is_interrupted = not self._job.stop_requested.is_set() or self._is_interrupted
        self._stop()

    def _stop(self) -> None:
        if not self._job.stop_requested.is_set():
            self._job.stop_requested.set()
            if self._work is not None:
                self._work.cancel()

    async def _perform(self) -> Encoded:
        if self._job.stop_requested.is_set():
            return self._stopped()
        self._work = asyncio.current_task()
        running_job.set(self._job)
        try:
            result = await self.handler.handle(self._job, self._secret, self._session)
        except Ask as ask:
            questions = ask.questions
            return self._done("awaiting_user", lambda: {"questions": list(map(_encode_question, questions))})
        except (asyncio.CancelledError, Cancelled):
            return self._stopped()
        except Failed as error:
            return self._report("failed", error=failure(error.code, error.message))
        except GeneratorExit:
            raise
        except BaseException as error:
            log.exception("%s failed", self)
            return self._report("failed", error=failure("exception", describe(error)))
        return self._done("settled", lambda: {"result": encode(result)})

    def _done(self, state: str, members: Callable[[], dict[str, object]]) -> Encoded:
        try:
            return self._report(state, **members())
        except Exception as error:
            return self._unreportable(describe(error))

    async def _finish(self, end: Encoded) -> None:
        answer = await self._reporter.report(end)
        if answer.code in (ErrorCode.BAD_REQUEST, ErrorCode.TOO_LARGE):
            answer = await self._reporter.report(self._unreportable(answer.message))
        if not answer.accepted:
            log.warning("the end of %s was not recorded: %s", self, answer.message)

    def _stopped(self) -> Encoded:
        if self._is_interrupted:
            return self._report("failed", error=failure(INTERRUPTED, "its worker was stopped"))
        return self._report("cancelled")

    def _unreportable(self, why: str | None) -> Encoded:
        """The work is done, so this must not be a failure of the kind that `retry` repeats."""
        log.error("%s ran to its end, but its outcome cannot be stored: %s", self, why)
        message = f"it ran to its end, but its outcome cannot be stored: {why}"
        return self._report("failed", error=failure(INTERRUPTED, message))

    def _report(self, state: str, **members: object) -> Encoded:
        return record(attempt=self._secret, state=state, **members)


def _encode_question(question: Question) -> Encoded:
    return record(id=question.id, prompt=question.prompt, options=question.options, schema=question.schema)
