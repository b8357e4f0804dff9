"""Chooses the variant and the tiles for a room: a grid with boundary cells or DFT monitors.

It works as `plans` does for a bare box. The estimates' constants were fitted on an H100.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from ringd_kernels.fdtd.grid import QUAD, Grid, Triple
from ringd_kernels.fdtd.program import Walls
from ringd_kernels.fdtd.structs import GROUP
from ringd_kernels.util.intmath import ceil_div

from ..properties import GpuProperties
from .halo_layout import Layout
from .plans import PLAIN, QUAD_BYTES, SLOTS_BYTES, STATIC_SHARED, WARP, Plan, Variant, on_chip_plans

WALLED = Variant("walled", 1024)
ON_CHIP_ROOM = Variant("on_chip_room", 768)
VARIANTS = WALLED, ON_CHIP_ROOM, PLAIN
_COLUMN = 4  # planes at most; with more, a slab leaves the cache before its boundary cells are stepped
_ITEMS_PER_WARP = 4  # with fewer, the warps finish unevenly
_QUAD_TRAFFIC, _BOUNDARY_TRAFFIC = 52, 100  # bytes per step
_LONGEST_RUN = 16  # a thread has a bit for each of its cells


@lru_cache(maxsize=256)
def best_plan(gpu: GpuProperties, grid: Grid, walls: Walls, kernel: str | None, tile: Triple | None) -> Plan | None:
    """Return the quickest plan with that kernel and tile, if any fits. `None` allows any kernel or tile."""
    walled = _walled(gpu, grid, walls.boundary_cells, tile)
    plans = [walled, replace(walled, variant=PLAIN, step_seconds=1.5 * walled.step_seconds)]
    if not walls.has_monitors:
        plans += _on_chip(gpu, grid, tile)
    allowed = (plan for plan in plans if kernel in (None, plan.variant.kernel))
    return min(allowed, key=lambda plan: plan.step_seconds, default=None)


def _walled(gpu: GpuProperties, grid: Grid, boundary_cells: int, tile: Triple | None) -> Plan:
    """Plan the `walled` variant. Its tile is a column that is one quad wide."""
    planes, rows, quads = grid.extent
    warps = planes * ceil_div(rows * quads, WARP)
    column = min(max(warps // (_ITEMS_PER_WARP * gpu.actor_blocks * WALLED.max_threads // WARP), 1), _COLUMN)
    warps += ceil_div(boundary_cells, GROUP)
    threads = min(ceil_div(warps, gpu.actor_blocks) * WARP, WALLED.max_threads)
    blocks = min(ceil_div(warps * WARP, threads), gpu.actor_blocks)
    seconds = 4e-6 + (grid.quads * _QUAD_TRAFFIC + boundary_cells * _BOUNDARY_TRAFFIC) / (0.77 * gpu.bandwidth)
    return Plan(WALLED, seconds, blocks, threads, tile=(tile[0] if tile else column, 1, 1))


def _on_chip(gpu: GpuProperties, grid: Grid, tile: Triple | None) -> Iterator[Plan]:
    for plan in on_chip_plans(gpu, ON_CHIP_ROOM, grid.extent, tile, diagonal=not grid.is_cubic):
        if (layout := plan.layout) and layout.halo == 1 and layout.run <= _LONGEST_RUN:
            walls = _walls_in_a_corner(layout, grid)
            threads = min(max(plan.threads, ceil_div(walls, WARP) * WARP), ON_CHIP_ROOM.max_threads)
            shared = plan.shared_bytes + (threads - plan.threads) * layout.run * SLOTS_BYTES
            if (spare := (gpu.shared_per_block - STATIC_SHARED - shared) // QUAD_BYTES) >= 0:
                seconds = plan.step_seconds + walls * (1e-9 if walls <= spare else 1.5e-9)
                shared += spare * QUAD_BYTES
                yield replace(plan, step_seconds=seconds, threads=threads, shared_bytes=shared, spare_quads=spare)


def _walls_in_a_corner(layout: Layout, grid: Grid) -> int:
    """Return how many cells of a corner's tile lie at a box's faces. That tile sets the pace."""
    sides = layout.owned[0], layout.owned[1], layout.owned[2] * QUAD
    layers = [
        (2 if count == 1 else 1) / per for count, per in zip(layout.counts, (1, 1, grid.stencil.volume), strict=True)
    ]
    return math.prod(sides) - int(math.prod(max(side - lost, 0) for side, lost in zip(sides, layers, strict=True)))
