"""The memory and copies that the CPU and CUDA backends both provide. All code above this interface is written once.

Kernels are launched by each workload's own engine (see `engines.py`).
"""

from dataclasses import dataclass, field
from typing import Any, Protocol

from numpy.typing import NDArray

from ringd_kernels.util.arrays import Bytes


@dataclass(frozen=True)
class Description:
    """The facts about a device that never change."""

    backend: str
    name: str
    memory_total: int
    capacity: int  # the part of `memory_total` that work may have
    watchdog: bool = False  # a display driver ends kernels that run for seconds
    frees_beside: bool = True  # `free` returns while an actor is resident
    details: dict[str, Any] = field(default_factory=dict)


class Backend(Protocol):
    """One device's memory. Call its methods only on that device's thread.

    Allocations are plain addresses, which any thread may hold and drop.
    """

    description: Description

    def memory_free(self) -> int: ...

    def allocate(self, size: int) -> int:
        """The address of `size` zeroed bytes on the device, aligned to 256. Raises `OutOfMemory`."""

    def free(self, address: int) -> None: ...

    def map(self, size: int) -> Bytes:
        """Zeroed host memory that kernels reach at the same address, aligned to 256."""

    def unmap(self, memory: Bytes) -> None: ...

    def pin(self, memory: Bytes) -> int | None:
        """The address at which the device's copies reach a mapped file, or `None` if they cannot."""

    def unpin(self, memory: Bytes) -> None:
        """Undo a `pin` that succeeded. This waits for a resident actor."""

    def upload(self, address: int, source: NDArray[Any]) -> None:
        """Copy a contiguous array to the device."""

    def download(self, address: int, target: NDArray[Any], pitch: int | None = None) -> None:
        """Fill a contiguous array from the device, where its rows lie `pitch` bytes apart if that is given."""
