"""The tables from which a kernel records its receivers."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.jit import compile_now, compiled

from .grid import QUAD, Grid
from .structs import MAX_WAYPOINTS, RECEIVER_TAP
from .trajectory import Trajectory


class Move(NamedTuple):
    """A change of one receiver's trajectory that is planned but not yet applied."""

    number: int
    trajectory: Trajectory
    dropped: list[int]  # quads that no receiver reads afterwards
    recorded: NDArray[np.uint32]  # the new `ReceiverTables.recorded`


class ReceiverTables:
    """The quads to record, in ascending order, and each receiver's `structs.RECEIVER_TAP` records.

    A move has two stages, so that device memory can be allocated for it before anything changes.
    """

    def __init__(self, grid: Grid, trajectories: Sequence[Trajectory]) -> None:
        self.trajectories = list(trajectories)
        self._grid = grid
        self._readers = Counter(quad for trajectory in trajectories for quad in self._quads(trajectory))
        self.recorded = np.array(sorted(self._readers), np.uint32)
        self.taps = self._taps(trajectories)

    def plan_move(self, number: int, trajectory: Trajectory) -> Move:
        before, after = self._quads(self.trajectories[number]), self._quads(trajectory)
        added = sorted(quad for quad in after if quad not in self._readers)
        dropped = [quad for quad in before - after if self._readers[quad] == 1]
        kept = np.delete(self.recorded, _slots(self.recorded, dropped))
        return Move(number, trajectory, dropped, np.insert(kept, _slots(kept, added), added))

    def apply(self, move: Move) -> None:
        """Rebuild the moved receiver's taps. The others only follow their quads to new slots."""
        _renumber(self.taps.ravel(), self.recorded, move.recorded)
        self._readers.subtract(self._quads(self.trajectories[move.number]))
        self._readers.update(self._quads(move.trajectory))
        for quad in move.dropped:
            del self._readers[quad]
        self.recorded, self.trajectories[move.number] = move.recorded, move.trajectory
        self.taps[move.number] = self._taps([move.trajectory])[0]

    def _quads(self, trajectory: Trajectory) -> set[int]:
        return {self._grid.index(cell) // QUAD for point, _, _ in trajectory.waypoints for cell, _ in point.cells()}

    def _taps(self, trajectories: Sequence[Trajectory]) -> NDArray[np.void]:
        taps = np.zeros((len(trajectories), MAX_WAYPOINTS), RECEIVER_TAP.dtype)
        cells = np.full(taps["cells"].shape, -1)
        for receiver, trajectory in enumerate(trajectories):
            for waypoint, (point, fade) in enumerate(trajectory.fades()):
                tap, count = taps[receiver, waypoint], len(point.weights)
                tap["count"], tap["fade"], tap["weights"][:count] = count, fade, list(point.weights.values())
                cells[receiver, waypoint, :count] = [self._grid.index(cell) for cell, _ in point.cells()]
        quads, lanes = np.divmod(cells[cells >= 0], QUAD)
        taps["cells"][cells >= 0] = _slots(self.recorded, quads) * QUAD + lanes
        return taps


def compile_moves() -> None:
    """Compile what a move needs, so that the device's thread does not have to."""
    compile_now(_renumber, numba.from_dtype(RECEIVER_TAP.dtype)[::1], numba.uint32[::1], numba.uint32[::1])


@compiled
def _renumber(taps: NDArray[np.void], before: NDArray[np.uint32], after: NDArray[np.uint32]) -> None:
    """Make taps that index the recorded quads `before` index the same quads in `after`."""
    slots, slot = np.empty(len(before), np.uint32), 0
    for old, quad in enumerate(before):
        while slot < len(after) and after[slot] < quad:
            slot += 1
        slots[old] = slot
    for tap in taps:
        cells = tap["cells"]
        for corner in range(tap["count"]):
            cells[corner] = slots[cells[corner] // QUAD] * QUAD + cells[corner] % QUAD


def _slots(recorded: NDArray[np.uint32], quads: list[int] | NDArray[np.int64]) -> NDArray[np.intp]:
    """Return the index at which each quad is in `recorded`, or would be inserted."""
    return recorded.searchsorted(np.array(quads, np.uint32))  # with another dtype, NumPy would convert `recorded`
