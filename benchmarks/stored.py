"""What stored responses cost a daemon: `python -m benchmarks.stored [COUNT]`.

It computes that many small responses through the API. Then it starts a daemon on that store and on an empty one in
turn, and compares the time until each is ready and the memory of its server.
"""

import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from ringd.daemon.launcher import local_daemon
from ringd_client import Client

ROOM = {
    "size": (4, 3, 2.5),
    "max_frequency": 100,
    "walls": {"material": "carpet"},
    "source": (1, 1, 1),
    "receivers": [{"name": "ear", "position": (3, 2, 1.2)}],
    "duration": 0.1,
}
STARTS = 5


def fill(directory: str, count: int) -> None:
    with local_daemon("--data-dir", directory) as daemon, Client(daemon.url) as client, ThreadPoolExecutor(8) as pool:
        server, began = psutil.Process(daemon.server_pid), time.perf_counter()
        for _ in pool.map(lambda _: client.create_response(**ROOM).response(1000), range(count)):
            pass
        rate, memory = count / (time.perf_counter() - began), server.memory_info().rss / 1e6
        print(f"{count} responses at {rate:.0f} a second; the server has {memory:.0f} MB and {server.num_fds()} files")
        began = time.perf_counter()
        assert len(client.responses()) == count
        print(f"listing them takes {time.perf_counter() - began:.2f} s")


def start(directory: str) -> tuple[float, float]:
    """Return the seconds until a daemon is ready, and its server's resident megabytes."""
    began = time.perf_counter()
    with local_daemon("--data-dir", directory) as daemon:
        return time.perf_counter() - began, psutil.Process(daemon.server_pid).memory_info().rss / 1e6


def main(count: int = 10_000) -> None:
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryDirectory() as full:
        fill(full, count)
        starts = [(*start(empty), *start(full)) for _ in range(STARTS)]
    seconds, memory, full_seconds, full_memory = map(statistics.median, zip(*starts, strict=True))
    print(f"empty store: ready in {seconds:.2f} s with {memory:.0f} MB")
    print(f"full store: ready in {full_seconds:.2f} s with {full_memory:.0f} MB")
    print(f"{full_seconds / seconds:.2f} times as long, and {full_memory - memory:.0f} MB more")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
