"""A provider that misbehaves as its source's id says. It keeps its notes in the folder that it runs in."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def manifest() -> Json:
    send = {"id": "send", "description": "", "resourceKinds": ["way"], "inputSchema": {}, "resultSchema": {}}
    return {
        "id": "unruly",
        "displayName": "Changed" if Path("upgraded").exists() else "Unruly",
        "resourceKinds": ["way"],
        "eventTypes": [],
        "versionedEventTypes": [],
        "configSchema": {},
        "secretName": "token",
        "actions": [send],
    }


def error(data: Json | None) -> Json:
    return {"error": {"code": 1, "message": "no", "data": data}}


def behave(way: str, params: Json) -> Json:
    refusal = {"code": "denied", "message": f"not with {params['account']['secret']} or {os.environ.get('GIVEN')}"}
    match way:
        case "die":
            subprocess.Popen(["sleep", "600"])
            os._exit(3)
        case "hang":
            Path("draft").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
            Path("draft").rename("helper")
            time.sleep(600)
        case "chatter":
            print("Starting up...")
        case "flood":
            while True:
                sys.stdout.write("x" * 65536)
        case "refuse":
            return error(refusal)
        case "not-begun":
            return error({"notBegun": refusal})
        case "vague":
            return error(None)
        case "busy":
            return error({"code": "unavailable", "message": "later", "retryAfterMs": 7000})
        case "shapeless":
            return {"result": {"events": [{"id": "1", "text": "", "at": "yesterday"}], "nextCheckpoint": {}}}
    seen = {"pid": os.getpid(), "env": dict(os.environ), "argv": sys.argv, "params": params}
    return {"result": {"events": [], "nextCheckpoint": seen}}


for line in sys.stdin.buffer:
    request = json.loads(line)
    method, params = request["method"], request["params"]
    way = params.get("delivery", params).get("source", {}).get("id")
    if method == "execute":
        with Path("deliveries").open("a") as deliveries:
            deliveries.write(way + "\n")
    if method in ("collect", "execute"):
        answer = behave(way, params)
    else:
        answer = {"result": manifest()} if method == "manifest" else {"error": {"code": -32601, "message": "no"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
    if way == "retire":
        break
