"""Lays out an on-chip tile in shared memory, and routes the packets that fill its halo.

The halo is the cells within `halo` links of the tile. All but its outermost layer form the *rim*. The rim is stepped
along with the tile, and so needs the previous field as well. Each step makes one more layer invalid, and a halo
exchange refreshes them all.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.fdtd.grid import QUAD, Triple
from ringd_kernels.util.intmath import ceil_div, round_up

from .structs import CELLS_PER_PACKET, ROUTE

Direction = tuple[int, ...]  # −1, 0 or 1 tiles along each axis
Layer = tuple[int, tuple[int, ...]]  # its field, and its distance from the tile along each axis


@dataclass(frozen=True)
class Layout:
    """The layout of a tile and its halo.

    A halo of more than one cell needs whole rows. A side along which the grid is cut must be at least as thick as the
    halo.
    """

    owned: Triple  # planes, rows and quads
    counts: Triple  # tiles along each axis
    halo: int  # a power of two
    threads: int  # at most
    diagonal: bool = False  # whether links cross a tile's edges, as on the FCC grid; the halo is then one cell
    spaced: bool = False  # whether a row's spare quads have idle threads, so that a warp's loads have no bank conflicts

    @cached_property
    def rim(self) -> Triple:
        return (self.halo - 1) * (self.counts[0] > 1), (self.halo - 1) * (self.counts[1] > 1), 0

    @property
    def planes(self) -> int:
        return self.owned[0] + 2 * self.rim[0]

    @property
    def row_threads(self) -> int:
        return self.pitch if self.spaced else self.owned[2]

    @property
    def ragged(self) -> bool:
        """Whether a warp's loads have bank conflicts. Whole rows, and multiples of eight quads, have none."""
        return self.row_threads != self.pitch and self.row_threads % 8 > 0

    @property
    def columns(self) -> int:
        return (self.owned[1] + 2 * self.rim[1]) * self.row_threads

    @property
    def run(self) -> int:
        """The planes of a column that one thread steps."""
        return ceil_div(self.planes, self.threads // self.columns)

    @property
    def stacks(self) -> int:
        """The number of threads that step cells."""
        return self.columns * ceil_div(self.planes, self.run)

    @property
    def pitch(self) -> int:
        """Quads from row to row. A partial row has spare quads for its halo, and an odd pitch avoids bank conflicts."""
        return (self.owned[2] + 1) | 1 if self.counts[2] > 1 else self.owned[2]

    @property
    def sheet(self) -> int:
        """Quads from plane to plane."""
        return (self.owned[1] + 2 * self.rim[1] + 2) * self.pitch

    @property
    def volume(self) -> int:
        """Quads from field to field."""
        return (round_up(self.planes, self.run) + 2) * self.sheet

    @cached_property
    def packets(self) -> int:
        return sum(map(self._packet_count, self._directions()))

    @property
    def messages(self) -> int:
        """The packets that all tiles send in one exchange. A tile sends none where it has no neighbour."""
        return sum(
            self._packet_count(direction) * math.prod(np.subtract(self.counts, np.abs(direction)).tolist())
            for direction in self._directions()
        )

    def routes(self) -> NDArray[np.void]:
        """Return a `structs.ROUTE` for each packet. They are the same in every tile."""
        # What a tile sends in one direction fills the ghost cells on the opposite side of the neighbour.
        ghosts = {direction: _in_packets(self._ghosts(direction)) for direction in self._directions()}
        firsts = dict(zip(ghosts, itertools.accumulate(map(len, ghosts.values()), initial=0), strict=False))
        table = np.zeros(self.packets, ROUTE.dtype)
        for direction, first in firsts.items():
            back = tuple(-way for way in direction)
            packets = table[first : first + len(ghosts[direction])]
            packets["ghosts"] = ghosts[direction]
            packets["cells"] = ghosts[back] + np.dot(np.multiply(direction, self._cells), self._strides)
            packets["slot"] = firsts[back] + np.arange(len(packets))
            packets["direction"] = sum(way + 1 << 2 * axis for axis, way in enumerate(direction))
        return table

    def place(self, cells: tuple[NDArray[np.intp], ...]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the tile of each cell of the grid, and its offset there, given its plane, its row and its column."""
        tiles, inside = np.divmod(cells, np.array(self._cells)[:, None])
        return np.asarray(np.ravel_multi_index(tiles, self.counts)), self._origin + np.dot(self._strides, inside)

    @property
    def _origin(self) -> int:
        return int(np.dot((self.rim[0] + 1, self.rim[1] + 1, 0), self._strides))

    @property
    def _cells(self) -> Triple:
        return self.owned[0], self.owned[1], self.owned[2] * QUAD

    @property
    def _strides(self) -> Triple:
        return self.sheet * QUAD, self.pitch * QUAD, 1

    def _directions(self) -> Iterator[Direction]:
        ways = ((-1, 0, 1) if count > 1 else (0,) for count in self.counts)
        return (direction for direction in itertools.product(*ways) if any(direction) and self._layers(direction))

    def _layers(self, direction: Direction) -> list[Layer]:
        distance = tuple(map(abs, direction))
        return [(0, distance)] if self.diagonal and sum(distance) == 2 else _layers(direction, self.halo)

    def _packet_count(self, direction: Direction) -> int:
        layer = math.prod(side for side, way in zip(self._cells, direction, strict=True) if not way)
        return ceil_div(layer * len(self._layers(direction)), CELLS_PER_PACKET)

    def _ghosts(self, direction: Direction) -> NDArray[np.intp]:
        """Return the halo's cells on one side, as offsets in shared memory."""
        layers = []
        for age, distance in self._layers(direction):
            spans = (
                np.arange(side) if way == 0 else np.array([-out if way < 0 else side - 1 + out])
                for side, way, out in zip(self._cells, direction, distance, strict=True)
            )
            offsets = np.tensordot(self._strides, np.meshgrid(*spans, indexing="ij"), 1)
            layers.append(self._origin + age * self.volume * QUAD + offsets.ravel())
        return np.concatenate(layers)


@cache
def _layers(direction: Direction, halo: int) -> list[Layer]:
    """Return the layers of a cubic grid's halo on one side."""
    distances = list(itertools.product(*(range(1, halo + 1) if way else (0,) for way in direction)))
    return [(age, distance) for age in (0, 1) for distance in distances if sum(distance) + age <= halo]


def _in_packets(cells: NDArray[np.intp]) -> NDArray[np.intp]:
    """Group cells into packets, so that neighbouring threads get neighbouring cells.

    A packet that is not full repeats its first cell.
    """
    count = ceil_div(len(cells), CELLS_PER_PACKET)
    places = np.arange(count * CELLS_PER_PACKET).reshape(CELLS_PER_PACKET, count).T
    return cells[np.where(places < len(cells), places, places[:, :1])]
