"""A launch on a card: the plan for a grid, compiled, bound to an actor's memory and started."""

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
from .structs import CHORE, HEADER, ROUTE, TILING, WORKSPACE

_BURST_SECONDS = 1e-3  # which bounds a command's wait, and against which a burst's own cost is about 1%
_LETTER_BYTES = 16
_DONE, _NOT_READY = 0, 600  # what cudaStreamQuery says of a sound stream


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
    def __init__(self, backend: CudaBackend, grid: Grid, tuning: Tuning, listed: int | None) -> None:
        self._backend = backend
        self.warnings: list[str] = []
        walled = listed is not None or tuning.kernel == work_list.WALLED.name
        self._plan = plan = (
            work_list.plan(backend.gpu, grid, listed or 0) if walled else self._choose(backend.gpu, grid, tuning)
        )
        cooperative = tuning.barrier != "software" and backend.gpu.cooperative_launch
        if tuning.barrier == "cooperative" and not cooperative:
            self.warnings.append("options.barrier: this card has no cooperative launch, so it is `software`")
        self._build = build_of(plan.variant, cooperative=cooperative, libcuxx=tuning.atomics != "fences")
        self._letters = plan.layout.letters if plan.layout else 0

        depth = plan.variant.depth
        self.kernel = plan.variant.name
        self.fields = 4 if depth > 1 else 2
        self.workspace_bytes = WORKSPACE.size + self._letters * (ROUTE.size + 2 * plan.blocks * _LETTER_BYTES)
        if walled:
            self.workspace_bytes += work_list.most_chores(grid, listed or 0, plan.tile[0]) * CHORE.size
        self.step_seconds = plan.step_seconds
        self.burst = math.ceil(_BURST_SECONDS / plan.step_seconds / depth) * depth

    def _choose(self, card: GpuProperties, grid: Grid, tuning: Tuning) -> Plan:
        """Follow the hints as far as they fit: the kernel before the tile."""
        plan = best_plan(card, grid.extent, tuning.kernel, None)
        kernel = tuning.kernel if plan else None
        plan = plan or best_plan(card, grid.extent, None, None)
        assert plan, "the plain kernel takes any grid"
        if tuning.tile:
            if tiled := best_plan(card, grid.extent, kernel, _stored_tile(grid, tuning.tile)):
                return tiled
            self.warnings.append(f"options.tile: {list(tuning.tile)} does not fit this grid, kernel and card")
        return plan

    def build(self) -> None:
        compile_for(self._build, self._backend.gpu.arch)

    def load(self, setup: NDArray[np.void], workspace: int, lining: BoundaryTables) -> None:
        plan, card = self._plan, self._backend.gpu
        self._kernel = kernel = self._backend.module(self._build, cooperative=card.cooperative_launch).get_function(
            "actor"
        )
        kernel.max_dynamic_shared_size_bytes = card.shared_per_block - kernel.shared_size_bytes
        # CuPy would shrink a grid that cannot be resident at once, with no more than a warning.
        per_sm = driver.occupancyMaxActiveBlocksPerMultiprocessor(kernel.kernel.ptr, plan.threads, plan.shared_bytes)
        if plan.blocks > per_sm * card.sms:
            raise DeviceFailed(f"{card.name} cannot hold the {plan.blocks} blocks of {self.kernel} at once")

        tiling = np.zeros(1, TILING.dtype)
        tiling["tile"], tiling["tiles"], tiling["rim"] = plan.tile, plan.tiles, plan.rim
        table = workspace + WORKSPACE.size
        if plan.variant == work_list.WALLED:
            step = work_list.chores(lining, plan.tile[0])
            self._backend.upload(table, step)
            tiling["chores"], tiling["chore_count"] = table, len(step)
        if layout := plan.layout:
            self._backend.upload(table, layout.routes())
            for name in "halo", "run", "pitch", "sheet", "volume", "letters":
                tiling[name] = getattr(layout, name)
            tiling["routes"], tiling["boxes"] = table, table + self._letters * ROUTE.size
        self._arguments = setup, tiling

    def launch(self) -> None:
        plan = self._plan
        with self._backend.actor_stream:
            self._kernel((plan.blocks,), (plan.threads,), self._arguments, shared_mem=plan.shared_bytes)

    def running(self) -> bool:
        """Raises if the kernel has faulted, which CuPy's `Stream.done` would take for its still running."""
        status: int = runtime.streamQuery(self._backend.actor_stream.ptr)
        if status not in (_DONE, _NOT_READY):
            raise runtime.CUDARuntimeError(status)
        return status == _NOT_READY

    def wake(self) -> None:
        """The coordinator polls, so there is nothing to ring."""

    def unload(self) -> None:
        del self._kernel


def _stored_tile(grid: Grid, tile: Triple) -> Triple:
    planes, rows, cells = (min(side, count) for side, count in zip(grid.stored(tile), grid.padded, strict=True))
    return planes, rows, ceil_div(cells, QUAD)
