"""What the server says about workflows."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ..commands import Failure
from ..records import OpenEnum


class WorkflowState(OpenEnum):
    RUNNING = "running"
    WAITING = "waiting"
    RECOVERY_REQUIRED = "recovery_required"
    STALLED = "stalled"
    ENDING = "ending"
    UNDOING = "undoing"
    SETTLED = "settled"
    FAILED = "failed"
    CANCELLED = "cancelled"
    ABANDONED = "abandoned"

    @property
    def is_under_way(self) -> bool:
        return self in (WorkflowState.RUNNING, WorkflowState.WAITING, WorkflowState.ENDING, WorkflowState.UNDOING)


class StepType(OpenEnum):
    STEP = "step"
    SLEEP = "sleep"
    ASK = "ask"
    CHILD = "child"
    SIGNAL = "signal"


class StepState(OpenEnum):
    OPEN = "open"
    RECOVERY_REQUIRED = "recovery_required"
    ENDED = "ended"


@dataclass(frozen=True, slots=True)
class UndoError:
    step: str
    error: Failure


@dataclass(frozen=True, slots=True, kw_only=True)
class Workflow:
    """The durable account of one workflow."""

    workflow_id: str
    machine_id: str
    runtime: str
    state: WorkflowState
    accepted_at: datetime
    result: Any = None
    error: Failure | None = None
    waiting_on: tuple[str, ...] = ()
    undo_errors: tuple[UndoError, ...] = ()
    erased: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """Something that a workflow began, with the ids of the command or child that carries it out."""

    name: str
    key: str | None = None
    type: StepType
    state: StepState
    task_id: str | None = None
    command_id: str | None = None
    workflow_id: str | None = None
