"""Builds a binary bounding volume hierarchy (BVH) by the binned surface area heuristic (SAH).

A node holds the boxes of its two children. A child that is not negative is a node's index, which is always greater
than its parent's. A negative child is a leaf, and `~child` is `first << LEAF_BITS | count`.
"""

from typing import Any

import numpy as np

from ringd_kernels.util.arrays import Float32Array, Int32Array
from ringd_kernels.util.jit import compiled

from .vectors import inlined, internal

LEAF_BITS = 2
MAX_DEPTH = 64
_MAX_LEAF = (1 << LEAF_BITS) - 1
_SAH_DEPTH = 36  # deeper nodes are halved, which keeps any tree within `MAX_DEPTH`
_BINS = 32
_NODE_COST = 1.0  # of visiting a node, where testing a triangle costs 1

Box = tuple[Any, Any, Any, Any, Any, Any]  # the lowest corner, then the highest
_EMPTY = (np.float32(np.inf),) * 3 + (np.float32(-np.inf),) * 3


def build_bvh(bounds: Float32Array) -> tuple[Float32Array, Int32Array, Int32Array, Int32Array]:
    """Build a tree over boxes of shape (n, 6), which it reorders.

    Return the nodes' boxes (nodes, 2, 6), their children (nodes, 2), the start and stop of each child's items
    (nodes, 2, 2), and the original index of each item in leaf order.
    """
    count = len(bounds)
    boxes, children = np.zeros((max(count, 1), 2, 6), np.float32), np.full((max(count, 1), 2), ~0, np.int32)
    spans, order = np.zeros((max(count, 1), 2, 2), np.int32), np.arange(count, dtype=np.int32)
    nodes = _build(bounds, order, boxes, children, spans) if count else 1
    return boxes[:nodes].copy(), children[:nodes].copy(), spans[:nodes].copy(), order


@compiled
def _build(
    bounds: Float32Array, order: Int32Array, boxes: Float32Array, children: Int32Array, spans: Int32Array
) -> int:
    bins, counts, costs = np.empty((_BINS, 6), np.float32), np.empty(_BINS, np.int64), np.empty(_BINS)
    nodes = 0
    pending = [(0, len(bounds), 0, 0, 0)]
    while pending:
        start, stop, depth, parent, side = pending.pop()
        box, centres = _extent(bounds, start, stop)
        _store(boxes[parent, side], box)
        spans[parent, side, 0], spans[parent, side, 1] = start, stop
        count, middle = stop - start, (start + stop) // 2
        cost, axis, cut = _best_split(bounds, start, stop, centres, bins, counts, costs)
        if depth and count <= _MAX_LEAF and cost >= (count - _NODE_COST) * _area(box):
            children[parent, side] = ~(start << LEAF_BITS | count)
            continue
        if depth < _SAH_DEPTH and cost < np.inf:
            middle = _partition(bounds, order, start, stop, centres, axis, cut)
        children[parent, side] = nodes
        pending.append((middle, stop, depth + 1, nodes, 1))
        pending.append((start, max(middle, start + 1), depth + 1, nodes, 0))  # a lone item is both of the root's leaves
        nodes += 1
    return nodes


@internal
def _extent(bounds: Float32Array, start: int, stop: int) -> tuple[Box, Box]:
    """Return the box around some items, and the box around their doubled centres."""
    box: Box = _EMPTY
    centres = box
    for item in range(start, stop):
        own = _load(bounds[item])
        x, y, z = own[0] + own[3], own[1] + own[4], own[2] + own[5]
        box, centres = _union(box, own), _union(centres, (x, y, z, x, y, z))
    return box, centres


@internal
def _best_split(
    bounds: Float32Array, start: int, stop: int, centres: Box, bins: Float32Array, counts: Any, costs: Any
) -> tuple[float, int, int]:
    """Return the cheapest split's cost, its axis, and the first bin of its upper half."""
    best, used = (np.inf, 0, 0), _bin_count(stop - start)
    empty: Box = _EMPTY
    for axis in range(3):
        low, width = centres[axis], centres[axis + 3] - centres[axis]
        if not width > 0:
            continue
        for index in range(used):
            _store(bins[index], empty)
            counts[index] = 0
        for item in range(start, stop):
            index = _bin(bounds[item], axis, low, used / width, used)
            _store(bins[index], _union(_load(bins[index]), _load(bounds[item])))
            counts[index] += 1
        box, count = empty, 0
        for index in range(used - 1, 0, -1):
            box, count = _union(box, _load(bins[index])), count + counts[index]
            costs[index] = _area(box) * count
        box, count = empty, 0
        for index in range(1, used):
            box, count = _union(box, _load(bins[index - 1])), count + counts[index - 1]
            cost = _area(box) * count + costs[index]
            if cost < best[0]:
                best = cost, axis, index
    return best


@internal
def _partition(
    bounds: Float32Array, order: Int32Array, start: int, stop: int, centres: Box, axis: int, cut: int
) -> int:
    """Move the items of the bins below `cut` to the front, and return where the rest begin."""
    low, width, used = centres[axis], centres[axis + 3] - centres[axis], _bin_count(stop - start)
    middle = start
    for item in range(start, stop):
        if _bin(bounds[item], axis, low, used / width, used) < cut:
            own = _load(bounds[item])
            _store(bounds[item], _load(bounds[middle]))
            _store(bounds[middle], own)
            order[item], order[middle] = order[middle], order[item]
            middle += 1
    return middle


@inlined
def _bin_count(items: int) -> int:
    return min(2 * items, _BINS)


@inlined
def _bin(row: Float32Array, axis: int, low: float, scale: float, used: int) -> int:
    return min(int((row[axis] + row[axis + 3] - low) * scale), used - 1)


@inlined
def _load(row: Float32Array) -> Box:
    return row[0], row[1], row[2], row[3], row[4], row[5]


@inlined
def _store(row: Float32Array, box: Box) -> None:
    row[0], row[1], row[2], row[3], row[4], row[5] = box


@inlined
def _union(a: Box, b: Box) -> Box:
    return min(a[0], b[0]), min(a[1], b[1]), min(a[2], b[2]), max(a[3], b[3]), max(a[4], b[4]), max(a[5], b[5])


@inlined
def _area(box: Box) -> float:
    """Return half of a box's surface area."""
    x, y, z = box[3] - box[0], box[4] - box[1], box[5] - box[2]
    return float(x * y + y * z + z * x)
