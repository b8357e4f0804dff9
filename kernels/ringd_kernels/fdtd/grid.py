"""The layout of a user's cells in memory.

A field is stored as planes of rows of quads. A quad is four cells, the 16 bytes that a thread moves at once. Rows are
padded to whole quads. They run along z, as in a C-order array, unless z is so thin that the padding would waste much
memory. They then run along the axis that wastes least.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.intmath import ceil_div, round_up

T = TypeVar("T")
Triple = tuple[int, int, int]

QUAD = 4
MAX_QUADS = 2**32 - 2**24  # kernels count quads in 32 bits, and stride a little past the last
MAX_SIDE = 2**31 - 2**24


@dataclass(frozen=True)
class Grid:
    shape: Triple  # the user's cells along x, y and z

    @cached_property
    def axes(self) -> Triple:
        """The user's axes in memory order: across planes, across rows, and along a row."""
        orders = (0, 1, 2), (0, 2, 1), (1, 2, 0)
        return min(orders, key=lambda order: max(self._padding(order[2]), 1.04))

    def _padding(self, axis: int) -> float:
        return round_up(self.shape[axis], QUAD) / self.shape[axis]

    def stored(self, xyz: tuple[T, T, T]) -> tuple[T, T, T]:
        """Put three values for x, y and z into memory order."""
        return xyz[self.axes[0]], xyz[self.axes[1]], xyz[self.axes[2]]

    @cached_property
    def extent(self) -> Triple:
        """Planes, rows in a plane and quads in a row."""
        planes, rows, cells = self.stored(self.shape)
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
        """Return the index in memory of a user's cell."""
        plane, row, column = self.stored(cell)
        return (plane * self.padded[1] + row) * self.padded[2] + column

    def indices(self, cells: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the indices in memory of cells that are numbered in C order through the user's shape."""
        x, y, z = np.unravel_index(cells, self.shape)
        return np.asarray(np.ravel_multi_index(self.stored((x, y, z)), self.padded))

    def coordinates(self, indices: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
        """Return the user's x, y and z for indices in memory."""
        stored = np.unravel_index(indices, self.padded)
        return tuple(stored[self.axes.index(axis)] for axis in range(3))

    def pad(self, cells: NDArray[Any]) -> NDArray[Any]:
        """Copy an [x, y, z] array into memory order, with zero padding. This is the inverse of `view`."""
        padded = np.zeros(self.padded, cells.dtype)
        self.view(padded)[...] = cells
        return padded

    def view(self, cells: NDArray[Any]) -> NDArray[Any]:
        """Return a view of an array in memory order that is indexed [x, y, z] and has no padding."""
        unpadded = cells[:, :, : self.shape[self.axes[2]]]
        return unpadded.transpose([self.axes.index(axis) for axis in range(3)])
