"""The messages between the supervisor and its server, and the server's end of their pipe.

1. The supervisor sends `StartConfig`.
2. The server reports `Heartbeat` every second, once its event loop runs.
3. Once it has restored the simulations it reports `Ready`. The supervisor stops accepting connections and replies.
   Only then does the server accept any, so no client sees a 503 after a 200.
4. A server that cannot start or go on reports `StartupFailed` or `Exiting`.
"""

import asyncio
import os
import threading
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import NoReturn

from ringd.settings import Settings
from ringd.telemetry import logs

HEARTBEAT_SECONDS = 1.0  # seconds
CAUSES = "device_failed", "unresponsive", "crashed"  # of a restart


@dataclass(frozen=True)
class StartConfig:
    settings: Settings
    listener: int  # the listening socket's file descriptor
    restarts: dict[str, int] = field(default_factory=dict)  # so far, by cause
    after_fault: bool = False  # the previous server died of a fault, such as SIGSEGV, whose kernel is not known


class Heartbeat:
    """Reports that the server's event loop is running."""


class Ready:
    """Reports that the server is ready to take over the socket."""


@dataclass(frozen=True)
class StartupFailed:
    """Reports a `StartupError`."""

    detail: str


@dataclass(frozen=True)
class Exiting:
    """Reports why a server has to end. `cause` is one of `CAUSES`."""

    cause: str
    detail: str
    fault: bool = False  # as in `StartConfig`


Report = Heartbeat | Ready | StartupFailed | Exiting


class SupervisorPipe:
    """The server's end of the pipe to its supervisor.

    Any thread may call `report` or `die`. A server without a supervisor has no connection, and reports nothing.
    """

    def __init__(self, connection: "Connection[Report, None] | None" = None, *, after_fault: bool = False) -> None:
        self.after_fault = after_fault
        self._connection = connection
        self._lock = threading.Lock()

    def report(self, report: Report) -> None:
        try:
            with self._lock:
                if self._connection:
                    self._connection.send(report)
        except OSError:
            os._exit(os.EX_UNAVAILABLE)  # the supervisor is gone

    async def take_over(self) -> None:
        """Report `Ready`, and wait until the supervisor has stopped accepting connections."""
        if not self._connection:
            return
        loop, replied = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._connection.fileno(), replied.set)
        try:
            self.report(Ready())
            await replied.wait()
        finally:
            loop.remove_reader(self._connection.fileno())

    def die(self, cause: str, detail: str, *, fault: bool = False) -> NoReturn:
        """Exit at once, because a cleanup would wait for the device. The journal holds all that was acknowledged."""
        logs.flush()
        self.report(Exiting(cause, detail, fault))
        os._exit(os.EX_SOFTWARE)
