"""Searches a grid for its boundary cells, in slabs of planes and on threads.

Each grid has a compiled loop that describes a cell's walls as a row of integers. Cells with equal rows are alike.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ringd_kernels.util.arrays import Bytes, Float32Array, Int32Array, Int64Array
from ringd_kernels.util.cancellation import on_threads
from ringd_kernels.util.intmath import spans
from ringd_kernels.util.jit import internal

from .grid import Triple
from .lattice_cuts import STEPS, LatticeCuts
from .scene import LINKS, NO_CUTS, Scene
from .wall_shapes import NO_WALL, distinct_rows

_POINTS_AT_ONCE = 1 << 22
_MIN_PLANES = 4  # of a slab, since it also looks at the two beside it
_RECENT_BITS = 12
_HASH_FACTOR = 0x2545F4914F6CDD1D


class Slab(NamedTuple):
    """Some planes of the lattice, and one more on each side. Its points count from the first of all those."""

    shape: Triple  # of the whole lattice
    first: int  # the number of its point 0 in the whole lattice
    start: int  # its own points, without the planes beside them
    stop: int
    masks: Bytes  # as `LatticeCuts.masks` gives them, but zero where no sound reaches
    steps: Int64Array  # from a point to the next along each link
    faces: Int64Array  # the index in `Scene.walls` of the grid's face that each link leads to
    cut_points: Int64Array  # these three are the scene's `Cuts`
    cut_surfaces: Int32Array
    cut_areas: Float32Array
    cut_spans: Int64Array  # for each link, the first of those in the slab, and the end of that link's

    def at_walls(self, start: int, stop: int) -> Int64Array:
        """Return the points of a range whose masks are not zero."""
        return np.flatnonzero(self.masks[start:stop] != 0) + start

    def cursors(self) -> Int64Array:
        """Return what `wall_at` needs to start from."""
        return self.cut_spans[:, 0].copy()


class Descriptions(NamedTuple):
    """The rows that describe some points. Most repeats are left out as the rows are written."""

    rows: Int64Array  # the system backs only the part that is written
    row_of: Int32Array  # each point's, or −1 if it is no boundary cell
    recent: Int32Array  # the latest row with each hash

    @classmethod
    def empty(cls, points: int, width: int) -> "Descriptions":
        recent = np.full(1 << _RECENT_BITS, -1, np.int32)
        return cls(np.empty((points, width), np.int64), np.full(points, -1, np.int32), recent)


Describe = Callable[[Slab], tuple[Int64Array, Descriptions]]  # returns some of a slab's own points, and their rows


def search(scene: Scene, describe: Describe) -> tuple[Int64Array, Int32Array, Int64Array]:
    """Return the boundary cells in memory order, the row of each in a table of distinct rows, and that table."""
    grid, lattice, cuts = scene.grid, LatticeCuts(scene), scene.cuts or NO_CUTS
    planes, rows, columns = grid.shape
    plane, silent = rows * columns, scene.reach and scene.reach.gaps(math.prod(grid.shape))
    steps = STEPS @ (plane, columns, 1)
    faces = np.array([2 * (2 - grid.axes.index(link // 2)) + link % 2 for link in range(LINKS)])

    def in_slab(own: slice) -> tuple[Int64Array, Int32Array, Int64Array]:
        low, high = max(own.start - 1, 0), min(own.stop + 1, planes)
        first, masks = low * plane, lattice.masks((low, 0, 0), (high, rows, columns)).ravel()
        if silent:
            silent.fill(masks, 0, first)
        ends = np.cumsum(list(map(len, cuts.by_link)))
        starts = ends - [len(points) - points.searchsorted(first) for points in cuts.by_link]
        place = grid.shape, first, own.start * plane - first, own.stop * plane - first
        slab = Slab(*place, masks, steps, faces, cuts.cells, cuts.surfaces, cuts.areas, np.column_stack([starts, ends]))
        points, (examples, row_of, _) = describe(slab)
        kept = row_of >= 0
        return grid.indices(points[kept] + first), row_of[kept], examples[: row_of.max(initial=-1) + 1].copy()

    slabs = spans(planes, max(_POINTS_AT_ONCE // plane, _MIN_PLANES))
    cells, rows_of, examples = zip(*on_threads(in_slab, slabs), strict=True)
    table = np.concatenate(examples)
    distinct, renumbered = distinct_rows(table)
    by_slab = np.split(renumbered.astype(np.int32), np.cumsum(list(map(len, examples[:-1])), dtype=int))
    indices, row_of = np.concatenate(cells), np.concatenate(list(map(np.take, by_slab, rows_of)))
    order = slice(None) if grid.axes == (0, 1, 2) else np.argsort(indices)
    return indices[order], row_of[order], table[distinct]


@internal(forceinline=True)
def wall_at(slab: Slab, cursors: Int64Array, point: int, link: int) -> tuple[int, float]:
    """Return the wall that cuts a link, as an index into `Scene.walls`, and its area.

    The points that are looked up with the same `cursors` must ascend.
    """
    cut, end = cursors[link], slab.cut_spans[link, 1]
    while cut < end and slab.cut_points[cut] < slab.first + point:
        cut += 1
    cursors[link] = cut
    if cut < end and slab.cut_points[cut] == slab.first + point:
        return LINKS + slab.cut_surfaces[cut], slab.cut_areas[cut] * 1.0
    return slab.faces[link], 1.0


@internal(forceinline=True)
def keep_row(found: Descriptions, number: int, count: int) -> int:
    """Give a point the row that was just written after the first `count`, or an equal one. Return the new count."""
    rows, digest = found.rows, 0
    for column in range(rows.shape[1]):
        digest = (digest + rows[count, column] - NO_WALL) * _HASH_FACTOR
    slot = digest >> 64 - _RECENT_BITS & len(found.recent) - 1
    is_new = found.recent[slot] < 0
    for column in range(rows.shape[1]):
        is_new = is_new or rows[found.recent[slot], column] != rows[count, column]
    if is_new:
        found.recent[slot] = count
    found.row_of[number] = found.recent[slot]
    return int(count + is_new)
