"""What the supervisor and its server tell each other, and the server's end of the line between them.

1. The supervisor sends `StartConfig`.
2. The server reports `Heartbeat` each second from when its event loop runs.
3. Once it has restored the simulations it reports `Ready`. The supervisor stops accepting connections and says
   so, and only then does the server start to: no client sees a 503 after a 200.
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

BEAT = 1.0  # seconds
CAUSES = "device_failed", "unresponsive", "crashed"  # of a restart


@dataclass(frozen=True)
class StartConfig:
    settings: Settings
    listener: int  # a descriptor
    restarts: dict[str, int] = field(default_factory=dict)  # so far, by cause
    after_fault: bool = False  # the last server was ended by a signal of its own making, such as SIGSEGV


class Heartbeat:
    """The event loop runs."""


class Ready:
    """The server waits for the socket."""


@dataclass(frozen=True)
class StartupFailed:
    """A `StartupError`."""

    detail: str


@dataclass(frozen=True)
class Exiting:
    cause: str
    detail: str
    fault: bool = False  # as in `StartConfig`


Report = Heartbeat | Ready | StartupFailed | Exiting


class Lifeline:
    """Without a connection there is no supervisor, and nobody to tell. Any thread may `report` or `die`."""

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
        """Wait until the supervisor has let go of the socket."""
        if not self._connection:
            return
        loop, answered = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._connection.fileno(), answered.set)
        try:
            self.report(Ready())
            await answered.wait()
        finally:
            loop.remove_reader(self._connection.fileno())

    def die(self, cause: str, detail: str) -> NoReturn:
        """Exit with no cleanup, which would wait for the device. The journal has all that was acknowledged."""
        logs.flush()
        self.report(Exiting(cause, detail))
        os._exit(os.EX_SOFTWARE)
