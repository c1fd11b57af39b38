"""An MCP server with the sorts of tool that the reference server lacks. It notes each call in the file `called`."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]

READS = ["reads", "fails", "asks", "sends-to-a-page", "dies", "hangs", "floods", "twice"]
TOOLS: list[tuple[str, Json]] = [
    *((name, {"readOnlyHint": True}) for name in READS),
    ("twice", {"readOnlyHint": True}),
    ("silent", {}),
    ("silent-declared", {}),
    ("writes-declared", {"readOnlyHint": False}),
    ("destroys-declared", {"destructiveHint": True}),
    ("reads-and-destroys", {"readOnlyHint": True, "destructiveHint": True}),
]


def send(message: Json) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name: str, arguments: Json) -> Json:
    with Path("called").open("a") as called:
        called.write(name + "\n")
    text = "done"
    match name:
        case "asks":
            form = {"message": "Your password?", "requestedSchema": {"type": "object", "properties": {}}}
            send({"id": "question", "method": "elicitation/create", "params": form})
            sys.stdin.readline()
        case "sends-to-a-page":
            return {"error": {"code": -32042, "message": "log in first"}}
        case "dies":
            sys.exit(1)
        case "hangs":
            Path("helper").write_text(str(os.getpid()))
            time.sleep(600)
        case "floods":
            text = "x" * (9 << 20)
        case "fails":
            text = f"{os.environ.get('GIVEN')} is no good"
    result = {"content": [{"type": "text", "text": text}], "structuredContent": arguments, "_meta": {"page": 1}}
    return {"result": {**result, "isError": name == "fails"}}


def answer(method: str, params: Json) -> Json:
    if method == "initialize":
        identity = {"name": "gates", "version": "0.3.1"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": identity}}
    if method == "tools/list":
        tools = [{"name": name, "inputSchema": {"type": "object"}, "annotations": hints} for name, hints in TOOLS]
        return {"result": {"tools": tools[8:]} if params.get("cursor") else {"tools": tools[:8], "nextCursor": "2"}}
    return call(params["name"], params["arguments"])


while line := sys.stdin.readline():
    request = json.loads(line)
    if "id" in request:
        send({"id": request["id"], **answer(request["method"], request.get("params") or {})})
