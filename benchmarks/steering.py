"""How the cost of `feed` depends on what is queued, and that of `move_receiver` on the number of receivers.

python -m benchmarks.steering

Each time is a round trip over HTTP to an idle simulation.
"""

import statistics
import time
from collections.abc import Callable

import numpy as np

from ringd.daemon.launcher import local_daemon
from ringd_client import Client
from ringd_client.models import Samples

REPEATS = 100
SIZE = 6.4  # metres
ROOM = {"size": (SIZE,) * 3, "cell_size": 0.1}
STEPS_PER_VALUE = 100  # so that a long queue needs only a short request


def timed(command: Callable[[], object]) -> str:
    """Return the median, mean and longest time in milliseconds, as cells of a table."""
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        command()
        times.append(1e3 * (time.perf_counter() - began))
    return " | ".join(f"{summary(times):.1f}" for summary in (statistics.median, statistics.mean, max))


def feed(client: Client, steps: int) -> str:
    with client.create_simulation(**ROOM) as room:
        signal = Samples(values=[0.5] * (steps // STEPS_PER_VALUE), sample_rate=1 / (STEPS_PER_VALUE * room.dt))
        room.set_source("voice", signal, position=(1, 1, 1))
        return timed(lambda: room.feed("voice", [0.5] * 10))


def move_receiver(client: Client, count: int) -> str:
    positions = iter(np.random.default_rng(0).uniform(0.1, SIZE - 0.1, (count + REPEATS, 3)))
    receivers = [{"name": str(number), "position": next(positions)} for number in range(count)]
    with client.create_simulation(**ROOM, receivers=receivers) as room:
        return timed(lambda: room.move_receiver(str(count // 2), position=next(positions)))


def main() -> None:
    print("| Command | Load | Median, ms | Mean, ms | Longest, ms |\n" + "|---" * 5 + "|")
    with local_daemon() as daemon, Client(daemon.url) as client:
        for steps in 1_000, 1_000_000, 15_000_000:
            print(f"| `feed` | {steps:,} steps queued | {feed(client, steps)} |", flush=True)
        for count in 4, 400, 4_000:
            print(f"| `move_receiver` | {count:,} receivers | {move_receiver(client, count)} |", flush=True)


if __name__ == "__main__":
    main()
