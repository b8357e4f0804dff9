"""A room as the kernels see it: its cut links, the walls behind them, and points that are spread over cells.

The scheme is Bilbao and Hamilton's finite-volume one. A wall is a cut link between two cells, and not a solid cell. So
a wall can be thinner than a cell, and no kernel needs to know where the grid ends.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.errors import BadInput

from .grid import Grid, Triple

Vector = tuple[float, float, float]

ROUNDING = 2.0**-23  # the spacing of float32 values near 1


@dataclass(frozen=True)
class Boundary:
    """The wall behind a cut link."""

    admittance: float = 0.0
    pressure_release: bool = False  # the link then couples its cell to a pressure of zero
    weights: tuple[float, ...] = ()  # the factor, at least 0, of each of `Scene.branches` in the admittance

    @property
    def banded(self) -> bool:
        return any(self.weights)


class Branch(NamedTuple):
    """The admittance 1 / (mass·s + resistance + stiffness/s), for s in radians a second. Each is at least 0."""

    mass: float
    resistance: float
    stiffness: float


@dataclass(frozen=True, eq=False)
class Cuts:
    """The links that a mesh cuts, in any order. Each appears twice, once for each of its cells.

    A link that leaves the grid has only one cell, and its wall replaces the grid's own face.
    """

    cells: NDArray[np.int64]  # counted in C order through the user's shape
    links: NDArray[np.uint8]  # 2·axis, plus 1 for the link that leads up that axis
    surfaces: NDArray[np.int32]  # which of `Scene.surfaces`
    areas: NDArray[np.float32]  # |e·n|: the wall area that the link represents, in cell faces


@dataclass(frozen=True)
class GridPoint:
    """A point in the grid, as weights that sum to 1 on the 2×2×2 cells whose lowest is `corner`."""

    corner: Triple
    weights: dict[Triple, float]  # by offset from the corner; none is zero
    position: Vector | None = None  # in metres; set only if a change of the walls could change the weights

    def cells(self) -> Iterator[tuple[Triple, float]]:
        x, y, z = self.corner
        return (((x + i, y + j, z + k), weight) for (i, j, k), weight in self.weights.items())


@dataclass(frozen=True, eq=False)
class Scene:
    grid: Grid
    cell_size: float
    sound_speed: float
    courant: float
    damping: float
    faces: tuple[tuple[Boundary, Boundary], tuple[Boundary, Boundary], tuple[Boundary, Boundary]]  # x, y, z
    origin: Vector = (0, 0, 0)  # the grid's lowest corner
    branches: tuple[Branch, ...] = ()  # shared by all walls; at most `limits.MAX_BRANCHES`
    surfaces: tuple[Boundary, ...] = ()
    cuts: Cuts | None = None
    # `np.packbits` of the cells that sound can reach, in C order. The others stay zero, and cost no time.
    reach: NDArray[np.uint8] | None = None

    @property
    def dt(self) -> float:
        return self.courant * self.cell_size / self.sound_speed

    @property
    def size(self) -> Vector:
        x, y, z = (cells * self.cell_size for cells in self.grid.shape)
        return x, y, z

    @property
    def courant_squared(self) -> float:
        """λ², held far enough below 1/3 that rounding cannot make the shortest wave grow."""
        return min(self.courant**2, 1 / 3 - ROUNDING)

    @property
    def source_gain(self) -> float:
        """The amount that a unit signal adds to a cell of open air per step, for a free-field pressure of 1/r."""
        return 4 * math.pi * self.courant_squared / self.cell_size

    def at_cell(self, cell: Triple) -> GridPoint:
        if any(index >= count for index, count in zip(cell, self.grid.shape, strict=True)):
            last = [count - 1 for count in self.grid.shape]
            raise BadInput(f"{list(cell)} is outside the grid, whose cells run from [0, 0, 0] to {last}")
        return GridPoint(cell, {(0, 0, 0): 1.0})

    def at_position(self, position: Vector) -> GridPoint:
        """Spread a position over its nearest cells, leaving out those beyond the grid's faces."""
        corner, shares = [], []
        for metres, low_side, count in zip(position, self.origin, self.grid.shape, strict=True):
            cells = round((metres - low_side) / self.cell_size, 9)  # so that a cell's centre or a wall is met exactly
            if not 0 <= cells <= count:
                ends = self.origin, np.add(self.origin, self.size)
                near, far = (", ".join(f"{side:.10g}" for side in end) for end in ends)
                raise BadInput(f"{list(position)} is outside the grid, which spans [{near}] to [{far}] m")
            low, share = divmod(min(max(cells - 0.5, 0), count - 1), 1)
            corner.append(int(low))
            shares.append((1 - share, share))
        x, y, z = shares
        weights = {(i, j, k): x[i] * y[j] * z[k] for i, j, k in itertools.product((0, 1), repeat=3)}
        return GridPoint((corner[0], corner[1], corner[2]), {at: share for at, share in weights.items() if share})

    def position_of(self, point: GridPoint) -> Vector:
        centre = sum(weight * np.add(cell, 0.5) for cell, weight in point.cells())
        x, y, z = np.round(np.add(self.origin, self.cell_size * centre), 9).tolist()
        return x, y, z

    @property
    def max_boundary_cells(self) -> int:
        """An upper bound on the number of boundary cells, which `boundaries` defines."""
        cells = math.prod(self.grid.shape)
        sides = zip(self.grid.shape, self.faces, strict=True)
        banded = sum(cells // count for count, pair in sides for face in pair if face.banded)
        return min(banded + (len(self.cuts.cells) if self.cuts else 0), cells)

    @property
    def live_branches(self) -> tuple[Branch, ...]:
        """The `branches`, or none if no wall uses them."""
        walls = itertools.chain(self.surfaces, *self.faces)
        return self.branches if any(wall.banded for wall in walls) else ()
