"""A decorated workflow, and the exchange with the runtime that makes up one pass of it."""

import asyncio
import functools
import itertools
import logging
from collections.abc import Awaitable, Callable
from typing import Any, ClassVar, TypeVar

from ..errors import BadRequest, QuittanceError, TooLarge, Unavailable
from ..records import read
from ..runtimes import Input_contra, Output_co
from ..transport.session import Session
from ..worker.failures import INTERRUPTED
from ..worker.job import Failed, Job
from .body import Body
from .flow import Flow
from .ledger import Outcome
from .runtime import WorkflowRuntime

log = logging.getLogger("quittance")

T = TypeVar("T")


class WorkflowBody(WorkflowRuntime[Input_contra, Output_co]):
    """A workflow that a worker serves."""

    is_replayed: ClassVar[bool] = True

    def __init__(self, code: Callable[[Flow, Any], Awaitable[Any]], name: str, concurrency: int) -> None:
        super().__init__(name)
        self.__doc__ = code.__doc__
        self.concurrency = concurrency
        self._code = code

    async def handle(self, job: Job, attempt: str, session: Session) -> None:
        if not job.is_workflow_pass:
            raise Failed(f"{self.name} is a workflow; use workflows.start or flow.child", code="bad_request")
        body = Body(self._code, job.context["workflowId"], job.context.get("input"))
        outcome = None
        try:
            for round_number in itertools.count():
                progress = await _outside_task(functools.partial(body.advance, outcome))
                members = {"attempt": attempt, "round": round_number, **progress}
                reply = await session.call("runtime.workflows.advance", members, repeatable=False, patience=0)
                if progress["end"] is not None or reply.get("outcome") is None:
                    return
                outcome = read(Outcome, reply["outcome"])
        except (BadRequest, TooLarge) as refusal:
            # Another pass would say the same, and a code other than `interrupted` stalls the workflow.
            log.error("the workflow %r has stalled: %s", job.context["workflowId"], refusal)
            raise Failed(refusal.message, code=refusal.code.value) from None
        except QuittanceError as error:
            level = logging.INFO if isinstance(error, Unavailable) else logging.WARNING
            log.log(level, "a pass of the workflow %r must begin again: %s", job.context["workflowId"], error)
            raise Failed(f"the pass was cut off: {error}", code=INTERRUPTED) from None
        finally:
            asyncio.get_running_loop().call_soon(body.discard)


def _outside_task(call: Callable[[], T]) -> asyncio.Future[T]:
    loop = asyncio.get_running_loop()
    result: asyncio.Future[T] = loop.create_future()

    def run() -> None:
        if not result.cancelled():
            try:
                result.set_result(call())
            except Exception as error:
                result.set_exception(error)

    loop.call_soon(run)
    return result
