"""The CPU backend through the daemon: one response on both grids, and a box beside Devito on the same cores.

python -m benchmarks.cpu                                               # only the two grids
python3 -m venv /tmp/devito && /tmp/devito/bin/pip install devito      # which needs a C compiler
python -m benchmarks.cpu /tmp/devito/bin/python [SIDE]
"""

import os
import subprocess
import sys
import time
from pathlib import Path

from ringd.cli.bench.boxes import lossy_room, step_seconds
from ringd.daemon.launcher import local_daemon
from ringd.geometry.walls import FACES
from ringd_client import Client
from ringd_kernels.util import host

ROOM = {
    "size": (9, 7, 3.2),
    "walls": {face: {"material": "carpet" if face == "z0" else "plasterboard"} for face in FACES},
    "source": (2, 2.5, 1.4),
    "receivers": [{"name": "ear", "position": (6.5, 4.2, 1.2)}],
    "max_frequency": 710,
    "keep_field": False,
}


def response_seconds(client: Client, grid: str, duration: float) -> float:
    """Return the time from the request to the figures."""
    started = time.perf_counter()
    with client.create_response(**ROOM, grid=grid, duration=duration) as response:
        response.acoustics()
        return time.perf_counter() - started


def compare_grids(client: Client) -> str:
    for grid in "cubic", "fcc":
        response_seconds(client, grid, 0.02)  # which compiles the kernels and loads SciPy
    cubic, fcc = (response_seconds(client, grid, 1) for grid in ("cubic", "fcc"))
    return f"a second of a room to 710 Hz: {cubic:.1f} s on cubic, and {fcc:.1f} s on fcc: {cubic / fcc:.1f}×"


def compare_devito(client: Client, python: str, side: int) -> str:
    peer = [python, "-I", Path(__file__).with_name("devito_box.py"), f"{side}", "200"]
    threads = {"OMP_NUM_THREADS": f"{host.cores()}", "OMP_PROC_BIND": "true"}
    devito = float(subprocess.check_output(peer, env=os.environ | threads))
    with lossy_room(client, (side, side, side)) as room:
        ringd = step_seconds(room)
    return f"{side}³: {ringd * 1e3:.2f} ms a step, and Devito {devito * 1e3:.2f} ms: {devito / ringd:.2f}×"


def main() -> None:
    with local_daemon("--backend", "cpu") as daemon, Client(daemon.url) as client:
        name = client.devices()[0].name
        if sys.argv[1:]:
            print(f"{name}, {compare_devito(client, sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 256)}")
        print(f"{name}, {compare_grids(client)}")


if __name__ == "__main__":
    main()
