"""Fills in the points of the FCC grid's lattice that are not cells, for fields, slices and maps.

Such a point gets the mean of the six cells around it, leaving out those behind a wall.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array
from ringd_kernels.util.intmath import ceil_div, spans

from .grid import Grid, Triple
from .lattice_cuts import STEPS, LatticeCuts
from .scene import LINKS

_POINTS_AT_ONCE = 1 << 22


def layers_around(grid: Grid, axis: int, first: int, count: int) -> range:
    """Return the layers of cells along an axis that give `count` planes of points from `first` on.

    Their number does not depend on `first`.
    """
    if grid.is_cubic:
        return range(first, first + count)
    points_per_layer, layers = 2 if axis == 2 else 1, grid.cell_shape[axis]
    size = min(ceil_div(count + 1, points_per_layer) + 1, layers)
    start = min(max((first - 1) // points_per_layer, 0), layers - size)
    return range(start, start + size)


class Layers:
    """Some layers of cells along an axis, as planes of points."""

    def __init__(self, grid: Grid, cuts: LatticeCuts, axis: int, layers: range) -> None:
        self._grid, self._axis = grid, axis
        self._low = _along(axis, layers.start, (0, 0, 0))
        per_layer = 2 if axis == 2 else 1
        self._first, last = per_layer * layers.start, min(per_layer * layers.stop, grid.shape[axis])
        self._masks = cuts.masks(_along(axis, self._first, (0, 0, 0)), _along(axis, last, grid.shape))

    def points(self, cells: NDArray[Any], gain: float = 1) -> NDArray[Any]:
        """Return every point, with the interpolated ones times `gain`. An outermost plane is right only at a face."""
        points = self._grid.points_of(cells, self._low)
        around = np.zeros_like(points)
        for axis in range(3):
            sums, values = np.moveaxis(around, axis, 0), np.moveaxis(points, axis, 0)
            sums[1:] += values[:-1]
            sums[:-1] += values[1:]
        around /= LINKS

        at_walls = np.unravel_index(np.flatnonzero(self._masks), self._masks.shape)
        masks, total = self._masks[at_walls], np.zeros(len(at_walls[0]), points.dtype)
        for link, step in enumerate(STEPS):
            there = np.ravel_multi_index(tuple(np.add(at_walls, step[:, None])), points.shape, mode="clip")
            axis = link // 2
            is_open = (masks >> link & 1 == 0) & (at_walls[axis] != link % 2 * (points.shape[axis] - 1))
            total += np.where(is_open, points.ravel()[there], 0)
        around[at_walls] = total / np.maximum(LINKS - np.bitwise_count(masks), 1)
        return np.asarray(points + gain * around)

    def plane(self, points: NDArray[Any], index: int) -> NDArray[Any]:
        """Take one plane out of the result of `points`, by its index in the grid."""
        return np.asarray(points.take(index - self._first, self._axis))

    def cut_above(self, index: int) -> NDArray[np.bool_]:
        """Return whether a wall lies between each point of a plane and the one in the next plane."""
        return np.asarray(self.plane(self._masks, index) >> 2 * self._axis + 1 & 1 == 1)


def whole_field(grid: Grid, cuts: LatticeCuts, cells: Float32Array) -> Float32Array:
    planes, rows, columns = grid.shape
    field = np.empty(grid.shape, np.float32)
    for span in spans(planes, max(_POINTS_AT_ONCE // (rows * columns), 4)):
        layers = layers_around(grid, 0, span.start, span.stop - span.start)
        points = Layers(grid, cuts, 0, layers).points(cells[layers.start : layers.stop])
        field[span] = points[span.start - layers.start : span.stop - layers.start]
    return field


def _along(axis: int, value: int, others: Triple) -> Triple:
    x, y, z = (value if side == axis else other for side, other in enumerate(others))
    return x, y, z
