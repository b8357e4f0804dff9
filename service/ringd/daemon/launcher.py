"""Runs a daemon as a child process on a free loopback port, for the demo, the tests and the benchmarks."""

import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import psutil

from ringd.errors import StartupError

from .server_process import environment

START_SECONDS = 300  # a first start compiles kernels
STOP_SECONDS = 15
_READY = re.compile(r"\(server (\d+)\) listening on (https?://\S+:\d+)")
# These are meant for the machine's real daemon.
_NOT_INHERITED = "RINGD_TOKEN", "RINGD_TOKEN_FILE", "RINGD_TLS_CERT", "RINGD_TLS_KEY", "RINGD_ROOT_PATH"


class LocalDaemon:
    """A running daemon. `process` is its supervisor."""

    def __init__(self, process: subprocess.Popen[str], output: "_Output") -> None:
        self.process, self._output = process, output
        self.url = output.wait_for_server()
        self.port = int(self.url.rpartition(":")[2])

    @property
    def server_pid(self) -> int:
        """The process id of the last server that became ready."""
        return self._output.server_pid

    def kill_server(self) -> None:
        """Send SIGKILL to the server, ready or not, and wait until it is gone."""
        while not (servers := psutil.Process(self.process.pid).children()):
            time.sleep(0.01)
        with suppress(psutil.NoSuchProcess):
            servers[0].kill()
            servers[0].wait(STOP_SECONDS)

    def wait_until_ready(self) -> None:
        """Wait for a server that is ready and still running. Raises `StartupError`."""
        self._output.wait_for_server()


@contextmanager
def local_daemon(*flags: str, log: IO[str] | None = None, module: str = "ringd") -> Iterator[LocalDaemon]:
    """Run `ringd serve` with `flags`, from when it is ready until the block ends. `log` gets its output.

    Without `--data-dir` its files are temporary. Raises `StartupError` with the daemon's own message if it does
    not start. `module` is a program that takes `ringd`'s arguments.
    """
    with tempfile.TemporaryDirectory(prefix="ringd-") as data_dir:
        process = subprocess.Popen(
            [sys.executable, "-m", module, "serve", "--port", "0", *flags],
            env=environment(*_NOT_INHERITED) | {"RINGD_HOST": "127.0.0.1", "RINGD_DATA_DIR": data_dir},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        output = _Output(process, log)
        try:
            yield LocalDaemon(process, output)
        finally:
            _stop(process)
            output.join(STOP_SECONDS)


class _Output(threading.Thread):
    """Reads all that the daemon writes, so that a full pipe never stalls it."""

    def __init__(self, process: subprocess.Popen[str], log: IO[str] | None) -> None:
        super().__init__(name="ringd-output", daemon=True)
        self._process = process
        self._log = log
        self._url, self.server_pid = "", 0
        self._last_lines: deque[str] = deque(maxlen=100)
        self._ended = False
        self._changed = threading.Condition()
        self.start()

    def run(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._last_lines.append(line)
                if self._log:
                    print(line, end="", file=self._log, flush=True)
                if ready := _READY.search(line):
                    with self._changed:
                        self._url, self.server_pid = ready[2], int(ready[1])
                        self._changed.notify_all()
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def wait_for_server(self) -> str:
        with self._changed:
            if not self._changed.wait_for(lambda: self._ended or _is_running(self.server_pid), START_SECONDS):
                raise StartupError(f"the daemon was not ready after {START_SECONDS} seconds")
        if self._ended:
            output = "".join(self._last_lines).strip()
            cause = output if "Traceback" in output else re.split("(?m)^error: ", output)[-1]
            raise StartupError(f"the daemon did not start: {cause or f'exit status {self._process.wait()}'}")
        return self._url


def _is_running(pid: int) -> bool:
    try:
        return bool(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _stop(process: subprocess.Popen[str]) -> None:
    try:
        process.terminate()
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        pass
    finally:  # also on a second Ctrl-C
        process.kill()
        process.wait()
