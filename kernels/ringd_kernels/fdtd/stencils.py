"""The two grids that the solver steps, which differ only in their stencil.

Both lie on a cubic lattice of *points*. On the cubic grid every point is a cell, linked to its six nearest neighbours.
On the face-centred cubic (FCC) grid only the points with an even x + y + z are cells, and each is linked to the twelve
across the diagonals of the lattice's faces. For the same phase error, that takes a twelfth of the updates.
"""

from dataclasses import dataclass

ROUNDING = 2.0**-23  # the spacing of float32 values near 1


@dataclass(frozen=True)
class Stencil:
    name: str
    links: tuple[tuple[int, int, int], ...]  # in points across planes, across rows and along a row
    volume: int  # the lattice points that a cell stands for
    link_weight: float  # of each link in the Laplacian
    max_courant_squared: float  # far enough below the limit that rounding cannot make the shortest wave grow


_SIGNS = (-1, -1), (-1, 1), (1, -1), (1, 1)
_AXES = (0, 0, -1), (0, 0, 1), (0, -1, 0), (0, 1, 0), (-1, 0, 0), (1, 0, 0)  # in the order of `structs.Cut`
_DIAGONALS = *((a, b, 0) for a, b in _SIGNS), *((a, 0, b) for a, b in _SIGNS), *((0, a, b) for a, b in _SIGNS)

CUBIC = Stencil("cubic", _AXES, volume=1, link_weight=1, max_courant_squared=1 / 3 - ROUNDING)
FCC = Stencil("fcc", _DIAGONALS, volume=2, link_weight=1 / 4, max_courant_squared=1 - 8 * ROUNDING)
STENCILS = {stencil.name: stencil for stencil in (CUBIC, FCC)}
