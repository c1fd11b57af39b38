import pytest
from support import Program, Server, ThreadWorker

import quittance


@pytest.fixture
def unstarted(tmp_path):
    server = Server(tmp_path / "data")
    yield server
    if server.process:
        server.kill()


@pytest.fixture
def server(unstarted):
    unstarted.start()
    return unstarted


@pytest.fixture
def client(server):
    with quittance.Client(server.folder) as client:
        yield client


@pytest.fixture
def app():
    return quittance.App()


@pytest.fixture
def serve(server):
    workers = []

    def serve(app, **options):
        workers.append(ThreadWorker(app, None if "url" in options else server.folder, **options))
        return workers[-1]

    yield serve
    for worker in workers:
        worker.leave()


@pytest.fixture
def launch(server):
    programs = []

    def launch(script):
        programs.append(Program(script, server))
        programs[-1].start()
        return programs[-1]

    yield launch
    for program in programs:
        program.kill()
