"""The calls that start, steer and inspect workflows."""

from collections.abc import AsyncIterator
from typing import Any

from ..codec import encode
from ..durations import Duration
from ..errors import Unavailable
from ..transport.session import Session, new_id, wait_for_rest
from ..worker.job import traceparent_or_current
from .runtime import WorkflowRuntime, workflow_runtime_name
from .status import Step, Workflow, WorkflowState


class AsyncWorkflows:
    """A client's `workflows`. A workflow is named by a `Workflow` or by its id."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def start(
        self,
        body: WorkflowRuntime[Any, Any] | str,
        input: object = None,
        *,
        workflow_id: str | None = None,
        traceparent: str | None = None,
    ) -> Workflow:
        """Starts a workflow, or rereads the one that has this id."""
        workflow_id = new_id() if workflow_id is None else workflow_id
        try:
            return await self._call(
                "start",
                workflow_id,
                runtime=workflow_runtime_name(body),
                input=encode(input),
                traceparent=traceparent_or_current(traceparent),
            )
        except Unavailable as error:
            error.add_note(f"It may have started, as {workflow_id!r}. Repeating the call with that id is safe.")
            raise

    async def get(self, workflow: Workflow | str) -> Workflow:
        return await self._call("get", workflow)

    async def wait(self, workflow: Workflow | str, timeout: Duration | None = None) -> Workflow:
        """Waits until it has ended, stalled, or become `recovery_required`. `TimeoutError` leaves it going."""
        return await wait_for_rest(lambda hold: self._call("get", workflow, wait_ms=hold), "the workflow", timeout)

    async def signal(
        self, workflow: Workflow | str, name: str, value: object = None, *, request_id: str | None = None
    ) -> Workflow:
        """Sends a signal, which is kept until the body waits for it. A `request_id` is delivered once."""
        request_id = new_id() if request_id is None else request_id
        return await self._call("signal", workflow, name=name, value=encode(value), request_id=request_id)

    async def cancel(self, workflow: Workflow | str) -> Workflow:
        """Asks that it stop, and that its steps be undone."""
        return await self._call("cancel", workflow)

    async def resume(self, workflow: Workflow | str) -> Workflow:
        """Runs the body of a stalled workflow again."""
        return await self._call("resume", workflow)

    def steps(self, workflow: Workflow | str) -> AsyncIterator[Step]:
        """What it has begun, oldest first."""
        return self._session.fetch_all(Step, "runtime.workflows.steps", workflow_id=_id(workflow))

    def list(self, *, state: WorkflowState | None = None) -> AsyncIterator[Workflow]:
        return self._session.fetch_all(Workflow, "runtime.workflows.list", state=state)

    async def _call(self, verb: str, workflow: Workflow | str, **members: object) -> Workflow:
        return await self._session.fetch(Workflow, f"runtime.workflows.{verb}", workflow_id=_id(workflow), **members)


def _id(workflow: Workflow | str) -> str:
    return workflow if isinstance(workflow, str) else workflow.workflow_id
