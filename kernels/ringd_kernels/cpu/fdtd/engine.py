"""The CPU backend's `FdtdEngine`."""

from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.program import Program, Tuning, Walls

from ..backend import CpuBackend
from .program import KERNEL, CpuProgram


class CpuFdtdEngine:
    kernels: tuple[str, ...] = (KERNEL,)

    def __init__(self, backend: CpuBackend) -> None:
        self.description, self._cores = backend.description, backend.cores

    def program(self, grid: Grid, tuning: Tuning, walls: Walls | None) -> Program:
        """Plan the CPU's one kernel. It has no blocks, barriers or polling, so `tuning` does not apply."""
        return CpuProgram(grid, walls.boundary_cells if walls else 0, self._cores)
