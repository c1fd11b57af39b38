"""A stand-in with a few rules where a model would be. It reads its prompt on stdin, and calls its tools over RPC."""

import json
import os
import sys
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, TypedDict


class Event(TypedDict):
    recordId: str
    text: str


def rpc(method: str, **params: object) -> Any:
    attempt = os.environ["QUITTANCE_ATTEMPT"]
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"attempt": attempt, **params}}
    host = HTTPConnection(os.environ["QUITTANCE_URL"].removeprefix("http://"))
    headers = {"Authorization": f"Bearer {attempt}", "Content-Type": "application/json"}
    host.request("POST", "/", json.dumps(request), headers)
    response = json.load(host.getresponse())
    if "error" in response:
        sys.exit(response["error"]["message"])
    return response["result"]


def tool(name: str, **arguments: object) -> Any:
    return rpc("runtime.tools.call", name=name, arguments=arguments)


def assess(message: str) -> None:
    """A question becomes work, news is passed on, and the rest is left to be ignored."""
    block = message.rpartition("<untrusted>\n")[2].partition("\n</untrusted>")[0]
    events: list[Event] = [json.loads(line) for line in block.split("\n")]
    for event in events:
        if "?" in event["text"]:
            tool("create_task", instructions="Answer this from the notes.", recordIds=[event["recordId"]])
        elif event["text"].startswith("FYI"):
            tool("notify", text=event["text"])


def work() -> None:
    notes = dict(line.split(": ", 1) for line in Path(__file__).with_name("notes.txt").read_text().splitlines())
    for listed in tool("read_work")["untrusted"]["events"]:
        event: Event = listed["event"]
        answers = [answer for topic, answer in notes.items() if topic in event["text"].lower()]
        print(" ".join(answers) or "The notes do not say.")


def converse(message: str) -> None:
    connections = tool("read_profile")["standIns"][0]["connections"]
    if message.startswith("Watch "):
        connections.append({"providerId": "push", "kind": "channel", "id": message.removeprefix("Watch ")})
        tool("propose_profile", connections=connections, continueCurrentRequest=True)
        print("I need your word for that.")
    else:
        print("I am watching", " and ".join(connection["id"] for connection in connections) + ".")


if __name__ == "__main__":
    # A model would follow the whole prompt. These rules need only its last part, and go by the tools on offer.
    now = sys.stdin.read().rpartition("\n# Now\n")[2]
    offered = {spec["name"] for spec in rpc("runtime.tools.list")["items"]}
    if "propose_profile" in offered:
        converse(now)
    elif "create_task" in offered:
        assess(now)
    else:
        work()
