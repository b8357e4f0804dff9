"""Chooses the variant and the tiles for a room: a grid with boundary cells or DFT monitors.

It works as `plans` does for a bare box. The estimates' constants were fitted on an H100.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from ringd_kernels.fdtd.grid import QUAD, Grid, Triple
from ringd_kernels.fdtd.program import Walls
from ringd_kernels.fdtd.stencils import CUBIC, FCC
from ringd_kernels.fdtd.structs import GROUP
from ringd_kernels.util.intmath import ceil_div, round_up

from ..properties import GpuProperties
from .halo_layout import Layout
from .plans import PLAIN, QUAD_BYTES, STATIC_SHARED, WARP, Plan, Variant, on_chip_tiles
from .structs import MAX_PACKETS

WALLED = Variant("walled", 1024)
ON_CHIP_ROOM = Variant("on_chip_room", 512)
VARIANTS = WALLED, ON_CHIP_ROOM, PLAIN
_COLUMN = 4  # planes at most; with more, a slab leaves the cache before its boundary cells are stepped
# With fewer items, the warps finish unevenly. On the FCC grid it costs more to start a column, so they are longer.
_ITEMS_PER_WARP = {CUBIC: 4, FCC: 2}
_QUAD_TRAFFIC, _BOUNDARY_TRAFFIC = 52, 100  # bytes per step
_USUAL_PAIRS = 3  # of branches; each takes a quad for each wall
_LONGEST_RUN = 16  # a thread has a bit for each of its cells


@lru_cache(maxsize=256)
def best_plan(gpu: GpuProperties, grid: Grid, walls: Walls, kernel: str | None, tile: Triple | None) -> Plan | None:
    """Return the quickest plan with that kernel and tile, if any fits. `None` allows any kernel or tile."""
    walled = _walled(gpu, grid, walls.boundary_cells, tile)
    plans = [walled, replace(walled, variant=PLAIN, step_seconds=1.5 * walled.step_seconds)]
    if not (walls.has_monitors or walls.has_networks):
        plans += _on_chip(gpu, grid, tile)
    allowed = (plan for plan in plans if kernel in (None, plan.variant.kernel))
    return min(allowed, key=lambda plan: plan.step_seconds, default=None)


def _walled(gpu: GpuProperties, grid: Grid, boundary_cells: int, tile: Triple | None) -> Plan:
    """Plan the `walled` variant. Its tile is a column that is one quad wide."""
    planes, rows, quads = grid.extent
    warps = planes * ceil_div(rows * quads, WARP)
    items = _ITEMS_PER_WARP[grid.stencil] * gpu.actor_blocks * WALLED.max_threads // WARP
    column = min(max(warps // items, 1), _COLUMN)
    warps += ceil_div(boundary_cells, GROUP)
    threads = min(ceil_div(warps, gpu.actor_blocks) * WARP, WALLED.max_threads)
    blocks = min(ceil_div(warps * WARP, threads), gpu.actor_blocks)
    seconds = 4e-6 + (grid.quads * _QUAD_TRAFFIC + boundary_cells * _BOUNDARY_TRAFFIC) / (0.77 * gpu.bandwidth)
    return Plan(WALLED, seconds, blocks, threads, tile=(tile[0] if tile else column, 1, 1))


def _on_chip(gpu: GpuProperties, grid: Grid, wanted: Triple | None) -> Iterator[Plan]:
    most = ON_CHIP_ROOM.max_threads
    worthwhile = 0 if wanted else min(grid.quads // most, gpu.actor_blocks) // 2  # fewer tiles never win
    for (tile, tiles), spaced in itertools.product(on_chip_tiles(gpu, grid.extent, wanted), (False, True)):
        layout = Layout(tile, tiles, 1, most, diagonal=not grid.is_cubic, spaced=spaced)
        if math.prod(tiles) < worthwhile or layout.columns > most or layout.run > _LONGEST_RUN:
            continue
        spare = (gpu.shared_per_block - STATIC_SHARED) // QUAD_BYTES - 2 * layout.volume
        if spare >= 0 and layout.packets <= MAX_PACKETS * most:
            walls = _walls_in_a_corner(layout, grid)
            threads = min(round_up(max(layout.stacks, layout.packets, walls), WARP), most)
            seconds, shared = _on_chip_seconds(layout, walls, spare), (2 * layout.volume + spare) * QUAD_BYTES
            yield Plan(ON_CHIP_ROOM, seconds, math.prod(tiles), threads, shared, tile, tiles, layout.rim, layout, spare)


def _on_chip_seconds(layout: Layout, walls: int, spare: int) -> float:
    """Estimate the time of a step, given a tile's walls and the quads of shared memory that are left for them."""
    exchanging = 0.55e-6 + 0.75e-9 * layout.packets if layout.packets else 0
    loads = 7 * layout.run + 6 if layout.diagonal else 5 * layout.run + 2
    sweeping = 0.04e-6 * layout.run + 0.06e-9 * loads * layout.stacks * (1.7 if layout.ragged else 1)
    at_walls = 0.2e-6 * ceil_div(walls, layout.threads) + walls * (1.2e-9 if layout.diagonal else 0.6e-9)
    in_cache = max(walls - (spare - walls) // _USUAL_PAIRS, 0) if walls <= spare else 2 * walls
    return exchanging + sweeping + at_walls + 1e-9 * in_cache


def _walls_in_a_corner(layout: Layout, grid: Grid) -> int:
    """Return how many cells of a corner's tile lie at a box's faces. That tile sets the pace."""
    sides = layout.owned[0], layout.owned[1], layout.owned[2] * QUAD
    layers = [
        (2 if count == 1 else 1) / per for count, per in zip(layout.counts, (1, 1, grid.stencil.volume), strict=True)
    ]
    return math.prod(sides) - int(math.prod(max(side - lost, 0) for side, lost in zip(sides, layers, strict=True)))
