"""Finds the boundary cells of the FCC grid from the cut links of its cubic lattice. Every cell at a wall is one.

- A diagonal link is open if either of the two ways around it, along two links of the lattice, is open. At a flat wall
  of any tilt, that is exactly if the wall does not cross the diagonal. No link passes where the lattice is closed.
- A cell takes the wall area at its own point, and shares the area at each point beside it with the other cells that
  lie there along the wall. So both grids absorb with the same area.
- Cutting a diagonal also takes away stiffness along the wall, which would slow the sound there. The links that remain
  make up for it, as `_couplings` explains.
"""

import itertools

import numpy as np

from ringd_kernels.util.arrays import Float64Array, Int64Array
from ringd_kernels.util.jit import internal, loop

from .lattice_cuts import STEPS
from .scene import LINKS, Scene
from .slabs import Descriptions, Slab, keep_row, search, wall_at
from .stencils import FCC
from .structs import LINK_MASKS
from .wall_shapes import NO_WALL, BoundaryCells, WallShapes, decode, encode

_NEAR_A_WALL = 1 << LINKS  # marks a cell in `Slab.masks`
_LINK_COLUMNS = 3  # of a cell's row, before those of its walls
_MOST_WALLS = LINKS + LINKS * (LINKS - 2)  # of one cell: at its own point, and across the way to each point beside it
_MOST_AREA = 32  # of one wall at one cell, in faces of a point's cube
_DIAGONALS = np.array(FCC.links)
# A link's weight in a cube, by how many of the cube's other two cells are joined to it. Two thirds is rounded down to
# a value whose sums are exact in float32.
_CUBE_WEIGHTS = np.array([1, 682 / 1024, 1 / 2])
# A cell that is no boundary cell lies in open air, whatever its code.
OPEN_AIR = WallShapes(np.empty((LINK_MASKS, 0), int), np.empty((LINK_MASKS, 0)), np.full(LINK_MASKS, 12.0), {})


def _bit(diagonal: Int64Array) -> int:
    x, y, z = diagonal.tolist()
    return FCC.links.index((x, y, z))


def _cube_links(diagonal: Int64Array, side: int) -> list[tuple[int, int]]:
    """Return the links from a diagonal's start and from its end to each of the other two cells of one of its cubes."""
    others = (STEPS[leg] + side * (1 - abs(diagonal)) for leg in _LEGS[_bit(diagonal)])
    return [(_bit(other), _bit(other - diagonal)) for other in others]


