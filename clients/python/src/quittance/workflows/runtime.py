"""Names for the bodies of workflows."""

from typing import Any, Generic

from ..runtimes import Input_contra, Output_co


class WorkflowRuntime(Generic[Input_contra, Output_co]):
    """It is no `Runtime`, so that a type checker can tell a child from a step."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


def workflow_runtime_name(body: WorkflowRuntime[Any, Any] | str) -> str:
    if isinstance(body, WorkflowRuntime):
        return body.name
    if isinstance(body, str):
        return body
    raise TypeError(f"{body!r} is neither decorated with @app.workflow nor the name of a workflow's runtime")
