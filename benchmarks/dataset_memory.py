"""Measures the peak memory of `ringd dataset` and of its daemon, for a count of rooms and for ten times as many."""

import argparse
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ringd.daemon.launcher import local_daemon

SPEC = Path(__file__).parents[1] / "examples/rooms.toml"


def measure(spec: Path, count: int) -> str:
    with local_daemon() as daemon, tempfile.TemporaryDirectory() as directory:
        servers, began = psutil.Process().children(recursive=True), time.perf_counter()
        options = "--count", str(count), "--out", directory, "--url", daemon.url
        command, peaks = psutil.Popen([sys.executable, "-m", "ringd", "dataset", str(spec), *options]), [0, 0]
        while command.poll() is None:
            with suppress(psutil.NoSuchProcess):
                now = sum(server.memory_info().rss for server in servers), command.memory_info().rss
                peaks = list(map(max, peaks, now))
            time.sleep(0.02)
        if command.returncode:
            sys.exit(command.returncode)
        rate = count / (time.perf_counter() - began)
    return f"{count:,} rooms at {rate:.0f} a second: daemon {peaks[0] >> 20} MiB, command {peaks[1] >> 20} MiB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spec", type=Path, default=SPEC)
    parser.add_argument("--count", type=int, default=10_000, help="the larger run writes 1.3 MB for each of these")
    arguments = parser.parse_args()
    for count in arguments.count, 10 * arguments.count:
        print(measure(arguments.spec, count), flush=True)
