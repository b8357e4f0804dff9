"""Measures how well porous walls fit, what a suspended ceiling costs the wave solver, and the time for a map.

python -m benchmarks.treatment [fits] [ceilings] [maps]
"""

import itertools
import sys
import time
from typing import Any

from ringd.cli.bench.boxes import step_seconds
from ringd.daemon.launcher import local_daemon
from ringd_client import Client
from ringd_client.models import Sine

HALL = {"size": (24, 16, 8), "walls": {"absorption": 0.2}, "source": (4, 7, 1.6), "duration": 2}
SCREEN = {"name": "screen", "box": [[10, 2, 0], [10.2, 6, 2]], "wall": {"material": "carpet"}}
SEAT = {"name": "seat", "position": (12, 9, 1.2)}
LAYERS = (0.02, 0.05, 0.1, 0.3), (3000, 15_000, 60_000), (0, 0.1, 0.3, 0.6)  # thicknesses, flow resistivities and gaps
ROOMS: list[tuple[str, dict[str, Any]]] = [("cubic", {}), ("fcc", {"z0": {"material": "carpet"}})]


def response_seconds(client: Client, **fields: Any) -> float:
    began = time.perf_counter()
    with client.create_response(**HALL, receivers=[SEAT], method="geometric", **fields) as response:
        response.acoustics()
        return time.perf_counter() - began


def time_maps(client: Client) -> None:
    print("| Room | No map | 384 points | 1,536 points |\n" + "|---" * 4 + "|")
    for name, objects in ("box", []), ("box with a screen", [SCREEN]):
        plane = {"parameters": ["sti", "t30", "c80", "g"], "axis": "z", "position": 1.2}
        maps = [[], *([plane | {"spacing": spacing}] for spacing in (1, 0.5))]
        response_seconds(client, objects=objects, maps=[plane | {"spacing": 8}])  # compiles the kernels
        times = (f"{response_seconds(client, objects=objects, maps=each):.2f} s" for each in maps)
        print(f"| {name} | {' | '.join(times)} |", flush=True)


def time_ceilings(client: Client) -> None:
    print("| Gap | Kernel | `fit_error` | µs per step |\n" + "|---" * 4 + "|")
    for gap in 0, 0.2, 0.6:
        walls: dict[str, Any] = {face: {"material": "plasterboard"} for face in ("x0", "x1", "y0", "y1", "z0")}
        walls["z1"] = {"porous": {"thickness": 0.02, "flow_resistivity": 30_000, "gap": gap}}
        with client.create_simulation(size=(6, 5, 3), grid="fcc", max_frequency=2000, walls=walls) as room:
            room.set_source("tone", Sine(frequency=500), position=(2, 2, 1))
            seconds, info = step_seconds(room), room.info()
        print(f"| {gap} m | `{info.kernel}` | {info.walls['z1'].fit_error:.2f} | {seconds * 1e6:.1f} |", flush=True)


def fit_layers(client: Client) -> None:
    print("| `max_frequency` | Worst `fit_error` | Longest estimate |\n" + "|---" * 3 + "|")
    for top in 125, 250, 500, 1000, 2000:
        errors, times = [], []
        for (grid, others), thickness, resistivity, gap in itertools.product(ROOMS, *LAYERS):
            walls = others | {"z1": {"porous": {"thickness": thickness, "flow_resistivity": resistivity, "gap": gap}}}
            began = time.perf_counter()
            estimate = client.estimate(size=(3, 3, 3), grid=grid, max_frequency=top, walls=walls)
            errors.append(estimate.walls["z1"].fit_error or 0)
            times.append(time.perf_counter() - began)
        print(f"| {top} | {max(errors):.3f} | {max(times):.1f} s |", flush=True)


def main() -> None:
    parts = {"fits": fit_layers, "ceilings": time_ceilings, "maps": time_maps}
    with local_daemon() as daemon, Client(daemon.url) as client:
        print(client.devices()[0].name)
        for name in sys.argv[1:] or parts:
            parts[name](client)


if __name__ == "__main__":
    main()
