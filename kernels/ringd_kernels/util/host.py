"""The cores and memory that this process may use, within the limits of its container, job or service."""

import contextlib
import mmap
import os
import threading

import psutil

from ..errors import OutOfMemory, in_bytes
from . import cgroups

_SPENDABLE = 0.9  # of the memory; the rest is for the interpreter, its libraries and the system


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([usable, *cgroups.core_limits()])


def memory_total() -> int:
    return min([psutil.virtual_memory().total, *cgroups.memory_limits()])


def map_pages(size: int) -> mmap.mmap:
    """Return zeroed memory that goes back to the system with its last reference. `malloc` would keep up to 32 MiB."""
    try:
        pages = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE)
    except OSError:
        raise OutOfMemory(f"the host cannot allocate {in_bytes(size)} now") from None
    with contextlib.suppress(AttributeError, OSError):  # Linux only
        pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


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
