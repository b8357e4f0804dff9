"""A set of cells as runs. A room has about as many runs as its walls have cells, far fewer than its air has."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Bytes, Int64Array
from ringd_kernels.util.jit import loop


class Runs(NamedTuple):
    """Ranges of cells whose starts and stops both ascend."""

    starts: Int64Array
    stops: Int64Array

    def take(self, chosen: NDArray[np.bool_] | slice) -> Self:
        return type(self)(self.starts[chosen], self.stops[chosen])

    def gaps(self, count: int) -> Self:
        """Return the other cells of `range(count)`."""
        return type(self)(np.append(0, self.stops), np.append(self.starts, count))

    def hold(self, cells: Int64Array) -> NDArray[np.bool_]:
        """Return whether each of some ascending cells lies in a run."""
        held = np.empty(len(cells), bool)
        _hold(*self.take(slice(self.stops.searchsorted(cells[0]) if len(cells) else 0, None)), cells, held)
        return held

    def fill(self, cells: Bytes, value: int, first: int = 0) -> None:
        """Write a value into the runs' part of a flat array, which has a byte for each cell from `first` on."""
        near = slice(self.stops.searchsorted(first, "right"), self.starts.searchsorted(first + len(cells)))
        _fill(*self.take(near), cells, value, first)


@loop
def _hold(starts: Int64Array, stops: Int64Array, cells: Int64Array, held: NDArray[np.bool_]) -> None:
    run = 0
    for number in range(len(cells)):
        while run < len(stops) and stops[run] <= cells[number]:
            run += 1
        held[number] = run < len(stops) and starts[run] <= cells[number]


@loop
def _fill(starts: Int64Array, stops: Int64Array, cells: Bytes, value: int, first: int) -> None:
    for run in range(len(starts)):
        part = cells[max(starts[run] - first, 0) : stops[run] - first]
        for place in range(len(part)):
            part[place] = value
