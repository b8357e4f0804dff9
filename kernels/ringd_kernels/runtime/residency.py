"""Tracks one kernel from a launch to its exit, by reading its mailbox."""

import time
from typing import Protocol

from .scheduler import Schedulable

SUSPECT_AFTER = 5.0  # seconds that a kernel with work may show no progress, in addition to one burst


class ResidentKernel(Schedulable, Protocol):
    """A kernel that stays on the device until it is asked to park."""

    @property
    def step(self) -> int: ...
    @property
    def events_received(self) -> int: ...
    @property
    def lease_lapsed(self) -> bool: ...
    @property
    def cells(self) -> int: ...
    @property
    def burst_seconds(self) -> float:
        """The longest time that the kernel may take to notice a request."""

    def launch(self) -> None: ...
    def running(self) -> bool: ...
    def renew_lease(self) -> None: ...
    def request_park(self) -> None: ...
    def parked(self) -> None: ...
    def fail(self, cause: str) -> None: ...


class Residency:
    """One launch of a kernel. The constructor launches it."""

    def __init__(self, kernel: ResidentKernel) -> None:
        self.kernel = kernel
        self._first_step = kernel.step
        self._progress = self._first_step, kernel.events_received
        kernel.launch()
        self._launched = self._progressed = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._launched

    @property
    def cell_updates(self) -> int:
        steps = max(self.kernel.step - self._first_step, 0)
        return steps * self.kernel.cells

    @property
    def lease_lapsed(self) -> bool:
        """Whether the kernel exited because its lease expired."""
        return self.kernel.lease_lapsed

    def seems_stuck(self) -> bool:
        """Whether the kernel has had work for too long without stepping or replying. Call it regularly."""
        kernel, now = self.kernel, time.monotonic()
        progress = kernel.step, kernel.events_received
        if progress != self._progress or not (kernel.has_commands or kernel.has_steps):
            self._progress, self._progressed = progress, now
        return now - self._progressed > SUSPECT_AFTER + kernel.burst_seconds
