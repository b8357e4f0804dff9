"""Times the set-up of two real rooms through the daemon: from the request for a `wave` response to its first step.

python -m benchmarks.setup FOLDER [MAX_FREQUENCY [GRID ...]]      # the folder holds church/ and hall/
"""

import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from ringd.daemon.launcher import local_daemon
from ringd_client import Client
from ringd_kernels.util import host

REPEATS = 3
SOURCE = 8.0, 6.65, 1.7  # in the church
RECEIVERS = (8.0, 3.65, 1.5), (8.0, 1.65, 1.5), (5.0, 6.65, 1.0), (5.0, 6.65, 1.5), (5.0, 6.65, 2.0), (1.66, 6.65, 1.5)


def positions(folder: Path) -> tuple[Any, Any]:
    """Return a room's source and its receivers."""
    if folder.name == "church":
        return SOURCE, RECEIVERS
    places = json.loads((folder / "positions.json").read_text())
    return places["sources"][0], places["receivers"]


def set_up(client: Client, folder: Path, grid: str, max_frequency: float) -> tuple[float, float, tuple[int, ...]]:
    """Upload a room afresh and start a response. Return the seconds that each took, and the grid's shape."""
    source, receivers = positions(folder)
    start = time.perf_counter()
    mesh = client.upload_mesh(folder / f"{folder.name}.obj", unit="m")
    uploaded = time.perf_counter()
    with client.create_response(
        mesh=mesh.id,
        materials=json.loads((folder / "materials.json").read_text()),
        method="wave",
        grid=grid,
        max_frequency=max_frequency,
        source=source,
        receivers=[{"name": f"{number}", "position": place} for number, place in enumerate(receivers)],
        duration=1.5,
    ) as response:
        while not (info := response.info()).step:
            time.sleep(0.002)
        stepped = time.perf_counter()
    client.delete_mesh(mesh.id)
    return uploaded - start, stepped - uploaded, info.shape


def main() -> None:
    rooms, max_frequency = Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 1420
    with local_daemon("--devices", "0") as daemon, Client(daemon.url) as client:
        print(f"{client.devices()[0].name} and {host.cores()} cores, to {max_frequency:g} Hz")
        for grid in sys.argv[3:] or ("fcc", "cubic"):
            for room in "church", "hall":
                runs = [set_up(client, rooms / room, grid, max_frequency) for _ in range(REPEATS)]
                uploads, requests, shapes = zip(*runs, strict=True)
                with_upload = statistics.median(map(sum, zip(uploads, requests, strict=True)))
                print(
                    f"{room} on {grid}, {' × '.join(map(str, shapes[0]))} points: {statistics.median(requests):.2f} s, "
                    f"or {with_upload:.2f} s with the upload; the first time, {requests[0]:.2f} s and "
                    f"{uploads[0] + requests[0]:.2f} s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
