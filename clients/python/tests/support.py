"""Servers and workers for tests to start and kill."""

import asyncio
import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
REPOSITORY = PACKAGE.parents[1]
BINARY = os.environ.get("QUITTANCE_BIN", str(REPOSITORY / "target/debug/quittance"))
PATIENCE = 30


def eventually(probe):
    deadline = time.monotonic() + PATIENCE
    while not (found := probe()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.01)
    return found


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.process = None
        folder.mkdir(mode=0o700)
        self.configure("")

    def configure(self, more, lease="2s"):
        (self.folder / "quittance.toml").write_text(f'worker_lease = "{lease}"\n{more}')

    def start(self):
        self.process = subprocess.Popen(
            [BINARY, "--data-dir", self.folder, "serve", "--listen", "127.0.0.1:0"],
            env={**os.environ, "QUITTANCE_LOG": "warn"},
        )
        eventually(self._is_ready)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    @property
    def endpoint(self):
        return json.loads((self.folder / "endpoint.json").read_text())

    def token(self, *options):
        command = [BINARY, "--data-dir", self.folder, "--json", "token", "create", *options]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

    def _is_ready(self):
        assert self.process.poll() is None, "the server exited"
        return (self.folder / "endpoint.json").exists() and self.endpoint["pid"] == self.process.pid


class ThreadWorker:
    """Serves an app in this process, so that a test can see into its functions."""

    def __init__(self, app, *where, **options):
        started, self.ended = Future(), Future()

        async def serve():
            serving = asyncio.create_task(app.serve(*where, **options))
            started.set_result(serving)
            await asyncio.wait([serving])
            self.ended.set_result(None if serving.cancelled() else serving.exception())

        self._thread = threading.Thread(target=lambda: asyncio.run(serve()))
        self._thread.start()
        self._serving = started.result()

    def cancel(self):
        self._serving.get_loop().call_soon_threadsafe(self._serving.cancel)

    def stop(self):
        """As one signal does."""
        self.cancel()
        self._thread.join()

    def leave(self):
        """As repeated signals do."""
        while self._thread.is_alive():
            try:
                self.cancel()
            except RuntimeError:
                break
            self._thread.join(0.05)
        self._thread.join()


class Program:
    """A Python program whose output, over all its runs, is kept in one file."""

    def __init__(self, script, server):
        self._script, self._server = script, server
        self._output = server.folder.parent / f"{script.stem}.out"
        self.process = None

    def start(self):
        with self._output.open("a") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-u", "-W", "error", self._script],
                env={**os.environ, "QUITTANCE_DATA_DIR": str(self._server.folder)},
                cwd=self._output.parent,
                stdout=output,
                stderr=output,
            )

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def lines(self):
        return self._output.read_text().splitlines()
