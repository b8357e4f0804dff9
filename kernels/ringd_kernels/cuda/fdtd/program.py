"""The FDTD program on a GPU: it plans a kernel for a grid, compiles it, binds it to memory and launches it."""

import math

import numpy as np
from cupy.cuda import driver, runtime
from numpy.typing import NDArray

from ringd_kernels.errors import DeviceFailed
from ringd_kernels.fdtd.boundaries import BoundaryTables
from ringd_kernels.fdtd.grid import QUAD, Grid, Triple
from ringd_kernels.fdtd.program import Tuning
from ringd_kernels.util.intmath import ceil_div

from ..backend import CudaBackend
from ..compiler import Build, compile_for
from ..properties import GpuProperties
from . import work_list
from .plans import Plan, Variant, best_plan
from .structs import HEADER, ROUTE, TILING, WORK_ITEM, WORKSPACE

_BURST_SECONDS = 1e-3  # this bounds a command's wait, and makes a burst's overhead about 1%
_PACKET_BYTES = 16
_DONE, _NOT_READY = 0, 600  # the results of cudaStreamQuery for a stream without errors


def build_of(variant: Variant, *, cooperative: bool, libcuxx: bool) -> Build:
    macros: dict[str, int | str] = {
        "VARIANT": f'"{variant.name}.cuh"',
        "THREADS": variant.max_threads,
        "DEPTH": variant.depth,
        "COOPERATIVE": int(cooperative),
        "LIBCUXX": int(libcuxx),
    }
    return Build("fdtd/actor.cu", tuple(macros.items()), HEADER)


class CudaProgram:
    def __init__(self, backend: CudaBackend, grid: Grid, tuning: Tuning, boundary_cells: int | None) -> None:
        self._backend = backend
        self.warnings: list[str] = []
        walled = boundary_cells is not None or tuning.kernel == work_list.WALLED.name
        self._plan = plan = (
            work_list.plan(backend.gpu, grid, boundary_cells or 0)
            if walled
            else self._choose(backend.gpu, grid, tuning)
        )
        cooperative = tuning.barrier != "software" and backend.gpu.cooperative_launch
        if tuning.barrier == "cooperative" and not cooperative:
            self.warnings.append("options.barrier: this GPU has no cooperative launch, so it is `software`")
        self._build = build_of(plan.variant, cooperative=cooperative, libcuxx=tuning.atomics != "fences")
        self._packets = plan.layout.packets if plan.layout else 0

        depth = plan.variant.depth
        self.kernel = plan.variant.name
        self.fields = 4 if depth > 1 else 2
        self.workspace_bytes = WORKSPACE.size + self._packets * (ROUTE.size + 2 * plan.blocks * _PACKET_BYTES)
        if walled:
            self.workspace_bytes += work_list.max_work_items(grid, boundary_cells or 0, plan.tile[0]) * WORK_ITEM.size
        self.step_seconds = plan.step_seconds
        self.burst = math.ceil(_BURST_SECONDS / plan.step_seconds / depth) * depth

    def _choose(self, gpu: GpuProperties, grid: Grid, tuning: Tuning) -> Plan:
        """Choose a plan that follows the hints as far as they fit. The kernel hint outranks the tile hint."""
        plan = best_plan(gpu, grid.extent, tuning.kernel, None)
        kernel = tuning.kernel if plan else None
        plan = plan or best_plan(gpu, grid.extent, None, None)
        assert plan, "the plain kernel takes any grid"
        if tuning.tile:
            if tiled := best_plan(gpu, grid.extent, kernel, _stored_tile(grid, tuning.tile)):
                return tiled
            self.warnings.append(f"options.tile: {list(tuning.tile)} does not fit this grid, kernel and GPU")
        return plan

    def build(self) -> None:
        compile_for(self._build, self._backend.gpu.arch)

    def load(self, setup: NDArray[np.void], workspace: int, boundaries: BoundaryTables) -> None:
        plan, gpu = self._plan, self._backend.gpu
        self._kernel = kernel = self._backend.module(self._build, cooperative=gpu.cooperative_launch).get_function(
            "actor"
        )
        kernel.max_dynamic_shared_size_bytes = gpu.shared_per_block - kernel.shared_size_bytes
        # CuPy would shrink a grid that cannot be resident at once, with no more than a warning.
        per_sm = driver.occupancyMaxActiveBlocksPerMultiprocessor(kernel.kernel.ptr, plan.threads, plan.shared_bytes)
        if plan.blocks > per_sm * gpu.sms:
            raise DeviceFailed(f"{gpu.name} cannot hold the {plan.blocks} blocks of {self.kernel} at once")

        tiling = np.zeros(1, TILING.dtype)
        tiling["tile"], tiling["tiles"], tiling["rim"] = plan.tile, plan.tiles, plan.rim
        table = workspace + WORKSPACE.size
        if plan.variant == work_list.WALLED:
            step = work_list.work_items(boundaries, plan.tile[0])
            self._backend.upload(table, step)
            tiling["work_items"], tiling["work_item_count"] = table, len(step)
        if layout := plan.layout:
            self._backend.upload(table, layout.routes())
            for name in "halo", "run", "pitch", "sheet", "volume", "packets":
                tiling[name] = getattr(layout, name)
            tiling["routes"], tiling["slots"] = table, table + self._packets * ROUTE.size
        self._arguments = setup, tiling

    def launch(self) -> None:
        plan = self._plan
        with self._backend.actor_stream:
            self._kernel((plan.blocks,), (plan.threads,), self._arguments, shared_mem=plan.shared_bytes)

    def running(self) -> bool:
        """Return whether the kernel is running, and raise if it has faulted.

        CuPy's `Stream.done` would report a faulted kernel as still running.
        """
        status: int = runtime.streamQuery(self._backend.actor_stream.ptr)
        if status not in (_DONE, _NOT_READY):
            raise runtime.CUDARuntimeError(status)
        return status == _NOT_READY

    def wake(self) -> None:
        """Do nothing, since the coordinator polls the mailbox."""

    def unload(self) -> None:
        del self._kernel


def _stored_tile(grid: Grid, tile: Triple) -> Triple:
    planes, rows, cells = (min(side, count) for side, count in zip(grid.stored(tile), grid.padded, strict=True))
    return planes, rows, ceil_div(cells, QUAD)
