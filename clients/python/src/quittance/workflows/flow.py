"""The durable operations of a workflow's body."""

import asyncio
import inspect
from collections import Counter
from collections.abc import Coroutine, Mapping, Sequence
from typing import Any, TypeVar, overload

from ..codec import Encoded, encode, record
from ..commands import CommandState
from ..durations import Duration, milliseconds
from ..runtimes import Retry, Runtime, runtime_members
from ..worker.job import Failed
from .ledger import Ledger, Outcome
from .runtime import WorkflowRuntime, workflow_runtime_name

Input = TypeVar("Input")
Output = TypeVar("Output")
Operation = Coroutine[Any, Any, Output]
Key = str | int


class StepFailed(Failed):
    """A step, child or question that ended `failed`, `cancelled` or `abandoned`. Uncaught, it fails the workflow."""

    def __init__(self, step: str, outcome: Outcome) -> None:
        error = outcome.error
        cause = f": {error.message}" if error else ""
        verb = "failed" if outcome.state is CommandState.FAILED else f"was {outcome.state}"
        super().__init__(f"{step} {verb}{cause}", code=(error and error.code) or outcome.state.value)
        self.step, self.state, self.error, self.result = step, outcome.state, error, outcome.result


class SignalTimeout(Failed, TimeoutError):
    """A signal that did not come in time. Uncaught, it fails the workflow."""


class Flow:
    """Each operation is known by its name and its `key`, and happens once however often the body runs.

    Operations are coroutines: they begin when they are awaited or made into tasks.
    """

    def __init__(self, workflow_id: str, ledger: Ledger) -> None:
        self.workflow_id = workflow_id
        self._ledger = ledger
        self._timed_waits: Counter[str] = Counter()
        self._made: dict[Operation[Any], str] = {}

    @overload
    def step(
        self,
        name: str,
        function: Runtime[Input, Output],
        input: Input = ...,
        *,
        key: Key | None = ...,
        undo: Runtime[Output, Any] | str | None = ...,
        secrets: Mapping[str, str] | None = ...,
        priority: int | None = ...,
        timeout: Duration | None = ...,
        retry: Retry | None = ...,
        idempotent: bool | None = ...,
    ) -> Operation[Output]: ...
    @overload
    def step(
        self,
        name: str,
        function: str,
        input: object = ...,
        *,
        key: Key | None = ...,
        undo: Runtime[Any, Any] | str | None = ...,
        secrets: Mapping[str, str] | None = ...,
        priority: int | None = ...,
        timeout: Duration | None = ...,
        retry: Retry | None = ...,
        idempotent: bool | None = ...,
    ) -> Operation[Any]: ...
    def step(
        self,
        name: str,
        function: Runtime[Any, Any] | str,
        input: object = None,
        *,
        key: Key | None = None,
        undo: Runtime[Any, Any] | str | None = None,
        secrets: Mapping[str, str] | None = None,
        priority: int | None = None,
        timeout: Duration | None = None,
        retry: Retry | None = None,
        idempotent: bool | None = None,
    ) -> Operation[Any]:
        """Runs a command, and gives its result. If the workflow fails or is cancelled, `undo` is given that result."""
        # The runtime's refusal would quote the value, and be stored as the workflow's error.
        if not all(isinstance(secret, str) for secret in (secrets or {}).values()):
            raise TypeError(f"the secrets of {name} must be text")
        step = record(
            **runtime_members(function, retry, idempotent),
            input=encode(input),
            secrets=secrets,
            priority=priority,
            timeout_ms=milliseconds(timeout),
            undo=_undo(undo),
        )
        return self._operation(name, key, record(step=step))

    @overload
    def child(
        self,
        name: str,
        body: WorkflowRuntime[Input, Output],
        input: Input = ...,
        *,
        key: Key | None = ...,
        undo: Runtime[Output, Any] | str | None = ...,
    ) -> Operation[Output]: ...
    @overload
    def child(
        self,
        name: str,
        body: str,
        input: object = ...,
        *,
        key: Key | None = ...,
        undo: Runtime[Any, Any] | str | None = ...,
    ) -> Operation[Any]: ...
    def child(
        self,
        name: str,
        body: WorkflowRuntime[Any, Any] | str,
        input: object = None,
        *,
        key: Key | None = None,
        undo: Runtime[Any, Any] | str | None = None,
    ) -> Operation[Any]:
        """Runs another workflow, and gives its result."""
        child = record(runtime=workflow_runtime_name(body), input=encode(input), undo=_undo(undo))
        return self._operation(name, key, record(child=child))

    def sleep(self, name: str, duration: Duration, *, key: Key | None = None) -> Operation[None]:
        """Waits that long from when it first began."""
        return self._operation(name, key, _sleep(duration))

    def ask(
        self,
        name: str,
        prompt: str,
        *,
        key: Key | None = None,
        options: Sequence[str] | None = None,
        schema: object = None,
    ) -> Operation[Any]:
        """Asks a person, and gives their answer."""
        return self._operation(name, key, record(ask=record(prompt=prompt, options=options, schema=schema)))

    def signal(self, name: str, *, timeout: Duration | None = None) -> Operation[Any]:
        """Gives the value of the next signal of that name, which may have come already, or raises `SignalTimeout`."""
        _check_name(name)
        return self._track(name, self._receive(name, None if timeout is None else _sleep(timeout)))

    def _operation(self, name: str, key: Key | None, action: Encoded) -> Operation[Any]:
        _check_name(name)
        if not isinstance(key, Key | None):
            raise TypeError(f"the key of {name} must be a string or an integer, not {type(key).__qualname__}")
        label = name if key is None else f"{name}[{key}]"
        return self._track(label, self._perform(label, _named(name, key, action)))

    async def _perform(self, label: str, operation: Encoded) -> Any:
        outcome = await self._ledger.begin(operation)
        if outcome.state is not CommandState.SETTLED:
            raise StepFailed(label, outcome)
        return outcome.result

    async def _receive(self, name: str, sleep: Encoded | None) -> Any:
        signal = self._ledger.listen(name)
        if sleep is None:
            return (await signal).result
        self._timed_waits[name] += 1
        timer = self._ledger.begin(_named(f"{name}:timeout", self._timed_waits[name], sleep))
        try:
            await asyncio.wait([signal, timer], return_when=asyncio.FIRST_COMPLETED)
        finally:
            signal.cancel()
            timer.cancel()
        if signal.cancelled():
            raise SignalTimeout(f"the signal {name} did not come in time", code="timed_out")
        return signal.result().result

    def _track(self, label: str, operation: Operation[Output]) -> Operation[Output]:
        self._made[operation] = label
        return operation

    def _unawaited(self) -> dict[Operation[Any], str]:
        self._made = {
            operation: label
            for operation, label in self._made.items()
            if inspect.getcoroutinestate(operation) == inspect.CORO_CREATED
        }
        return self._made


def _check_name(name: object) -> None:
    if not isinstance(name, str):
        raise TypeError(f"an operation's first argument is its name, not {name!r}")


def _named(name: str, key: Key | None, action: Encoded) -> Encoded:
    return record(name=name, key=None if key is None else str(key), action=action)


def _sleep(duration: Duration) -> Encoded:
    return record(sleep=record(ms=milliseconds(duration)))


def _undo(undo: Runtime[Any, Any] | str | None) -> Encoded | None:
    return None if undo is None else record(**runtime_members(undo))
