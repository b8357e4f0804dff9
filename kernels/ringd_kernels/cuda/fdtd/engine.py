"""The CUDA backend's `FdtdEngine`."""

from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.program import Program, Tuning

from ..backend import CudaBackend
from . import plans, work_list
from .program import CudaProgram


class CudaFdtdEngine:
    kernels: tuple[str, ...] = (*plans.KERNELS, work_list.WALLED.name)

    def __init__(self, backend: CudaBackend) -> None:
        self.description, self._backend = backend.description, backend

    def program(self, grid: Grid, tuning: Tuning, boundary_cells: int | None = None) -> Program:
        return CudaProgram(self._backend, grid, tuning, boundary_cells)
