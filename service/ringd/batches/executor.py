"""The host resources that batches share: a memory budget, queues, and worker threads."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Self, TypeVar, TypeVarTuple

from ringd.errors import QueueFull
from ringd.limits import Limits
from ringd_kernels.errors import OutOfMemory, TooLarge, in_bytes
from ringd_kernels.runtime.device import Device
from ringd_kernels.util.cancellation import cancel_event, raise_if_cancelled
from ringd_kernels.util.host import MemoryBudget

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_THREADS = 64  # enough that long batches cannot take them all
_SMALL_BATCH = 1 << 20  # bytes; a reservation up to this size is always granted
_SMALL_AT_ONCE, _LARGE_AT_ONCE = 8, 2  # on a device


class Batches:
    """Admits and runs batches. Use it only on the event loop."""

    def __init__(self, limits: Limits, host_memory: MemoryBudget) -> None:
        self.limits, self.host_memory = limits, host_memory
        self.reserved = 0
        self._unfinished = 0
        self._threads = ThreadPoolExecutor(_THREADS, "ringd-batch")
        self._slots: dict[tuple[Device, bool], asyncio.Semaphore] = {}

    @contextmanager
    def admit(self) -> Iterator[None]:
        """Count a batch as unfinished until the block ends. Raises `QueueFull` if there are too many."""
        if self._unfinished >= self.limits.unfinished_batches:
            raise QueueFull(f"{self._unfinished} batches are unfinished; wait for one")
        self._unfinished += 1
        try:
            yield
        finally:
            self._unfinished -= 1

    def slots(self, device: Device, size: int) -> asyncio.Semaphore:
        """Return the queue for a batch of `size` bytes. Small batches never wait behind large ones."""
        large = size > _SMALL_BATCH
        return self._slots.setdefault((device, large), asyncio.Semaphore(_LARGE_AT_ONCE if large else _SMALL_AT_ONCE))

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Run `work` on a worker thread.

        If this is cancelled, it asks the work to stop and waits until it has, so the caller can then free its
        arguments.
        """
        cancelled = threading.Event()

        def attempt() -> T:
            cancel_event.set(cancelled)
            raise_if_cancelled()
            return work(*arguments)

        future = asyncio.get_running_loop().run_in_executor(self._threads, attempt)
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            cancelled.set()
            await asyncio.gather(future, return_exceptions=True)
            raise


class MemoryReservation:
    """The host memory reserved for one request. Leaving a `with` block releases it."""

    def __init__(self, batches: Batches) -> None:
        self._batches, self.size = batches, 0

    def add(self, size: int, purpose: str) -> None:
        """Reserve memory before allocating it. `purpose` completes "with ..., the request needs 3 GiB"."""
        limit, host_memory = self._batches.limits.batch_bytes, self._batches.host_memory
        if self.size + size <= _SMALL_BATCH:
            host_memory.give(-size)
        elif self._batches.reserved + size > limit or not host_memory.take(size):
            needs = f"with {purpose}, the request needs {in_bytes(self.size + size)} of the host's memory"
            if self.size + size > limit:
                raise TooLarge(f"{needs}, and the limit is {in_bytes(limit)}")
            others = "other batches and shared buffers" if self._batches.reserved + size > limit else "the CPU devices"
            raise OutOfMemory(f"{needs}, and {others} hold too much of it now")
        self.size += size
        self._batches.reserved += size

    def resize(self, size: int) -> None:
        """Set the reservation to `size`. That memory is already allocated, so no limit is checked."""
        self._batches.host_memory.give(self.size - size)
        self._batches.reserved += size - self.size
        self.size = size

    def release(self) -> None:
        self.resize(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
