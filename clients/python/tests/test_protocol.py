"""The server against the JSON-RPC 2.0 specification, with nothing of our own client in between."""

import asyncio
import http.client
import json
import re
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import jsonrpc_websocket
import pytest
from support import PATIENCE, eventually
from websockets.sync.client import connect

DESCRIBE, CREATE = "executor.protocol.describe", "runtime.tasks.create"
PARSE, INVALID, NO_METHOD, PARAMS = -32700, -32600, -32601, -32602


def authorization(server):
    return {"Authorization": f"Bearer {server.endpoint['token']}"}


def post(server, body, content_type="application/json"):
    with closing(http.client.HTTPConnection(urlsplit(server.endpoint["url"]).netloc, timeout=PATIENCE)) as connection:
        connection.request("POST", "/", body, {**authorization(server), "Content-Type": content_type})
        response = connection.getresponse()
        return response.status, response.read().decode()


def socket_to(server):
    url = server.endpoint["url"].replace("http", "ws", 1)
    return connect(url, additional_headers=authorization(server), max_size=None, proxy=None, close_timeout=0.1)


def call(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def creation(name):
    params = {"taskId": name, "commandId": name, "runtime": "worker:idle", "input": None}
    return {"jsonrpc": "2.0", "method": CREATE, "params": params}


@pytest.fixture(params=["http", "websocket"])
def exchange(request, server):
    """Sends text, and gives the reply's text. Where none is `expected`, it checks that none came."""

    def over_http(text, expected=True):
        status, reply = post(server, text if isinstance(text, bytes) else text.encode())
        assert (status, bool(reply)) == ((200, True) if expected else (204, False))
        return reply

    def over_websocket(text, expected=True):
        socket.send(text)
        if expected:
            return socket.recv(PATIENCE)
        socket.send(json.dumps(call("next", "runtime.changes.list", waitMs=30)))
        assert json.loads(socket.recv(PATIENCE))["id"] == "next"
        return None

    with socket_to(server) as socket:
        yield over_http if request.param == "http" else over_websocket


def gist(response):
    """A response's id and error number, once its form is checked."""
    if isinstance(response, list):
        return [gist(one) for one in response]
    assert response["jsonrpc"] == "2.0"
    assert set(response) in ({"jsonrpc", "id", "result"}, {"jsonrpc", "id", "error"})
    if "result" in response:
        return response["id"], None
    codes = ["method_not_found"] if response["error"]["code"] == -32601 else ["bad_request", "too_large"]
    assert response["error"]["message"] and response["error"]["data"]["code"] in codes
    return response["id"], response["error"]["code"]


# Section 7 of the specification, in its order.
EXAMPLES = [
    ('{"jsonrpc": "2.0", "method": "subtract", "params": [42, 23], "id": 1}', (1, NO_METHOD)),
    ('{"jsonrpc": "2.0", "method": "subtract", "params": [23, 42], "id": 2}', (2, NO_METHOD)),
    ('{"jsonrpc": "2.0", "method": "subtract", "params": {"subtrahend": 23, "minuend": 42}, "id": 3}', (3, NO_METHOD)),
    ('{"jsonrpc": "2.0", "method": "subtract", "params": {"minuend": 42, "subtrahend": 23}, "id": 4}', (4, NO_METHOD)),
    ('{"jsonrpc": "2.0", "method": "update", "params": [1,2,3,4,5]}', None),
    ('{"jsonrpc": "2.0", "method": "foobar"}', None),
    ('{"jsonrpc": "2.0", "method": "foobar", "id": "1"}', ("1", NO_METHOD)),
    ('{"jsonrpc": "2.0", "method": "foobar, "params": "bar", "baz]', (None, PARSE)),
    ('{"jsonrpc": "2.0", "method": 1, "params": "bar"}', (None, INVALID)),
    ('[{"jsonrpc": "2.0", "method": "sum", "params": [1,2,4], "id": "1"}, {"jsonrpc": "2.0", "method"]', (None, PARSE)),
    ("[]", (None, INVALID)),
    ("[1]", [(None, INVALID)]),
    ("[1,2,3]", [(None, INVALID)] * 3),
    (
        """[
            {"jsonrpc": "2.0", "method": "sum", "params": [1,2,4], "id": "1"},
            {"jsonrpc": "2.0", "method": "notify_hello", "params": [7]},
            {"jsonrpc": "2.0", "method": "subtract", "params": [42,23], "id": "2"},
            {"foo": "boo"},
            {"jsonrpc": "2.0", "method": "foo.get", "params": {"name": "myself"}, "id": "5"},
            {"jsonrpc": "2.0", "method": "get_data", "id": "9"}
        ]""",
        [("1", NO_METHOD), ("2", NO_METHOD), (None, INVALID), ("5", NO_METHOD), ("9", NO_METHOD)],
    ),
    (
        """[
            {"jsonrpc": "2.0", "method": "notify_sum", "params": [1,2,4]},
            {"jsonrpc": "2.0", "method": "notify_hello", "params": [7]}
        ]""",
        None,
    ),
]


def test_every_example_of_the_specification(exchange):
    for text, expected in EXAMPLES:
        reply = exchange(text, expected is not None)
        assert expected is None or gist(json.loads(reply)) == expected, text


def test_the_examples_with_methods_that_exist(exchange, client):
    assert gist(json.loads(exchange(json.dumps({**creation("a"), "id": 3})))) == (3, None)
    by_position = json.loads(exchange(json.dumps({**creation("a"), "id": 1, "params": ["a", "a"]})))
    assert gist(by_position) == (1, PARAMS) and "by name" in by_position["error"]["message"]

    exchange(json.dumps(creation("b")), False)
    exchange(json.dumps([creation("c"), creation("d")]), False)
    mixed = [
        call("1", DESCRIBE),
        creation("e"),
        call("2", "runtime.tasks.get", taskId="e"),
        {"foo": "boo"},
        call("5", "foo.get", name="myself"),
        {"jsonrpc": "2.0", "method": DESCRIBE, "id": "9"},
    ]
    expected = [("1", None), ("2", None), (None, INVALID), ("5", NO_METHOD), ("9", None)]
    assert gist(json.loads(exchange(json.dumps(mixed)))) == expected
    eventually(lambda: sorted(receipt.task_id for receipt in client.list()) == list("abcde"))


def test_every_kind_of_id_comes_back_as_it_was_written(exchange):
    for id in ["null", "0", "-0", "-7", "1.50", "1e400", str(2**64), str(-(10**40)), '""', '"\\u00e9\\""', '"\\ud800"']:
        request = f'{{"jsonrpc": "2.0", "method": "{DESCRIBE}", "id": {id} }}'
        for text in (request, f"[{request}]"):
            assert f'"id":{id},"result":{{' in exchange(text)


def test_what_is_no_request_is_answered_with_a_code(exchange):
    good = call(1, DESCRIBE)
    for text, expected in [
        (" " * 500 + json.dumps(good), (1, None)),
        ("\ufeff" + json.dumps(good), (1, None)),
        (json.dumps({**good, "params": None, "extra": 1}), (1, None)),
        ("", (None, PARSE)),
        (b'{"jsonrpc": "\xff"}', (None, PARSE)),
        (json.dumps(good) + "x", (None, PARSE)),
        ("1", (None, INVALID)),
        ('"text"', (None, INVALID)),
        (json.dumps([["2.0", 1, DESCRIBE, {}]]), [(None, INVALID)]),
        (json.dumps({**good, "id": True}), (None, INVALID)),
        (json.dumps({**good, "id": [1]}), (None, INVALID)),
        (json.dumps({**good, "jsonrpc": "1.0"}), (1, INVALID)),
        (json.dumps({**good, "params": "bar"}), (1, INVALID)),
        (json.dumps({"jsonrpc": "2.0", "id": 1}), (1, INVALID)),
        (json.dumps(good)[:-1] + ', "method": "other"}', (None, INVALID)),
        (json.dumps([good] * 1001), (None, INVALID)),
        (json.dumps([good] * 1000), [(1, None)] * 1000),
    ]:
        assert gist(json.loads(exchange(text))) == expected, text[:200]


def test_a_request_that_is_too_large_or_wrongly_sent_says_so(server):
    padded = json.dumps(call(1, DESCRIBE)).ljust((16 << 20) + 1)
    with socket_to(server) as socket:
        socket.send(padded)
        assert json.loads(socket.recv(PATIENCE))["error"]["data"]["code"] == "too_large"
        socket.send(padded[:-1])
        assert gist(json.loads(socket.recv(PATIENCE))) == (1, None)
    # An iterator is sent in chunks, with no length ahead of it.
    status, reply = post(server, iter([padded.encode()]))
    assert (status, json.loads(reply)["error"]["data"]["code"]) == (413, "too_large")
    status, reply = post(server, json.dumps(call(1, DESCRIBE)), "text/plain")
    assert (status, gist(json.loads(reply))) == (415, (None, INVALID))


def test_notifications_are_carried_out_though_their_sender_hangs_up_at_once(server, client):
    with socket_to(server) as socket:
        socket.send(json.dumps([creation(f"n{n}") for n in range(50)]))
    eventually(lambda: len(list(client.list())) == 50)


def test_a_subscription_in_a_batch_is_answered_once_and_before_its_notifications(server, client):
    client.submit("worker:idle")
    with socket_to(server) as socket:
        socket.send(json.dumps([call(-1, "runtime.changes.subscribe", after="start"), call(2, DESCRIBE)]))
        subscribed, _ = json.loads(socket.recv(PATIENCE))
        assert json.loads(socket.recv(PATIENCE))["params"]["subscription"] == subscribed["result"]
        for params, expected in [({"subscription": subscribed["result"]}, True), ([subscribed["result"]], False)]:
            socket.send(json.dumps({**call(3, "runtime.changes.unsubscribe"), "params": params}))
            assert json.loads(socket.recv(PATIENCE))["result"] is expected


def test_an_independent_client_calls_notifies_and_subscribes(server):
    async def main():
        rpc = jsonrpc_websocket.Server(server.endpoint["url"].replace("http", "ws", 1), headers=authorization(server))
        changes = asyncio.Queue()

        async def on_change(subscription, result):
            await changes.put(result)

        rpc.runtime.changes.change = on_change
        await rpc.ws_connect()
        try:
            subscription = await rpc.runtime.changes.subscribe()
            job = {"taskId": "t", "commandId": "c", "runtime": "process", "input": {"argv": ["echo", "hello"]}}
            await rpc.runtime.tasks.create(**job, labels={"by": "notification"}, _notification=True)
            states = [(await changes.get())["to"] for _ in range(4)]
            assert states == ["queued", "dispatching", "started", "settled"]
            page = await rpc.runtime.tasks.commands.list(labels={"by": "notification"})
            assert page["items"][0]["result"]["stdout"] == "hello\n"
            with pytest.raises(Exception, match="command_conflict"):
                await rpc.runtime.tasks.create(**{**job, "input": {"argv": ["true"]}})
            assert await rpc.runtime.changes.unsubscribe(subscription) is True
        finally:
            await rpc.close()

    asyncio.run(asyncio.wait_for(main(), PATIENCE))


def test_subscribers_that_stop_reading_neither_hold_up_nor_swell_the_server(server):
    process = Path(f"/proc/{server.endpoint['pid']}")

    def memory():
        return int(re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text())[1]) << 10

    def is_idle():
        def ticks():
            return (process / "stat").read_text().rsplit(")", 1)[1].split()[11:13]

        before = ticks()
        time.sleep(0.3)
        return before == ticks()

    def submit(numbers):
        batch = [{**creation(str(n).rjust(256, "x")), "id": n} for n in numbers]
        assert gist(json.loads(post(server, json.dumps(batch))[1])) == [(n, None) for n in numbers]

    submit(range(100))
    with socket_to(server) as socket:
        before = memory()
        socket.send(json.dumps([call(n, "runtime.changes.subscribe", after="start") for n in range(100)]))
        assert all("result" in response for response in json.loads(socket.recv(PATIENCE)))
        # Their notifications would come to 150 MB.
        submit(range(100, 1100))
        submit(range(1100, 2100))
        eventually(is_idle)
        assert memory() - before < 50 << 20

        seen = {}
        for _ in range(20_000):
            params = json.loads(socket.recv(PATIENCE))["params"]
            seen.setdefault(params["subscription"], []).append(int(params["result"]["subject"]["taskId"].lstrip("x")))
        assert all(numbers == list(range(len(numbers))) for numbers in seen.values())
