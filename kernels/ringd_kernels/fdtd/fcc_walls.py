"""Finds the boundary cells of the FCC grid from the cut links of its cubic lattice. Every cell at a wall is one.

- A diagonal link is open if either of the two ways around it, along two links of the lattice, is open. At a flat wall
  of any tilt, that is exactly if the wall does not cross the diagonal. No link passes where the lattice is closed.
- A cell takes the wall area at its own point, and shares the area at each point beside it with the other cells that
  lie there along the wall. So both grids absorb with the same area.
- Cutting a diagonal also takes away stiffness along the wall, which would slow the sound there. The links that remain
  make up for it, as `_couplings` explains.

The grid is worked through in slabs of planes, on threads.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ringd_kernels.util.arrays import Float64Array, Int64Array
from ringd_kernels.util.intmath import spans

from .lattice_cuts import LINKS, STEPS, LatticeCuts
from .scene import Scene
from .stencils import FCC
from .wall_shapes import NO_WALL, BoundaryCells, WallShapes, decode, distinct_rows, encode

Masks = NDArray[np.uint16]  # a bit for each of `FCC.links`

_POINTS_AT_ONCE = 1 << 22
_MIN_PLANES = 8  # of a slab, since it also looks at those around it
_MARGIN = (
    3  # planes on each side: a cell needs its neighbours' diagonals, those need the points beside them, and one spare
)
_THREADS = 8
_MOST_AREA = 32  # of one wall at one cell, in faces of a point's cube
_DIAGONALS = np.array(FCC.links)
_ALL = (1 << len(_DIAGONALS)) - 1
# A link's weight in a cube, by how many of the cube's other two cells are joined to it. Two thirds is rounded down to
# a value whose sums are exact in float32.
_CUBE_WEIGHTS = np.array([1, 682 / 1024, 1 / 2])


def boundary_cells(scene: Scene, cuts: LatticeCuts) -> BoundaryCells:
    planes, rows, columns = scene.grid.shape
    slabs = spans(planes, max(_POINTS_AT_ONCE // (rows * columns), _MIN_PLANES))
    with ThreadPoolExecutor(_THREADS, "boundaries") as pool:
        cells, shape_of, examples = zip(*pool.map(partial(_in_slab, scene, cuts), slabs), strict=True)
    firsts = np.cumsum([0, *map(len, examples)])
    table = np.full((firsts[-1], max(part.shape[1] for part in examples)), NO_WALL)
    for first, part in zip(firsts, examples, strict=False):
        table[first : first + len(part), : part.shape[1]] = part
    distinct, renumbered = distinct_rows(table)
    rows_of = np.concatenate([first + part for first, part in zip(firsts, shape_of, strict=False)])
    return BoundaryCells(np.concatenate(cells), renumbered[rows_of], _shapes(table[distinct]))


def _in_slab(scene: Scene, cuts: LatticeCuts, planes: slice) -> tuple[Int64Array, Int64Array, Int64Array]:
    """Return a slab's boundary cells, the row of each in a table of examples, and that table, as `_shapes` reads it."""
    slab = _Slab(scene, cuts, planes)
    near = slab.cells_near_walls()
    opened = slab.open_links(near)
    pulling = opened | slab.released_links(near)
    everywhere = np.full(slab.masks.size, _ALL, np.uint16)
    everywhere[near] = pulling
    own = slab.owns(near)
    cells, opened, pulling = near[own], opened[own], pulling[own]
    joined = _joined_in_cubes(pulling, [everywhere[cells + offset] for offset in _DIAGONALS @ slab.strides], opened)
    x, y, z = slab.points(cells)
    described = np.column_stack([opened | (x + y) % 2 << 12 | pulling.astype(int) << 13, *joined, slab.walls(cells)])
    examples, shape_of = distinct_rows(described)
    return np.ravel_multi_index((x, y, z // 2), scene.grid.padded), shape_of, described[examples]


class _Slab:
    """Some planes of the lattice with a margin around them. A point is an index into `masks`."""

    def __init__(self, scene: Scene, cuts: LatticeCuts, planes: slice) -> None:
        _, rows, columns = scene.grid.shape
        self._scene, self._cuts, self._planes = scene, cuts, planes
        self._low, high = (planes.start - _MARGIN, -1, -1), (planes.stop + _MARGIN, rows + 1, columns + 1)
        self._shape = np.subtract(high, self._low)
        self.strides = np.array([self._shape[1] * self._shape[2], self._shape[2], 1])
        self._steps = STEPS @ self.strides
        masks = cuts.masks(self._low, high)
        inner = slice(max(1, -self._low[0]), min(self._shape[0] - 1, scene.grid.shape[0] - self._low[0]))
        masks[: inner.start] = masks[inner.stop :] = masks[:, [0, -1]] = masks[:, :, [0, -1]] = 0
        self.masks = masks.ravel()
        self._at_walls = np.flatnonzero(self.masks)

    def points(self, indices: Int64Array) -> tuple[Int64Array, ...]:
        return tuple(along + low for along, low in zip(np.unravel_index(indices, self._shape), self._low, strict=True))

    def owns(self, indices: Int64Array, margin: int = 0) -> NDArray[np.bool_]:
        first, last = (np.array([self._planes.start - margin, self._planes.stop + margin]) - self._low[0]).tolist()
        return np.asarray((indices >= first * self.strides[0]) & (indices < last * self.strides[0]))

    def cells_near_walls(self) -> Int64Array:
        """Return the cells that sound reaches and that may have a wall, in the slab and one plane beyond it."""
        x, y, z = self.points(self._at_walls)
        reached = self._scene.reaches(np.ravel_multi_index((x, y, z), self._scene.grid.shape))
        is_cell, near = (x + y + z) % 2 == 0, np.zeros(self.masks.size, bool)
        near[self._at_walls[reached & is_cell]] = True
        between = self._at_walls[reached & ~is_cell]
        for link, step in enumerate(self._steps):
            beside = between[self._beside_a_cut(between, link)]
            near[beside + step] = True
        cells = np.flatnonzero(near)
        return cells[self.owns(cells, margin=1)]

    def open_links(self, cells: Int64Array) -> Masks:
        own, beside = self.masks[cells], [self.masks[cells + step] for step in self._steps]
        opened = np.zeros(len(cells), np.uint16)
        for bit, (a, b) in enumerate(map(_legs, _DIAGONALS)):
            is_cut = (own >> a | beside[a] >> b) & (own >> b | beside[b] >> a) & 1
            opened |= (is_cut ^ 1).astype(np.uint16) << bit
        return opened

    def released_links(self, cells: Int64Array) -> Masks:
        """Return the links that leave the grid through a pressure-release face."""
        released, shape = np.zeros(len(cells), np.uint16), self._scene.grid.shape
        for link, face in enumerate(itertools.chain(*self._scene.faces)):
            if face.pressure_release:
                through = sum(1 << bit for bit, diagonal in enumerate(_DIAGONALS) if link in _legs(diagonal))
                released[self.points(cells)[link // 2] == link % 2 * (shape[link // 2] - 1)] |= through
        return released

    def walls(self, cells: Int64Array) -> Int64Array:
        """Return a row for each of the slab's own cells, with an encoded number for each wall that it touches."""
        points, links, walls, areas = self._cut_links()
        is_cell = sum(self.points(points)) % 2 == 0
        parts = [(points[is_cell], walls[is_cell], areas[is_cell])]
        points, links, walls, areas = (values[~is_cell] for values in (points, links, walls, areas))
        along_wall = ~self.masks[points] & ~(3 << (links & ~np.uint8(1))) & (1 << LINKS) - 1
        areas = areas / np.maximum(np.bitwise_count(along_wall), 1)
        for link, step in enumerate(self._steps):
            shares = along_wall >> link & 1 == 1
            parts.append((points[shares] + step, walls[shares], areas[shares]))
        points, walls, areas = map(np.concatenate, zip(*parts, strict=True))

        row_of = np.full(self.masks.size, -1, np.int32)
        row_of[cells] = np.arange(len(cells))
        rows = row_of[points]
        kept = rows >= 0
        summed = sparse.csr_array((areas[kept], (rows[kept], walls[kept])), (len(cells), len(self._scene.walls)))
        counts = np.diff(summed.indptr)
        table = np.full((len(cells), counts.max(initial=0)), NO_WALL)
        table[np.arange(table.shape[1]) < counts[:, None]] = encode(summed.indices.astype(int), summed.data, _MOST_AREA)
        return table

    def _beside_a_cut(self, points: Int64Array, link: int) -> NDArray[np.bool_]:
        """Return whether each point's link in one direction is open, and runs along a wall at that point."""
        masks = self.masks[points]
        return np.asarray((masks >> link & 1 == 0) & (masks & ~np.uint8(3 << (link & ~1)) != 0))

    def _cut_links(self) -> tuple[Int64Array, NDArray[np.uint8], Int64Array, Float64Array]:
        """Return the point, the direction, the wall and the area of each cut link near the slab's own cells."""
        _, rows, columns = self._scene.grid.shape
        mesh = self._cuts.of_mesh((self._planes.start - 1, 0, 0), (self._planes.stop + 1, rows, columns))
        at_mesh = self.strides @ (np.array(mesh.points).T - self._low).T
        parts = [(at_mesh, mesh.links, LINKS + mesh.surfaces.astype(int), mesh.areas.astype(float))]
        by_faces = self.masks.copy()
        np.subtract.at(by_faces, at_mesh, 1 << mesh.links)
        near = self._at_walls[self.owns(self._at_walls, margin=1)]
        for link in range(LINKS):
            points = near[by_faces[near] >> link & 1 == 1]
            face = np.full(len(points), 2 * (2 - link // 2) + link % 2)
            parts.append((points, np.full(len(points), link, np.uint8), face, np.ones(len(points))))
        points, links, walls, areas = map(np.concatenate, zip(*parts, strict=True))
        return points, links, walls, areas


def _legs(diagonal: Int64Array) -> list[int]:
    """Return the two links of the lattice that add up to a diagonal."""
    return [2 * axis + (way > 0) for axis, way in enumerate(diagonal.tolist()) if way]


def _joined_in_cubes(own: Masks, neighbours: list[Masks], opened: Masks) -> list[Int64Array]:
    """Count, for each open link and each of its two cubes, the cube's other cells that are linked to either end.

    The counts are packed into two numbers, one for each cube, with two bits for each link.
    """
    packed = [np.zeros(len(own), np.int32) for _ in range(2)]
    for bit, diagonal in enumerate(_DIAGONALS):
        is_open, across = opened >> bit & 1, 1 - abs(diagonal)
        for counts, side in zip(packed, (-across, across), strict=True):
            others = (STEPS[leg] + side for leg in _legs(diagonal))
            joined = sum((own >> _bit(other) | neighbours[bit] >> _bit(other - diagonal)) & is_open for other in others)
            counts |= np.asarray(joined, np.int32) << 2 * bit
    return [counts.astype(np.int64) for counts in packed]


def _bit(diagonal: Int64Array) -> int:
    x, y, z = diagonal.tolist()
    return FCC.links.index((x, y, z))


def _shapes(rows: Int64Array) -> WallShapes:
    """Unpack the rows that `_in_slab` makes."""
    bits = np.arange(len(_DIAGONALS))
    opened, odd, pulling = rows[:, :1] >> bits & 1, rows[:, 0] >> 12 & 1, rows[:, :1] >> 13 + bits & 1
    couplings = opened * _couplings(rows[:, 1:3, None] >> 2 * bits & 3)
    walls, areas = decode(rows[:, 3:], _MOST_AREA)
    degree = (couplings + pulling - opened).sum(axis=1)
    return WallShapes(walls, areas / FCC.volume, degree, {"couplings": couplings, "odd": odd})


def _couplings(joined: Int64Array) -> Float64Array:
    """Return the weight of each link, given the counts of `_joined_in_cubes`.

    Each cube of the lattice has four cells, and each link lies in two cubes. A cube gives a link the weight 2/m, where
    m counts the cells that are joined to it, its own two included. So a link in open air has the weight 1, and one
    along an aligned wall has 1½. Averaged over a flat wall of any tilt, the cubes keep the stiffness of their air.

    No cube's Laplacian then has an eigenvalue above 2, which is that of a whole cube. So the scheme stays stable.
    """
    return np.asarray(_CUBE_WEIGHTS[joined].sum(axis=1))
