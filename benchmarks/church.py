"""Times a real room through the daemon, against the plain kernel's cell rate at 512³ on the same GPU.

python -m benchmarks.church FOLDER [MAX_FREQUENCY]      # the folder holds church.obj and materials.json
"""

import json
import math
import sys
import time
from pathlib import Path

from ringd.cli.bench.boxes import ADMITTANCE
from ringd.daemon.launcher import local_daemon
from ringd_client import Client, Simulation
from ringd_kernels.cuda.bench.plain import plain_step_seconds

SOURCE = 8.0, 6.65, 1.7
RECEIVERS = (8.0, 3.65, 1.5), (8.0, 1.65, 1.5), (5.0, 6.65, 1.0), (5.0, 6.65, 1.5), (5.0, 6.65, 2.0), (1.66, 6.65, 1.5)
FILLED, TIMED = 0.25, 0.2  # simulated seconds; in the first, sound crosses the church several times


def reach(room: Simulation, step: float) -> tuple[int, float]:
    """Wait until the simulation is at or past a step. Return the step that was seen, and the time."""
    while (reached := room.info().step) < step:
        time.sleep(0.005)
    return reached, time.perf_counter()


def main() -> None:
    folder, max_frequency = Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 1400
    plain_rate = 512**3 / plain_step_seconds((512, 512, 512), ADMITTANCE)
    with local_daemon("--backend", "cuda", "--devices", "0") as daemon, Client(daemon.url) as client:
        client.create_simulation(shape=(1, 1, 1)).delete()  # makes the daemon measure its free memory
        gpu, start = client.devices()[0], time.perf_counter()
        with client.create_response(
            mesh=client.upload_mesh(folder / "church.obj", unit="m").id,
            materials=json.loads((folder / "materials.json").read_text()),
            max_frequency=max_frequency,
            source=SOURCE,
            receivers=[{"name": f"{number}", "position": place} for number, place in enumerate(RECEIVERS)],
            duration=1.5,
        ) as room:
            set_up = reach(room, 1)[1] - start
            info, taken = room.info(), gpu.memory_free - client.devices()[0].memory_free
            first, began = reach(room, FILLED / info.dt)
            last, ended = reach(room, first + TIMED / info.dt)
    cells, seconds = math.prod(info.shape), (ended - began) / (last - first)
    print(f"{gpu.name}: {cells / 1e6:.0f} million cells, on `{info.kernel}`")
    print(
        f"{seconds * 1e6:.0f} µs a step: {cells / seconds / 1e9:.0f} Gcell/s, {cells / seconds / plain_rate:.3f}× plain"
    )
    print(f"{set_up:.1f} s from the upload to the first step; {taken / cells:.1f} bytes a cell")


if __name__ == "__main__":
    main()
