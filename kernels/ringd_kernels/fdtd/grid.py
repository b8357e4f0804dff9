"""The layout of a grid's cells in memory.

A field is stored as planes of rows of quads. A quad is four cells, the 16 bytes that a thread moves at once. Rows are
padded to whole quads. They run along z, as in a C-order array. On the cubic grid, if z is so thin that the padding
would waste much memory, they run along the axis that wastes least.

On the FCC grid every other point of a row is a cell, so the cell at point (x, y, z) is stored at [x, y, z // 2]. A row
is *odd* if x + y is. Its cells then lie at the odd values of z.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.intmath import ceil_div, round_up

from .stencils import CUBIC, Stencil

T = TypeVar("T")
Triple = tuple[int, int, int]

QUAD = 4
MAX_QUADS = 2**32 - 2**24  # kernels count quads in 32 bits, and stride a little past the last
MAX_SIDE = 2**31 - 2**24


@dataclass(frozen=True)
class Grid:
    shape: Triple  # the lattice's points along x, y and z
    stencil: Stencil = CUBIC

    @property
    def is_cubic(self) -> bool:
        return self.stencil == CUBIC

    @cached_property
    def cell_shape(self) -> Triple:
        """The shape of an array of cells that is indexed in the user's order and has no padding."""
        x, y, z = self.shape
        return x, y, ceil_div(z, self.stencil.volume)

    @cached_property
    def axes(self) -> Triple:
        """The user's axes in memory order: across planes, across rows, and along a row."""
        orders = (0, 1, 2), (0, 2, 1), (1, 2, 0)
        return min(orders, key=lambda order: max(self._padding(order[2]), 1.04)) if self.is_cubic else orders[0]

    def _padding(self, axis: int) -> float:
        return round_up(self.shape[axis], QUAD) / self.shape[axis]

    def stored(self, xyz: tuple[T, T, T]) -> tuple[T, T, T]:
        """Put three values for x, y and z into memory order."""
        return xyz[self.axes[0]], xyz[self.axes[1]], xyz[self.axes[2]]

    @cached_property
    def extent(self) -> Triple:
        """Planes, rows in a plane and quads in a row."""
        planes, rows, cells = self.stored(self.cell_shape)
        return planes, rows, ceil_div(cells, QUAD)

    @cached_property
    def padded(self) -> Triple:
        """The shape of an array of cells in memory."""
        planes, rows, quads = self.extent
        return planes, rows, quads * QUAD

    @property
    def quads(self) -> int:
        return math.prod(self.extent)

    @property
    def cells(self) -> int:
        """Cells in memory, padding included."""
        return self.quads * QUAD

    @property
    def addressable(self) -> bool:
        return self.quads <= MAX_QUADS and max(self.shape) <= MAX_SIDE

    def index(self, cell: Triple) -> int:
        """Return the index in memory of the cell at a point."""
        plane, row, column = self.stored(cell)
        return (plane * self.padded[1] + row) * self.padded[2] + column // self.stencil.volume

    def indices(self, cells: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the indices in memory of the cells at points that are numbered in C order through `shape`."""
        x, y, z = np.unravel_index(cells, self.shape)
        return np.asarray(np.ravel_multi_index(self.stored((x, y, z // self.stencil.volume)), self.padded))

    def coordinates(self, indices: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
        """Return the x, y and z of the points of cells, given their indices in memory."""
        stored = np.unravel_index(indices, self.padded)
        x, y, z = (stored[self.axes.index(axis)] for axis in range(3))
        return (x, y, z) if self.is_cubic else (x, y, 2 * z + (x + y) % 2)

    def face(self, link: int) -> NDArray[np.int64]:
        """Return the points, in C order, whose link in one direction leaves the grid. `link` is as in `Cuts`."""
        axis, up = divmod(link, 2)
        sides = [[up * (count - 1)] if side == axis else range(count) for side, count in enumerate(self.shape)]
        return np.asarray(np.ravel_multi_index(np.ix_(*sides), self.shape)).ravel()

    def pad(self, cells: NDArray[Any]) -> NDArray[Any]:
        """Copy an array of `cell_shape` into memory order, with zero padding. This is the inverse of `view`."""
        padded = np.zeros(self.padded, cells.dtype)
        self.view(padded)[...] = cells
        return padded

    def view(self, cells: NDArray[Any]) -> NDArray[Any]:
        """Return a view of an array in memory order that has the `cell_shape`."""
        unpadded = cells[:, :, : self.cell_shape[self.axes[2]]]
        return unpadded.transpose([self.axes.index(axis) for axis in range(3)])

    def cells_of(self, points: NDArray[Any]) -> NDArray[Any]:
        """Pick the cells out of an array of `shape`."""
        if self.is_cubic:
            return points
        cells = np.zeros(self.cell_shape, points.dtype)
        for there, here in _rows_by_parity(cells, points, (0, 0, 0)):
            there[...] = here
        return cells

    def points_of(self, cells: NDArray[Any], low: Triple = (0, 0, 0)) -> NDArray[Any]:
        """Put a block of cells, whose first is [low] of `cell_shape`, at their points. The other points get zero."""
        if self.is_cubic:
            return cells
        x, y, z = cells.shape
        points = np.zeros((x, y, min(2 * z, self.shape[2] - 2 * low[2])), cells.dtype)
        for here, there in _rows_by_parity(cells, points, low):
            there[...] = here
        return points


def _rows_by_parity(cells: NDArray[Any], points: NDArray[Any], low: Triple) -> Iterator[tuple[NDArray[Any], ...]]:
    """Yield pairs of views of the same FCC cells: in an array of cells, and in an array of points."""
    for x, y in itertools.product((0, 1), repeat=2):
        at_points = points[x::2, y::2, (low[0] + x + low[1] + y) % 2 :: 2]
        yield cells[x::2, y::2, : at_points.shape[2]], at_points
