"""Finds triangles by their bounding boxes, at a cost that does not depend on the triangles' order."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float64Array, Int64Array

_BLOCK = 64  # triangles that share a bounding box in a `BoxIndex`
_PAIRS_AT_ONCE = 1 << 15
_MORTON_BITS = 16  # along each axis
# Each number with two zeros after each of its bits.
_SPREAD = np.sum([(np.arange(1 << _MORTON_BITS) >> bit & 1) << 3 * bit for bit in range(_MORTON_BITS)], axis=0)


def bounds_of(triangles: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return each triangle's lowest and highest coordinates. `min(axis=1)` is much slower on so short an axis."""
    a, b, c = triangles.swapaxes(0, 1)
    return np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)


def morton_codes(points: Float64Array) -> Int64Array:
    """Return a key for each point, such that points with close keys lie close together."""
    offsets = points - [column.min() for column in points.T]
    x, y, z = (offsets * ((1 << _MORTON_BITS) - 1) / (offsets.max() or 1)).astype(np.int64).T
    return np.asarray(_SPREAD[x] << 2 | _SPREAD[y] << 1 | _SPREAD[z])


class BoxIndex:
    """Finds the triangles near a point, through bounding boxes around blocks of neighbouring triangles."""

    def __init__(self, triangles: Float64Array) -> None:
        lows, highs = bounds_of(triangles)
        self._triangles, self._order = triangles, np.argsort(morton_codes(lows + highs)).astype(np.int32)
        starts = np.arange(0, len(triangles), _BLOCK)
        self._blocks = np.minimum.reduceat(lows[self._order], starts), np.maximum.reduceat(highs[self._order], starts)

    def near(self, point: Float64Array, distance: Float64Array) -> NDArray[np.int32]:
        """Find the triangles whose bounding boxes are within `distance` of `point`. Each axis has its own distance."""
        blocks = np.flatnonzero(_close(*self._blocks, point, distance))
        places = (blocks[:, None] * _BLOCK + np.arange(_BLOCK)).ravel()
        found = self._order[places[places < len(self._order)]]
        return np.asarray(found[_close(*bounds_of(self._triangles[found]), point, distance)])


def close_pairs(triangles: Float64Array, groups: Int64Array, gap: float) -> Iterator[tuple[Int64Array, Int64Array]]:
    """Yield, in batches, each pair of triangles of different groups whose bounding boxes are within `gap`.

    It descends a binary tree of boxes, and skips the branches that hold only one group. So the work grows with the
    length of the borders between groups.
    """
    lows, highs = bounds_of(triangles)
    codes = morton_codes(lows + highs)
    order = np.lexsort((codes, groups, codes[groups]))  # a group's label is one of its triangles
    # A node holds the least and the greatest x, y, z and group below it.
    levels = [(np.vstack([lows.T, groups])[:, order], np.vstack([highs.T + gap, groups])[:, order])]
    while (count := levels[-1][0].shape[1]) > 1:
        left, right = np.arange(0, count, 2), np.arange(1, count + 1, 2).clip(max=count - 1)
        low, high = levels[-1]
        levels.append((np.minimum(low[:, left], low[:, right]), np.maximum(high[:, left], high[:, right])))
    levels = [(np.ascontiguousarray(low), np.ascontiguousarray(high)) for low, high in levels]

    pending = [(len(levels) - 1, np.zeros(1, np.int64), np.zeros(1, np.int64))]
    while pending:
        level, a, b = pending.pop()
        low, high = levels[level]
        for axis in range(3):
            close = (low[axis][a] <= high[axis][b]) & (low[axis][b] <= high[axis][a])
            a, b = a[close], b[close]
        mixed = (low[3][a] != high[3][b]) | (low[3][b] != high[3][a])
        a, b = a[mixed], b[mixed]
        if not level:
            yield order[a], order[b]
            continue
        a, b = (2 * a[:, None] + [0, 0, 1, 1]).ravel(), (2 * b[:, None] + [0, 1, 0, 1]).ravel()
        real = (a <= b) & (b < levels[level - 1][0].shape[1])
        a, b = a[real], b[real]
        for start in range(0, len(a), _PAIRS_AT_ONCE):
            pending.append((level - 1, a[start : start + _PAIRS_AT_ONCE], b[start : start + _PAIRS_AT_ONCE]))


def _close(lows: Float64Array, highs: Float64Array, point: Float64Array, distance: Float64Array) -> NDArray[np.bool_]:
    return np.asarray(((lows <= point + distance) & (highs >= point - distance)).all(axis=1))
