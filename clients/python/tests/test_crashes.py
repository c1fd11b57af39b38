import signal
from pathlib import Path

import pytest
from support import PATIENCE, eventually

import quittance
from quittance import CommandRef, CommandState, Decision, StepState, WorkflowState


@pytest.fixture
def worker(launch):
    return launch(Path(__file__).with_name("gated_worker.py"))


def effects(worker):
    return [line.removeprefix("act ") for line in worker.lines if line.startswith("act ")]


def test_a_result_outlives_the_server(server, client, worker, tmp_path):
    receipt = client.submit("worker:act", "a")
    eventually(lambda: effects(worker))
    server.kill()
    (tmp_path / "a").touch()
    server.start()
    assert client.wait(receipt, PATIENCE).result == "a"
    assert client.wait(client.submit("worker:act", "."), PATIENCE).result == "."
    assert effects(worker) == ["a", "."]


def test_a_killed_worker_leaves_an_unknown_outcome_unless_the_work_is_idempotent(client, worker, tmp_path):
    once = client.submit("worker:act", "once", command_id="once")
    again = client.submit("worker:act", "again", idempotent=True)
    eventually(lambda: len(effects(worker)) == 2)
    worker.kill()
    (tmp_path / "again").touch()
    worker.start()

    unknown = client.wait(once, PATIENCE)
    assert (unknown.state, type(unknown.evidence)) == (CommandState.RECOVERY_REQUIRED, quittance.Evidence)
    with pytest.raises(quittance.OutcomeUnknown) as refusal:
        client.submit("worker:act", "once", command_id="once")
    abandoned = client.resolve(refusal.value.receipt, Decision.ABANDON, note="checked")
    assert (abandoned.state, abandoned.owner_resolution.note) == (CommandState.ABANDONED, "checked")
    assert client.wait(again, PATIENCE).result == "again"
    assert sorted(effects(worker)) == ["again", "again", "once"]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_running_work_finish(client, worker, tmp_path, stop):
    receipt = client.submit("worker:act", "a")
    eventually(lambda: effects(worker))
    worker.process.send_signal(stop)
    (tmp_path / "a").touch()
    assert worker.process.wait(PATIENCE) == 0
    assert client.get(receipt).result == "a"
    assert worker.lines == ["act a"]
    assert client.get(client.submit("worker:act", "b")).state is CommandState.QUEUED


def test_more_signals_leave_a_thread_unreported(client, worker):
    receipt = client.submit("worker:act", "a")
    eventually(lambda: effects(worker))
    eventually(lambda: worker.process.terminate() or worker.process.poll() is not None)
    assert client.wait(receipt, PATIENCE).state is CommandState.RECOVERY_REQUIRED


def test_a_workflow_goes_on_after_the_server_is_killed_in_a_step(server, client, worker, tmp_path):
    workflow = client.workflows.start("worker:chain", [".", "a", ".."])
    eventually(lambda: "a" in effects(worker))
    server.restart()
    (tmp_path / "a").touch()
    assert client.workflows.wait(workflow, PATIENCE).result == effects(worker) == [".", "a", ".."]


def test_a_step_of_a_killed_worker_holds_its_workflow_for_the_owner(client, worker):
    workflow = client.workflows.start("worker:chain", [".", "a", ".."])
    eventually(lambda: "a" in effects(worker))
    worker.kill()
    worker.start()
    assert client.workflows.wait(workflow, PATIENCE).state is WorkflowState.RECOVERY_REQUIRED
    (step,) = (step for step in client.workflows.steps(workflow) if step.state is StepState.RECOVERY_REQUIRED)
    client.resolve(client.get(CommandRef(step.task_id, step.command_id)), Decision.ABANDON)
    ended = client.workflows.wait(workflow, PATIENCE)
    assert (ended.state, ended.error.code, effects(worker)) == (WorkflowState.FAILED, "abandoned", [".", "a"])
