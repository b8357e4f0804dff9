"""Lists the cells at walls in each tile of `on_chip_room.cuh`."""

import math

import numpy as np

from ringd_kernels.fdtd.boundaries import BoundaryTables
from ringd_kernels.fdtd.grid import QUAD
from ringd_kernels.fdtd.structs import GROUP, Cut
from ringd_kernels.runtime.arena import Parts
from ringd_kernels.util.intmath import ceil_div

from .halo_layout import Layout
from .structs import NO_BRANCHES, TILE_WALL

_PAIR_BYTES = 16  # the states of two branches, as one `float4`


def tile_walls(boundaries: BoundaryTables, layout: Layout) -> Parts:
    """Return the tables of `Tiling` for the walls. They hold the boundary cells, and those at a flat face."""
    grid, codes = boundaries.scene.grid, np.concatenate(list(boundaries.codes()))
    at_faces = np.flatnonzero((codes > 0) & (codes < Cut.BOUNDARY))
    at_faces = at_faces[at_faces % grid.padded[2] < grid.stored(grid.cell_shape)[2]]
    cells = np.concatenate([boundaries.cells, at_faces])

    walls = np.zeros(len(cells), TILE_WALL.dtype)
    tiles, walls["cell"] = layout.place(np.unravel_index(cells, grid.padded))
    walls["kind"] = np.concatenate([boundaries.wall_cells["kind"] // QUAD, codes[at_faces]])
    walls["number"] = NO_BRANCHES
    if len(boundaries.branches):
        walls["number"][: len(boundaries.cells)] = np.arange(len(boundaries.cells))
    order = np.argsort(tiles, kind="stable")
    starts = np.searchsorted(tiles[order], np.arange(math.prod(layout.counts) + 1))
    groups = len(walls) // GROUP + len(starts)  # each tile starts a new one
    state_bytes = groups * GROUP * ceil_div(len(boundaries.branches), 2) * _PAIR_BYTES
    return {"walls": walls[order], "wall_starts": starts.astype(np.uint32), "wall_states": state_bytes}
