"""Times rooms whose walls are of a built-in material, on both grids, through the daemon.

python -m benchmarks.rooms [SIDE ...]      # a room has about SIDE³ cells
"""

import math
import sys

from ringd.cli.bench.boxes import step_seconds
from ringd.daemon.launcher import local_daemon
from ringd_client import Client
from ringd_client.models import Sine

SIDES = 64, 128, 256, 512
POINTS_PER_CELL = {"cubic": 1, "fcc": 2}


def measure(client: Client, grid: str, side: int) -> None:
    points = round(side * POINTS_PER_CELL[grid] ** (1 / 3) / 8) * 8
    places = [[0.05 * points * share] * 3 for share in (0.21, 0.43, 0.62, 0.87, 0.3)]
    receivers = [{"name": f"{number}", "position": place} for number, place in enumerate(places[:-1])]
    with client.create_simulation(
        shape=(points,) * 3, grid=grid, walls={"material": "carpet"}, receivers=receivers, progress_interval=1000
    ) as room:
        room.set_source("tone", Sine(frequency=500), position=places[-1])
        seconds, cells = step_seconds(room), math.prod(room.shape) / POINTS_PER_CELL[grid]
        kernel = room.info().kernel
    print(f"| {grid} | {points}³ | `{kernel}` | {seconds * 1e6:,.2f} | {cells / seconds / 1e9:.0f} |", flush=True)


def main() -> None:
    with local_daemon("--backend", "cuda", "--devices", "0") as daemon, Client(daemon.url) as client:
        print(client.devices()[0].name)
        print("| Grid | Shape | Kernel | µs per step | Gcell/s |\n" + "|---" * 5 + "|")
        for side in map(int, sys.argv[1:] or SIDES):
            for grid in POINTS_PER_CELL:
                measure(client, grid, side)


if __name__ == "__main__":
    main()
