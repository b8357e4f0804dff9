"""Measures the peak memory of `ringd dataset` and of its daemon. Each count of rooms gets a new daemon."""

import argparse
import re
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from ringd.daemon.launcher import local_daemon

SPEC = """
duration = 0.5
size = [[4, 8], [3, 6], [2.5, 3.5]]
absorption = [0.1, 0.4]
scattering = [0.1, 0.5]
array = {shape = "circular", count = 4, radius = 0.05}
"""


def peak_mib(pid: int) -> float:
    """Return the most memory that a process has had resident, as Linux records it. It is 0 once that has ended."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def measure(spec: Path | None, count: int) -> None:
    with local_daemon() as daemon, tempfile.TemporaryDirectory() as name:
        directory, began, reported = Path(name), time.perf_counter(), 0.0
        (directory / "spec.toml").write_bytes(spec.read_bytes() if spec else SPEC.encode())
        options = "--count", str(count), "--out", "out", "--url", daemon.url
        command, peak = psutil.Popen([sys.executable, "-m", "ringd", "dataset", "spec.toml", *options], cwd=name), 0.0
        while True:
            with suppress(ProcessLookupError):
                peak = max(peak, peak_mib(command.pid))
            for lines in directory.glob("out/shard-*.jsonl"):  # so that the samples need no large disk
                lines.with_suffix(".npy").unlink(missing_ok=True)
            seconds, status = time.perf_counter() - began, command.poll()
            if status:
                sys.exit(status)
            figures = f"daemon {peak_mib(daemon.server_pid):.0f} MiB, command {peak:.0f} MiB"
            if status == 0:
                print(f"{count:,} rooms at {count / seconds:,.0f} a second: {figures}", flush=True)
                return
            if seconds > reported + 5:
                print(f"after {(reported := seconds):.0f} s: {figures}", file=sys.stderr)
            time.sleep(0.05)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spec", type=Path, help="by default, boxes with band materials and four microphones")
    parser.add_argument("--counts", type=int, nargs="+", default=[10_000, 100_000])
    arguments = parser.parse_args()
    for count in arguments.counts:
        measure(arguments.spec, count)
