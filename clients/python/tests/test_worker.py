import asyncio
import sys
import threading
import time

import pytest
from support import PATIENCE, eventually

import quittance
from quittance import Ask, CommandState, Question, Retry, current_job

AT_ONCE = Retry(max_attempts=3, initial_delay=0.001)


def run(client, function, input=None, **options):
    return client.wait(client.submit(function, input, **options), PATIENCE)


def test_plain_and_async_functions_see_their_jobs(client, app, serve):
    @app.function
    def plain(number):
        return [number, current_job().command_id, current_job().secrets["key"]]

    @app.function(name="other")
    async def awaited(number):
        await asyncio.sleep(0.001)
        return [number, current_job().task_id]

    serve(app)
    assert run(client, plain, 1, command_id="a", secrets={"key": "k"}).result == [1, "a", "k"]
    assert run(client, "worker:other", 2, task_id="b").result == [2, "b"]


def test_trace_context_reaches_a_function_and_what_that_submits(client, app, serve):
    traceparent = "00-0123456789abcdef0123456789abcdef-00000000000000a1-01"

    @app.function
    def inner(_):
        return current_job().traceparent

    @app.function
    def outer(_):
        return [current_job().traceparent, run(client, inner).result]

    serve(app)
    assert run(client, outer, traceparent=traceparent).result == [traceparent, traceparent]
    assert run(client, outer).result == [None, None]
    with pytest.raises(quittance.BadRequest, match="traceparent"):
        client.submit(inner, traceparent="nonsense")


def test_plain_and_async_functions_reach_their_tools_until_they_end(client, app, serve):
    used = []

    @app.function
    async def awaited(_):
        used.append(current_job().tools)
        with pytest.raises(quittance.NotFound, match="note"):
            await current_job().tools.call("note", {"text": "hello"})
        return await current_job().tools.list()

    @app.function
    def plain(_):
        with pytest.raises(quittance.PermissionDenied):
            asyncio.run(used[0].list())
        return asyncio.run(current_job().tools.list())

    serve(app)
    assert [run(client, function).result for function in (awaited, plain)] == [[], []]


def test_a_failure_is_repeated_only_on_request(client, app, serve):
    calls = []

    @app.function
    def fail(how):
        calls.append(how)
        if how == "exit":
            sys.exit(3)
        raise quittance.Failed("no funds", code="declined") if how == "meant" else ValueError("bad \ud800")

    serve(app)
    assert run(client, fail, "meant").error == quittance.Failure("no funds", "declined")
    assert run(client, fail, "exit").error == quittance.Failure("SystemExit: 3", "exception")
    assert run(client, fail, "bug", retry=AT_ONCE).error.message == r"ValueError: bad \ud800"
    assert calls == ["meant", "exit", "bug", "bug", "bug"]


def test_work_whose_outcome_cannot_be_stored_is_not_retried(client, app, serve):
    results = {"set": {1}, "nan": float("nan"), "large": "x" * (9 << 20), "huge": "x" * (17 << 20)}
    questions = {"none": [], "options": [Question("q", "?", options=[1])], "schema": [Question("q", "?", schema={1})]}
    calls = []

    @app.function(retry=AT_ONCE)
    async def work(kind):
        calls.append(kind)
        if kind in questions:
            raise Ask(*questions[kind])
        return results.get(kind)

    bad = [client.submit(work, kind) for kind in [*results, *questions]]
    good = client.submit(work, "good")
    serve(app)
    for receipt in bad:
        error = client.wait(receipt, PATIENCE).error
        assert (error.code, "ran to its end" in error.message) == ("interrupted", True)
    assert client.wait(good, PATIENCE).state is CommandState.SETTLED
    assert sorted(calls) == sorted([*results, *questions, "good"])


def test_no_more_run_at_once_than_the_limit(client, app, serve):
    gate = threading.Event()
    work = app.function(name="work", concurrency=3)(lambda _: gate.wait(PATIENCE))
    receipts = [client.submit(work) for _ in range(8)]
    serve(app)
    eventually(lambda: len(list(client.list(state=CommandState.STARTED))) == 3)
    assert len(list(client.list(state=CommandState.QUEUED))) == 5
    gate.set()
    assert all(client.wait(receipt, PATIENCE).result for receipt in receipts)


