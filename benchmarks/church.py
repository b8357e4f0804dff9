"""Times the church's impulse response through the daemon: 1.5 s to 1,420 Hz, at a phase error of 1%.

python -m benchmarks.church FOLDER [GRID ...]      # the folder holds church.obj and materials.json
"""

import json
import math
import sys
import time
from pathlib import Path

from ringd.daemon.launcher import local_daemon
from ringd_client import Client, Simulation

SOURCE = 8.0, 6.65, 1.7
RECEIVERS = (8.0, 3.65, 1.5), (8.0, 1.65, 1.5), (5.0, 6.65, 1.0), (5.0, 6.65, 1.5), (5.0, 6.65, 2.0), (1.66, 6.65, 1.5)
MAX_FREQUENCY, DURATION = 1420, 1.5
POINTS_PER_WAVELENGTH = {"fcc": 7.7, "cubic": 10.5}


def time_of(room: Simulation, step: float) -> float:
    """Wait until the simulation is at or past a step, and return the time."""
    while room.info().step < step:
        time.sleep(0.005)
    return time.perf_counter()


def measure(client: Client, folder: Path, grid: str) -> None:
    began = time.perf_counter()
    with client.create_response(
        mesh=client.upload_mesh(folder / "church.obj", unit="m").id,
        materials=json.loads((folder / "materials.json").read_text()),
        grid=grid,
        max_frequency=MAX_FREQUENCY,
        points_per_wavelength=POINTS_PER_WAVELENGTH[grid],
        source=SOURCE,
        receivers=[{"name": f"{number}", "position": place} for number, place in enumerate(RECEIVERS)],
        duration=DURATION,
        keep_field=False,
    ) as room:
        started, steps = time_of(room, 1), math.ceil(DURATION / room.dt)
        stepped = time_of(room, steps)
        room.acoustics()
        answered, cells = time.perf_counter(), math.prod(room.shape) / (2 if grid == "fcc" else 1)
    print(
        f"| {grid} | {cells / 1e6:.0f} million | {steps:,} | {started - began:.2f} s | {stepped - started:.2f} s "
        f"| {answered - began:.2f} s |",
        flush=True,
    )


def main() -> None:
    with local_daemon("--backend", "cuda", "--devices", "0") as daemon, Client(daemon.url) as client:
        print(client.devices()[0].name)
        print("| Grid | Cells | Steps | Upload and set-up | Stepping | To the figures |\n" + "|---" * 6 + "|")
        for grid in sys.argv[2:] or ("fcc", "fcc", "cubic"):  # a daemon's first figures also import SciPy's filters
            measure(client, Path(sys.argv[1]), grid)


if __name__ == "__main__":
    main()
