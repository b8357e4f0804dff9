"""The bodies of air that cut links divide a grid into.

The unit is a run: cells that follow each other along z with no cut between them. A grid has about as many runs as its
walls have cells, so finding the bodies takes far less than a flood through every cell would.
"""

import math
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.grid import Triple
from ringd_kernels.jit import compiled
from ringd_kernels.scene import Cuts

Integers = NDArray[np.int64]


class Air:
    """A body is known by the number of its first run."""

    def __init__(self, shape: Triple, cuts: Cuts) -> None:
        """`cuts` are in the order of their links, and then of their cells."""
        self._shape, self._cells = shape, math.prod(shape)
        by_link = np.split(cuts.cells, np.searchsorted(cuts.links, np.arange(1, 6, dtype=np.uint8)))
        _, rows, length = shape
        breaks = by_link[4][by_link[4] % length > 0]
        # Where each run starts, and last where the grid ends.
        self._starts = np.sort(np.concatenate([np.arange(0, self._cells + 1, length), breaks]))
        self._bodies = np.arange(len(self._starts) - 1)
        _join(self._starts, self._bodies, by_link[1], rows * length, self._cells)
        _join(self._starts, self._bodies, by_link[3], length, rows * length)
        openings = np.concatenate([self._uncut_on_face(link, cut) for link, cut in enumerate(by_link)])
        self.open: set[int] = set(np.unique(self._bodies_of(openings)).tolist())  # those that reach the grid's faces

    def around(self, cells: Iterable[Triple]) -> set[int]:
        """The bodies that these cells belong to."""
        return set(self._bodies_of(np.ravel_multi_index(tuple(zip(*cells, strict=True)), self._shape)).tolist())

    @property
    def enclosed(self) -> float:
        """The share of the grid that the largest closed body fills."""
        sizes = np.bincount(self._bodies, np.diff(self._starts))
        sizes[list(self.open)] = 0
        return float(sizes.max() / self._cells)

    def bits(self, bodies: Collection[int]) -> NDArray[np.uint8]:
        """`np.packbits` of the cells in these bodies."""
        runs = np.flatnonzero(np.isin(self._bodies, list(bodies)))
        bits = np.zeros((self._cells + 7) // 8, np.uint8)
        _fill(bits, self._starts[runs], self._starts[runs + 1])
        return bits

    def _bodies_of(self, cells: Integers) -> Integers:
        return self._bodies[np.searchsorted(self._starts, cells, side="right") - 1]

    def _uncut_on_face(self, link: int, cut: Integers) -> Integers:
        axis, up = divmod(link, 2)
        stride, count = math.prod(self._shape[axis + 1 :]), self._shape[axis]
        face = (np.arange(up * (count - 1) * stride, self._cells, count * stride)[:, None] + np.arange(stride)).ravel()
        return face[np.searchsorted(cut, face) == np.searchsorted(cut, face, side="right")]


@compiled
def _join(starts: Integers, bodies: Integers, cut: Integers, stride: int, period: int) -> None:
    """Unite each run with those `stride` cells on that an uncut link leads to. The axis ends every `period` cells."""
    other, passed = 0, 0
    for run in range(len(bodies)):
        cell, stop = starts[run], starts[run + 1]
        while cell < stop and cell % period < period - stride:
            while starts[other + 1] <= cell + stride:
                other += 1
            end = min(stop, starts[other + 1] - stride)
            uncut = end - cell
            while passed < len(cut) and cut[passed] < end:
                uncut -= cut[passed] >= cell
                passed += 1
            if uncut:
                a, b = _root(bodies, run), _root(bodies, other)
                bodies[max(a, b)] = min(a, b)
            cell = end
    for run in range(len(bodies)):
        bodies[run] = bodies[bodies[run]]


@compiled
def _root(bodies: Integers, run: int) -> int:
    while bodies[run] != run:
        bodies[run] = bodies[bodies[run]]
        run = bodies[run]
    return run


@compiled
def _fill(bits: NDArray[np.uint8], starts: Integers, stops: Integers) -> None:
    for run in range(len(starts)):
        start, stop = starts[run], stops[run]
        for byte in range(start // 8, (stop + 7) // 8):
            bits[byte] |= (0xFF >> max(start - 8 * byte, 0)) & (0xFF << max(8 * byte + 8 - stop, 0))
