import asyncio
import threading

import pytest
from support import PATIENCE, eventually

import quittance
from quittance import Failed, StepType, WorkflowState


@pytest.fixture
def effects():
    return []


@pytest.fixture
def note(app, effects):
    @app.function
    def note(what):
        effects.append(what)
        if what == "bad":
            raise Failed("it went badly", code="bad")
        return what

    return note


@pytest.fixture
def undo(app, effects):
    @app.function
    def undo(what):
        effects.append(f"undo {what}")
        if what == "final":
            raise Failed("it cannot be undone")

    return undo


def finish(client, workflow):
    return client.workflows.wait(workflow, PATIENCE)


def question(client):
    (asked,) = eventually(lambda: list(client.questions()))
    return asked


def test_steps_sleeps_and_children_happen_once_for_an_id(client, app, serve, note, effects):
    @app.workflow
    async def double(flow, number):
        return await flow.step("note", note, number * 2)

    @app.workflow
    async def main(flow, number):
        await flow.sleep("pause", 0.01)
        both = await asyncio.gather(flow.step("note", note, number, key=1), flow.child("double", double, number))
        async with asyncio.TaskGroup() as group:
            program = group.create_task(flow.step("echo", "process", {"argv": ["echo", flow.workflow_id]}))
        return [*both, program.result()["stdout"]]

    serve(app)
    done = finish(client, client.workflows.start(main, 2**70, workflow_id="w"))
    assert (done.state, done.result) == (WorkflowState.SETTLED, [2**70, 2**71, "w\n"])
    assert client.workflows.start(main, 2**70, workflow_id="w") == done
    with pytest.raises(quittance.Conflict):
        client.workflows.start(main, 3, workflow_id="w")
    assert sorted(effects) == [2**70, 2**71]

    steps = list(client.workflows.steps(done))
    assert [(step.name, step.key, step.type) for step in steps] == [
        ("pause", None, StepType.SLEEP),
        ("note", "1", StepType.STEP),
        ("double", None, StepType.CHILD),
        ("echo", None, StepType.STEP),
    ]
    listed = {workflow.workflow_id for workflow in client.workflows.list(state=WorkflowState.SETTLED)}
    assert listed == {"w", steps[2].workflow_id}


def test_a_signal_that_comes_early_is_kept(client, app, serve):
    @app.workflow
    async def listen(flow, _):
        await flow.sleep("pause", 0.01)
        return [await flow.signal("word"), await flow.signal("word", timeout=PATIENCE), await flow.signal("word")]

    workflow = client.workflows.start(listen)
    for request_id, word in [("1", "first"), ("1", "first"), ("2", "second"), ("3", None)]:
        client.workflows.signal(workflow, "word", word, request_id=request_id)
    serve(app)
    assert finish(client, workflow).result == ["first", "second", None]


def test_each_answer_is_used_once_across_a_restart(server, client, app, serve, note, effects):
    @app.workflow
    async def review(flow, _):
        await flow.step("send", note, "send")
        answers = []
        while "yes" not in answers:
            answers.append(await flow.ask("approve", f"Draft {len(answers)}?", key=len(answers)))
        return answers

    serve(app)
    workflow = client.workflows.start(review)
    first = question(client)
    client.answer(first, "revise")
    assert question(client).prompt == "Draft 1?"
    server.restart()
    with pytest.raises(quittance.QuestionClosed):
        client.answer(first, "yes")
    client.answer(question(client), "yes")
    assert (finish(client, workflow).result, effects) == (["revise", "yes"], ["send"])


def test_races_come_out_the_same_when_they_are_replayed(client, app, serve):
    gate, runs = threading.Event(), []
    slow = app.function(name="slow")(lambda _: gate.wait(PATIENCE))

    @app.workflow
    async def race(flow, _):
        runners = [
            asyncio.create_task(flow.step("slow", slow), name="slow"),
            asyncio.create_task(flow.sleep("quick", 0.01), name="quick"),
        ]
        done, _ = await asyncio.wait(runners, return_when=asyncio.FIRST_COMPLETED)
        try:
            heard = await flow.signal("word", timeout=0.01)
        except TimeoutError:
            heard = "nothing"
        runs.append([[task.get_name() for task in done], heard])
        await flow.signal("end")
        return await flow.signal("word")

    worker = serve(app)
    workflow = client.workflows.start(race)
    eventually(lambda: runs)
    gate.set()
    client.workflows.signal(workflow, "word", "late")
    worker.stop()
    client.workflows.signal(workflow, "end")
    serve(app)
    assert finish(client, workflow).result == "late"
    assert len(runs) > 1
    assert all(run == [["quick"], "nothing"] for run in runs)


def test_a_failure_undoes_the_settled_steps_newest_first(client, app, serve, note, undo, effects):
    @app.workflow
    async def doomed(flow, _):
        try:
            await flow.step("caught", note, "bad", undo=undo)
        except quittance.StepFailed as failure:
            await flow.step("code", note, f"caught {failure.code}")
        for what in ("first", "final", "last", "bad"):
            await flow.step(what, note, what, undo=undo)

    serve(app)
    ended = finish(client, client.workflows.start(doomed))
    assert (ended.state, ended.error) == (WorkflowState.FAILED, quittance.Failure("bad failed: it went badly", "bad"))
    assert effects == ["bad", "caught bad", "first", "final", "last", "bad", "undo last", "undo final", "undo first"]
    assert ended.undo_errors == (quittance.UndoError("final", quittance.Failure("it cannot be undone")),)


