"""What a worker's function can know about its command, and the ways in which it can end."""

import threading
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ..commands import Answer, Question
from .tools import Tools


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """The command that a function is carrying out."""

    user_id: int
    task_id: str
    command_id: str
    input: Any = field(default=None, repr=False)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    answer: Answer | None = field(default=None, repr=False)
    """Set, in place of an input, when the command answers a question that this function asked."""
    context: Any = field(default=None, repr=False)
    """What the command's origin added."""
    traceparent: str | None = None
    """The W3C trace context for the work to go on from."""
    tools: Tools = field(repr=False)
    """What the command's origin lets it ask for."""
    stop_requested: threading.Event = field(default_factory=threading.Event, repr=False)
    """A function in a thread can heed this by raising `Cancelled`. An async one is cancelled as any task is."""

    @property
    def is_workflow_pass(self) -> bool:
        return isinstance(self.context, dict) and "workflowId" in self.context


running_job: ContextVar[Job] = ContextVar("running_job")


def current_job() -> Job:
    """The command that the calling function is carrying out."""
    try:
        return running_job.get()
    except LookupError:
        raise RuntimeError("there is no job: this code was not called by a worker") from None


def traceparent_or_current(given: str | None) -> str | None:
    """What a worker's function submits stays in the trace of its own job."""
    job = running_job.get(None)
    return job.traceparent if given is None and job is not None else given


class Failed(Exception):
    """Ends a function or a workflow as `failed`, on purpose."""

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.message, self.code = message, code


class Cancelled(BaseException):
    """Confirms that a function has stopped because `Job.stop_requested` was set."""


class Ask(BaseException):
    """Ends a function as `awaiting_user`. It is called again for each answer, with `Job.answer` set."""

    def __init__(self, *questions: Question) -> None:
        super().__init__(*questions)
        self.questions = questions