def test_a_cancel_is_confirmed_only_once_the_work_has_stopped(client, app, serve):
    jobs, gate = {}, threading.Event()

    @app.function
    async def sleeper(_):
        jobs["sleeper"] = current_job()
        await asyncio.sleep(PATIENCE)

    @app.function
    def heedful(_):
        jobs["heedful"] = current_job()
        current_job().stop_requested.wait(PATIENCE)
        raise quittance.Cancelled

    @app.function
    def heedless(_):
        jobs["heedless"] = current_job()
        gate.wait(PATIENCE)
        return "done anyway"

    serve(app)
    feed = client.watch()
    receipts = [client.submit(function) for function in (sleeper, heedful, heedless)]
    eventually(lambda: len(jobs) == 3)
    for receipt in receipts:
        client.cancel(receipt)
    assert [client.wait(receipt, PATIENCE).state for receipt in receipts[:2]] == [CommandState.CANCELLED] * 2

    assert jobs["heedless"].stop_requested.wait(PATIENCE)
    outlast_a_lease = 2.5
    time.sleep(outlast_a_lease)
    assert client.get(receipts[2]).state is CommandState.STARTED
    gate.set()
    assert client.wait(receipts[2], PATIENCE).result == "done anyway"
    while (change := next(feed)).to_state != "settled":
        assert change.to_state != "recovery_required"


def test_a_timeout_stops_an_async_function(client, app, serve):
    @app.function
    async def sleeper(_):
        await asyncio.sleep(PATIENCE)

    serve(app)
    assert run(client, sleeper, timeout=0.05).error.code == "timed_out"


def test_a_function_asks_and_is_called_with_the_answer(client, app, serve):
    @app.function
    def publish(draft):
        if answer := current_job().answer:
            return [answer.question_id, answer.value]
        raise Ask(Question("go", f"Publish {draft}?", options=["yes", "no"]))

    serve(app)
    asked = run(client, publish, "notes")
    assert (asked.state, asked.questions[0].prompt) == (CommandState.AWAITING_USER, "Publish notes?")
    (question,) = client.questions(task_id=asked.task_id)
    with pytest.raises(quittance.InvalidAnswer):
        client.answer(question, "maybe")
    assert client.wait(client.answer(question, "yes"), PATIENCE).result == ["go", "yes"]
    with pytest.raises(quittance.QuestionClosed):
        client.answer(question, "no")


def test_a_worker_token_serves_only_its_runtime_until_it_is_revoked(server, client, app, serve):
    token = server.token("--user", "0", "--worker", "mine")
    mine = app.function(name="mine")(lambda _: "served")
    worker = serve(app, url=server.endpoint["url"], token=token["token"])
    assert run(client, mine).result == "served"

    other = quittance.App()
    other.function(name="theirs")(lambda _: None)
    assert isinstance(serve(other, token=token["token"]).ended.result(PATIENCE), quittance.PermissionDenied)

    client.call("runtime.tokens.revoke", {"id": token["id"]})
    assert isinstance(worker.ended.result(PATIENCE), quittance.PermissionDenied)


def test_work_that_outlasts_the_grace_period_is_interrupted(client, app, serve):
    begun = threading.Event()

    @app.function(retry=AT_ONCE)
    async def sleeper(_):
        begun.set()
        await asyncio.sleep(PATIENCE)

    worker = serve(app, grace=0.05)
    receipt = client.submit(sleeper)
    assert begun.wait(PATIENCE)
    worker.stop()
    assert client.get(receipt).error == quittance.Failure("its worker was stopped", "interrupted")
    assert client.get(receipt).state is CommandState.FAILED


def test_misuse_is_refused_where_it_is_written(app):
    app.function(name="twice")(lambda _: None)
    with pytest.raises(ValueError, match="already serves"):
        app.function(name="twice")(lambda _: None)
    with pytest.raises(TypeError, match=r"function of \(input\)"):
        app.function(lambda first, second: None)
    with pytest.raises(TypeError, match="async def"):
        app.workflow(lambda flow, input: None)
    with pytest.raises(RuntimeError, match="no job"):
        current_job()
