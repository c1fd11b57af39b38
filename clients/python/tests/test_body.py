"""The body's side of a pass, with outcomes handed over by the test."""

import asyncio
import contextlib
import gc

import pytest

import quittance
from quittance import CommandState, Failure
from quittance.codec import decode, record
from quittance.workflows.body import Body
from quittance.workflows.ledger import Outcome


@pytest.fixture
def begin():
    bodies = []

    def begin(code):
        bodies.append(body := Body(code, "id", None))
        return lambda **outcome: decode(
            record(**body.advance(Outcome(**{"state": CommandState.SETTLED, **outcome}) if outcome else None)).text
        )

    yield begin
    while bodies:
        bodies.pop().discard()
    gc.collect()


def names(progress):
    return [operation["name"] for operation in progress["operations"]]


async def _in_timeout():
    async with asyncio.timeout(1):
        pass


async def _spin():
    while True:
        await asyncio.sleep(0)


@pytest.mark.parametrize(
    ("misuse", "advice"),
    [
        (lambda flow: asyncio.sleep(1), "flow.sleep"),
        (lambda flow: _in_timeout(), "flow.sleep"),
        (lambda flow: asyncio.wait_for(flow.signal("go"), 1), "flow.sleep"),
        (lambda flow: asyncio.to_thread(print), "flow.step"),
        (lambda flow: asyncio.get_running_loop().create_connection(asyncio.Protocol), "flow.step"),
        (lambda flow: quittance.AsyncClient("unused").get("any"), "flow.step"),
        (lambda flow: quittance.App().function(name="direct")(lambda _: None)(1), "flow.step"),
        (lambda flow: asyncio.Event().wait(), "blocked, but on no step"),
        (lambda flow: _spin(), "spins"),
        (lambda flow: flow.step("plain", print), "@app.function"),
        (lambda flow: flow.step("set", "worker:a", {1}), "not JSON"),
        (lambda flow: flow.sleep(60, 60), "its name"),
        (lambda flow: asyncio.sleep(0, flow.sleep("forgotten", 1) and None), "without awaiting forgotten"),
        (lambda flow: asyncio.sleep(0, {1}), "not JSON"),
    ],
)
def test_misuse_stalls_with_advice(begin, misuse, advice):
    async def code(flow, _):
        return await misuse(flow)

    assert advice in begin(code)()["end"]["stalled"]["message"]


def test_each_outcome_is_followed_through_before_the_next(begin):
    async def code(flow, _):
        async def branch(name):
            await flow.sleep(name, 1)
            for _ in range(50):
                await asyncio.sleep(0)
            return await flow.step(f"after {name}", "worker:a")

        return await asyncio.gather(branch("a"), branch("b"))

    advance = begin(code)
    assert names(advance()) == ["a", "b"]
    assert names(advance(operation=1)) == ["after b"]
    assert names(advance(operation=0)) == ["after a"]
    assert "end" not in advance(operation=2, result="B")
    assert advance(operation=3, result="A")["end"] == {"returned": ["A", "B"]}


def test_a_signal_goes_to_the_oldest_wait_that_is_left(begin):
    async def code(flow, _):
        waits = [asyncio.create_task(flow.signal(name)) for name in ("other", "go", "go", "go")]
        await flow.sleep("pause", 1)
        waits[0].cancel()
        waits[1].cancel()
        return await asyncio.gather(*waits[2:])

    advance = begin(code)
    assert advance()["signals"] == ["other", "go"]
    assert advance(operation=0)["signals"] == ["go"]
    advance(signal="go", result=1)
    assert advance(signal="go", result=2)["end"] == {"returned": [1, 2]}


@pytest.mark.parametrize(("bug", "end"), [(False, "failed"), (True, "stalled")])
def test_a_task_group_fails_unless_it_has_a_bug(begin, bug, end):
    async def code(flow, _):
        async def other():
            try:
                await flow.sleep("other", 1)
            finally:
                assert not bug

        async with asyncio.TaskGroup() as group:
            group.create_task(flow.step("bad", "worker:a"))
            group.create_task(other())

    advance = begin(code)
    advance()
    assert list(advance(operation=0, state=CommandState.FAILED, error=Failure("no"))["end"]) == [end]


def test_a_discarded_body_unwinds_in_silence(caplog):
    unwound = []

    async def code(flow, _):
        async def pages():
            try:
                yield 1
            finally:
                unwound.append("generator")
                await flow.sleep("in a generator", 1)

        async def stubborn():
            for _ in range(3):
                with contextlib.suppress(BaseException):
                    await flow.sleep("again", 1)
            unwound.append("stubborn")
            raise ValueError

        held, later = pages(), flow.step("later", "worker:a")
        await anext(held)
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(stubborn())
                await flow.signal("never", timeout=1)
            await later
        finally:
            unwound.append("body")
            await asyncio.gather(flow.step("cleanup", "worker:a"), flow.ask("why", "?"))

    body = Body(code, "id", None)
    body.advance(None)
    body.discard()
    del body
    gc.collect()
    assert (unwound, caplog.text) == (["stubborn", "body", "generator"], "")
