"""The async client."""

from collections.abc import AsyncIterator, Mapping
from datetime import UTC, datetime
from typing import Any, Self, Unpack

from .codec import encode, record
from .commands import Change, CommandRef, CommandState, Decision, OpenQuestion, Receipt
from .durations import Duration, milliseconds
from .errors import BadRequest, Unavailable
from .records import read
from .runtimes import Retry, Runtime, runtime_members
from .transport.endpoint import Folder
from .transport.session import LONGEST_HOLD, ServerOptions, Session, new_id, wait_for_rest
from .worker.job import traceparent_or_current
from .workflows.client import AsyncWorkflows


class AsyncClient:
    """A client of one server. It connects at its first call, and again whenever it has to.

    A command is named by a `Receipt`, a `CommandRef`, or its id alone where its task has the same id.
    """

    def __init__(self, data_dir: Folder | None = None, **options: Unpack[ServerOptions]) -> None:
        self._session = Session(data_dir, **options)
        self.workflows = AsyncWorkflows(self._session)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._session.close()

    async def submit(
        self,
        runtime: Runtime[Any, Any] | str,
        input: object = None,
        *,
        command_id: str | None = None,
        task_id: str | None = None,
        title: str | None = None,
        labels: Mapping[str, str] | None = None,
        secrets: Mapping[str, str] | None = None,
        not_before: datetime | None = None,
        priority: int | None = None,
        timeout: Duration | None = None,
        retry: Retry | None = None,
        idempotent: bool | None = None,
        automatic: bool | None = None,
        traceparent: str | None = None,
    ) -> Receipt:
        """Stores a command, or rereads the one that has these ids. The task defaults to the command's id."""
        if not_before is not None and not_before.utcoffset() is None:
            raise BadRequest("not_before needs a time zone")
        command_id = new_id() if command_id is None else command_id
        return await self._store(
            "runtime.tasks.create",
            CommandRef(command_id if task_id is None else task_id, command_id),
            **runtime_members(runtime, retry, idempotent),
            input=encode(input),
            title=title,
            labels=labels,
            secrets=secrets,
            not_before=not_before and not_before.astimezone(UTC).isoformat(),
            priority=priority,
            timeout_ms=milliseconds(timeout),
            automatic=automatic,
            traceparent=traceparent_or_current(traceparent),
        )

    async def get(self, command: CommandRef | str) -> Receipt:
        return await self._get(command, None)

    async def wait(self, command: CommandRef | str, timeout: Duration | None = None) -> Receipt:
        """Waits until it has ended, asked, or become `recovery_required`. `TimeoutError` leaves it going."""
        return await wait_for_rest(lambda wait_ms: self._get(command, wait_ms), "the command", timeout)

    def list(
        self,
        *,
        task_id: str | None = None,
        state: CommandState | None = None,
        runtime: str | None = None,
        labels: Mapping[str, str] | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> AsyncIterator[Receipt]:
        """Receipts, newest first. In place of a result over 4 KiB they have `omitted_result_bytes`."""
        if any(instant is not None and instant.utcoffset() is None for instant in (since, until)):
            raise BadRequest("since and until need a time zone")
        return self._session.fetch_all(
            Receipt,
            "runtime.tasks.commands.list",
            task_id=task_id,
            state=state,
            runtime=runtime,
            labels=labels,
            since=since and since.astimezone(UTC).isoformat(),
            until=until and until.astimezone(UTC).isoformat(),
        )

    async def cancel(self, command: CommandRef | str) -> Receipt:
        """Asks that it stop. It is `cancelled` only once its runner confirms."""
        return await self._session.fetch(Receipt, "runtime.tasks.commands.cancel", **_ids(command))

    async def resolve(
        self, receipt: Receipt, decision: Decision, *, note: str | None = None, request_id: str | None = None
    ) -> Receipt:
        """Decides on the very execution that `receipt` shows, whose outcome is unknown."""
        native = receipt.native
        return await self._session.fetch(
            Receipt,
            "runtime.tasks.commands.resolve",
            **_ids(receipt),
            expected_fingerprint=receipt.command_fingerprint,
            expected_native=native
            and record(generation=native.generation, thread_id=native.thread_id, turn_id=native.turn_id),
            decision=decision,
            request_id=new_id() if request_id is None else request_id,
            note=note,
        )

    def questions(self, *, task_id: str | None = None) -> AsyncIterator[OpenQuestion]:
        """The questions that wait for a person."""
        return self._session.fetch_all(OpenQuestion, "runtime.questions.list", task_id=task_id)

    async def answer(
        self,
        question: OpenQuestion,
        value: object,
        *,
        command_id: str | None = None,
        secrets: Mapping[str, str] | None = None,
        traceparent: str | None = None,
    ) -> Receipt:
        """Answers a question. The answer is a command of its own, and this is its receipt."""
        return await self._store(
            "runtime.tasks.send",
            CommandRef(question.task_id, new_id() if command_id is None else command_id),
            answer=record(command_id=question.command_id, question_id=question.id, value=encode(value)),
            secrets=secrets,
            traceparent=traceparent_or_current(traceparent),
        )

    async def watch(self, after: str | None = None) -> AsyncIterator[Change]:
        """Every transition after a change's `cursor`, or `"start"`, or else from this call on. It has no gaps."""

        async def page_after(cursor: str | None, hold: float | None) -> Any:
            members = {"after": cursor, "limit": 1000, "wait_ms": milliseconds(hold)}
            return await self._session.call("runtime.changes.list", members)

        async def follow(page: Any) -> AsyncIterator[Change]:
            while True:
                for change in page["items"]:
                    yield read(Change, change)
                page = await page_after(page["nextCursor"], LONGEST_HOLD)

        return follow(await page_after(after, None))

    async def call(self, method: str, params: Mapping[str, object] | None = None, *, repeatable: bool = False) -> Any:
        """Calls any method, and returns its result as plain JSON."""
        members = {name: encode(value) for name, value in (params or {}).items()}
        return await self._session.call(method, members, repeatable=repeatable)

    async def _get(self, command: CommandRef | str, wait_ms: int | None) -> Receipt:
        return await self._session.fetch(Receipt, "runtime.tasks.commands.get", **_ids(command), wait_ms=wait_ms)

    async def _store(self, method: str, command: CommandRef, **members: object) -> Receipt:
        try:
            return await self._session.fetch(Receipt, method, **_ids(command), **members)
        except Unavailable as error:
            error.add_note(f"It may be stored, as {command}. Repeating the call with those ids is safe.")
            raise


def _ids(command: CommandRef | str) -> dict[str, str]:
    if isinstance(command, str):
        command = CommandRef(command, command)
    return {"task_id": command.task_id, "command_id": command.command_id}
