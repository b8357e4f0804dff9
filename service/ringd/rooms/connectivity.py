"""Finds the connected regions of air into which cut links divide a grid.

The unit is a run: cells that follow each other along z with no cut between them. A grid has about as many runs as its
walls have cells, so joining runs is much faster than a flood fill through every cell.
"""

import math
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

from ringd.geometry.graph import components
from ringd.geometry.lazy import lazy
from ringd_kernels.fdtd.dc_drift import AirRegionLabels
from ringd_kernels.fdtd.grid import Triple
from ringd_kernels.fdtd.scene import Cuts
from ringd_kernels.util.cancellation import raise_if_cancelled

Integers = NDArray[np.int64]

_MIN_ROOM_SHARE = 0.05  # a closed region that fills less of the grid is taken for furniture


class AirRegions:
    """The regions of air in a grid. Each region's label is the number of its first run."""

    def __init__(self, shape: Triple, cuts: Cuts) -> None:
        """`cuts` must be sorted by link direction, and then by cell."""
        self.shape, self._cells = shape, math.prod(shape)
        self._cut = np.split(cuts.cells, np.searchsorted(cuts.links, np.arange(1, 6, dtype=np.uint8)))
        # The first cell of each run, followed by the number of cells in the grid.
        self._starts = _merged(np.arange(0, self._cells + 1, shape[2]), self._cut[4])
        pairs = np.concatenate([self._neighbours(0), self._neighbours(1)], axis=1)
        self._regions = components(len(self._starts) - 1, pairs)
        openings = np.concatenate([self._uncut_on_face(link) for link in range(6)])
        self.open: set[int] = self._regions_of(openings)  # the regions that reach the grid's faces

    @property
    def labels(self) -> AirRegionLabels:
        return AirRegionLabels(self._starts, self._regions)

    def around(self, cells: Iterable[Triple]) -> set[int]:
        """Return the regions that these cells belong to."""
        return self._regions_of(np.ravel_multi_index(tuple(zip(*cells, strict=True)), self.shape))

    @property
    def holds_a_room(self) -> bool:
        """Whether the mesh encloses a room.

        A closed region counts if it is larger than furniture, and larger than all the open air that has walls both
        above and below it.
        """
        lengths, open = np.diff(self._starts), np.isin(self._regions, list(self.open))
        sheltered = _among(self._starts[:-1], self._cut[4]) & _among(self._starts[1:] - 1, self._cut[5])
        largest = np.bincount(self._regions, lengths * ~open).max()
        return bool(largest > max(_MIN_ROOM_SHARE * self._cells, lengths[open & sheltered].sum()))

    @property
    def rooms(self) -> set[int]:
        """The closed regions that are larger than furniture."""
        sizes = np.bincount(self._regions, np.diff(self._starts))
        return set(np.flatnonzero(sizes > _MIN_ROOM_SHARE * self._cells).tolist()) - self.open

    def within(self, regions: Collection[int], cells: Integers) -> NDArray[np.bool_]:
        """Return whether each cell belongs to one of these regions."""
        return np.isin(self._regions, list(regions))[self._runs_of(cells)]

    def bits(self, regions: Collection[int]) -> NDArray[np.uint8]:
        """Return a mask of the cells in these regions, packed as by `np.packbits`."""
        edges = self._starts[np.diff(np.isin(self._regions, list(regions)), prepend=False, append=False)]
        # Each edge flips all later bits: the rest of its own byte, and from the next byte on the others as well.
        rest = (0xFF >> edges % 8).astype(np.uint8)
        flips = np.zeros(self._cells // 8 + 2, np.uint8)
        np.bitwise_xor.at(flips, edges // 8, rest)
        np.bitwise_xor.at(flips, edges // 8 + 1, ~rest)
        return np.bitwise_xor.accumulate(flips[: (self._cells + 7) // 8])

    def runs(self, regions: Collection[int]) -> tuple[Integers, Integers]:
        """Return the first cell of each run in these regions, and the cell after its last."""
        chosen = np.isin(self._regions, list(regions))
        return self._starts[:-1][chosen], self._starts[1:][chosen]

    def count_uncut(self, link: int, starts: Integers, stops: Integers) -> Integers:
        """Count the cells in each range whose link in one direction is not cut. The ranges ascend, and are disjoint."""
        if not len(starts):
            return starts
        cut = self._cut[link]
        cut = cut[slice(*np.searchsorted(cut, [starts[0], stops[-1]]))]
        ranges = np.searchsorted(starts, cut, side="right") - 1
        return stops - starts - np.bincount(ranges[cut < stops[ranges]], minlength=len(starts))

    def walls_around(self, cells: Integers) -> Integers:
        """Count the directions, out of six, in which a wall lies between each cell and the grid's face.

        Each row of `cells` is one cell's three indices.
        """
        walls = np.zeros(len(cells), np.int64)
        for axis, (lowest, highest) in enumerate(self._outermost_walls):
            lines = tuple(np.delete(cells, axis, axis=1).T)
            walls += lowest[lines] <= cells[:, axis]
            walls += highest[lines] >= cells[:, axis]
        return walls

    @lazy
    def _outermost_walls(self) -> list[tuple[NDArray[np.int32], NDArray[np.int32]]]:
        """For each line of cells along each axis, its first cell with a wall below and its last with one above."""
        found = []
        for axis, count in enumerate(self.shape):
            across = self.shape[:axis] + self.shape[axis + 1 :]
            lowest, highest = np.full(across, count, np.int32), np.full(across, -1, np.int32)
            for link, extreme, ends in (2 * axis, np.minimum, lowest), (2 * axis + 1, np.maximum, highest):
                indices = list(np.unravel_index(self._cut[link], self.shape))
                along = indices.pop(axis).astype(np.int32)
                extreme.at(ends.ravel(), np.ravel_multi_index(indices, across), along)
            found.append((lowest, highest))
        return found

    def _runs_of(self, cells: Integers) -> Integers:
        return np.searchsorted(self._starts, cells, side="right") - 1

    def _regions_of(self, cells: Integers) -> set[int]:
        return set(np.unique(self._regions[self._runs_of(cells)]).tolist())

    def _neighbours(self, axis: int) -> NDArray[np.int32]:
        """Return the pairs of runs that an uncut link along `axis` joins, as two rows."""
        raise_if_cancelled()
        stride, period = math.prod(self.shape[axis + 1 :]), math.prod(self.shape[axis:])
        # Between two consecutive ends, a run has only one neighbouring run along this axis.
        ends = _merged(self._starts, self._starts[self._starts >= stride] - stride)
        joined = np.diff(ends) > np.diff(np.searchsorted(self._cut[2 * axis + 1], ends))
        cells = ends[:-1][joined & (ends[:-1] % period < period - stride)]
        return np.array([self._runs_of(cells), self._runs_of(cells + stride)], np.int32)

    def _uncut_on_face(self, link: int) -> Integers:
        axis, up = divmod(link, 2)
        stride, count = math.prod(self.shape[axis + 1 :]), self.shape[axis]
        face = (np.arange(up * (count - 1) * stride, self._cells, count * stride)[:, None] + np.arange(stride)).ravel()
        return face[~_among(face, self._cut[link])]


def _merged(first: Integers, second: Integers) -> Integers:
    """Return the union of two ascending arrays. A stable sort merges them in one pass, unlike `np.union1d`."""
    both = np.sort(np.concatenate([first, second]), kind="stable")
    return both[np.diff(both, prepend=-1) > 0]


def _among(cells: Integers, ascending: Integers) -> NDArray[np.bool_]:
    return np.asarray(np.append(ascending, -1)[np.searchsorted(ascending, cells)] == cells)
