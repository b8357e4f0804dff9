"""The server: opens the devices, restores the simulations, serves the API, and shuts all of them down in order."""

import asyncio
import contextlib
import gc
import logging
import os
import socket
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import uvicorn

from ringd import __version__
from ringd.api.app import create_app
from ringd.api.http_protocol import Connection
from ringd.api.state import ServerState
from ringd.devices import Devices
from ringd.errors import StartupError
from ringd.limits import Limits
from ringd.middleware import wrap
from ringd.middleware.connections import Connections
from ringd.middleware.listener import configure, listen, url_of
from ringd.rooms.warm_up import warm_up
from ringd.settings import Settings, with_directory
from ringd.store.disk import sync
from ringd.telemetry import logs, metrics
from ringd_kernels.runtime.device import Device

from .ipc import CAUSES, SupervisorPipe
from .open_files import fit_connections, fit_limits
from .watchdog import run_watchdog

log = logging.getLogger("ringd.lifecycle")

_IDLE_CONNECTION = 75  # seconds; longer than a proxy's usual 60, so that the proxy closes first
_PING_SECONDS = 15  # between WebSocket pings, which keep a proxy from closing an idle connection
_LAST_EVENTS = 0.05  # seconds for the last events to be written, before uvicorn closes the WebSockets
_GRACE = 3  # seconds for requests to finish at shutdown, which leaves five for checkpoints


def serve(settings: Settings) -> None:
    """Serve in this process, with no supervisor, until SIGINT or SIGTERM. Raises `StartupError`."""
    with with_directory(settings) as settled:
        run(settled, listen(settled), SupervisorPipe(), {})


def run(settings: Settings, listener: socket.socket, supervisor: SupervisorPipe, restarts: Mapping[str, int]) -> None:
    logs.install(settings)
    _prepare(settings.data_directory)
    with listener, contextlib.closing(Devices(settings)) as devices:
        warm_up()
        _tune_garbage_collector()
        _share_the_interpreter()
        settings = replace(settings, limits=_within_open_files(settings.limits))
        state = ServerState(devices, settings.data_directory, settings.limits)
        for device in devices:
            device.on_failure = partial(_die, state, device, supervisor)
        metrics.Readings(
            devices,
            restarts={cause: restarts.get(cause, 0) for cause in CAUSES},
            states=state.catalog.count_states,
            batch_bytes=lambda: state.batches.reserved,
            disk_bytes=lambda: state.store.disk.used,
        ).publish()
        with contextlib.closing(state.buffers):
            _Server(state, settings, supervisor, listener).run()


def _die(state: ServerState, device: Device, supervisor: SupervisorPipe, cause: str) -> None:
    """Exit because a device has failed. If some kernel faulted but it is not known whose, the next server finds out."""
    blamed = False
    try:
        blamed = state.simulations.blame(device)
    finally:
        supervisor.die("device_failed", cause, fault=device.faulted and not blamed)


class _Server(uvicorn.Server):
    def __init__(
        self, state: ServerState, settings: Settings, supervisor: SupervisorPipe, listener: socket.socket
    ) -> None:
        self._state, self._supervisor = state, supervisor
        self._listener, self._url = listener, url_of(listener, settings)
        self._connections = Connections(settings.limits.connections)
        super().__init__(
            configure(
                wrap(self._connections.track(create_app(state, settings)), settings, metrics.Requests()),
                settings,
                http=partial(Connection, limits=settings.limits),
                ws_max_size=settings.limits.json_bytes,
                ws_per_message_deflate=False,
                ws_ping_interval=_PING_SECONDS,
                ws_ping_timeout=None,  # a slow reader is cut off by its backlog, not by a late pong
                timeout_keep_alive=_IDLE_CONNECTION,
                timeout_graceful_shutdown=_GRACE,
            )
        )

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        watch = asyncio.create_task(run_watchdog(self._state.devices, self._supervisor))
        with self.capture_signals():
            if await self._prepare():
                await super().serve(sockets)
            await self._state.close()
        watch.cancel()

    async def _prepare(self) -> bool:
        """Restore the simulations and take the socket over, unless a signal comes first."""

        async def prepare() -> None:
            await self._state.recover(after_fault=self._supervisor.after_fault)
            await self._supervisor.take_over()

        preparing = asyncio.create_task(prepare())
        while not preparing.done():
            if self.should_exit and not preparing.cancelling():
                preparing.cancel()
            await asyncio.wait([preparing], timeout=0.1)
        with contextlib.suppress(asyncio.CancelledError):
            preparing.result()
        return not self.should_exit

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])  # uvicorn would accept connections without a limit
        self._connections.limit = fit_connections(self._state.limits)
        self._connections.start(self._listener, self)
        log.info("ringd %s (server %d) listening on %s", __version__, os.getpid(), self._url)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._state.stop()  # uvicorn would wait for an open event stream
        await asyncio.sleep(_LAST_EVENTS)
        self._connections.stop()
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: object) -> None:
        """Begin the shutdown. Unlike uvicorn's handler, it does not raise the signal again, and ignores a second one.

        A terminal or an init system signals both processes, and the supervisor forwards its signal too.
        """
        self.should_exit = True


def _prepare(directory: Path) -> None:
    try:
        missing = [path for path in (directory, *directory.parents) if not path.exists()]
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        sync(*(path.parent for path in missing))
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise StartupError(f"cannot write to {directory}: {error.strerror}; choose another --data-dir") from None


def _tune_garbage_collector() -> None:
    """Make garbage collections rare and short. A full one would walk all of Numba and SciPy, stalling every request."""
    gc.freeze()
    gc.set_threshold(50_000)


def _share_the_interpreter() -> None:
    """Have threads take turns every millisecond. The loop waits for a turn after each of its system calls."""
    sys.setswitchinterval(0.001)


def _within_open_files(limits: Limits) -> Limits:
    fitted = fit_limits(limits)
    if fitted != limits:
        counts = fitted.connections, fitted.simulations, fitted.buffers
        log.warning(
            "the limit on open files (ulimit -n) allows only %d connections, %d simulations and %d buffers", *counts
        )
    return fitted
