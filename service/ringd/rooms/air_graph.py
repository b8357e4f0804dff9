"""A body of air as a small graph, for a minimum cut on a grid that is far too large to have a node for each cell.

The grid is divided into cubic blocks. A node is a connected piece of air within one block, and an edge counts the uncut
links between two nodes. Cells are handled as runs along z, one slab of blocks on each thread at a time.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ringd.geometry.graph import components
from ringd_kernels.fdtd.grid import Triple
from ringd_kernels.fdtd.runs import Runs
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.cancellation import on_threads
from ringd_kernels.util.jit import loop

from .connectivity import AirRegions, Integers

OUTSIDE = -1  # stands for the node beyond a link that leaves the grid


class Edges(NamedTuple):
    tails: Integers
    heads: Integers  # a node, or `OUTSIDE`
    links: Integers  # the direction from tail to head, numbered as in `Cuts`
    counts: Integers

    def take(self, chosen: NDArray[np.bool_]) -> Self:
        return type(self)(*(column[chosen] for column in self))

    def shifted(self, tails: int, heads: int) -> Self:
        """Add to the numbers of the nodes at each end."""
        return self._replace(tails=self.tails + tails, heads=self.heads + heads)


class _Plane(NamedTuple):
    """The runs of one plane, and the node of each."""

    runs: Runs
    nodes: Integers


class _Part(NamedTuple):
    """The graph of one slab, whose nodes count from zero."""

    nodes: NDArray[np.int32]  # of each of its runs
    firsts: Integers  # each node's first cell,
    inner: Float64Array  # its uncut links between two of its own cells,
    uncut: Float64Array  # and its other uncut links
    between_blocks: Edges
    leaving: list[Edges]
    lowest: _Plane
    highest: _Plane


class AirGraph:
    """The graph of the air in some runs, with blocks that are `block` cells a side."""

    def __init__(self, air: AirRegions, runs: Runs, block: int) -> None:
        self.block, self._air, self._slabs = block, air, _slabs(runs, air.shape, block)
        parts = on_threads(self._part, self._slabs)
        *offsets, count = np.cumsum([0, *(len(part.firsts) for part in parts)]).tolist()
        edges = []
        for number, (part, offset) in enumerate(zip(parts, offsets, strict=True)):
            edges.append(part.between_blocks.shifted(offset, offset))
            if number:
                below, above = parts[number - 1].highest, part.lowest
                tails, heads, links, counts = self._joins(below.runs, above.runs, 0)
                across = _summed(Edges(below.nodes[tails], above.nodes[heads], links, counts))
                edges.append(across.shifted(offsets[number - 1], offset))
            edges += (leaving.shifted(offset, 0) for leaving in part.leaving)
            np.add(part.nodes, offset, out=part.nodes)
        inner, uncut = [part.inner for part in parts], [part.uncut for part in parts]

        self._nodes_by_slab = [part.nodes for part in parts]
        self.firsts: Integers = np.concatenate([part.firsts for part in parts])  # each node's first cell, ascending
        self.edges = Edges(*map(np.concatenate, zip(*edges, strict=True)))
        self.lows = np.column_stack(np.unravel_index(self.firsts, air.shape)) // block * block  # of each node's block
        self.sides = np.minimum(self.lows + block, air.shape) - self.lows
        volumes = self.sides.prod(axis=1, keepdims=True)
        # Whether a node is a whole block with no wall in it, and whether it has links to air that is not in the runs.
        self.is_clear = np.concatenate(inner) == (volumes - volumes // self.sides).sum(axis=1)
        tails, heads, _, counts = self.edges
        degrees = np.bincount(tails, counts, count) + np.bincount(heads + 1, counts, count + 1)[1:]
        self.is_border = np.concatenate(uncut) > degrees

    def __len__(self) -> int:
        return len(self.firsts)

    def nodes_of(self, cells: Integers) -> Integers:
        """Return the node of each of some ascending cells, leaving out those that are not in the runs."""
        found = [np.empty(0, np.int32)]
        for slab, nodes in zip(self._slabs, self._nodes_by_slab, strict=True):
            if len(near := cells[slab.hold(cells)]):
                found.append(nodes[np.searchsorted(self._split(slab).starts, near, side="right") - 1])
        return np.concatenate(found, dtype=np.int64)

    def runs_of(self, chosen: NDArray[np.bool_]) -> tuple[Runs, Integers]:
        """Return the runs of the chosen nodes, and the node of each run. At least one must be chosen."""

        def in_slab(number: int) -> tuple[Integers, Integers, NDArray[np.int32]]:
            nodes = self._nodes_by_slab[number]
            return *self._split(self._slabs[number]).take(chosen[nodes]), nodes[chosen[nodes]]

        slabs = [number for number, nodes in enumerate(self._nodes_by_slab) if chosen[nodes[0] : nodes.max() + 1].any()]
        starts, stops, nodes = map(np.concatenate, zip(*on_threads(in_slab, slabs), strict=True))
        return Runs(starts, stops), nodes

    def _part(self, slab: Runs) -> _Part:
        runs, shape = self._split(slab), self._air.shape
        lengths, (x, y, z) = runs.stops - runs.starts, np.unravel_index(runs.starts, shape)
        blocks = (x // self.block * shape[1] + y // self.block) * shape[2] + z // self.block
        joins = np.concatenate([self._joins(runs, runs, axis) for axis in range(3)], axis=1)
        within = blocks[joins[0]] == blocks[joins[1]]
        lowest = components(len(blocks), joins[:2].astype(np.int32).compress(within, axis=1))
        is_first = lowest == np.arange(len(lowest))
        nodes = (np.cumsum(is_first) - 1)[lowest]
        tails, heads, links, counts = joins.compress(~within, axis=1)

        joined = np.bincount(joins[0], joins[3] * within, len(nodes))
        uncut, leaving = -2 * joined, []
        for link, layers in enumerate([x, x, y, y, z, z + lengths - 1]):
            by_run = self._air.count_uncut(link, _linked_cells(runs, link))
            out = np.flatnonzero((layers == link % 2 * (shape[link // 2] - 1)) & (by_run > 0))
            leaving.append(_summed(Edges(nodes[out], np.full_like(out, OUTSIDE), np.full_like(out, link), by_run[out])))
            uncut = uncut + by_run
        return _Part(
            nodes.astype(np.int32),
            runs.starts[is_first],
            np.bincount(nodes, joined + lengths - 1).astype(float),
            np.bincount(nodes, uncut).astype(float),
            _summed(Edges(nodes[tails], nodes[heads], links, counts)),
            leaving,
            *(_Plane(runs.take(x == end), nodes[x == end]) for end in (x[0], x[-1])),
        )

    def _split(self, slab: Runs) -> Runs:
        """Split runs where they pass from one block to the next."""
        (starts, stops), block = slab, self.block
        aligned = starts - starts % self._air.shape[2] % block
        runs, steps = _ranges((stops - 1 - aligned) // block + 1)
        lows = aligned[runs] + steps * block
        return Runs(np.maximum(lows, starts[runs]), np.minimum(lows + block, stops[runs]))

    def _joins(self, tails: Runs, heads: Runs, axis: int) -> Integers:
        """Find the links from one set of runs up an axis to another. Return the four rows of `Edges`, between runs."""
        link, shape = 2 * axis + 1, self._air.shape
        found = np.empty((4, len(tails.starts) + len(heads.starts)), np.int64)
        stride, period = math.prod(shape[axis + 1 :]), math.prod(shape[axis:])
        joins = found[:, : _overlaps(_linked_cells(tails, link), heads, stride, period, found)]
        joins[3], joins[2] = self._air.count_uncut(link, Runs(joins[2], joins[3])), link
        return joins.compress(joins[3] > 0, axis=1)


def _slabs(runs: Runs, shape: Triple, block: int) -> list[Runs]:
    """Divide runs into slabs of blocks. Thin slabs go together, since each costs about a hundred NumPy calls."""
    firsts = np.flatnonzero(np.diff(runs.starts // (shape[1] * shape[2] * block), prepend=-1))
    work = np.cumsum((runs.stops - runs.starts) // block + 1)[firsts] >> 16
    firsts = firsts[np.diff(work, prepend=-1) > 0]
    return [runs.take(slice(first, last)) for first, last in zip(firsts, [*firsts[1:], None], strict=True)]


@loop
def _overlaps(tails: Runs, heads: Runs, stride: int, period: int, found: Integers) -> int:
    """Find the ranges of the tails' cells whose links up an axis, cut or not, lead to one of the heads.

    Write a column for each, with its tail, its head, its start and its stop. Return their number.
    """
    count = first = 0
    for tail in range(len(tails.starts)):
        start, stop = tails.starts[tail], tails.stops[tail]
        while first < len(heads.stops) and heads.stops[first] <= start + stride:
            first += 1
        head = first
        while head < len(heads.starts) and heads.starts[head] < stop + stride and start % period < period - stride:
            found[0, count], found[1, count] = tail, head
            found[2, count] = max(start, heads.starts[head] - stride)
            found[3, count] = min(stop, heads.stops[head] - stride)
            count, head = count + 1, head + 1
    return count


def _linked_cells(runs: Runs, link: int) -> Runs:
    """Return the cells of each run whose link in one direction leads out of the run."""
    if link < 4:
        return runs
    return Runs(runs.starts, runs.starts + 1) if link == 4 else Runs(runs.stops - 1, runs.stops)


def _ranges(lengths: Integers) -> tuple[Integers, Integers]:
    """Concatenate `range(length)` for each length. Return which length each number belongs to, and the numbers."""
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]


def _summed(edges: Edges) -> Edges:
    """Merge the edges that have the same ends and direction."""
    keys = edges.tails.astype(np.int64) << 32 | (edges.heads + 1) << 3 | edges.links
    keys, merged = np.unique(keys, return_inverse=True)
    counts = np.bincount(merged, edges.counts).astype(np.int64)
    return Edges(keys >> 32, ((keys & 0xFFFFFFFF) >> 3) - 1, keys & 7, counts)
