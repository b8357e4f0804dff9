"""The supervisor: holds the socket, runs the server as a child, and replaces it when it dies or stops responding.

A process cannot use CUDA again after a fault, and a hung kernel stops only when its process ends. So the server never
tries to recover. It exits, and the next server restores the simulations from the journal. The supervisor never touches
a GPU, and imports nothing heavy.
"""

import asyncio
import contextlib
import logging
import math
import os
import signal
import socket
import time
from dataclasses import replace

import uvloop

from ringd import __version__
from ringd.errors import StartupError, Unavailable
from ringd.middleware.listener import listen, url_of
from ringd.settings import Settings, with_directory
from ringd.telemetry import logs
from ringd_kernels.buffers.shm_cleanup import remove_orphans

from .fallback_server import FallbackServer
from .ipc import CAUSES, Exiting, Heartbeat, Ready, StartConfig, StartupFailed
from .server_process import ServerProcess

log = logging.getLogger("ringd.lifecycle")

# These count missed heartbeats, not seconds, so that a daemon that was suspended as a whole is not restarted.
FIRST_HEARTBEAT = 900  # a first start compiles kernels
STALLED_AFTER, HUNG_AFTER = 10, 30
STOP_SECONDS = 8.5  # after which the server is killed, to end the daemon within ten
_STEADY_SECONDS = 30  # of serving, after which earlier crashes are forgotten
_MAX_FAILED_STARTS = 3  # in a row; after more, a start-up error is final and the daemon is not live
_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_PAUSE_AFTER_SERVING = 0.1, 30.0, 2.0
_FAULTS = signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT
_UNCAUGHT_EXCEPTION = 1  # Python's exit status


def supervise(settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM. Raises `StartupError`."""
    logs.install(settings)
    try:
        with listen(settings) as listener, with_directory(settings) as settled:
            uvloop.run(_Supervisor(settled, listener).run())
    finally:
        logs.flush()


class _Supervisor:
    def __init__(self, settings: Settings, listener: socket.socket) -> None:
        self._url = url_of(listener, settings)
        self._config = StartConfig(settings, listener.fileno(), dict.fromkeys(CAUSES, 0))
        self._fallback = FallbackServer(listener, settings)
        self._child: ServerProcess | None = None
        self._serving_since: float | None = None  # of the present child
        self._has_served = False
        self._failed_starts = 0  # in a row
        self._pause = 0.0

    async def run(self) -> None:
        restart_loop = asyncio.create_task(self._restart_loop())
        self._on_stop_signal(restart_loop)
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await restart_loop
        finally:
            await self._stop()

    def _on_stop_signal(self, restart_loop: asyncio.Task[None]) -> None:
        def stop(number: int) -> None:
            if not restart_loop.cancel() and number == signal.SIGINT and self._child:  # a second Ctrl-C does not wait
                self._child.signal(signal.SIGKILL)

        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop, number)

    async def _restart_loop(self) -> None:
        log.info("ringd %s starting on %s", __version__, self._url, extra={"fields": {"pid": os.getpid()}})
        self._fallback.open(Unavailable("the daemon is starting", "starting"))
        while True:
            self._child, self._serving_since = ServerProcess(self._config), None
            end = await self._watch(self._child)
            self._count(end)
            error = Unavailable(f"the server is restarting: {end.detail}", "restarting")
            log.error("%s; restarting the server", end.detail, extra={"fields": {"pause": self._pause}})
            self._fallback.open(error, max(math.ceil(self._pause), 1))
            await self._kill(self._child)
            await asyncio.sleep(self._pause)
            self._fallback.open(error)

    async def _watch(self, child: ServerProcess) -> Exiting | StartupFailed:
        """Follow a server's reports until it fails, and return the reason."""
        missed, allowed = 0, FIRST_HEARTBEAT
        while missed < allowed:
            try:
                report = await child.listen()
            except EOFError:
                return self._explain(await child.wait(1))
            missed = 0 if report else missed + 1
            match report:
                case Exiting() | StartupFailed():
                    return report
                case Ready():
                    self._fallback.close()
                    child.hand_over()
                    self._serving_since, self._has_served, self._fallback.live = time.monotonic(), True, True
                case Heartbeat():
                    allowed = HUNG_AFTER
                    if self._serving_since:
                        self._fallback.close()  # after a stall
                case None if self._serving_since and missed >= STALLED_AFTER:
                    detail = f"the server has not responded for {missed} s, and is restarted after {HUNG_AFTER} s"
                    self._fallback.open(Unavailable(detail, "restarting"))
        child.signal(signal.SIGUSR1)  # for its threads' stacks
        await child.wait(0.2)
        return Exiting("unresponsive", f"the server did not respond for {missed} s")

    def _explain(self, status: int | None) -> Exiting | StartupFailed:
        if status == _UNCAUGHT_EXCEPTION and not self._serving_since:
            return StartupFailed("the server had an error as it started; the log has the details")
        if status and status < 0:
            hint = ", as when the host runs out of memory" if -status == signal.SIGKILL else ""
            detail = f"the server was ended by signal {-status} ({signal.strsignal(-status)}){hint}"
            return Exiting("crashed", detail, fault=-status in _FAULTS)
        return Exiting("crashed", "the server exited" + (f" with status {status}" if status else ""))

    def _count(self, end: Exiting | StartupFailed) -> None:
        """Count a failure and choose the pause before the next server, or give up.

        A GPU may need time after a crash.
        """
        since = self._serving_since
        self._failed_starts = 0 if since else self._failed_starts + 1
        self._fallback.live = self._failed_starts <= _MAX_FAILED_STARTS
        if isinstance(end, StartupFailed) and not (self._has_served and self._fallback.live):
            raise StartupError(end.detail)
        self._config.restarts[end.cause if isinstance(end, Exiting) else "crashed"] += 1
        self._config = replace(self._config, after_fault=isinstance(end, Exiting) and end.fault)
        if since and time.monotonic() - since > _STEADY_SECONDS:
            self._pause = 0.0
        else:
            longest = _LONGEST_PAUSE_AFTER_SERVING if since else _LONGEST_PAUSE
            self._pause = min(max(2 * self._pause, _FIRST_PAUSE), longest)

    async def _kill(self, child: ServerProcess) -> None:
        """Kill a server and wait for it to end. Until then it holds the GPU's memory and the store's lock."""
        child.signal(signal.SIGKILL)
        while await child.wait(HUNG_AFTER) is None:
            self._fallback.live = False
            detail = f"the server, process {child.pid}, is stuck in the driver and cannot be killed"
            log.critical(detail)
            self._fallback.open(Unavailable(detail, "restarting"), HUNG_AFTER)
        child.close()
        self._child = None
        remove_orphans()

    async def _stop(self) -> None:
        if child := self._child:
            child.signal(signal.SIGTERM)
            self._fallback.open(Unavailable("the daemon is stopping", "stopping"))
            if await child.wait(STOP_SECONDS) is None:
                log.warning("the server did not stop in time, so the next start will replay more of its journal")
                child.signal(signal.SIGKILL)
                await child.wait(0.5)
            child.close()
        self._fallback.close()
        remove_orphans()