# The two links of the lattice that add up to each diagonal.
_LEGS = np.array([[2 * axis + (way > 0) for axis, way in enumerate(diagonal) if way] for diagonal in FCC.links])
_CUBE_LINKS = np.array([[_cube_links(diagonal, side) for side in (-1, 1)] for diagonal in _DIAGONALS])
_ACROSS = np.array([_NEAR_A_WALL - 1 & ~(3 << link // 2 * 2) for link in range(LINKS)])  # the links of the other axes
_BIT_COUNTS = np.bitwise_count(np.arange(1 << LINKS))


def boundary_cells(scene: Scene) -> BoundaryCells:
    released = sum(face.pressure_release << link for link, face in enumerate(itertools.chain(*scene.faces)))
    most_walls = min(len(scene.walls), _MOST_WALLS)

    def describe(slab: Slab) -> tuple[Int64Array, Descriptions]:
        _mark_cells_along_walls(slab, slab.at_walls(0, len(slab.masks)))
        points, cursors = slab.at_walls(slab.start, slab.stop), np.tile(slab.cursors(), (LINKS + 1, 1))
        found = Descriptions.empty(len(points), _LINK_COLUMNS + most_walls)
        _describe(slab, points, released, cursors, np.empty(most_walls), found)
        return points, found

    cells, shape_of, rows = search(scene, describe)
    return BoundaryCells(cells, shape_of, _shapes(rows[:, (rows != NO_WALL).any(axis=0)] if len(rows) else rows))


@loop
def _mark_cells_along_walls(slab: Slab, at_walls: Int64Array) -> None:
    """Mark the cells that are linked to a point at a wall, by a link that runs along that wall."""
    for point in at_walls:
        x, y, z = _coordinates(slab, point)
        if (x + y + z) & 1:
            for link in range(LINKS):
                mask, cell = slab.masks[point], point + slab.steps[link]
                if mask & _ACROSS[link] and not mask >> link & 1 and slab.start <= cell < slab.stop:
                    slab.masks[cell] |= _NEAR_A_WALL


@loop
def _describe(
    slab: Slab, points: Int64Array, released: int, cursors: Int64Array, areas: Float64Array, found: Descriptions
) -> None:
    """Write a row, as `_shapes` reads it, for each point that is a cell. `released` has a bit for each face."""
    count = 0
    for number in range(len(points)):
        x, y, z = _coordinates(slab, points[number])
        if not (x + y + z) & 1:
            _describe_links(slab, points[number], released, found.rows[count])
            found.rows[count, 0] |= (z & 1) << 12
            _describe_walls(slab, points[number], cursors, areas, found.rows[count, _LINK_COLUMNS:])
            count = keep_row(found, number, count)


@internal(forceinline=True)
def _describe_links(slab: Slab, cell: int, released: int, row: Int64Array) -> None:
    """Write which of a cell's links are open and which pull on it, and then a number for each side of the links.

    That has two bits for each open link. They count the other cells of its cube that are linked to either end.
    """
    opened = pulling = 0
    for bit in range(len(_LEGS)):
        is_open = _is_open(slab, cell, bit)
        opened |= is_open << bit
        pulling |= (is_open or _is_released(slab, cell, bit, released)) << bit
    row[0] = opened | pulling << 13
    for side in range(2):
        joined = 0
        for bit in range(len(_LEGS)):
            end = cell + slab.steps[_LEGS[bit, 0]] + slab.steps[_LEGS[bit, 1]]
            for other in range(2 * (opened >> bit & 1)):
                ours, theirs = _CUBE_LINKS[bit, side, other, 0], _CUBE_LINKS[bit, side, other, 1]
                if pulling >> ours & 1 or _is_open(slab, end, theirs) or _is_released(slab, end, theirs, released):
                    joined += 1 << 2 * bit
        row[1 + side] = joined


@internal(forceinline=True)
def _is_open(slab: Slab, cell: int, bit: int) -> bool:
    masks, a, b = slab.masks, _LEGS[bit, 0], _LEGS[bit, 1]
    if not masks[cell] >> a & 1 and not masks[cell + slab.steps[a]] >> b & 1:
        return True
    return not masks[cell] >> b & 1 and not masks[cell + slab.steps[b]] >> a & 1


@internal(forceinline=True)
def _is_released(slab: Slab, cell: int, bit: int, released: int) -> bool:
    """Whether a link leaves the grid through a pressure-release face."""
    for leg in range(2):
        link = _LEGS[bit, leg]
        if released >> link & 1 and _coordinates(slab, cell)[link >> 1] == (link & 1) * (slab.shape[link >> 1] - 1):
            return True
    return False


@internal(forceinline=True)
def _describe_walls(slab: Slab, cell: int, cursors: Int64Array, areas: Float64Array, walls: Int64Array) -> None:
    """Write an encoded number for each wall that a cell touches, in the order of `Scene.walls`."""
    count = 0
    for way in range(LINKS + 1):  # to each point beside the cell, and then to its own
        is_own = way == LINKS
        if slab.masks[cell] >> way & 1 and not is_own:
            continue
        point = cell if is_own else cell + slab.steps[way]
        mask = slab.masks[point]
        for link in range(LINKS if mask else 0):
            if mask >> link & 1 and link >> 1 != way >> 1:
                wall, area = wall_at(slab, cursors[way], point, link)
                sharers = 1 if is_own else _BIT_COUNTS[_ACROSS[link] & ~mask]
                count = _add_wall(walls, areas, count, wall, area / sharers)
    for place in range(len(walls)):
        walls[place] = encode(walls[place], areas[place], _MOST_AREA) if place < count else NO_WALL


@internal(forceinline=True)
def _add_wall(walls: Int64Array, areas: Float64Array, count: int, wall: int, area: float) -> int:
    """Add an area to a sorted list of `count` walls. Return the list's new length."""
    place = 0
    while place < count and walls[place] < wall:
        place += 1
    if place < count and walls[place] == wall:
        areas[place] += area
        return count
    for later in range(count, place, -1):
        walls[later], areas[later] = walls[later - 1], areas[later - 1]
    walls[place], areas[place] = wall, area
    return count + 1


@internal(forceinline=True)
def _coordinates(slab: Slab, point: int) -> tuple[int, int, int]:
    row = (slab.first + point) // slab.shape[2]
    x = row // slab.shape[1]
    return x, row - x * slab.shape[1], slab.first + point - row * slab.shape[2]


def _shapes(rows: Int64Array) -> WallShapes:
    """Unpack the rows that `_describe` writes."""
    bits = np.arange(len(_DIAGONALS))
    opened, odd, pulling = rows[:, :1] >> bits & 1, rows[:, 0] >> 12 & 1, rows[:, :1] >> 13 + bits & 1
    couplings = opened * _couplings(rows[:, 1:3, None] >> 2 * bits & 3)
    walls, areas = decode(rows[:, _LINK_COLUMNS:], _MOST_AREA)
    degree = (couplings + pulling - opened).sum(axis=1)
    return WallShapes(walls, areas / FCC.volume, degree, {"couplings": couplings, "odd": odd})


def _couplings(joined: Int64Array) -> Float64Array:
    """Return the weight of each link, given the counts of `_describe_links`.

    Each cube of the lattice has four cells, and each link lies in two cubes. A cube gives a link the weight 2/m, where
    m counts the cells that are joined to it, its own two included. So a link in open air has the weight 1, and one
    along an aligned wall has 1½. Averaged over a flat wall of any tilt, the cubes keep the stiffness of their air.

    No cube's Laplacian then has an eigenvalue above 2, which is that of a whole cube. So the scheme stays stable.
    """
    return np.asarray(_CUBE_WEIGHTS[joined].sum(axis=1))
