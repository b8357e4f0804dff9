"""Decides which kernel runs on the device next.

The scheduler records how long each kernel has held the device, and the one with the least time goes next. A kernel with
a pending command goes first, unless it is a whole time slice ahead. That time is charged like any other, so commands
lower a kernel's latency but never raise its share.
"""

from collections.abc import Iterator
from typing import Generic, Protocol, TypeVar

TIME_SLICE = 0.05  # seconds
MIN_TIME_SLICE = 0.002  # so that launching never takes longer than the work between launches
_MAX_CREDIT = 1.5 * TIME_SLICE


class Schedulable(Protocol):
    @property
    def has_commands(self) -> bool: ...

    @property
    def has_steps(self) -> bool: ...


K = TypeVar("K", bound=Schedulable)


class FairScheduler(Generic[K]):
    def __init__(self) -> None:
        self._served: dict[K, float] = {}

    def __iter__(self) -> Iterator[K]:
        return iter(list(self._served))  # a copy, since other threads read `busy`

    def add(self, kernel: K) -> None:
        self._served[kernel] = max(self._served.values(), default=0.0)

    def remove(self, kernel: K) -> None:
        self._served.pop(kernel, None)

    def charge(self, kernel: K, seconds: float) -> None:
        """Add a residency to a kernel's time. The others may lag only a little, so idling earns little credit."""
        self._served[kernel] += seconds
        floor = self._served[kernel] - _MAX_CREDIT
        for other, served in self._served.items():
            self._served[other] = max(served, floor)

    @property
    def busy(self) -> int:
        """The number of kernels that have work."""
        return len(self._waiting(None))

    def contested(self, resident: K | None) -> bool:
        """Whether a kernel other than `resident` has work."""
        return bool(self._waiting(resident))

    def successor(self, resident: K | None, held: float) -> K | None:
        """Return the kernel that should now replace `resident`, which has run for `held` seconds, if any."""
        waiting = self._waiting(resident)
        if not waiting:
            return None
        accounts = {kernel: self._served[kernel] for kernel in waiting}
        if resident and _has_work(resident):
            accounts[resident] = self._served[resident] + held
        least = min(accounts.values())
        urgent = [kernel for kernel in waiting if kernel.has_commands and accounts[kernel] - least < TIME_SLICE]
        first = min(urgent or waiting, key=accounts.__getitem__)
        if resident is None or resident not in accounts:
            return first
        return first if held >= MIN_TIME_SLICE and (urgent or accounts[resident] - least >= TIME_SLICE / 2) else None

    def _waiting(self, resident: K | None) -> list[K]:
        return [other for other in self if other is not resident and _has_work(other)]


def _has_work(kernel: Schedulable) -> bool:
    return kernel.has_commands or kernel.has_steps
