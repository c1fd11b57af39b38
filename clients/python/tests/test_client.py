import asyncio
import gc
import logging
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import islice

import pytest
from support import PATIENCE, eventually

import quittance
from quittance import AsyncClient, Client, CommandRef, CommandState, ErrorCode, WaitingOn
from quittance.transport.connection import Connection


def test_a_program_runs_once_for_its_id(client, tmp_path):
    program = {"argv": ["sh", "-c", "echo ran >> log; echo $WORD"], "cwd": str(tmp_path)}
    accepted = client.submit("process", program, command_id="once", secrets={"WORD": "hello"}, labels={"a": "b"})
    receipt = client.wait(accepted, PATIENCE)
    assert (receipt.state, receipt.result["stdout"], receipt.labels) == (CommandState.SETTLED, "hello\n", {"a": "b"})
    assert receipt.accepted_at.utcoffset() == timedelta(0)
    assert client.submit("process", program, command_id="once") == receipt == client.get("once")
    assert (tmp_path / "log").read_text() == "ran\n"


def test_refusals_are_typed(client):
    client.submit("worker:idle", 1, command_id="taken")
    for kind, code, call in [
        (quittance.Conflict, "command_conflict", lambda: client.submit("worker:idle", 2, command_id="taken")),
        (quittance.NotFound, "not_found", lambda: client.get(CommandRef("taken", "other"))),
        (quittance.BadRequest, "unknown_runtime", lambda: client.submit("nothing")),
        (quittance.BadRequest, "bad_request", lambda: client.submit("worker:idle", not_before=datetime.now())),
        (quittance.BadRequest, "method_not_found", lambda: client.call("no.such.method")),
        (quittance.NotJson, "bad_request", lambda: client.submit("worker:idle", float("nan"))),
        (quittance.TooLarge, "too_large", lambda: client.submit("worker:idle", "x" * (2 << 20))),
        (quittance.TooLarge, "too_large", lambda: client.submit("worker:idle", "x" * (17 << 20))),
    ]:
        with pytest.raises(kind) as refusal:
            call()
        assert refusal.value.code is ErrorCode(code)


def test_a_wait_that_times_out_leaves_the_command_to_be_cancelled(client):
    later = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
    receipt = client.submit("worker:idle", not_before=later)
    assert (receipt.waiting_on, receipt.not_before) == (WaitingOn.TIME, later)
    with pytest.raises(TimeoutError, match="still queued"):
        client.wait(receipt, 0.05)
    assert client.cancel(receipt).state is CommandState.CANCELLED


def test_threads_share_a_client_and_a_list_has_every_page(client):
    with ThreadPoolExecutor(8) as pool:
        ids = {receipt.command_id for receipt in pool.map(lambda n: client.submit("worker:idle", n), range(230))}
    assert sorted(receipt.command_id for receipt in client.list(state=CommandState.QUEUED)) == sorted(ids)


def test_a_list_filters_by_runner_label_and_time(client):
    first = client.submit("worker:idle", labels={"team": "a"})
    second = client.submit("worker:other", labels={"team": "b"})
    assert list(client.list(runtime="worker:idle", since=first.accepted_at)) == [first]
    assert list(client.list(labels={"team": "b"})) == [second]
    assert list(client.list(until=first.accepted_at)) == []


def test_numbers_come_back_exactly(client, app, serve):
    echo = app.function(name="echo")(lambda value: value)
    serve(app)
    numbers = [2**64 + 1, -(10**40), 0.1, 1.0, 5e-324, Decimal("0.12345678901234567890123"), "é\u2028😀"]
    assert repr(client.wait(client.submit(echo, numbers), PATIENCE).result) == repr(numbers)


def test_a_call_waits_for_a_server_that_moves(server, client):
    first = client.submit("worker:idle")
    server.kill()
    with ThreadPoolExecutor() as pool:
        second = pool.submit(client.submit, "worker:idle")
        server.start()
    assert list(client.list()) == [second.result(), first]


def test_a_submit_whose_reply_is_lost_is_stored_once(client, monkeypatch):
    call, losses = Connection.call, [quittance.Unavailable("lost")] * 2

    async def lose_replies(*args):
        reply = await call(*args)
        if losses:
            raise losses.pop()
        return reply

    monkeypatch.setattr(Connection, "call", lose_replies)
    receipt = client.submit("worker:idle")
    assert (list(client.list()), losses) == ([receipt], [])

    losses.append(quittance.Unavailable("lost"))
    with pytest.raises(quittance.Unavailable):
        client.call("runtime.tasks.create", {"taskId": "raw", "runtime": "worker:idle", "input": None})
    assert len(list(client.list(task_id="raw"))) == 1


