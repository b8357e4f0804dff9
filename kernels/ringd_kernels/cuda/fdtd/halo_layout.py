"""An on-chip tile in shared memory, and the letters that fill its halo.

The halo is the cells within so many links of the tile. All but the farthest, its *rim*, are stepped along with the
tile, and so need the field before as well. Each step spoils one more layer, and a trade renews them all.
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

from .structs import CELLS_PER_LETTER, ROUTE

Heading = tuple[int, ...]  # −1, 0 or 1 tiles along each axis


@dataclass(frozen=True)
class Layout:
    """Rows must be whole for a halo of more than one, and no side that is cut may be thinner than the halo."""

    owned: Triple  # planes, rows and quads
    counts: Triple  # of tiles along each
    halo: int  # a power of two
    threads: int  # at most

    @cached_property
    def rim(self) -> Triple:
        return (self.halo - 1) * (self.counts[0] > 1), (self.halo - 1) * (self.counts[1] > 1), 0

    @property
    def planes(self) -> int:
        return self.owned[0] + 2 * self.rim[0]

    @property
    def columns(self) -> int:
        return (self.owned[1] + 2 * self.rim[1]) * self.owned[2]

    @property
    def run(self) -> int:
        """The planes of a column that one thread steps."""
        return ceil_div(self.planes, self.threads // self.columns)

    @property
    def stacks(self) -> int:
        """The threads that step."""
        return self.columns * ceil_div(self.planes, self.run)

    @property
    def pitch(self) -> int:
        """Quads from row to row. A cut row has spare ones for its halo, and an odd count spreads those over banks."""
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
    def letters(self) -> int:
        return sum(ceil_div(self._ghost_count(heading), CELLS_PER_LETTER) for heading in self._headings())

    def routes(self) -> NDArray[np.void]:
        """A `layouts.ROUTE` for each letter, the same in every tile."""
        # What a tile sends one way fills the ghosts that the tile there has on the opposite side.
        ghosts = {heading: _in_letters(self._ghosts(heading)) for heading in self._headings()}
        firsts = dict(zip(ghosts, itertools.accumulate(map(len, ghosts.values()), initial=0), strict=False))
        table = np.zeros(self.letters, ROUTE.dtype)
        for heading, first in firsts.items():
            back = tuple(-way for way in heading)
            letters = table[first : first + len(ghosts[heading])]
            letters["ghosts"] = ghosts[heading]
            letters["cells"] = ghosts[back] + np.dot(np.multiply(heading, self._cells), self._strides)
            letters["box"] = firsts[back] + np.arange(len(letters))
            letters["heading"] = sum(way + 1 << 2 * axis for axis, way in enumerate(heading))
        return table

    @property
    def _cells(self) -> Triple:
        return self.owned[0], self.owned[1], self.owned[2] * QUAD

    @property
    def _strides(self) -> Triple:
        return self.sheet * QUAD, self.pitch * QUAD, 1

    def _headings(self) -> Iterator[Heading]:
        ways = ((-1, 0, 1) if count > 1 else (0,) for count in self.counts)
        return (heading for heading in itertools.product(*ways) if 0 < sum(map(abs, heading)) <= self.halo)

    def _ghost_count(self, heading: Heading) -> int:
        layer = math.prod(side for side, way in zip(self._cells, heading, strict=True) if not way)
        return layer * len(_layers(heading, self.halo))

    def _ghosts(self, heading: Heading) -> NDArray[np.intp]:
        """The halo on one side, as offsets in shared memory."""
        origin = np.dot((self.rim[0] + 1, self.rim[1] + 1, 0), self._strides)
        layers = []
        for age, distance in _layers(heading, self.halo):
            spans = (
                np.arange(side) if way == 0 else np.array([-out if way < 0 else side - 1 + out])
                for side, way, out in zip(self._cells, heading, distance, strict=True)
            )
            offsets = np.tensordot(self._strides, np.meshgrid(*spans, indexing="ij"), 1)
            layers.append(origin + age * self.volume * QUAD + offsets.ravel())
        return np.concatenate(layers)


@cache
def _layers(heading: Heading, halo: int) -> list[tuple[int, tuple[int, ...]]]:
    """The halo on one side, as each layer's field and its distance from the tile along each axis."""
    distances = list(itertools.product(*(range(1, halo + 1) if way else (0,) for way in heading)))
    return [(age, distance) for age in (0, 1) for distance in distances if sum(distance) + age <= halo]


def _in_letters(cells: NDArray[np.intp]) -> NDArray[np.intp]:
    """Neighbouring threads get neighbouring cells. The last letters are filled up with a cell that they have."""
    count = ceil_div(len(cells), CELLS_PER_LETTER)
    places = np.arange(count * CELLS_PER_LETTER).reshape(CELLS_PER_LETTER, count).T
    return cells[np.where(places < len(cells), places, places[:, :1])]