def test_a_cancel_undoes_without_the_body(client, app, serve, note, undo, effects):
    @app.workflow
    async def patient(flow, _):
        await flow.step("hold", note, "hold", undo=undo)
        try:
            await flow.ask("go", "Go on?")
        finally:
            await flow.step("cleanup", note, "cleanup")

    serve(app)
    workflow = client.workflows.start(patient)
    question(client)
    client.workflows.cancel(workflow)
    assert finish(client, workflow).state is WorkflowState.CANCELLED
    assert (effects, list(client.questions())) == (["hold", "undo hold"], [])


def test_a_bug_stalls_until_it_is_mended(client, app, serve, note, undo, effects, caplog):
    code = {"input": "a", "divisor": 0}

    @app.workflow
    async def buggy(flow, _):
        await flow.step("first", note, code["input"], undo=undo)
        return 1 // code["divisor"]

    serve(app)
    stalled = finish(client, client.workflows.start(buggy))
    assert (stalled.state, "ZeroDivisionError" in stalled.error.message) == (WorkflowState.STALLED, True)
    assert "Traceback" in caplog.text

    code.update(input="changed", divisor=1)
    stalled = finish(client, client.workflows.resume(stalled))
    assert (stalled.state, "first" in stalled.error.message) == (WorkflowState.STALLED, True)

    code.update(input="a")
    assert (finish(client, client.workflows.resume(stalled)).result, effects) == (1, ["a"])


MISTAKES = {
    "twice": lambda flow: asyncio.gather(flow.sleep("same", 0), flow.sleep("same", 0)),
    "unknown runtime": lambda flow: flow.step("step", "nothing"),
    "no name": lambda flow: flow.sleep("", 1),
    "no options": lambda flow: flow.ask("ask", "?", options=[]),
    "malformed": lambda flow: flow.ask("ask", "?", options=[1]),
    "large input": lambda flow: flow.step("step", "worker:note", "x" * (2 << 20)),
    "huge input": lambda flow: flow.step("step", "worker:note", "x" * (17 << 20)),
    "large result": lambda flow: asyncio.sleep(0, "x" * (9 << 20)),
    "real sleep": lambda flow: asyncio.sleep(1),
}


def test_mistakes_stall(client, app, serve):
    @app.workflow
    async def mistaken(flow, mistake):
        return await MISTAKES[mistake](flow)

    serve(app)
    states = {mistake: finish(client, client.workflows.start(mistaken, mistake)).state for mistake in MISTAKES}
    assert states == dict.fromkeys(MISTAKES, WorkflowState.STALLED)


PIN = 90210
REFUSED = {
    "option": (lambda flow: flow.ask("ask", "?", options=[1]), "bad_request", "options"),
    "secret": (lambda flow: flow.step("step", "worker:note", secrets={"pin": PIN}), "exception", "secrets"),
    "request": (lambda flow: flow.step("step", "worker:note", "x" * (17 << 20)), "too_large", "the limit is"),
}


@pytest.mark.parametrize("mistake", REFUSED)
def test_a_refused_advance_stalls_at_once_with_the_reason(client, app, serve, mistake, caplog):
    (operation, code, reason), passes = REFUSED[mistake], []

    @app.workflow
    async def mistaken(flow, _):
        passes.append(flow.workflow_id)
        return "mended" if len(passes) > 1 else await operation(flow)

    serve(app)
    stalled = finish(client, client.workflows.start(mistaken))
    assert (stalled.state, stalled.error.code, len(passes)) == (WorkflowState.STALLED, code, 1)
    assert reason in stalled.error.message
    assert str(PIN) not in stalled.error.message + caplog.text
    assert finish(client, client.workflows.resume(stalled)).result == "mended"


def test_many_workflows_with_short_sleeps_and_steps_all_settle(client, app, serve, note, effects):
    @app.workflow
    async def busy(flow, number):
        async def lane(key):
            await flow.sleep("before", (number + key) % 5 / 1000, key=key)
            await flow.step("note", note, [number, key], key=key)
            await flow.sleep("after", 0.001, key=key)

        await asyncio.gather(*map(lane, range(4)))
        return number

    serve(app)
    workflows = [client.workflows.start(busy, number) for number in range(60)]
    assert [finish(client, workflow).result for workflow in workflows] == list(range(60))
    assert sorted(effects) == [[number, key] for number in range(60) for key in range(4)]


def test_a_function_and_a_workflow_are_not_taken_for_each_other(client, app, serve, note, effects):
    @app.workflow
    async def body(flow, _):
        pass

    serve(app)
    assert "workflows.start" in client.wait(client.submit(body.name), PATIENCE).error.message
    assert (finish(client, client.workflows.start(note.name)).state, effects) == (WorkflowState.STALLED, [])


def test_a_worker_token_runs_a_users_workflow(server, app, serve, note):
    @app.workflow
    async def theirs(flow, what):
        return await flow.step("note", note, what)

    serve(app, token=server.token("--user", "5", "--worker", "theirs,note")["token"])
    with quittance.Client(server.folder, token=server.token("--user", "5")["token"]) as user:
        assert finish(user, user.workflows.start(theirs, "hello")).result == "hello"
