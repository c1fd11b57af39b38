import re
import subprocess
import sys

import pytest
from support import PACKAGE, PATIENCE, REPOSITORY, eventually

from quittance import WorkflowState


@pytest.mark.parametrize(
    ("answer", "state", "last_effect"),
    [("yes", WorkflowState.SETTLED, "shipped"), ("no", WorkflowState.FAILED, "refunded")],
)
def test_the_order_is_charged_once_though_everything_is_killed(server, client, launch, answer, state, last_effect):
    worker = launch(PACKAGE / "examples/order.py")
    order = client.workflows.start("worker:order", "teapot", workflow_id="order-1")
    eventually(lambda: "cool-off" in [step.name for step in client.workflows.steps(order)])
    worker.kill()
    server.restart()
    worker.start()
    (question,) = eventually(lambda: list(client.questions()))
    client.answer(question, answer)
    assert client.workflows.wait(order, PATIENCE).state is state
    assert [line.split()[0] for line in worker.lines] == ["charged", last_effect]


def test_the_manual_runs(server, launch, tmp_path, monkeypatch):
    """Each block begins with the name of the file that it is part of."""
    manual = (REPOSITORY / "docs/python.md").read_text()
    blocks = re.findall(r"```python\n# (\w+\.py)[^\n]*\n(.*?)```", manual, re.DOTALL)
    assert len(blocks) == manual.count("```python")
    for name, code in blocks:
        with (tmp_path / name).open("a") as file:
            file.write(code)
    monkeypatch.setenv("QUITTANCE_DATA_DIR", str(server.folder))
    scripts = dict.fromkeys(name for name, _ in blocks)
    for name in scripts:
        if "app.run()" in (tmp_path / name).read_text():
            launch(tmp_path / name)
        else:
            subprocess.run([sys.executable, "-W", "error", name], cwd=tmp_path, check=True, timeout=PATIENCE)
