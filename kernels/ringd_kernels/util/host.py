"""The cores and memory that this process may use, within the limits of its container, job or service."""

import os
import threading

import psutil

from . import cgroups

_SPENDABLE = 0.9  # of the memory; the rest is for the interpreter, its libraries and the system


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([usable, *cgroups.core_limits()])


def memory_total() -> int:
    return min([psutil.virtual_memory().total, *cgroups.memory_limits()])


class MemoryBudget:
    """A thread-safe count of free bytes that several users share."""

    def __init__(self, size: int) -> None:
        self.free = size
        self._lock = threading.Lock()

    def take(self, size: int) -> bool:
        """Reserve `size` bytes if that many are free, and return whether they were."""
        with self._lock:
            fits = size <= self.free
            self.free -= size * fits
            return fits

    def give(self, size: int) -> None:
        """Return bytes to the budget. A negative `size` reserves bytes without checking that they are free."""
        with self._lock:
            self.free += size


def memory_budget() -> MemoryBudget:
    """Make a budget of all the host memory that this process may allocate."""
    return MemoryBudget(int(memory_total() * _SPENDABLE))
