"""The supervisor's handle on a server: its process, and the reports that it sends."""

import asyncio
import contextlib
import multiprocessing
import os
import signal
import site
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from .ipc import HEARTBEAT_SECONDS, Report, StartConfig

MODULE = "ringd.daemon.server_main"
_PACKAGES = ("ringd", "ringd_kernels", "ringd_client")
_ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # our matrices are small, and on a busy host its threads only spin


class ServerProcess:
    """A running server. Create it on the main thread, since Linux kills the server when its creating thread ends."""

    def __init__(self, config: StartConfig) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        self._connection.send(config)  # rather than in arguments, where any user could read the token
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", MODULE, str(theirs.fileno())],
                env=_ONE_BLAS_THREAD | environment("RINGD_TOKEN"),
                pass_fds=(theirs.fileno(), config.listener),
            )
        self.pid = self._process.pid
        self._reports: asyncio.Queue[Report | None] = asyncio.Queue()
        asyncio.get_running_loop().add_reader(self._connection.fileno(), self._read)

    async def listen(self) -> Report | None:
        """Return the next report, or `None` after one heartbeat interval.

        Raises `EOFError` if the process is exiting.
        """
        try:
            async with asyncio.timeout(HEARTBEAT_SECONDS):
                report = await self._reports.get()
        except TimeoutError:
            if self._process.poll() is None:
                return None
            report = None
        if report is None:
            raise EOFError
        return report

    def hand_over(self) -> None:
        """Tell the server that it may now accept connections."""
        with contextlib.suppress(OSError):
            self._connection.send(None)

    def signal(self, number: signal.Signals) -> None:
        self._process.send_signal(number)

    async def wait(self, seconds: float) -> int | None:
        """Return the exit status, or `None` if the process is still running after that many seconds."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._process.poll() is None:  # noqa: ASYNC110 (there is no portable event for it)
                    await asyncio.sleep(0.01)
        return self._process.poll()

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._connection.fileno())
        self._connection.close()

    def _read(self) -> None:
        try:
            self._reports.put_nowait(self._connection.recv())
        except (EOFError, OSError):
            asyncio.get_running_loop().remove_reader(self._connection.fileno())
            self._reports.put_nowait(None)


def environment(*without: str) -> dict[str, str]:
    """Return the environment, without the given variables, for a child Python that must import the same packages."""
    roots = [str(Path(spec.origin).parents[1]) for spec in map(find_spec, _PACKAGES) if spec and spec.origin]
    installed = *site.getsitepackages(), site.getusersitepackages()
    paths = [*(root for root in roots if root not in installed), os.environ.get("PYTHONPATH")]
    return {name: value for name, value in os.environ.items() if name not in without} | {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "PYTHONSAFEPATH": "1",  # or a file in the working directory could shadow a module
    }
