"""A daemon as a child process, on a free loopback port: for the demo, the tests and the benchmarks."""

import os
import re
import site
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from .errors import StartupError

START_SECONDS = 300  # a first start compiles kernels
STOP_SECONDS = 15
_PACKAGES = ("ringd", "ringd_kernels", "ringd_client")
_READY = re.compile(r"listening on (http://\S+:\d+)")


@dataclass(frozen=True)
class LocalDaemon:
    url: str
    process: subprocess.Popen[str]


@contextmanager
def local_daemon(*flags: str, log: IO[str] | None = None) -> Iterator[LocalDaemon]:
    """Run `ringd serve` with `flags`, from when it is ready until the block ends. `log` gets its output.

    Without `--data-dir` its files are temporary. Raises `StartupError`, in the daemon's own words, if it does
    not come up.
    """
    with tempfile.TemporaryDirectory(prefix="ringd-") as data_dir:
        process = subprocess.Popen(
            [sys.executable, "-m", "ringd", "serve", "--port", "0", *flags],
            env=_environment(data_dir),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        output = _Output(process, log)
        try:
            yield LocalDaemon(output.wait_for_url(), process)
        finally:
            _stop(process)
            output.join(STOP_SECONDS)


class _Output(threading.Thread):
    """Reads all that the daemon writes, so that a full pipe never stalls it."""

    def __init__(self, process: subprocess.Popen[str], log: IO[str] | None) -> None:
        super().__init__(name="ringd-output", daemon=True)
        self._process = process
        self._log = log
        self._url: str | None = None
        self._last_lines: deque[str] = deque(maxlen=10)
        self._ready_or_ended = threading.Event()
        self.start()

    def run(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._last_lines.append(line)
                if self._log:
                    print(line, end="", file=self._log, flush=True)
                if ready := _READY.search(line):
                    self._url = ready[1]
                    self._ready_or_ended.set()
        self._ready_or_ended.set()

    def wait_for_url(self) -> str:
        if not self._ready_or_ended.wait(START_SECONDS):
            raise StartupError(f"the daemon was not ready after {START_SECONDS} seconds")
        if self._url is None:
            cause = "".join(self._last_lines).strip().removeprefix("error: ")
            raise StartupError(f"the daemon did not start: {cause or f'exit status {self._process.wait()}'}")
        return self._url


def _environment(data_dir: str) -> dict[str, str]:
    """Ours, but the child runs the same code as we do, on loopback, and off any other daemon's data."""
    roots = [str(Path(spec.origin).parents[1]) for spec in map(find_spec, _PACKAGES) if spec and spec.origin]
    paths = [*(root for root in roots if root not in site.getsitepackages()), os.environ.get("PYTHONPATH")]
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "PYTHONSAFEPATH": "1",  # or a file in the working directory could stand in for a module
        "RINGD_HOST": "127.0.0.1",
        "RINGD_DATA_DIR": data_dir,
    }


def _stop(process: subprocess.Popen[str]) -> None:
    try:
        process.terminate()
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        pass
    finally:  # also on a second Ctrl-C
        process.kill()
        process.wait()
