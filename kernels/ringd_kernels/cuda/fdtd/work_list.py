"""The plan of the `walled` variant, and a step cut into chores for it."""

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.fdtd.boundaries import BoundaryTables
from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.structs import GROUP
from ringd_kernels.util.intmath import ceil_div, round_up

from ..properties import GpuProperties
from .plans import WARP, Plan, Variant
from .structs import CHORE

WALLED = Variant("walled", 1024)
_COLUMN = 4  # planes at most. With more, a slab's pressures have left the cache when its listed cells are stepped.
_CHORES_A_WARP = 4  # with fewer, the warps finish unevenly
_QUAD_BYTES, _LISTED_BYTES = 52, 100  # that a step moves


def plan(card: GpuProperties, grid: Grid, listed: int) -> Plan:
    """Its tile is a column of one quad."""
    planes, rows, quads = grid.extent
    warps = planes * ceil_div(rows * quads, WARP)
    column = min(max(warps // (_CHORES_A_WARP * card.actor_blocks * WALLED.max_threads // WARP), 1), _COLUMN)
    warps += ceil_div(listed, GROUP)
    threads = min(ceil_div(warps, card.actor_blocks) * WARP, WALLED.max_threads)
    seconds = 4e-6 + (grid.quads * _QUAD_BYTES + listed * _LISTED_BYTES) / (0.77 * card.bandwidth)
    return Plan(WALLED, seconds, min(ceil_div(warps * WARP, threads), card.actor_blocks), threads, tile=(column, 1, 1))


def most_chores(grid: Grid, listed: int, column: int) -> int:
    planes, rows, quads = grid.extent
    return ceil_div(planes, column) * ceil_div(rows * quads, WARP) + ceil_div(listed, GROUP)


def chores(lining: BoundaryTables, column: int) -> NDArray[np.void]:
    """For each slab of `column` planes, its columns and then its listed cells."""
    live = lining.live_quads()
    planes, quads = live.shape
    lanes = np.zeros((round_up(planes, column), round_up(quads, WARP) // 8), np.uint8)
    lanes[:planes, : ceil_div(quads, 8)] = np.packbits(live, axis=1, bitorder="little")
    lanes = np.bitwise_or.reduce(lanes.view("<u4").reshape(-1, column, ceil_div(quads, WARP)), axis=1)
    slabs, warps = np.nonzero(lanes)
    listed = np.arange(0, len(lining.cells), GROUP)

    table = np.zeros(len(slabs) + len(listed), CHORE.dtype)
    columns, groups = table[: len(slabs)], table[len(slabs) :]
    columns["first"], columns["lanes"] = slabs * column * quads + warps * WARP, lanes[slabs, warps]
    columns["planes"] = np.minimum(planes - slabs * column, column)
    groups["first"], groups["lanes"] = listed, (1 << np.minimum(len(lining.cells) - listed, GROUP)) - 1
    slab_cells = column * lining.scene.grid.cells // planes
    return table[np.argsort(np.concatenate([slabs, lining.cells[listed] // slab_cells]), kind="stable")]
