"""The FDTD program on a GPU: it plans a kernel for a grid, compiles it, binds it to memory and launches it."""

import math
from functools import partial

import numpy as np
from cupy.cuda import driver, runtime
from numpy.typing import NDArray

from ringd_kernels.errors import DeviceFailed
from ringd_kernels.fdtd.boundaries import BoundaryTables
from ringd_kernels.fdtd.grid import QUAD, Grid, Triple
from ringd_kernels.fdtd.limits import MAX_BRANCHES
from ringd_kernels.fdtd.program import Tuning, Walls
from ringd_kernels.fdtd.stencils import Stencil
from ringd_kernels.runtime.arena import Parts, part_bytes
from ringd_kernels.util.intmath import ceil_div, round_up

from ..backend import CudaBackend
from ..compiler import Build, compile_for
from ..properties import GpuProperties
from . import plans, room_plans, work_list
from .plans import Plan, Variant
from .structs import HEADER, ROUTE, TILE_WALL, TILING, WORK_ITEM, WORKSPACE
from .tile_walls import tile_walls

_BURST_SECONDS = 1e-3  # this bounds a command's wait, and makes a burst's overhead about 1%
_PACKET_BYTES = _ALIGNMENT = 16
_IO_SLOT_BYTES = 4  # `Slots` in `shared_tile.cuh`
_DONE, _NOT_READY = 0, 600  # the results of cudaStreamQuery for a stream without errors


def build_of(variant: Variant, stencil: Stencil, *, cooperative: bool, libcuxx: bool, chains: bool = False) -> Build:
    macros: dict[str, int | str] = {
        "VARIANT": f'"{variant.name}.cuh"',
        "STENCIL": f'"{stencil.name}.cuh"',
        "THREADS": variant.max_threads,
        "DEPTH": variant.depth,
        "COOPERATIVE": int(cooperative),
        "LIBCUXX": int(libcuxx),
        "CHAINS": int(chains),
    }
    return Build("fdtd/actor.cu", tuple(macros.items()), HEADER)


class CudaProgram:
    def __init__(self, backend: CudaBackend, grid: Grid, tuning: Tuning, walls: Walls | None) -> None:
        self._backend = backend
        self.warnings: list[str] = []
        self._plan = plan = self._choose(backend.gpu, grid, tuning, walls)
        cooperative = tuning.barrier != "software" and backend.gpu.cooperative_launch
        if tuning.barrier == "cooperative" and not cooperative:
            self.warnings.append("options.barrier: this GPU has no cooperative launch, so it is `software`")
        libcuxx, chains = tuning.atomics != "fences", bool(walls and walls.has_networks)
        self._build = build_of(plan.variant, grid.stencil, cooperative=cooperative, libcuxx=libcuxx, chains=chains)

        depth = plan.variant.depth
        self.kernel = plan.variant.kernel
        self.fields = 4 if depth > 1 else 2
        self._slots_bytes = 2 * plan.blocks * plan.layout.packets * _PACKET_BYTES if plan.layout else 0
        self.workspace_bytes = WORKSPACE.size + self._slots_bytes + _table_bytes(plan, grid, walls)
        self.step_seconds = plan.step_seconds
        self.burst = math.ceil(_BURST_SECONDS / plan.step_seconds / depth) * depth

    def _choose(self, gpu: GpuProperties, grid: Grid, tuning: Tuning, walls: Walls | None) -> Plan:
        """Choose a plan that follows the hints as far as they fit. The kernel hint outranks the tile hint."""
        if walls or tuning.kernel == room_plans.WALLED.kernel:
            best_plan = partial(room_plans.best_plan, gpu, grid, walls or Walls(0, has_monitors=False))
        else:
            best_plan = partial(plans.best_plan, gpu, grid.extent)
        plan = best_plan(tuning.kernel, None)
        kernel = tuning.kernel if plan else None
        plan = plan or best_plan(None, None)
        assert plan, "the plain kernel takes any grid"
        if tuning.tile:
            if tiled := best_plan(kernel, _stored_tile(grid, tuning.tile)):
                return tiled
            self.warnings.append(f"options.tile: {list(tuning.tile)} does not fit this grid, kernel and GPU")
        return plan

    def build(self) -> None:
        compile_for(self._build, self._backend.gpu.arch)

    def lay_out(self, boundaries: BoundaryTables) -> None:
        self._tables = _tables(self._plan, boundaries)
        table_bytes = sum(round_up(part_bytes(table), _ALIGNMENT) for table in self._tables.values())
        self.workspace_bytes = max(self.workspace_bytes, WORKSPACE.size + self._slots_bytes + table_bytes)

    def load(self, setup: NDArray[np.void], workspace: int) -> None:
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
        tiling["slots"], tiling["spare_quads"] = workspace + WORKSPACE.size, plan.spare_quads
        tiling["work_item_count"] = part_bytes(self._tables.get("work_items", 0)) // WORK_ITEM.size
        address = workspace + WORKSPACE.size + self._slots_bytes
        for name, table in self._tables.items():
            if not isinstance(table, int):
                self._backend.upload(address, table)
            tiling[name], address = address, address + round_up(part_bytes(table), _ALIGNMENT)
        if layout := plan.layout:
            for name in "halo", "run", "row_threads", "pitch", "sheet", "volume", "packets", "messages":
                tiling[name] = getattr(layout, name)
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


def _tables(plan: Plan, boundaries: BoundaryTables) -> Parts:
    """Return the tables that a plan's `Tiling` points to, by field. One that the kernel fills is only a size."""
    if plan.variant == room_plans.WALLED:
        return {"work_items": work_list.work_items(boundaries, plan.tile[0])}
    if not plan.layout:
        return {}
    if plan.variant != room_plans.ON_CHIP_ROOM:
        return {"routes": plan.layout.routes()}
    io_slots = plan.blocks * plan.layout.run * plan.threads * _IO_SLOT_BYTES
    return {"routes": plan.layout.routes(), "io_slots": io_slots, **tile_walls(boundaries, plan.layout)}


def _table_bytes(plan: Plan, grid: Grid, walls: Walls | None) -> int:
    """Estimate the size of `_tables`."""
    boundary_cells = walls.boundary_cells if walls else 0
    if plan.variant == room_plans.WALLED:
        return work_list.max_work_items(grid, boundary_cells, plan.tile[0]) * WORK_ITEM.size
    wall_bytes = TILE_WALL.size + 8 * MAX_BRANCHES
    return plan.layout.packets * ROUTE.size + boundary_cells * wall_bytes if plan.layout else 0


def _stored_tile(grid: Grid, tile: Triple) -> Triple:
    in_cells = grid.stored(Grid(tile, grid.stencil).cell_shape)
    planes, rows, cells = (min(side, count) for side, count in zip(in_cells, grid.padded, strict=True))
    return planes, rows, ceil_div(cells, QUAD)
