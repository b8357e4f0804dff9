"""What checkpoints cost a running simulation, and how long a stop and a recovery take.

python -m benchmarks.checkpoints [--seconds 100] [SIDE ...]      # cubes, such as 128 512

The loss is the share of steps that are missing, against the median of the same run's windows of two seconds. The data
directory is made in TMPDIR, and needs 20 bytes a cell.
"""

import argparse
import re
import statistics
import time
from itertools import pairwise

import httpx

from ringd.cli.bench.boxes import lossy_room
from ringd.daemon.launcher import LocalDaemon, local_daemon
from ringd_client import Client, Simulation

FOR_EVER = 10**14
WINDOW = 2.0  # seconds


def counter(daemon: LocalDaemon, name: str) -> float:
    found = re.search(rf"(?m)^ringd_{re.escape(name)} (\S+)", httpx.get(f"{daemon.url}/metrics", trust_env=False).text)
    return float(found[1]) if found else 0.0


def watch(room: Simulation, seconds: float) -> tuple[float, float]:
    """The share of the time that was lost, and the longest round trip of a command."""
    marks, slowest, began = list[tuple[float, int]](), 0.0, time.perf_counter()
    while (asked := time.perf_counter()) < began + seconds:
        step = room.ping().step
        slowest = max(slowest, time.perf_counter() - asked)
        if not marks or asked - marks[-1][0] >= WINDOW:
            marks.append((time.perf_counter(), step))
        time.sleep(0.02)
    usual = statistics.median((b[1] - a[1]) / (b[0] - a[0]) for a, b in pairwise(marks))
    return 1 - (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0]) / usual, slowest


def measure(side: int, seconds: float) -> str:
    with local_daemon() as daemon, Client(daemon.url) as client:
        room = lossy_room(client, (side, side, side))
        room.submit(FOR_EVER)
        loss, slowest = watch(room, seconds)
        count = counter(daemon, 'checkpoints_total{outcome="written"}')
        parked, beside = (counter(daemon, f'checkpoint_seconds_total{{part="{p}"}}') for p in ("parked", "beside"))

        killed = time.perf_counter()
        daemon.kill_server()
        daemon.wait_until_ready()
        recovery = time.perf_counter() - killed
        time.sleep(1)
        stopped = time.perf_counter()
        daemon.process.terminate()
        status = daemon.process.wait()
        each = max(count, 1)
        return (
            f"| {side}³ | {count:.0f} | {1e3 * parked / each:.3g} | {beside / each:.3g} | {parked / seconds:.2%} "
            f"| {loss:.2%} | {1e3 * slowest:.0f} | {recovery:.1f} | {time.perf_counter() - stopped:.1f} ({status}) |"
        )


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("sides", type=int, nargs="*", default=[128, 512, 960])
    parser.add_argument("--seconds", type=float, default=100)
    arguments = parser.parse_args()
    print(
        "| Grid | Checkpoints | Parked, ms each | Written beside, s each | Parked | Loss | Slowest ping, ms "
        "| Kill to ready, s | SIGTERM, s (status) |\n" + "|---" * 9 + "|"
    )
    for side in arguments.sides:
        print(measure(side, arguments.seconds), flush=True)


if __name__ == "__main__":
    main()
