"""Finds the boundary cells of the cubic grid. They lie at a mesh, or at a face with a material in bands."""

import itertools
from collections.abc import Iterator

import numpy as np

from ringd_kernels.util.arrays import Float64Array, Int64Array

from .grid import Grid
from .scene import Scene
from .structs import LINK_MASKS, Cut
from .wall_shapes import NO_WALL, BoundaryCells, WallShapes, decode, distinct_rows, encode

LINKS = 6


def boundary_cells(scene: Scene) -> BoundaryCells:
    grid, cuts = scene.grid, scene.cuts
    at_mesh = cuts.cells if cuts else np.empty(0, np.int64)
    reached = scene.reaches(at_mesh)
    points = np.concatenate([at_mesh[reached], *(face[scene.reaches(face)] for face in _banded_faces(scene))])
    cells, rows = np.unique(grid.indices(points), return_inverse=True)
    on_face = face_cuts(grid, cells).astype(np.uint8)[:, None] >> np.arange(LINKS, dtype=np.uint8) & 1
    links = np.where(on_face, encode(np.arange(LINKS), np.ones(LINKS), most=1), NO_WALL)
    if cuts:
        bits = np.array([2 * (2 - grid.axes.index(link // 2)) + link % 2 for link in range(LINKS)])
        walls = encode(LINKS + cuts.surfaces[reached].astype(np.int64), cuts.areas[reached], most=1)
        links[rows[: len(walls)], bits[cuts.links[reached]]] = walls
    examples, shape_of = distinct_rows(links)
    return BoundaryCells(cells, shape_of, _shapes(scene, *decode(links[examples], most=1)))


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


def _banded_faces(scene: Scene) -> Iterator[Int64Array]:
    shape = scene.grid.shape
    for axis, end in itertools.product(range(3), range(2)):
        if scene.faces[axis][end].banded:
            sides = [[end * (count - 1)] if side == axis else range(count) for side, count in enumerate(shape)]
            yield np.ravel_multi_index(np.ix_(*sides), shape).ravel()
