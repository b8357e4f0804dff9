"""A room as the kernels see it: cut links, the rule that each cell steps by, and spots that cells share.

The scheme is Bilbao and Hamilton's finite-volume one. A wall is not a solid cell but a cut link between two
cells, so a wall can be thinner than a cell, and no kernel needs to know where the grid ends.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import BadInput
from .grid import Grid, Triple
from .protocol import LINK_MASKS, RULE, Cut

Vector = tuple[float, float, float]

# Coefficients that are rounded to nearest can sum to just over 1, and then a closed room's mean pressure grows
# without bound. So their sum is held this far below 1.
_MARGIN = 2.0**-23
_MAX_LOSS = 1e5  # past it a wall is as soft as any, and float32 could no longer keep its cells stable
_CELLS_AT_ONCE = 1 << 24


@dataclass(frozen=True)
class Boundary:
    """What lies behind a cut link."""

    admittance: float = 0.0
    pressure_release: bool = False  # the link still pulls, towards zero
    weights: tuple[float, ...] = ()  # each at least 0: how much of each of `Scene.branches` adds to the admittance


class Branch(NamedTuple):
    """The admittance 1 / (mass·s + resistance + stiffness/s), for s in radians a second. Each is at least 0."""

    mass: float
    resistance: float
    stiffness: float


@dataclass(frozen=True, eq=False)
class Cuts:
    """The links that a mesh cuts, in any order, and each once from either of its cells.

    One that leaves the grid has only the one cell, and takes the place of the grid's own face.
    """

    cells: NDArray[np.int64]  # counted in C order through the user's shape
    links: NDArray[np.uint8]  # 2·axis, plus 1 for the link that leads up that axis
    surfaces: NDArray[np.int32]  # which of `Scene.surfaces`
    areas: NDArray[np.float32]  # |e·n|: the wall that the link stands for, in faces of a cell


@dataclass(frozen=True)
class Spot:
    """A place in the grid, as weights that sum to 1 on the two by two by two cells from `corner` up."""

    corner: Triple
    weights: dict[Triple, float]  # by offset from the corner; none is zero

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
    branches: tuple[Branch, ...] = ()  # which all walls share: at most `protocol.MAX_BRANCHES`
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
        return min(self.courant**2, 1 / 3 - _MARGIN)

    def at_cell(self, cell: Triple) -> Spot:
        if any(index >= count for index, count in zip(cell, self.grid.shape, strict=True)):
            last = [count - 1 for count in self.grid.shape]
            raise BadInput(f"{list(cell)} is outside the grid, whose cells run from [0, 0, 0] to {last}")
        return Spot(cell, {(0, 0, 0): 1.0})

    def at_position(self, position: Vector) -> Spot:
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
        return Spot((corner[0], corner[1], corner[2]), {at: share for at, share in weights.items() if share})

    def codes(self) -> Iterator[NDArray[np.uint8]]:
        """Every cell's cut links, in the order of memory, some rows at a time. Padding is cut off on all sides."""
        planes, rows, width = self.grid.padded
        columns = self.grid.stored(self.grid.shape)[2]
        along_row = np.zeros(width, np.uint8)
        along_row[0] |= Cut.WEST.value
        along_row[columns - 1] |= Cut.EAST.value
        along_row[columns:] = Cut.ALL.value
        at_once = max(_CELLS_AT_ONCE // width, 1)
        for first in range(0, planes * rows, at_once):
            plane, row = np.divmod(np.arange(first, min(first + at_once, planes * rows)), rows)
            across = _ends(plane, planes, Cut.BELOW) | _ends(row, rows, Cut.SOUTH)
            yield across.astype(np.uint8)[:, None] | along_row

    @cached_property
    def rules(self) -> NDArray[np.void]:
        """The coefficients of a cell, by its cut links."""
        return np.array([self._rule(cuts) for cuts in range(LINK_MASKS)], RULE.dtype)

    def source_gain(self, cell: Triple) -> float:
        """What a unit signal adds to a cell each step, so that its pressure in free field is 1/r."""
        ends = zip(self.grid.stored(cell), self.grid.stored(self.grid.shape), strict=True)
        lows = Cut.BELOW, Cut.SOUTH, Cut.WEST
        cuts = sum(int(_ends(np.array(index), count, low)) for (index, count), low in zip(ends, lows, strict=True))
        return 4 * math.pi * self.courant_squared / self.cell_size / (1 + self._loss(cuts))

    def _behind(self, cuts: int) -> list[Boundary]:
        by_bit = itertools.chain.from_iterable(reversed(self.grid.stored(self.faces)))
        return [boundary for bit, boundary in enumerate(by_bit) if cuts >> bit & 1]

    def _loss(self, cuts: int) -> float:
        return min(self.courant * sum(boundary.admittance for boundary in self._behind(cuts)) / 2, _MAX_LOSS)

    def _rule(self, cuts: int) -> tuple[float, float, float, float]:
        degree = 6 - sum(not boundary.pressure_release for boundary in self._behind(cuts))
        loss = self._loss(cuts)
        links = float(np.float32(self.damping * self.courant_squared / (1 + loss)))
        older = float(np.float32(self.damping * (loss - 1) / (1 + loss)))
        rest = min(self.damping, 1 - _MARGIN) - degree * links - older  # unrounded, the three sum to `damping`
        centre = np.float32(rest)
        if float(centre) > rest:
            centre = np.nextafter(centre, np.float32(-np.inf))
        return float(centre), links, older, degree


def _ends(index: NDArray[np.int64], count: int, low: Cut) -> NDArray[np.int64]:
    """The links that the two faces of one axis cut."""
    return np.where(index == 0, low, 0) + np.where(index == count - 1, low << 1, 0)
