"""What batches share on the host: a budget of memory, and threads to work and to wait for a device on."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from ringd_kernels.abandon import abandoned
from ringd_kernels.errors import OutOfMemory, TooLarge, in_bytes

from .limits import BATCH_BYTES

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_THREADS = 64  # so many that long batches leave some to short ones
_SMALL_CLAIM = 1 << 20  # bytes that a batch gets whatever the others hold


class Batches:
    """Only the event loop uses it."""

    def __init__(self) -> None:
        self.claimed = 0
        self._threads = ThreadPoolExecutor(_THREADS, "ringd-batch")

    def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> asyncio.Future[T]:
        """Cancelling the future abandons the work, even if it has begun."""
        ended = threading.Event()

        def attempt() -> T:
            abandoned.set(ended)
            return work(*arguments)

        future = asyncio.get_running_loop().run_in_executor(self._threads, attempt)
        future.add_done_callback(lambda _: ended.set())
        return future


class Claim:
    """One batch's part of the budget."""

    def __init__(self, batches: Batches) -> None:
        self._batches, self._size = batches, 0

    def add(self, size: int, purpose: str) -> None:
        """Claim memory before allocating it. `purpose` completes "with ..., the batch needs 3 GiB"."""
        if self._batches.claimed + size > BATCH_BYTES and self._size + size > _SMALL_CLAIM:
            needs = f"with {purpose}, the batch needs {in_bytes(self._size + size)} of the host's memory"
            if self._size + size > BATCH_BYTES:
                raise TooLarge(f"{needs}, and the limit is {in_bytes(BATCH_BYTES)}")
            raise OutOfMemory(f"{needs}, and other batches hold too much of it now")
        self._size += size
        self._batches.claimed += size

    def release(self) -> None:
        self._batches.claimed -= self._size
        self._size = 0
