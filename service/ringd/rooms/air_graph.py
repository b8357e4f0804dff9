"""A body of air as a small graph, for a minimum cut on a grid that is far too large to have a node for each cell.

The grid is divided into cubic blocks. A node is a connected piece of air within one block, and an edge counts the uncut
links between two nodes. Cells are handled as runs along z, one slab of blocks at a time, which bounds the memory.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ringd.geometry.graph import components
from ringd_kernels.fdtd.runs import Runs
from ringd_kernels.util.cancellation import raise_if_cancelled

from .connectivity import AirRegions, Integers

OUTSIDE = -1  # stands for the node beyond a link that leaves the grid


class Edges(NamedTuple):
    tails: Integers
    heads: Integers  # a node, or `OUTSIDE`
    links: Integers  # the direction from tail to head, numbered as in `Cuts`
    counts: Integers

    def take(self, chosen: NDArray[np.bool_]) -> Self:
        return type(self)(*(column[chosen] for column in self))


class AirGraph:
    """The graph of the air in some runs, with blocks that are `block` cells a side."""

    def __init__(self, air: AirRegions, runs: Runs, block: int) -> None:
        self.block, self._air, self._runs = block, air, runs
        self._nodes_by_slab: list[NDArray[np.int32]] = []
        firsts, inner, uncut, edges = [], [], [], []
        count, last_slab = 0, runs.take(slice(0))
        for slab in self._slabs():
            joins = np.concatenate([self._joins(slab, slab, axis) for axis in range(3)], axis=1)
            blocks = self._blocks_of(slab.starts)
            within = blocks[joins[0]] == blocks[joins[1]]
            lowest = components(len(blocks), joins[:2, within].astype(np.int32))
            is_first = lowest == np.arange(len(lowest))
            local = (np.cumsum(is_first) - 1)[lowest]
            nodes, lengths = local + count, slab.stops - slab.starts
            tails, heads, links, counts = joins[:, ~within]
            edges.append(_summed(Edges(nodes[tails], nodes[heads], links, counts)))
            if count:
                tails, heads, links, counts = self._joins(last_slab, slab, 0)
                edges.append(_summed(Edges(self._nodes_by_slab[-1][tails], nodes[heads], links, counts)))
            by_link = [self._uncut(slab, link) for link in range(6)]
            for link, counts in enumerate(by_link):
                leaving = np.flatnonzero(self._on_face(slab, link) & (counts > 0))
                heads, links = np.full_like(leaving, OUTSIDE), np.full_like(leaving, link)
                edges.append(_summed(Edges(nodes[leaving], heads, links, counts[leaving])))
            firsts.append(slab.starts[is_first])
            joined = np.bincount(joins[0], joins[3] * within, len(local))
            inner.append(np.bincount(local, joined + lengths - 1))
            uncut.append(np.bincount(local, np.sum(by_link, axis=0) - 2 * joined))
            self._nodes_by_slab.append(nodes.astype(np.int32))
            count, last_slab = count + len(firsts[-1]), slab

        self.firsts: Integers = np.concatenate(firsts)  # each node's first cell, ascending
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
        found = []
        for slab, nodes in zip(self._slabs(), self._nodes_by_slab, strict=True):
            near = cells[slice(*np.searchsorted(cells, [slab.starts[0], slab.stops[-1]]))]
            runs = np.searchsorted(slab.starts, near, side="right") - 1
            found.append(nodes[runs[near < slab.stops[runs]]])
        return np.concatenate(found, dtype=np.int64)

    def runs_of(self, chosen: NDArray[np.bool_]) -> tuple[Runs, Integers]:
        """Return the runs of the chosen nodes, and the node of each run."""
        parts = [
            (*slab.take(chosen[nodes]), nodes[chosen[nodes]])
            for slab, nodes in zip(self._slabs(), self._nodes_by_slab, strict=True)
        ]
        starts, stops, nodes = map(np.concatenate, zip(*parts, strict=True))
        return Runs(starts, stops), nodes

    def _slabs(self) -> Iterator[Runs]:
        """Yield the runs of each slab of blocks, split where they pass from one block to the next."""
        (_, ny, nz), block = self._air.shape, self.block
        slabs = self._runs.starts // (ny * nz * block)
        # Thin slabs go together, since each costs about a hundred NumPy calls.
        firsts = np.flatnonzero(np.diff(slabs, prepend=-1))
        work = np.cumsum((self._runs.stops - self._runs.starts) // block + 1)[firsts] >> 16
        firsts = firsts[np.diff(work, prepend=-1) > 0]
        for first, last in zip(firsts, [*firsts[1:], None], strict=True):
            raise_if_cancelled()
            starts, stops = self._runs.take(slice(first, last))
            aligned = starts - starts % nz % block
            runs, steps = _ranges((stops - 1 - aligned) // block + 1)
            lows = aligned[runs] + steps * block
            yield Runs(np.maximum(lows, starts[runs]), np.minimum(lows + block, stops[runs]))

    def _blocks_of(self, cells: Integers) -> Integers:
        x, y, z = np.unravel_index(cells, self._air.shape)
        return np.ravel_multi_index((x // self.block, y // self.block, z // self.block), self._air.shape)

    def _joins(self, tails: Runs, heads: Runs, axis: int) -> Integers:
        """Find the links from one set of runs up an axis to another. Return the four rows of `Edges`, between runs."""
        link, stride = 2 * axis + 1, math.prod(self._air.shape[axis + 1 :])
        lows, highs = _linked_cells(tails, link)
        firsts = np.searchsorted(heads.stops, lows + stride, side="right")
        lasts = np.searchsorted(heads.starts, highs + stride)
        tail, steps = _ranges(np.where(self._on_face(tails, link), 0, lasts - firsts))
        head = firsts[tail] + steps
        lows, highs = (
            np.maximum(lows[tail], heads.starts[head] - stride),
            np.minimum(highs[tail], heads.stops[head] - stride),
        )
        counts = self._air.count_uncut(link, lows, highs)
        return np.array([tail, head, np.full_like(tail, link), counts])[:, counts > 0]

    def _uncut(self, runs: Runs, link: int) -> Integers:
        return self._air.count_uncut(link, *_linked_cells(runs, link))

    def _on_face(self, runs: Runs, link: int) -> NDArray[np.bool_]:
        """Whether each run's links in one direction leave the grid."""
        (axis, up), shape = divmod(link, 2), self._air.shape
        layers = _linked_cells(runs, link)[0] // math.prod(shape[axis + 1 :]) % shape[axis]
        return np.asarray(layers == up * (shape[axis] - 1))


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
