"""A room as the kernels see it: its cut links, the walls behind them, and points that are spread over cells.

The scheme is Bilbao and Hamilton's finite-volume one. A wall is a cut link between two cells, and not a solid cell. So
a wall can be thinner than a cell, and no kernel needs to know where the grid ends.

On both grids, a scene gives the cuts between the points of the cubic lattice. `fcc_walls` derives the diagonal ones.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.errors import BadInput, WalledIn
from ringd_kernels.util.arrays import Int64Array

from .grid import Grid, Triple
from .points import GridPoint as GridPoint
from .points import Vector as Vector
from .runs import Runs
from .spreading import SPREAD_CELLS, nearest_cells, weights_of

Sees = Callable[[list[Triple]], NDArray[np.bool_]]  # whether no wall hides each of some cells from a position

LINKS = 6  # of each point of the cubic lattice


class Branch(NamedTuple):
    """The admittance 1 / (mass·s + resistance + stiffness/s), for s in radians a second. Each is at least 0."""

    mass: float
    resistance: float
    stiffness: float


class Chain(NamedTuple):
    """A branch in series with tanks, which are parallel resonators. It can follow the resonances of a deep cavity.

    A tank is the dual of a branch, so it is given as the `Branch` whose admittance equals its impedance.
    """

    head: Branch
    tanks: tuple[Branch, ...] = ()


Network = tuple[Chain, ...]  # in parallel


@dataclass(frozen=True)
class Boundary:
    """The wall behind a cut link."""

    admittance: float = 0.0
    pressure_release: bool = False  # the link then couples its cell to a pressure of zero
    weights: tuple[float, ...] = ()  # the factor, at least 0, of each of `Scene.branches` in the admittance
    network: Network = ()  # of this wall alone, whose admittance is added

    @property
    def banded(self) -> bool:
        return any(self.weights) or bool(self.network)


@dataclass(frozen=True, eq=False)
class Cuts:
    """The links that a mesh cuts, sorted by direction and then by cell.

    Each appears twice, once for each of its cells. A link that leaves the grid has only one cell, and its wall replaces
    the grid's own face.
    """

    cells: NDArray[np.int64]  # counted in C order through the user's shape
    links: NDArray[np.uint8]  # 2·axis, plus 1 for the link that leads up that axis
    surfaces: NDArray[np.int32]  # which of `Scene.surfaces`
    areas: NDArray[np.float32]  # |e·n|: the wall area that the link represents, in cell faces

    @cached_property
    def by_link(self) -> list[Int64Array]:
        """The cells whose link in each direction is cut."""
        return np.split(self.cells, self.links.searchsorted(np.arange(1, LINKS, dtype=np.uint8)))


NO_CUTS = Cuts(np.empty(0, np.int64), np.empty(0, np.uint8), np.empty(0, np.int32), np.empty(0, np.float32))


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
    # The points that sound can reach, in C order and as runs within rows along z. Only cut links may lead to the
    # others, which stay zero and cost no time.
    reach: Runs | None = None

    @property
    def dt(self) -> float:
        return self.courant * self.cell_size / self.sound_speed

    @property
    def size(self) -> Vector:
        x, y, z = (cells * self.cell_size for cells in self.grid.shape)
        return x, y, z

    @property
    def courant_squared(self) -> float:
        return min(self.courant**2, self.grid.stencil.max_courant_squared)

    @property
    def source_gain(self) -> float:
        """The amount that a unit signal adds to a cell of open air per step, for a free-field pressure of 1/r."""
        return 4 * math.pi * self.courant_squared / self.cell_size / self.grid.stencil.volume

    @property
    def walls(self) -> list[Boundary]:
        """The grid's faces in the order of `structs.Cut`, and then the surfaces."""
        return [*itertools.chain.from_iterable(reversed(self.grid.stored(self.faces))), *self.surfaces]

    def at_cell(self, cell: Triple) -> GridPoint:
        if not self.grid.is_cubic:
            raise BadInput("only half the points of an `fcc` grid are cells, so give a position")
        if any(index >= count for index, count in zip(cell, self.grid.shape, strict=True)):
            last = [count - 1 for count in self.grid.shape]
            raise BadInput(f"{list(cell)} is outside the grid, whose cells run from [0, 0, 0] to {last}")
        return GridPoint(cell, {(0, 0, 0): 1.0})

    def at_position(self, position: Vector, sees: Sees | None = None) -> GridPoint:
        """Spread a position over its nearest cells, leaving out those beyond the grid's faces or hidden by a wall."""
        in_cells = []
        for metres, low_side, count in zip(position, self.origin, self.grid.shape, strict=True):
            cells = round((metres - low_side) / self.cell_size, 9)  # so that a cell's centre or a wall is met exactly
            if not 0 <= cells <= count:
                ends = self.origin, np.add(self.origin, self.size)
                near, far = (", ".join(f"{side:.10g}" for side in end) for end in ends)
                raise BadInput(f"{list(position)} is outside the grid, which spans [{near}] to [{far}] m")
            in_cells.append(cells - 0.5)
        return (self._trilinear if self.grid.is_cubic else self._fitted)(position, in_cells, sees)

    def _trilinear(self, position: Vector, in_cells: list[float], sees: Sees | None) -> GridPoint:
        ends = [divmod(min(max(at, 0), count - 1), 1) for at, count in zip(in_cells, self.grid.shape, strict=True)]
        (x, y, z), (a, b, c) = (int(low) for low, _ in ends), ((1 - share, share) for _, share in ends)
        shares = {(i, j, k): a[i] * b[j] * c[k] for i, j, k in itertools.product((0, 1), repeat=3)}
        weights = {at: share for at, share in shares.items() if share}
        if not sees:
            return GridPoint((x, y, z), weights)
        nx, ny, nz = self.grid.shape
        cells = [(x + i, y + j, z + k) for i, j, k in shares if x + i < nx and y + j < ny and z + k < nz]
        seen = [(i - x, j - y, k - z) for i, j, k in self._seen(position, cells, sees)]
        weights = {at: weight for at, weight in weights.items() if at in seen} or dict.fromkeys(seen, 1.0)
        total = sum(weights.values())
        return GridPoint((x, y, z), {at: weight / total for at, weight in weights.items()}, position)

    def _fitted(self, position: Vector, in_cells: list[float], sees: Sees | None) -> GridPoint:
        (nearest,), (count,) = nearest_cells(np.array([in_cells]), self.grid.shape)
        cells: list[Triple] = [(x, y, z) for x, y, z in nearest[:count].tolist()]
        cells = (self._seen(position, cells, sees) if sees else cells)[:SPREAD_CELLS]
        (x, y, z), weights = cells[0], weights_of(np.array([in_cells]), np.array([cells]))[0].tolist()
        offsets = ((i - x, j - y, k - z) for i, j, k in cells)
        return GridPoint((x, y, z), dict(zip(offsets, weights, strict=True)), position)

    def _seen(self, position: Vector, cells: list[Triple], sees: Sees) -> list[Triple]:
        if seen := list(itertools.compress(cells, sees(cells))):
            return seen
        raise WalledIn(
            f"walls separate {list(position)} from all the cells around it, which are {self.cell_size:.3g} m apart; "
            "move it into the open, or use smaller cells"
        )

    def position_of(self, point: GridPoint) -> Vector:
        if point.position and not self.grid.is_cubic:
            return point.position
        centre = sum(weight * np.add(cell, 0.5) for cell, weight in point.cells())
        x, y, z = np.round(np.add(self.origin, self.cell_size * centre), 9).tolist()
        return x, y, z

    @property
    def max_boundary_cells(self) -> int:
        """The most boundary cells that the walls can be expected to have. `boundaries` finds the true number."""
        points, is_cubic = math.prod(self.grid.shape), self.grid.is_cubic
        sides = zip(self.grid.shape, self.faces, strict=True)
        at_faces = sum(points // count for count, pair in sides for face in pair if face.banded or not is_cubic)
        at_mesh = len(self.cuts.cells) if self.cuts else 0
        return min(at_faces + at_mesh, points) // self.grid.stencil.volume

    @property
    def live_branches(self) -> tuple[Branch, ...]:
        """The `branches`, or none if no wall uses them."""
        walls = itertools.chain(self.surfaces, *self.faces)
        return self.branches if any(any(wall.weights) for wall in walls) else ()

    @property
    def networks(self) -> list[Network]:
        """The walls' distinct networks. With the `live_branches`, they number at most `limits.MAX_WEIGHTS`."""
        return sorted({wall.network for wall in itertools.chain(self.surfaces, *self.faces) if wall.network})

    @property
    def resonators(self) -> int:
        """The pairs of states that a boundary cell has: one for each live branch, and each head and tank."""
        return len(self.live_branches) + sum(1 + len(chain.tanks) for network in self.networks for chain in network)
