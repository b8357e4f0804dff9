"""The places of sources and receivers, as weights on the cells around them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ringd_kernels.util.arrays import Float32Array, Int64Array

from .grid import Grid, Triple

Vector = tuple[float, float, float]


class Terms(NamedTuple):
    """A weighted sum of cells. No weight is zero."""

    cells: list[int]  # their indices in memory
    weights: list[float]


@dataclass(frozen=True, eq=False)
class Ball:
    """The cells of a directional source or receiver, and several rows of weights on them.

    A receiver records one sum for each row, and a source plays through one filter for each. The first row's weights
    sum to 1, and those of every other row to 0.
    """

    cells: Int64Array  # (cells, 3)
    weights: Float32Array  # (rows, cells)
    aim: dict[str, Any]  # JSON that says how it was made. The kernels only keep it.


@dataclass(frozen=True)
class GridPoint:
    """A place in the grid, as weights that sum to 1 on the cells around it.

    On the cubic grid those are the 2×2×2 cells whose lowest is `corner`. On the FCC grid `corner` is the nearest.
    """

    corner: Triple
    weights: dict[Triple, float]  # by offset from the corner; none is zero
    position: Vector | None = None  # in metres; on the FCC grid, and where new walls could change the weights
    ball: Ball | None = None  # if there is one, the kernel uses it in place of `weights`

    @property
    def rows(self) -> int:
        return len(self.ball.weights) if self.ball else 1

    def cells(self) -> Iterator[tuple[Triple, float]]:
        x, y, z = self.corner
        return (((x + i, y + j, z + k), weight) for (i, j, k), weight in self.weights.items())

    def indices(self, grid: Grid) -> list[int]:
        """Return the indices in memory of all the cells that the kernel uses."""
        if not self.ball:
            return [grid.index(cell) for cell, _ in self.cells()]
        indices: list[int] = grid.indices(np.ravel_multi_index(tuple(self.ball.cells.T), grid.shape)).tolist()
        return indices

    def terms(self, grid: Grid) -> list[Terms]:
        """Return the sum of each row."""
        if not self.ball:
            return [Terms(self.indices(grid), list(self.weights.values()))]
        indices = np.array(self.indices(grid))
        return [Terms(indices[row != 0].tolist(), row[row != 0].tolist()) for row in self.ball.weights]
