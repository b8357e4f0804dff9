"""The `Backend` for the host's own memory."""

import ctypes
import platform
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from ringd_kernels.runtime.backend import Description
from ringd_kernels.util import host
from ringd_kernels.util.arrays import Bytes, bytes_at

USABLE_SHARE = 0.8  # of the host's memory; the rest is for the daemon and its responses


class CpuBackend:
    """The cores and memory of one of `count` devices that divide the host evenly."""

    def __init__(self, count: int = 1) -> None:
        self.cores = max(host.cores() // count, 1)
        self._allocations: dict[int, Bytes] = {}
        total = host.memory_total() // count
        self.description = Description(
            backend="cpu",
            name=f"{platform.machine()} CPU, {self.cores} {'core' if self.cores == 1 else 'cores'}",
            memory_total=total,
            capacity=int(total * USABLE_SHARE),
        )

    def memory_free(self) -> int:
        return int(psutil.virtual_memory().available)

    def allocate(self, size: int) -> int:
        memory = self.map(size)
        self._allocations[memory.ctypes.data] = memory
        return memory.ctypes.data

    def free(self, address: int) -> None:
        del self._allocations[address]

    def map(self, size: int) -> Bytes:
        return np.frombuffer(host.map_pages(size), np.uint8, size)

    def unmap(self, memory: Bytes) -> None:
        """Do nothing: the pages are freed with the last reference to them."""

    def pin(self, memory: Bytes) -> int | None:
        """Return `None`: the CPU would fault if it accessed a mapped file that a client had truncated."""
        return None

    def unpin(self, memory: Bytes) -> None:
        """Do nothing, since `pin` pins nothing."""

    def upload(self, address: int, source: NDArray[Any]) -> None:
        ctypes.memmove(address, source.ctypes.data, source.nbytes)

    def download(self, address: int, target: NDArray[Any], pitch: int | None = None) -> None:
        if pitch is None:
            ctypes.memmove(target.ctypes.data, address, target.nbytes)
            return
        rows = target.reshape(len(target), -1).view(np.uint8)
        span = bytes_at(address, (len(rows) - 1) * pitch + rows.shape[1])
        rows[:] = np.ndarray(rows.shape, np.uint8, span, strides=(pitch, 1))
