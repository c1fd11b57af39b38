"""What the server says about commands, questions and changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from .records import OpenEnum


class CommandState(OpenEnum):
    QUEUED = "queued"
    DISPATCHING = "dispatching"
    STARTED = "started"
    SETTLED = "settled"
    AWAITING_USER = "awaiting_user"
    FAILED = "failed"
    CANCELLED = "cancelled"
    RECOVERY_REQUIRED = "recovery_required"
    ABANDONED = "abandoned"

    @property
    def is_under_way(self) -> bool:
        return self in (CommandState.QUEUED, CommandState.DISPATCHING, CommandState.STARTED)


class WaitingOn(OpenEnum):
    TASK = "task"
    QUESTION = "question"
    RECOVERY = "recovery"
    CAPACITY = "capacity"
    RATE = "rate"
    TIME = "time"
    WORKER = "worker"
    PAUSED = "paused"


class StopReason(OpenEnum):
    CANCEL = "cancel"
    TIMEOUT = "timeout"


class Liveness(OpenEnum):
    GONE = "gone"
    UNSURE = "unsure"
    ALIVE = "alive"


class Decision(OpenEnum):
    ABANDON = "abandon"
    RELEASE = "release"


@dataclass(frozen=True, slots=True)
class CommandRef:
    """Names one command."""

    task_id: str
    command_id: str


@dataclass(frozen=True, slots=True)
class Failure:
    message: str
    code: str | None = None


@dataclass(frozen=True, slots=True)
class Native:
    """Names one execution of a command."""

    generation: int
    thread_id: str | None = None
    turn_id: str | None = None


@dataclass(frozen=True, slots=True)
class Evidence:
    """What the runner found of a command whose outcome is unknown."""

    liveness: Liveness
    reason: str


@dataclass(frozen=True, slots=True)
class OwnerResolution:
    decision: Decision
    request_id: str
    resolved_at: datetime
    note: str | None = None


@dataclass(frozen=True, slots=True)
class Question:
    """Something that only a person can say. An answer must be among `options` and fit `schema`, a JSON Schema."""

    id: str
    prompt: str
    options: Sequence[str] | None = None
    schema: Any = None


@dataclass(frozen=True, slots=True, kw_only=True)
class OpenQuestion(Question):
    """A question that waits for its answer, and the command that asked it."""

    task_id: str
    command_id: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Answer:
    """A person's answer. `command_id` is the command that asked."""

    command_id: str
    question_id: str
    value: Any = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Receipt(CommandRef):
    """The durable account of one command."""

    machine_id: str
    runtime: str
    title: str
    state: CommandState
    accepted_at: datetime
    command_fingerprint: str
    labels: Mapping[str, str] = field(default_factory=dict)
    native: Native | None = None
    waiting_on: WaitingOn | None = None
    not_before: datetime | None = None
    stop_requested: StopReason | None = None
    result: Any = None
    omitted_result_bytes: int | None = None
    error: Failure | None = None
    questions: tuple[Question, ...] = ()
    evidence: Evidence | None = None
    owner_resolution: OwnerResolution | None = None
    restored: bool = False
    begun_in_backup: bool = False
    erased: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """One transition of one machine. Give `cursor` to `watch` to go on after it."""

    cursor: str
    kind: str
    id: str
    subject: Mapping[str, str]
    from_state: str | None = field(default=None, metadata={"wire": "from"})
    to_state: str = field(metadata={"wire": "to"})
    at: datetime
    cause: str
