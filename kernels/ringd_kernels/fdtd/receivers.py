"""The tables from which a kernel records its receivers."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Int64Array
from ringd_kernels.util.jit import compile_now, compiled

from .grid import QUAD, Grid
from .structs import MAX_WAYPOINTS, RECEIVER_TAP, TERM
from .trajectory import Trajectory


class Move(NamedTuple):
    """The tables after a change of one receiver's trajectory, which is planned but not yet applied."""

    number: int
    trajectory: Trajectory
    recorded: NDArray[np.uint32]
    taps: NDArray[np.void]
    terms: NDArray[np.void]


class ReceiverTables:
    """The quads to record in ascending order, the `structs.RECEIVER_TAP` records of each row, and their terms.

    A move has two stages, so that device memory can be allocated for it before anything changes.
    """

    def __init__(self, grid: Grid, trajectories: Sequence[Trajectory]) -> None:
        self.trajectories = list(trajectories)
        self._grid = grid
        self._readers = Counter(quad for trajectory in trajectories for quad in self._quads(trajectory))
        self._first_rows = np.cumsum([0, *(trajectory.point.rows for trajectory in trajectories)])
        self.recorded = np.array(sorted(self._readers), np.uint32)
        self.taps, self.terms = self._tables(trajectories, self.recorded)
        _place_terms(self.taps)

    def plan_move(self, number: int, trajectory: Trajectory) -> Move:
        """Rebuild the moved receiver's terms. The others only follow their quads to new slots."""
        before, after = self._quads(self.trajectories[number]), self._quads(trajectory)
        added = sorted(quad for quad in after if quad not in self._readers)
        dropped = [quad for quad in before - after if self._readers[quad] == 1]
        kept = np.delete(self.recorded, _slots(self.recorded, dropped))
        recorded = np.insert(kept, _slots(kept, added), added)

        taps, rows = self.taps.copy(), slice(*self._first_rows[number : number + 2])
        first, count = int(taps["first"][rows.start, 0]), int(taps["count"][rows].sum())
        taps[rows], own = self._tables([trajectory], recorded)
        _place_terms(taps)
        terms = np.concatenate([self.terms[:first], own, self.terms[first + count :]])
        for others in terms[:first], terms[first + len(own) :]:
            _renumber(others, self.recorded, recorded)
        return Move(number, trajectory, recorded, taps, terms)

    def apply(self, move: Move) -> None:
        before = self._quads(self.trajectories[move.number])
        self._readers.subtract(before)
        self._readers.update(self._quads(move.trajectory))
        for quad in before:
            if not self._readers[quad]:
                del self._readers[quad]
        self.trajectories[move.number] = move.trajectory
        self.recorded, self.taps, self.terms = move.recorded, move.taps, move.terms

    def _quads(self, trajectory: Trajectory) -> set[int]:
        return {cell // QUAD for point, _, _ in trajectory.waypoints for cell in point.indices(self._grid)}

    def _tables(
        self, trajectories: Sequence[Trajectory], recorded: NDArray[np.uint32]
    ) -> tuple[NDArray[np.void], NDArray[np.void]]:
        """Return the taps of some receivers, without their `first`, and the terms in the same order."""
        taps: list[tuple[int, int, tuple[float, ...]]] = []
        cells: list[int] = []
        weights: list[float] = []
        for trajectory in trajectories:
            waypoints = [(point.terms(self._grid), fade) for point, fade in trajectory.fades()]
            for row in range(trajectory.point.rows):
                for terms, fade in waypoints:
                    taps.append((0, len(terms[row].cells), fade))
                    cells += terms[row].cells
                    weights += terms[row].weights
                taps += [(0, 0, (0, 0, 0))] * (MAX_WAYPOINTS - len(waypoints))
        quads, lanes = np.divmod(np.array(cells, np.int64), QUAD)
        table = np.empty(len(cells), TERM.dtype)
        table["cell"], table["weight"] = _slots(recorded, quads) * QUAD + lanes, weights
        return np.array(taps, RECEIVER_TAP.dtype).reshape(-1, MAX_WAYPOINTS), table


def compile_moves() -> None:
    """Compile what a move needs, so that the device's thread does not have to."""
    compile_now(_renumber, numba.from_dtype(TERM.dtype)[::1], numba.uint32[::1], numba.uint32[::1])


def _place_terms(taps: NDArray[np.void]) -> None:
    """Let each tap's terms follow those of the one before."""
    taps["first"] = taps["count"].cumsum().reshape(taps.shape) - taps["count"]


@compiled
def _renumber(terms: NDArray[np.void], before: NDArray[np.uint32], after: NDArray[np.uint32]) -> None:
    """Make terms that index the recorded quads `before` index the same quads in `after`."""
    slots, slot = np.empty(len(before), np.uint32), 0
    for old, quad in enumerate(before):
        while slot < len(after) and after[slot] < quad:
            slot += 1
        slots[old] = slot
    for term in terms:
        term["cell"] = slots[term["cell"] // QUAD] * QUAD + term["cell"] % QUAD


def _slots(recorded: NDArray[np.uint32], quads: list[int] | Int64Array) -> NDArray[np.intp]:
    """Return the index at which each quad is in `recorded`, or would be inserted."""
    return recorded.searchsorted(np.array(quads, np.uint32))  # with another dtype, NumPy would convert `recorded`
