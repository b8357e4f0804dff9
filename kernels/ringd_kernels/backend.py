"""What the CPU and CUDA backends must provide. Everything above this seam is written once.

A backend only allocates, copies, prepares a program and launches it. Unless a method says otherwise, it is
called on the device's own thread (see `device`).
"""

import ctypes
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .grid import Grid, Triple
from .lining import Lining

if TYPE_CHECKING:
    from .device import Device
    from .hashing.hasher import Hasher
    from .transformer import Transformer

Bytes = NDArray[np.uint8]


def bytes_at(address: int, size: int) -> Bytes:
    """Host memory that something else owns."""
    return np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(address)), np.uint8)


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


@dataclass(frozen=True)
class Tuning:
    """A user's wishes for how an actor runs. None changes the field, and `None` asks for the fastest."""

    kernel: str | None = None
    tile: Triple | None = None
    barrier: str | None = None
    atomics: str | None = None
    idle_sleep_ns: int = 0
    track_energy: bool = True


class Program(Protocol):
    """The FDTD kernel, planned for one grid. It serves the rings of `protocol` from `launch` until it parks."""

    kernel: str
    fields: int  # how many arrays of pressure it needs: 2, or 4 if it cannot step in place
    workspace_bytes: int
    burst: int  # steps between two looks at the command ring
    step_seconds: float  # a rough estimate
    warnings: list[str]

    def build(self) -> None:
        """Compile. This needs no device, so any thread may do it."""

    def load(self, setup: NDArray[np.void], workspace: int, lining: Lining) -> None:
        """Bind to an actor's memory; each launch reads `setup` anew. It may block while another actor is resident."""

    def launch(self) -> None: ...

    def running(self) -> bool: ...

    def wake(self) -> None:
        """Tell the kernel that its mailbox changed, in case it sleeps. Any thread may."""

    def unload(self) -> None: ...


class Backend(Protocol):
    """One device. Its memory is named by plain addresses, which any thread can hold and drop."""

    description: Description

    def program(self, grid: Grid, tuning: Tuning, listed: int | None = None) -> Program:
        """Plan a kernel for a bare box, or else one that takes maps and up to so many `listed` cells.

        This touches no device, so any thread may do it.
        """

    def hasher(self, device: "Device") -> "Hasher":
        """Hash primitives that work through `device`, which owns this backend. Any thread may make them."""

    def transformer(self, device: "Device") -> "Transformer":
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
