"""One tenant's time on a device, from a launch to its exit, as seen from the mailbox."""

import time
from typing import Protocol

from .scheduler import Contender

SUSPECT_AFTER = 5.0  # seconds for which a kernel may have work and show no progress, beyond a burst's


class ResidentKernel(Contender, Protocol):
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
        """The longest that it may take to notice a request."""

    def launch(self) -> None: ...
    def running(self) -> bool: ...
    def renew_lease(self) -> None: ...
    def request_park(self) -> None: ...
    def parked(self) -> None: ...
    def fail(self, cause: str) -> None: ...


class Residency:
    """Making one launches the tenant."""

    def __init__(self, tenant: ResidentKernel) -> None:
        self.tenant = tenant
        self._first_step = tenant.step
        self._progress = self._first_step, tenant.events_received
        tenant.launch()
        self._launched = self._progressed = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._launched

    @property
    def cell_updates(self) -> int:
        steps = max(self.tenant.step - self._first_step, 0)
        return steps * self.tenant.cells

    @property
    def lease_lapsed(self) -> bool:
        """Whether that is why the kernel has exited."""
        return self.tenant.lease_lapsed

    def seems_stuck(self) -> bool:
        """Whether it has had work, and neither stepped nor answered, at each such look for too long."""
        tenant, now = self.tenant, time.monotonic()
        progress = tenant.step, tenant.events_received
        if progress != self._progress or not (tenant.has_commands or tenant.has_steps):
            self._progress, self._progressed = progress, now
        return now - self._progressed > SUSPECT_AFTER + tenant.burst_seconds
