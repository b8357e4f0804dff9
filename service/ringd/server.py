"""Runs the daemon: opens the devices, serves the API on uvicorn, and takes it all down in order."""

import asyncio
import contextlib
import gc
import ipaddress
import logging
import resource
import socket
import tempfile
from pathlib import Path

import uvicorn

from . import __version__, limits
from .api.app import create_app
from .api.streams import KEEP_AWAKE
from .devices import Devices
from .errors import StartupError
from .registry import Registry
from .settings import Settings

log = logging.getLogger("ringd")

_IDLE_CONNECTION = 75  # seconds; longer than a proxy's usual 60, so that the proxy closes first
_FAREWELL = 0.05  # seconds for the last events to be written, before uvicorn closes the WebSockets
_GRACE = 5  # seconds for requests to finish at shutdown
_OPEN_FILES = 10_240


def serve(settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM. Raises `StartupError`."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    _allow_open_files()
    _prepare(settings.data_directory)
    with _bind(settings.host, settings.port) as listener, contextlib.closing(Devices(settings)) as devices:
        _calm_the_collector()
        registry = Registry(devices, settings.data_directory)
        with contextlib.closing(registry.buffers):
            _Server(registry, settings).run(sockets=[listener])


class _Server(uvicorn.Server):
    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._registry = registry
        super().__init__(
            uvicorn.Config(
                create_app(registry, settings),
                ws="websockets-sansio",
                ws_max_size=limits.JSON_BYTES,
                ws_per_message_deflate=False,
                ws_ping_interval=KEEP_AWAKE,
                ws_ping_timeout=None,  # a slow reader is judged by its backlog, not by its pongs
                timeout_keep_alive=_IDLE_CONNECTION,
                timeout_graceful_shutdown=_GRACE,
                lifespan="off",
                log_config=None,
                log_level="warning",
                access_log=False,
            )
        )

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            host, port = listener.getsockname()[:2]
            log.info("ringd %s listening on http://%s:%d", __version__, f"[{host}]" if ":" in host else host, port)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._registry.stop()  # uvicorn would wait for an open event stream
        await asyncio.sleep(_FAREWELL)
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: object) -> None:
        """Unlike uvicorn's own, this does not raise the signal again, so the devices close and the status is 0."""
        self.force_exit, self.should_exit = self.should_exit, True


def _bind(host: str, port: int) -> socket.socket:
    """Claim the port before the slow part of starting. Connections are refused until uvicorn listens."""
    try:
        family, kind, protocol, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not ipaddress.ip_address(address[0]).is_loopback:
            raise StartupError(
                f"--host {host} is not a loopback address, and ringd does not authenticate its clients; "
                "serve on 127.0.0.1, behind a proxy or a tunnel that does"
            )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        raise StartupError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    return listener


def _prepare(directory: Path) -> None:
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise StartupError(f"cannot write to {directory}: {error.strerror}; choose another --data-dir") from None


def _calm_the_collector() -> None:
    """A full collection would walk all of Numba and SciPy, holding up every request while it does."""
    gc.freeze()
    gc.set_threshold(50_000)


def _allow_open_files() -> None:
    """Each simulation holds a few descriptors and each client one, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES), hard))
