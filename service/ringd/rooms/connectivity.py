"""Finds the connected regions of air into which cut links divide a grid.

The unit is a run: cells that follow each other along z with no cut between them. A grid has about as many runs as its
walls have cells, so joining runs is much faster than a flood fill through every cell.
"""

import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from ringd.geometry.lazy import lazy
from ringd_kernels.fdtd.dc_drift import AirRegionLabels
from ringd_kernels.fdtd.grid import Triple
from ringd_kernels.fdtd.runs import Runs
from ringd_kernels.fdtd.scene import Cuts
from ringd_kernels.util.arrays import Int32Array
from ringd_kernels.util.cancellation import on_threads, raise_if_cancelled
from ringd_kernels.util.jit import internal, loop

Integers = NDArray[np.int64]

_MIN_ROOM_SHARE = 0.05  # a closed region that fills less of the grid is taken for furniture


class AirRegions:
    """The regions of air in a grid. Each region's label is the number of its first run."""

    def __init__(self, shape: Triple, cuts: Cuts, plugs: Sequence[Integers] = ()) -> None:
        """`plugs` has, for each axis, some more cells whose link up that axis counts as cut."""
        self.shape, self._cells, self._cut = shape, math.prod(shape), list(cuts.by_link)
        for axis, cells in enumerate(plugs):
            for link, ends in (2 * axis, cells + math.prod(shape[axis + 1 :])), (2 * axis + 1, cells):
                self._cut[link] = np.insert(self._cut[link], self._cut[link].searchsorted(ends), ends)
        # The first cell of each run, followed by the number of cells in the grid.
        self._starts = starts = _merged(np.arange(0, self._cells + 1, shape[2]), self._cut[4])
        self._regions, leaves = np.arange(len(starts) - 1, dtype=np.int32), np.zeros(len(starts) - 1, bool)
        for axis in range(3):
            raise_if_cancelled()
            stride, period = math.prod(shape[axis + 1 :]), math.prod(shape[axis:])
            if axis < 2:
                _join(starts, self._cut[2 * axis + 1], stride, period, self._regions)
            for up in 0, 1:
                _mark_leaving(starts, self._cut[2 * axis + up], stride, period, up, leaves)
        self.open: set[int] = set(np.unique(self._regions[leaves]).tolist())  # the regions that reach the grid's faces

    @property
    def labels(self) -> AirRegionLabels:
        return AirRegionLabels(self._starts, self._regions)

    def around(self, cells: Iterable[Triple]) -> set[int]:
        """Return the regions that these cells belong to."""
        return set(self.labels.of(np.ravel_multi_index(tuple(zip(*cells, strict=True)), self.shape)).tolist())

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

    def runs(self, regions: Collection[int]) -> Runs:
        """Return the runs of these regions."""
        return Runs(self._starts[:-1], self._starts[1:]).take(np.isin(self._regions, list(regions)))

    def count_uncut(self, link: int, runs: Runs) -> Integers:
        """Count the cells in each of some disjoint runs whose link in one direction is not cut."""
        counts, cut = runs.stops - runs.starts, self._cut[link]
        if len(counts):
            _subtract_cuts(runs, cut[cut.searchsorted(runs.starts[0]) :], counts)
        return counts

    def walls_around(self, cells: Integers) -> Integers:
        """Count the directions, out of six, in which a wall lies between each cell and the grid's face.

        Each row of `cells` is one cell's three indices.
        """
        walls = np.zeros(len(cells), np.int64)
        for axis, (lowest, highest) in enumerate(self._outermost_walls):
            lines = tuple(cells[:, other] for other in range(3) if other != axis)
            walls += lowest[lines] <= cells[:, axis]
            walls += highest[lines] >= cells[:, axis]
        return walls

    @lazy
    def _outermost_walls(self) -> list[tuple[NDArray[np.int32], NDArray[np.int32]]]:
        """For each line of cells along each axis, its first cell with a wall below and its last with one above."""

        def along(axis: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
            across = self.shape[:axis] + self.shape[axis + 1 :]
            lowest, highest = np.full(across, self.shape[axis], np.int32), np.full(across, -1, np.int32)
            for link, extreme, ends in (2 * axis, np.minimum, lowest), (2 * axis + 1, np.maximum, highest):
                indices = list(np.unravel_index(self._cut[link], self.shape))
                layers = indices.pop(axis).astype(np.int32)
                extreme.at(ends.ravel(), np.ravel_multi_index(indices, across), layers)
            return lowest, highest

        return on_threads(along, range(3))


def fcc_plugs(shape: Triple, cuts: Cuts) -> list[Integers]:
    """Return, for each axis, the points that block a passage along it on the FCC grid, though not on the lattice.

    An FCC link turns a corner at a point that is no cell. So none passes such a point if it has walls on four sides.
    """
    cut = cuts.by_link
    pinched = on_threads(lambda axis: cut[2 * axis][_among(cut[2 * axis], cut[2 * axis + 1])], range(3))
    plugs = []
    for axis in range(3):
        points = np.intersect1d(pinched[axis - 1], pinched[axis - 2], assume_unique=True)
        at = np.unravel_index(points, shape)
        is_open = ~_among(points, cut[2 * axis + 1]) & (at[axis] < shape[axis] - 1)
        plugs.append(points[is_open & (sum(at) % 2 == 1)])
    return plugs


def _merged(first: Integers, second: Integers) -> Integers:
    """Return the union of two ascending arrays. A stable sort merges them in one pass, unlike `np.union1d`."""
    both = np.sort(np.concatenate([first, second]), kind="stable")
    return both[np.diff(both, prepend=-1) > 0]


def _among(cells: Integers, ascending: Integers) -> NDArray[np.bool_]:
    return np.asarray(np.append(ascending, -1)[np.searchsorted(ascending, cells)] == cells)


@loop
def _join(starts: Integers, cut: Integers, stride: int, period: int, regions: Int32Array) -> None:
    """Merge the regions of the runs that uncut links join. The links go up an axis, and those of `cut` are cut."""
    other = place = 0
    for run in range(len(regions)):
        cell = starts[run]
        while cell < starts[run + 1] and cell % period < period - stride:
            while starts[other + 1] <= cell + stride:
                other += 1
            stop = min(starts[run + 1], starts[other + 1] - stride)
            place, is_open = _any_uncut(cut, place, cell, stop)
            if is_open:
                ours, theirs = _root(regions, run), _root(regions, other)
                regions[max(ours, theirs)] = min(ours, theirs)
            cell = stop
    for run in range(len(regions)):
        regions[run] = regions[regions[run]]


@loop
def _mark_leaving(starts: Integers, cut: Integers, stride: int, period: int, up: int, runs: NDArray[np.bool_]) -> None:
    """Mark the runs that have an uncut link through one face of the grid."""
    run = place = 0
    for first in range(up * (period - stride), starts[-1], period):
        cell = first
        while cell < first + stride:
            while starts[run + 1] <= cell:
                run += 1
            stop = min(starts[run + 1], first + stride)
            place, is_open = _any_uncut(cut, place, cell, stop)
            runs[run] |= is_open
            cell = stop


@loop
def _subtract_cuts(runs: Runs, cut: Integers, counts: Integers) -> None:
    place = 0
    for run in range(len(counts)):
        while place < len(cut) and cut[place] < runs.stops[run]:
            counts[run] -= cut[place] >= runs.starts[run]
            place += 1


@internal()
def _any_uncut(cut: Integers, place: int, start: int, stop: int) -> tuple[int, bool]:
    """Look for a range of cells in `cut`, from `place` on. Return the range's place, and whether any are missing."""
    while place < len(cut) and cut[place] < start:
        place += 1
    last = place + stop - start - 1
    return place, last >= len(cut) or cut[last] != stop - 1


@internal()
def _root(regions: Int32Array, run: int) -> int:
    """Follow a run's links to the first run of its region, and halve that path."""
    while regions[run] != run:
        regions[run] = regions[regions[run]]
        run = regions[run]
    return run
