"""The bodies of air that cut links divide a grid into.

The unit is a run: cells that follow each other along z with no cut between them. A grid has about as many runs as its
walls have cells, so finding the bodies takes far less than a flood through every cell would.
"""

import math
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.fdtd.dc_drift import AirRegionLabels
from ringd_kernels.fdtd.grid import Triple
from ringd_kernels.fdtd.scene import Cuts

Integers = NDArray[np.int64]

_LEAST_ROOM = 0.05  # of the grid; closed air that fills less is furniture


class AirRegions:
    """A body is known by the number of its first run."""

    def __init__(self, shape: Triple, cuts: Cuts) -> None:
        """`cuts` are in the order of their links, and then of their cells."""
        self._shape, self._cells = shape, math.prod(shape)
        self._cut = np.split(cuts.cells, np.searchsorted(cuts.links, np.arange(1, 6, dtype=np.uint8)))
        # Where each run starts, and last where the grid ends.
        self._starts = _merged(np.arange(0, self._cells + 1, shape[2]), self._cut[4])
        pairs = np.concatenate([self._neighbours(0), self._neighbours(1)], axis=1)
        self._bodies = _components(len(self._starts) - 1, pairs)
        openings = np.concatenate([self._uncut_on_face(link) for link in range(6)])
        self.open: set[int] = self._bodies_of(openings)  # those that reach the grid's faces

    @property
    def bodies(self) -> AirRegionLabels:
        return AirRegionLabels(self._starts, self._bodies)

    def around(self, cells: Iterable[Triple]) -> set[int]:
        """The bodies that these cells belong to."""
        return self._bodies_of(np.ravel_multi_index(tuple(zip(*cells, strict=True)), self._shape))

    @property
    def holds_a_room(self) -> bool:
        """Whether a closed body is larger than furniture, and than all the open air that has walls above and below."""
        lengths, open = np.diff(self._starts), np.isin(self._bodies, list(self.open))
        sheltered = _among(self._starts[:-1], self._cut[4]) & _among(self._starts[1:] - 1, self._cut[5])
        largest = np.bincount(self._bodies, lengths * ~open).max()
        return bool(largest > max(_LEAST_ROOM * self._cells, lengths[open & sheltered].sum()))

    def bits(self, bodies: Collection[int]) -> NDArray[np.uint8]:
        """`np.packbits` of the cells in these bodies."""
        edges = self._starts[np.diff(np.isin(self._bodies, list(bodies)), prepend=False, append=False)]
        # Each edge flips all later bits: the rest of its own byte, and from the next byte on the others as well.
        rest = (0xFF >> edges % 8).astype(np.uint8)
        flips = np.zeros(self._cells // 8 + 2, np.uint8)
        np.bitwise_xor.at(flips, edges // 8, rest)
        np.bitwise_xor.at(flips, edges // 8 + 1, ~rest)
        return np.bitwise_xor.accumulate(flips[: (self._cells + 7) // 8])

    def _runs_of(self, cells: Integers) -> Integers:
        return np.searchsorted(self._starts, cells, side="right") - 1

    def _bodies_of(self, cells: Integers) -> set[int]:
        return set(np.unique(self._bodies[self._runs_of(cells)]).tolist())

    def _neighbours(self, axis: int) -> NDArray[np.int32]:
        """Pairs of runs that an uncut link along `axis` joins, as two rows."""
        stride, period = math.prod(self._shape[axis + 1 :]), math.prod(self._shape[axis:])
        # Between two of these a run lies beside just one other.
        ends = _merged(self._starts, self._starts[self._starts >= stride] - stride)
        joined = np.diff(ends) > np.diff(np.searchsorted(self._cut[2 * axis + 1], ends))
        cells = ends[:-1][joined & (ends[:-1] % period < period - stride)]
        return np.array([self._runs_of(cells), self._runs_of(cells + stride)], np.int32)

    def _uncut_on_face(self, link: int) -> Integers:
        axis, up = divmod(link, 2)
        stride, count = math.prod(self._shape[axis + 1 :]), self._shape[axis]
        face = (np.arange(up * (count - 1) * stride, self._cells, count * stride)[:, None] + np.arange(stride)).ravel()
        return face[~_among(face, self._cut[link])]


def _components(count: int, pairs: NDArray[np.int32]) -> NDArray[np.int32]:
    """For each node of a graph, the lowest that it is joined to. SciPy's routine would hold the GIL throughout."""
    lowest, (a, b) = np.arange(count, dtype=np.int32), pairs
    while len(a):
        np.minimum.at(lowest, np.maximum(a, b), np.minimum(a, b))
        while not np.array_equal(lowest, further := lowest.take(lowest)):
            lowest = further
        a, b = lowest.take(a), lowest.take(b)
        a, b = a[a != b], b[a != b]
    return lowest


def _merged(first: Integers, second: Integers) -> Integers:
    """`np.union1d` for ascending arrays, which a stable sort merges in one pass."""
    both = np.sort(np.concatenate([first, second]), kind="stable")
    return both[np.diff(both, prepend=-1) > 0]


def _among(cells: Integers, ascending: Integers) -> NDArray[np.bool_]:
    return np.asarray(np.append(ascending, -1)[np.searchsorted(ascending, cells)] == cells)
