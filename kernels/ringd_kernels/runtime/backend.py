"""What the CPU and CUDA backends must provide. Everything above this seam is written once.

A backend only allocates, copies, prepares a program and launches it. Unless a method says otherwise, it is
called on the device's own thread (see `device`).
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import NDArray

from ringd_kernels.util.arrays import Bytes

if TYPE_CHECKING:
    from ringd_kernels.fdtd.grid import Grid
    from ringd_kernels.fdtd.program import Program, Tuning
    from ringd_kernels.fft.engine import FftEngine
    from ringd_kernels.hashing.hasher import Hasher

    from .device import Device


@dataclass(frozen=True)
class Description:
    """The facts about a device that never change."""

    backend: str
    name: str
    memory_total: int
    capacity: int  # the part of `memory_total` that work may have
    kernels: tuple[str, ...]  # of the FDTD actor
    batch_kernels: tuple[str, ...] = ()
    watchdog: bool = False  # a display driver ends kernels that run for seconds
    frees_beside: bool = True  # `free` returns while an actor is resident
    details: dict[str, Any] = field(default_factory=dict)


class Backend(Protocol):
    """One device. Its memory is named by plain addresses, which any thread can hold and drop."""

    description: Description

    def program(self, grid: "Grid", tuning: "Tuning", listed: int | None = None) -> "Program":
        """Plan a kernel for a bare box, or else one that takes maps and up to so many `listed` cells.

        This touches no device, so any thread may do it.
        """

    def hasher(self, device: "Device") -> "Hasher":
        """Hash primitives that work through `device`, which owns this backend. Any thread may make them."""

    def transformer(self, device: "Device") -> "FftEngine":
        """FFTs and scale·x + bias, likewise. They keep plans, so make them once."""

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
