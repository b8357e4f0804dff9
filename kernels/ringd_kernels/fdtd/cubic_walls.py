"""Finds the boundary cells of the cubic grid. They lie at a mesh, or at a face with a material in bands."""

import itertools

import numpy as np

from ringd_kernels.util.arrays import Float64Array, Int64Array
from ringd_kernels.util.jit import loop

from .grid import Grid
from .scene import LINKS, Scene
from .slabs import Descriptions, Slab, keep_row, search, wall_at
from .structs import LINK_MASKS, Cut
from .wall_shapes import NO_WALL, BoundaryCells, WallShapes, decode, encode


def boundary_cells(scene: Scene) -> BoundaryCells:
    banded = sum(face.banded << link for link, face in enumerate(itertools.chain(*scene.faces)))

    def describe(slab: Slab) -> tuple[Int64Array, Descriptions]:
        points = slab.at_walls(slab.start, slab.stop)
        found = Descriptions.empty(len(points), LINKS)
        _describe(slab, points, banded, slab.cursors(), found)
        return points, found

    if scene.cuts or banded:
        cells, shape_of, rows = search(scene, describe)
    else:
        cells, shape_of, rows = np.empty(0, np.int64), np.empty(0, np.int32), np.empty((0, LINKS), np.int64)
    return BoundaryCells(cells, shape_of, _shapes(scene, *decode(rows, most=1)))


def face_shapes(scene: Scene) -> WallShapes:
    """Return the walls of a cell for each mask of links that the grid's own faces cut."""
    masks = np.arange(LINK_MASKS)[:, None] >> np.arange(LINKS) & 1
    return _shapes(scene, np.where(masks, np.arange(LINKS), NO_WALL), masks.astype(np.float64))


def face_cuts(grid: Grid, indices: Int64Array) -> Int64Array:
    """Return the links of these cells that the grid's own faces cut."""
    lows = Cut.BELOW, Cut.SOUTH, Cut.WEST
    ends = zip(np.unravel_index(indices, grid.padded), grid.stored(grid.shape), lows, strict=True)
    return np.asarray(sum(end_cuts(*end) for end in ends))


def end_cuts(index: Int64Array, count: int, low: Cut) -> Int64Array:
    """Return the links that the two faces of one axis cut."""
    return np.where(index == 0, low, 0) + np.where(index == count - 1, low << 1, 0)


def _shapes(scene: Scene, walls: Int64Array, areas: Float64Array) -> WallShapes:
    """Describe cells by the wall that cuts each of their six links, and the area of each cut."""
    cut = walls != NO_WALL
    pulls = ~cut | np.array([wall.pressure_release for wall in scene.walls])[walls]
    return WallShapes(walls, areas, pulls.sum(axis=1, dtype=float), {"cuts": cut @ (1 << np.arange(LINKS))})


@loop
def _describe(slab: Slab, points: Int64Array, banded: int, cursors: Int64Array, found: Descriptions) -> None:
    """Write the wall at each link of each boundary cell, in the order of `Cut`. `banded` has a bit for each face."""
    count = 0
    for number in range(len(points)):
        is_boundary = False
        for link in range(LINKS):
            encoded = NO_WALL
            if slab.masks[points[number]] >> link & 1:
                wall, area = wall_at(slab, cursors, points[number], link)
                encoded = encode(wall, area, 1)
                is_boundary |= wall >= LINKS or banded >> link & 1 == 1
            found.rows[count, slab.faces[link]] = encoded
        if is_boundary:
            count = keep_row(found, number, count)
