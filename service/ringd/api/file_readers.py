"""Reads uploaded meshes and SOFA files a few at a time, within the host's memory budget."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from ringd.batches.executor import MemoryReservation
from ringd.errors import TooLarge
from ringd.isolation import MAX_BYTES, NeedsMemory
from ringd.simulations.host_memory import borrowing
from ringd_kernels.errors import OutOfMemory
from ringd_kernels.util.host import MemoryBudget

T = TypeVar("T")

_AT_ONCE = 2
_NEARLY_ALL = 0.75  # of the most that a reader can get; a file that needs more is too large for good
_LEAST, _USUAL = 128 << 20, 384 << 20  # bytes for a reader's process
_PER_FILE_BYTE = 32  # bytes that are added to that for each byte of the file


class FileReaders:
    def __init__(self, host_memory: MemoryBudget) -> None:
        self._host_memory = host_memory
        self._most = _share(host_memory.free)  # that a reader could get on an idle daemon
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def read(self, importer: Callable[..., T], file_bytes: int, reservation: MemoryReservation) -> T:
        """Call `read_mesh` or `read_sofa`, given with all its arguments but those about memory.

        The reader's process may use only what is reserved for it. It first gets what a file of this size usually needs,
        so that a small upload does not hold gigabytes. If that is too little, it starts again with all that is free.
        """
        loop = asyncio.get_running_loop()

        async def reserve(size: int, purpose: str) -> None:
            reservation.add(size, purpose)

        read = partial(importer, reserve=lambda *need: asyncio.run_coroutine_threadsafe(reserve(*need), loop).result())
        async with self._slots:
            try:
                return await self._attempt(read, self._allowance(_USUAL + _PER_FILE_BYTE * file_bytes))
            except NeedsMemory:
                allowance = self._allowance(MAX_BYTES)
            try:
                return await self._attempt(read, allowance)
            except NeedsMemory as error:
                if allowance < self._most * _NEARLY_ALL:
                    raise OutOfMemory(f"{error}, and no more of the host's is free now") from None
                raise TooLarge(f"{error}; simplify it") from None

    def _allowance(self, wanted: int) -> int:
        return max(min(wanted, _share(self._host_memory.free)), _LEAST)

    async def _attempt(self, read: Callable[..., T], allowance: int) -> T:
        with borrowing(self._host_memory) as reserve:
            reserve(allowance, "reading the file")
            return await asyncio.to_thread(read, max_bytes=allowance)


def _share(free: int) -> int:
    """Return what a reader may have of the free memory. The server needs the rest, to receive the arrays."""
    return min(free * 2 // 3, MAX_BYTES)
