"""The interface through which a backend provides FDTD kernels."""

from typing import Protocol

from ringd_kernels.runtime.backend import Description

from .grid import Grid
from .program import Program, Tuning


class FdtdEngine(Protocol):
    """Plans FDTD kernels for one device. It makes no call to the device, so any thread may use it."""

    description: Description  # of that device
    kernels: tuple[str, ...]

    def program(self, grid: Grid, tuning: Tuning, boundary_cells: int | None = None) -> Program:
        """Plan a kernel for up to `boundary_cells` and any DFT monitors or, if that is `None`, for a bare box."""
