"""The memory and copies that the CPU and CUDA backends both provide. All code above this interface is written once.

Kernels are launched by each workload's own engine (see `engines.py`).
"""

from dataclasses import dataclass, field
from typing import Any, Protocol

from numpy.typing import NDArray

from ringd_kernels.util.arrays import Bytes


@dataclass(frozen=True)
class Description:
    """The properties of a device that never change."""

    backend: str
    name: str
    memory_total: int
    capacity: int  # the part of `memory_total` that simulations, buffers and batches may use
    watchdog: bool = False  # a display driver kills kernels that run for seconds
    frees_beside: bool = True  # whether `free` can run without waiting for a resident actor
    details: dict[str, Any] = field(default_factory=dict)


class Backend(Protocol):
    """One device's memory. Call its methods only on that device's thread.

    Allocations are plain addresses, which any thread may hold and drop.
    """

    description: Description

    def memory_free(self) -> int: ...

    def allocate(self, size: int) -> int:
        """Allocate `size` zeroed bytes, aligned to 256, and return their address. Raises `OutOfMemory`."""

    def free(self, address: int) -> None: ...

    def map(self, size: int) -> Bytes:
        """Allocate zeroed host memory, aligned to 256, that kernels can access at the same address."""

    def unmap(self, memory: Bytes) -> None: ...

    def pin(self, memory: Bytes) -> int | None:
        """Pin a mapped file for the device's copies. Return its address, or `None` if it cannot be pinned."""

    def unpin(self, memory: Bytes) -> None:
        """Undo a successful `pin`. This blocks while an actor is resident."""

    def upload(self, address: int, source: NDArray[Any]) -> None:
        """Copy a contiguous array to the device."""

    def download(self, address: int, target: NDArray[Any], pitch: int | None = None) -> None:
        """Copy from the device into a contiguous array. `pitch` is the bytes between rows on the device."""
