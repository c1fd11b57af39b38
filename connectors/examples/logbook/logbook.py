"""The logbook provider as a program, with reads and replies as well.

An account is a folder, a source is a file in it, and each new line is an event.
A line looks like `2030-01-31T09:00:00Z The pump is leaking`.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
PAGE = 20


class ProviderError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.data = {"code": code, "message": message}


def manifest() -> Json:
    def having(field: str) -> Json:
        return {"type": "object", "properties": {field: {"type": "string"}}, "required": [field]}

    reply = {"id": "reply", "description": "Notes an answer beside the log.", "resourceKinds": ["log"]}
    return {
        "id": "logbook",
        "displayName": "Logbook",
        "resourceKinds": ["log"],
        "eventTypes": [],
        "versionedEventTypes": [],
        "configSchema": having("folder"),
        "read": {"inputSchema": having("words"), "itemSchema": having("text"), "pagination": "cursor"},
        "actions": [{**reply, "inputSchema": having("text"), "resultSchema": {"type": "object"}}],
    }


def logs(account: Json) -> dict[str, Path]:
    try:
        return {path.name: path for path in Path(account["config"]["folder"]).iterdir()}
    except OSError as error:
        raise ProviderError("setup_required", f"cannot read the folder: {error.strerror}") from error


def events(account: Json, source: Json) -> list[Json]:
    """The lines that have been written to their end. The id is looked up, and never used as a path."""
    path = logs(account).get(source["id"])
    if path is None:
        raise ProviderError("not_found", "the folder has no such log")
    lines = (line.partition(" ") for line in path.read_text("utf-8", "replace").split("\n")[:-1])
    return [{"id": str(number), "at": at, "text": text} for number, (at, _, text) in enumerate(lines, 1)]


def check(account: Json) -> None:
    logs(account)


def list_resources(account: Json, query: Json) -> Json:
    return {"items": [{"kind": "log", "id": name, "name": name} for name in logs(account) if query["query"] in name]}


def validate(account: Json, source: Json) -> None:
    events(account, source)


def initialize(account: Json, source: Json) -> Json:
    return {"checkpoint": {"lines": len(events(account, source))}}


def collect(account: Json, source: Json, checkpoint: Json) -> Json:
    found, done = events(account, source), checkpoint.get("lines")
    if done is None or done > len(found):
        raise ProviderError("checkpoint_lost", "the log is no longer the one it was")
    end = min(len(found), done + PAGE)
    return {"events": found[done:end], "nextCheckpoint": {"lines": end}, "hasMore": end < len(found)}


def read(account: Json, read: Json) -> Json:
    found = [event for event in events(account, read["source"]) if read["query"]["words"] in event["text"]]
    start = int(read.get("cursor", 0))
    return {"items": found[start : start + PAGE], "nextCursor": str(start + PAGE) if found[start + PAGE :] else None}


def draft(account: Json, action: Json) -> Json:
    note = f"On line {action['original']['id']}: {action['input']['text']}"
    return {"recipients": [f"{action['source']['id']}.notes"], "content": note, "onlyToSender": True, "payload": note}


def execute(account: Json, delivery: Json) -> Json:
    path = logs(account).get(delivery["source"]["id"])
    if path is None:
        raise ProviderError("not_found", "the folder has no such log")
    with path.with_name(f"{path.name}.notes").open("a", encoding="utf-8") as notes:
        notes.write(delivery["payload"] + "\n")
    return {"result": {}}


METHODS: dict[str, Callable[..., Json | None]] = {
    "manifest": manifest,
    "check": check,
    "listResources": list_resources,
    "validate": validate,
    "initialize": initialize,
    "collect": collect,
    "read": read,
    "draft": draft,
    "execute": execute,
}


def answer(method: str, params: Json) -> Json:
    if method not in METHODS:
        return {"error": {"code": -32601, "message": "there is no such method"}}
    try:
        return {"result": METHODS[method](**params)}
    except ProviderError as error:
        # execute raises this only before it writes.
        data = {"notBegun": error.data} if method == "execute" else error.data
        return {"error": {"code": 1, "message": str(error), "data": data}}


for line in sys.stdin.buffer:
    request = json.loads(line)
    response = {"jsonrpc": "2.0", "id": request["id"], **answer(request["method"], request["params"])}
    print(json.dumps(response), flush=True)
