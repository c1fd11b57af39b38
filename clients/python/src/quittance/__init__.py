"""Client, workers and workflows for Quittance, a durable runtime for work that must not happen twice."""

from .app import App
from .blocking import Client
from .client import AsyncClient
from .codec import Encoded
from .commands import (
    Answer,
    Change,
    CommandRef,
    CommandState,
    Decision,
    Evidence,
    Failure,
    Liveness,
    Native,
    OpenQuestion,
    OwnerResolution,
    Question,
    Receipt,
    StopReason,
    WaitingOn,
)
from .errors import (
    BadRequest,
    Conflict,
    CursorExpired,
    ErrorCode,
    InvalidAnswer,
    NotFound,
    NotJson,
    OutcomeUnknown,
    Overloaded,
    PermissionDenied,
    QuestionClosed,
    QuittanceError,
    TooLarge,
    Unavailable,
)
from .runtimes import Retry, Runtime
from .worker.function import Function
from .worker.job import Ask, Cancelled, Failed, Job, current_job
from .workflows.flow import Flow, SignalTimeout, StepFailed
from .workflows.loop import NotDurable
from .workflows.passes import WorkflowBody
from .workflows.status import Step, StepState, StepType, UndoError, Workflow, WorkflowState

__all__ = [
    "Answer", "App", "Ask", "AsyncClient", "BadRequest", "Cancelled", "Change", "Client", "CommandRef", "CommandState",
    "Conflict", "CursorExpired", "Decision", "Encoded", "ErrorCode", "Evidence", "Failed", "Failure", "Flow",
    "Function", "InvalidAnswer", "Job", "Liveness", "Native", "NotDurable", "NotFound", "NotJson", "OpenQuestion",
    "OutcomeUnknown", "Overloaded", "OwnerResolution", "PermissionDenied", "Question", "QuestionClosed",
    "QuittanceError", "Receipt", "Retry", "Runtime", "SignalTimeout", "Step", "StepFailed", "StepState", "StepType",
    "StopReason", "TooLarge", "Unavailable", "UndoError", "WaitingOn", "Workflow", "WorkflowBody", "WorkflowState",
    "current_job",
]  # fmt: skip
