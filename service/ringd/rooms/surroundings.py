"""The cells that can be seen from a position, and how near each is to a slanted wall."""

import itertools
import math
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from ringd_kernels.fdtd.points import GridPoint, Vector
from ringd_kernels.fdtd.scene import Scene
from ringd_kernels.util.arrays import Float64Array, Int64Array

from .room import Room

_CANDIDATES = 12  # cells tested for each that is wanted, since a corner hides all but an eighth
_FEWEST_CELLS = 14  # neighbouring cells that are given whatever the `radius`
_SQUARE = 0.99  # the area of a cut link from which its wall counts as square to the grid
_MARGIN = 3  # cell sizes around some cells within which slanted walls count
_NO_CELLS = np.empty((0, 3), np.int64)


class Surroundings:
    """The cells around one position.

    Coordinates are in cell sizes, from the point (0, 0, 0). Asking for the most cells first is quickest.
    """

    def __init__(self, room: Room, point: GridPoint, position: Vector, radius: float | None) -> None:
        """Cells are kept within `radius` metres of the position, if there is one."""
        self._room, self._position, scene = room, position, room.scene
        self._nearest = np.array(max(point.cells(), key=lambda each: each[1])[0])
        self._radius = math.inf if radius is None else radius / scene.cell_size
        self._seen: dict[int, tuple[Int64Array, int]] = {}  # by stride, with the number of candidates tested
        self._box, self._steps = np.array([self._nearest, self._nearest]), _NO_CELLS
        # As for an `omni` point, a position beyond the last cells before a wall is moved back to them.
        own = np.array([cell for cell, _ in point.cells()])
        self.centre: Float64Array = (np.subtract(position, scene.origin) / scene.cell_size - 0.5).clip(
            own.min(axis=0), own.max(axis=0)
        )

    def nearest(self, stride: int, count: int) -> Int64Array:
        """Return up to `count` cells that lie `stride` apart, nearest first."""
        grid = self._room.scene.grid
        offsets = _offsets(grid.is_cubic, 1 << (_CANDIDATES * count).bit_length())[: _CANDIDATES * count]
        seen, tested = self._seen.get(stride, (_NO_CELLS, 0))
        while len(seen) < 2 * count and tested < len(offsets):  # twice, since they are ordered from the nearest cell
            stop = min(2 * max(tested, count), len(offsets))
            cells, tested = self._nearest + stride * offsets[tested:stop], stop
            cells = cells[((cells >= 0) & (cells < grid.shape)).all(axis=1)]
            seen = np.concatenate([seen, cells[self._room.sees(self._position, cells)]])
        self._seen[stride] = seen, tested
        if not len(seen):
            return self._nearest[None]
        distances = np.linalg.norm(seen - self.centre, axis=1)
        within = max(int(np.count_nonzero(distances <= self._radius)), _FEWEST_CELLS if stride == 1 else 1)
        return seen[np.argsort(distances, kind="stable")[: min(count, within)]]

    def clearances(self, cells: Int64Array) -> Float64Array:
        """Return each cell's distance from the nearest point that a slanted wall cuts, or ∞ if none is near."""
        low, high = cells.min(axis=0) - _MARGIN, cells.max(axis=0) + _MARGIN + 1
        if (low < self._box[0]).any() or (high > self._box[1]).any():
            self._box, self._steps = np.array([low, high]), _steps_between(self._room.scene, low, high)
        return np.asarray(cdist(cells, self._steps).min(axis=1, initial=np.inf))


def _steps_between(scene: Scene, low: Int64Array, high: Int64Array) -> Int64Array:
    """Return the points in a block that have a link cut by a slanted wall."""
    if not scene.cuts:
        return _NO_CELLS
    shape = scene.grid.shape
    points = np.ravel_multi_index(np.ix_(*map(np.arange, low.clip(0), np.minimum(high, shape))), shape).ravel()
    slanted, first = np.zeros(len(points), bool), 0
    for cut in filter(len, scene.cuts.by_link):
        places = cut.searchsorted(points).clip(max=len(cut) - 1)
        slanted |= (cut[places] == points) & (scene.cuts.areas[first + places] < _SQUARE)
        first += len(cut)
    return np.column_stack(np.unravel_index(points[slanted], shape))


@cache
def _offsets(is_cubic: bool, count: int) -> Int64Array:
    """Return the offsets from a cell to so many of its nearest, in order of distance."""
    reach = math.ceil((count / 2) ** (1 / 3)) + 1
    offsets = np.array(list(itertools.product(range(-reach, reach + 1), repeat=3)))
    offsets = offsets if is_cubic else offsets[offsets.sum(axis=1) % 2 == 0]
    return offsets[np.argsort(np.square(offsets).sum(axis=1), kind="stable")[:count]]
