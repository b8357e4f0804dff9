"""The interface through which a backend provides FDTD kernels."""

from typing import Protocol

from ringd_kernels.runtime.backend import Description

from .grid import Grid
from .program import Program, Tuning, Walls


class FdtdEngine(Protocol):
    """Plans FDTD kernels for one device. It makes no call to the device, so any thread may use it."""

    description: Description  # of that device
    kernels: tuple[str, ...]

    def program(self, grid: Grid, tuning: Tuning, walls: Walls | None) -> Program:
        """Plan a kernel for a room or, if `walls` is `None`, for a bare box."""
