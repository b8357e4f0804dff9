"""Finds where triangles cross the links of a grid, or other straight lines. Lengths are in cells.

Every triangle reaches `SEAM` past its edges. So a link between two triangles is cut by both rather than by neither,
even if rounding in the file has left a crack between them.
"""

from typing import NamedTuple

import numpy as np

from ringd.geometry.boxes import bounds_of
from ringd_kernels.fdtd.grid import Triple
from ringd_kernels.util.arrays import Float64Array, Int64Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.intmath import spans
from ringd_kernels.util.jit import loop

SEAM = 0.002
_PAIRS_AT_ONCE = 1 << 20  # of a triangle and a line of sight


class Crossings(NamedTuple):
    """Where triangles cross the links along one axis."""

    links: Int64Array  # each has the index of the cell above it, in a grid that has one more layer
    depths: Float64Array  # the share of the link that lies below the triangle
    owners: Int64Array  # the triangles


@np.errstate(all="ignore")
def link_crossings(triangles: Float64Array, numbers: Int64Array, axis: int, shape: Triple) -> Crossings:
    """Find where some triangles, which have these `numbers`, cross the links along `axis`."""
    raise_if_cancelled()
    _, rows, columns = np.add(shape, np.eye(3, dtype=np.int64)[axis]).tolist()
    strides = rows * columns, columns, 1
    u, v = (other for other in range(3) if other != axis)
    plane, bounds = _planes(triangles)
    # Seen along the axis, the plane's height and the distance from each bound are linear in (u, v, 1).
    heights = np.ascontiguousarray(-plane[:, [u, v, 3]] / plane[:, [axis]])
    bounds = np.ascontiguousarray(bounds[..., [u, v, 3]] + bounds[..., [axis]] * heights[:, None])
    low, high = bounds_of(triangles[..., u])
    owners, i = _whole_numbers(low - SEAM, np.where(np.abs(plane[:, axis]) > 1e-12, high + SEAM, -1), shape[u])

    spans = np.empty((len(owners), 2), np.int64)
    count = _clip_rows(bounds, owners, i, shape[v], spans)
    found = Crossings(np.empty(count, np.int64), np.empty(count), np.empty(count, np.int64))
    _cross_rows(heights, numbers, owners, i, spans, shape[axis], (strides[u], strides[v], strides[axis]), found)
    return found


@np.errstate(all="ignore")
def first_hits(triangles: Float64Array, starts: Float64Array, ends: Float64Array) -> Float64Array:
    """Return the share of the way from each start to each end at which a triangle is first hit, or ∞ for none."""
    hits = np.full((len(ends), len(starts)), np.inf)
    for some in spans(len(ends), max(_PAIRS_AT_ONCE // max(len(triangles), 1), 1)):
        near, end = _near_pairs(triangles, starts, ends[some])
        distinct, near = np.unique(near, return_inverse=True)
        plane, bounds = (each[near] for each in _planes(triangles[distinct]))
        first, last = np.insert(starts, 3, 1, axis=1).T, np.insert(ends[some][end], 3, 1, axis=1)[..., None]
        heights, margins = plane @ first, bounds @ first
        shares = heights / (heights - (plane[:, None] @ last)[:, 0])
        inside = (margins + (bounds @ last - margins) * shares[:, None] >= 0).all(axis=1)
        np.minimum.at(hits[some], end, np.where((shares >= 0) & (shares <= 1) & inside, shares, np.inf))
    return hits.T


def _near_pairs(triangles: Float64Array, starts: Float64Array, ends: Float64Array) -> tuple[Int64Array, ...]:
    """Return the pairs of a triangle and an end whose way from the starts may meet the triangle's bounding sphere."""
    lows, highs = bounds_of(triangles)
    centres, ways = (lows + highs) / 2 - starts[0], ends - starts[0]
    radii = np.linalg.norm(highs - lows, axis=1) / 2 + np.linalg.norm(starts - starts[0], axis=1).max() + 2 * SEAM
    lengths, clear = np.linalg.norm(ways, axis=1), np.square(centres).sum(axis=1) - radii**2
    along = centres @ (ways / np.maximum(lengths, SEAM)[:, None]).T
    near, end = np.nonzero(along >= np.where(clear > 0, np.sqrt(clear), -np.inf)[:, None])
    reached = along[near, end] - radii[near] <= lengths[end]
    return near[reached], end[reached]


def _planes(triangles: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return each triangle's plane and nine planes that bound it, as the (a, b, c, d) of a·x + b·y + c·z + d.

    Three of the bounds follow its edges. Six form its bounding box, since widening the triangle by `SEAM` would
    otherwise push a sharp corner far out.
    """
    edges = np.roll(triangles, -1, axis=1) - triangles
    normals = np.cross(edges[:, :1], edges[:, 1:2])
    directions = np.concatenate([normals, np.cross(normals, edges)], axis=1)
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    planes = np.empty((len(triangles), 10, 4))
    planes[:, :4, :3], planes[:, :4, 3] = directions, -(directions * triangles[:, [0, 0, 1, 2]]).sum(axis=2)
    lows, highs = bounds_of(triangles)
    planes[:, 4:7, :3], planes[:, 4:7, 3] = np.eye(3), -lows
    planes[:, 7:, :3], planes[:, 7:, 3] = -np.eye(3), highs
    planes[:, 1:, 3] += SEAM
    return planes[:, 0], planes[:, 1:]


def _whole_numbers(firsts: Float64Array, lasts: Float64Array, count: int) -> tuple[Int64Array, Int64Array]:
    """List the integers of `range(count)` in each interval. Return the interval of each, and the integers."""
    starts = np.ceil(firsts).clip(0, count).astype(np.int64)
    lengths = np.maximum((np.floor(lasts) + 1).clip(0, count).astype(np.int64) - starts, 0)
    intervals = np.repeat(np.arange(len(starts)), lengths)
    return intervals, np.arange(len(intervals)) + (starts + lengths - np.cumsum(lengths))[intervals]


@loop
def _clip_rows(bounds: Float64Array, owners: Int64Array, i: Int64Array, count: int, spans: Int64Array) -> int:
    """Write the range of links in each row that lie within its triangle's bounds. Return how many there are in all."""
    total = 0
    for row in range(len(owners)):
        first, last = 0.0, count - 1.0
        for bound in bounds[owners[row]]:
            # This is ±∞ for a bound parallel to the row, which keeps all of it or none, and NaN for one on the row.
            meets = -(bound[0] * i[row] + bound[2]) / bound[1]
            if np.signbit(bound[1]):
                last = meets if meets < last else last
            else:
                first = meets if meets > first else first
        start, stop = (int(np.ceil(first)), int(last) + 1) if first <= last else (0, 0)
        spans[row, 0], spans[row, 1] = start, stop
        total += stop - start
    return total


@loop
def _cross_rows(
    heights: Float64Array,
    numbers: Int64Array,
    owners: Int64Array,
    i: Int64Array,
    spans: Int64Array,
    layers: int,
    strides: Triple,
    found: Crossings,
) -> None:
    count = 0
    for row in range(len(owners)):
        plane = heights[owners[row]]
        for j in range(spans[row, 0], spans[row, 1]):
            height = plane[0] * i[row] + plane[2] + plane[1] * j
            below = min(max(np.floor(height), -1.0), layers - 1.0)
            found.links[count] = i[row] * strides[0] + j * strides[1] + (int(below) + 1) * strides[2]
            found.depths[count], found.owners[count] = height - below, numbers[owners[row]]
            count += 1
