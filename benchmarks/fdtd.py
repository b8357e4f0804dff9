"""FDTD speed and memory through the daemon, beside the plain kernel on the same card.

python -m benchmarks.fdtd [SHAPE ...]      # such as 128 or 97x203x51
"""

import math
import statistics
import sys
import time

import numpy as np

from ringd.local import local_daemon
from ringd_client import Client, Simulation

from .baseline import ADMITTANCE, plain_step_seconds

SHAPES = "32", "64", "100", "97x203x51", "128", "256", "512", "960"
RUN_SECONDS = 0.4


def lossy_room(client: Client, shape: tuple[int, int, int]) -> Simulation:
    """A box full of noise, since a card steps zeros faster, with four receivers."""
    places = [0.05 * np.array(shape) * share for share in (0.21, 0.43, 0.62, 0.87)]
    room = client.create_simulation(
        shape=shape,
        walls={"admittance": ADMITTANCE},
        receivers=[{"name": f"{number}", "position": place} for number, place in enumerate(places)],
        progress_interval=1000,
    )
    plane = np.random.default_rng(0).integers(-99, 100, shape[1:], np.int8)
    room.set_field(np.stack([np.roll(plane, 7 * index) for index in range(shape[0])]))
    return room


def step_seconds(room: Simulation, guess: float) -> float:
    """From posting a run to its answer, at the client, over whole intervals of progress."""
    steps = 1000 * math.ceil(RUN_SECONDS / guess / 1000)
    room.run(30)
    times = []
    for _ in range(3 if guess < 1e-3 else 1):
        start = time.perf_counter()
        room.run(steps)
        times.append(time.perf_counter() - start)
    return statistics.median(times) / steps


def main() -> None:
    with local_daemon("--backend", "cuda", "--devices", "0") as daemon, Client(daemon.url) as client:
        print(client.devices()[0].name)
        print("| Grid | Kernel | µs a step | Plain, µs | Ratio | Gcell/s | Bytes a cell |\n" + "|---" * 7 + "|")
        for name in sys.argv[1:] or SHAPES:
            x, y, z = ([int(side) for side in name.split("x")] * 3)[:3]
            plain = plain_step_seconds((x, y, z))
            client.create_simulation(shape=(1, 1, 1)).delete()  # which has the daemon look at its memory
            free = client.devices()[0].memory_free
            with lossy_room(client, (x, y, z)) as room:
                taken = free - client.devices()[0].memory_free
                seconds, cells = step_seconds(room, plain), x * y * z
                memory = f"{taken / cells:.2f}" if cells > 1e8 else ""
                print(
                    f"| {x}×{y}×{z} | {room.info().kernel} | {seconds * 1e6:.2f} | {plain * 1e6:.2f} "
                    f"| {plain / seconds:.2f} | {cells / seconds / 1e9:.0f} | {memory} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
