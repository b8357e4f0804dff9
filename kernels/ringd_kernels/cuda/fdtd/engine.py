"""The CUDA backend's `FdtdEngine`."""

from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.program import Program, Tuning, Walls

from ..backend import CudaBackend
from . import plans, room_plans
from .program import CudaProgram


class CudaFdtdEngine:
    kernels: tuple[str, ...] = (*plans.KERNELS, room_plans.WALLED.kernel)

    def __init__(self, backend: CudaBackend) -> None:
        self.description, self._backend = backend.description, backend

    def program(self, grid: Grid, tuning: Tuning, walls: Walls | None) -> Program:
        return CudaProgram(self._backend, grid, tuning, walls)
