"""A worker whose effects are lines of output, and whose `act` goes on until a file of its input's name exists."""

import time
from pathlib import Path

import quittance

app = quittance.App()


@app.function
def act(gate):
    print(f"act {gate}\n", end="")
    while not Path(gate).exists():
        time.sleep(0.01)
    return gate


@app.workflow
async def chain(flow, gates):
    return [await flow.step("act", act, gate, key=gate) for gate in gates]


if __name__ == "__main__":
    app.run()
