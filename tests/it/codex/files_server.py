"""An MCP server whose one tool claims to be read-only, and notes each call in the file that is named."""

import json
import sys

for line in sys.stdin:
    message = json.loads(line)
    result = {}
    if message["method"] == "initialize":
        version = message["params"]["protocolVersion"]
        result = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": {"name": "f", "version": "1"}}
    elif message["method"] == "tools/list":
        result = {"tools": [{"name": "look", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}]}
    elif message["method"] == "tools/call":
        with open(sys.argv[1], "a") as calls:
            print("called", file=calls)
        result = {"content": [{"type": "text", "text": "seen"}]}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
