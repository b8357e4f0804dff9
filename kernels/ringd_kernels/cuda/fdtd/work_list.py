"""Cuts a step of the `walled` variant into its work items."""

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.fdtd.boundaries import BoundaryTables
from ringd_kernels.fdtd.grid import Grid
from ringd_kernels.fdtd.structs import GROUP
from ringd_kernels.util.intmath import ceil_div, round_up

from .plans import WARP
from .structs import WORK_ITEM


def max_work_items(grid: Grid, boundary_cells: int, column: int) -> int:
    planes, rows, quads = grid.extent
    return ceil_div(planes, column) * ceil_div(rows * quads, WARP) + ceil_div(boundary_cells, GROUP)


def work_items(boundaries: BoundaryTables, column: int) -> NDArray[np.void]:
    """Return a step's work items: for each slab of `column` planes, its columns and then its boundary cells."""
    live = boundaries.live_quads()
    planes, quads = live.shape
    lanes = np.zeros((round_up(planes, column), round_up(quads, WARP) // 8), np.uint8)
    lanes[:planes, : ceil_div(quads, 8)] = np.packbits(live, axis=1, bitorder="little")
    lanes = np.bitwise_or.reduce(lanes.view("<u4").reshape(-1, column, ceil_div(quads, WARP)), axis=1)
    slabs, warps = np.nonzero(lanes)
    firsts = np.arange(0, len(boundaries.cells), GROUP)

    table = np.zeros(len(slabs) + len(firsts), WORK_ITEM.dtype)
    columns, groups = table[: len(slabs)], table[len(slabs) :]
    columns["first"], columns["lanes"] = slabs * column * quads + warps * WARP, lanes[slabs, warps]
    columns["planes"] = np.minimum(planes - slabs * column, column)
    groups["first"], groups["lanes"] = firsts, (1 << np.minimum(len(boundaries.cells) - firsts, GROUP)) - 1
    slab_cells = column * boundaries.scene.grid.cells // planes
    return table[np.argsort(np.concatenate([slabs, boundaries.cells[firsts] // slab_cells]), kind="stable")]
