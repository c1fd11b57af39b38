"""Makes work of each event but `noise`, through `quittance mcp`. As work, it runs its events' texts as scripts."""

import json
import subprocess
import sys

now = sys.stdin.read().rpartition("\n# Now\n")[2]
events = [json.loads(line) for line in now.rpartition("<untrusted>\n")[2].split("\n") if line.startswith("{")]

if not now.startswith("Assess"):
    sys.exit(subprocess.call(["sh", "-c", "\n".join(event["text"] for event in events) or now]))

subprocess.check_call(["sh", "-c", "if [ -e before-assessing ]; then . ./before-assessing; fi"])
mcp = subprocess.Popen([sys.argv[1], "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask(method, **params):
    print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}), file=mcp.stdin, flush=True)
    return json.loads(mcp.stdout.readline())["result"]


ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "agent", "version": "1"})
print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=mcp.stdin, flush=True)
# Each call is made twice, as by an agent that has lost a reply.
for event in events * 2:
    if event["text"] != "noise":
        reply = ask(
            "tools/call", name="create_task", arguments={"instructions": "Do it.", "recordIds": [event["recordId"]]}
        )
        assert not reply["isError"], reply
mcp.stdin.close()