def test_patience_ends_with_the_next_step(tmp_path):
    with Client(tmp_path, patience=0.05) as client, pytest.raises(quittance.Unavailable) as failure:
        client.submit("worker:idle", command_id="mine")
    assert "start `quittance serve`" in failure.value.message
    assert "mine" in failure.value.__notes__[0]


def test_a_feed_has_no_gap_over_a_crash(server, client):
    client.submit("worker:idle", command_id="before")
    feed = client.watch()
    client.cancel(client.submit("worker:idle", command_id="a"))
    seen = [next(feed)]
    server.restart()
    client.cancel(client.submit("worker:idle", command_id="b"))
    seen += islice(feed, 3)
    assert [(change.subject["commandId"], change.from_state, change.to_state) for change in seen] == [
        ("a", None, "queued"),
        ("a", "queued", "cancelled"),
        ("b", None, "queued"),
        ("b", "queued", "cancelled"),
    ]
    assert next(client.watch(seen[1].cursor)) == seen[2]
    assert next(client.watch("start")).subject["commandId"] == "before"


def test_the_async_client_has_many_calls_in_flight(server):
    async def main():
        async with AsyncClient(server.folder) as client:
            feed = await client.watch()
            receipts = await asyncio.gather(*(client.submit("worker:idle", n) for n in range(20)))
            waits = asyncio.gather(*map(client.wait, receipts))
            await asyncio.gather(*map(client.cancel, receipts))
            assert {receipt.state for receipt in await waits} == {CommandState.CANCELLED}
            assert (await anext(feed)).to_state == "queued"
        with pytest.raises(RuntimeError, match="closed"):
            await client.get(receipts[0])

    asyncio.run(main())


def test_the_environment_names_the_folder_and_cannot_divert_loopback(server, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("QUITTANCE_DATA_DIR", str(server.folder))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    # The server is no proxy, so a connection that took it for one would fail.
    for name in ("http_proxy", "https_proxy", "ws_proxy", "all_proxy"):
        monkeypatch.setenv(name, server.endpoint["url"])
    with Client(patience=0) as client:
        assert list(client.list()) == []
    assert server.endpoint["token"] not in caplog.text


def test_a_token_has_its_own_user(server, client):
    url, token = server.endpoint["url"], server.token("--user", "7")["token"]
    with Client(url=url, token=token) as user, Client(server.folder, user_id=7) as device:
        receipt = user.submit("worker:idle")
        assert (device.get(receipt), list(client.list())) == (receipt, [])
    for options in ({"token": "wrong"}, {"token": token, "user_id": 8}):
        with Client(url=url, **options) as stranger, pytest.raises(quittance.PermissionDenied):
            stranger.get(receipt)


def test_tls_checks_the_certificate(unstarted):
    request = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
        " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(request.split(), cwd=unstarted.folder, check=True, capture_output=True)
    unstarted.configure('[tls]\nlisten = "127.0.0.1:0"\ncertificate = "cert.pem"\nkey = "key.pem"')
    unstarted.start()
    where = {"url": unstarted.endpoint["tlsUrl"], "token": unstarted.endpoint["token"]}
    with Client(**where, ssl=ssl.create_default_context(cafile=unstarted.folder / "cert.pem")) as client:
        assert list(client.list()) == []
    with Client(**where) as client, pytest.raises(quittance.PermissionDenied, match="not trusted"):
        client.get("any")


def test_options_that_cannot_work_are_refused_before_connecting():
    with pytest.raises(ValueError, match="in the clear"):
        AsyncClient(url="http://quittance.invalid", token="secret")
    with pytest.raises(ValueError, match="needs a token"):
        AsyncClient(url="https://quittance.invalid")
    with pytest.raises(TypeError, match="patients"):
        AsyncClient(patients=3)


def test_a_forgotten_client_lets_its_thread_go(server):
    before = set(threading.enumerate())
    assert list(Client(server.folder).list()) == []
    gc.collect()
    eventually(lambda: set(threading.enumerate()) <= before)
