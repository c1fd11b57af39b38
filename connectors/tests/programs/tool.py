"""A command-line tool that ends as its first argument says."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

if sys.argv[1] == "--version":
    print(os.environ.get("SAYS", "tool version v1.2.3 (abc)"))
    sys.exit()

Path("ran").touch()
match sys.argv[1]:
    case "echo":
        print("a warning" * 50_000, file=sys.stderr)
        print(json.dumps({"argv": sys.argv[1:], "env": sorted(os.environ), "stdin": sys.stdin.read()}))
    case "print":
        print(sys.argv[3], end="")
        print(sys.argv[5], end="", file=sys.stderr)
        sys.exit(int(sys.argv[7]))
    case way:
        Path("helper").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
        if way == "leave":
            print("{}")
            sys.exit()
        if way == "flood":
            print("x" * (9 << 20), flush=True)
        time.sleep(600)
