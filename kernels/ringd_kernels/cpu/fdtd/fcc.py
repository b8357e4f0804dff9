"""Updates the open air of the FCC grid and measures its energy, as `cuda/fdtd/fcc.cuh` does.

Every cell at a wall is a boundary cell. So a cell of open air never lies in an outermost row or plane, and all its
neighbours exist.
"""

from typing import Any

import numpy as np

from ringd_kernels.fdtd.stencils import FCC
from ringd_kernels.fdtd.structs import Cut
from ringd_kernels.util.jit import compiled_with, internal

from .native import fma, pointer
from .simd import LANES, step_fcc_quad, step_fcc_vector
from .stencil import EACH, ZERO, codes_at, coefficients, strides

_LINKS = FCC.links
_ALL_BOUNDARY = Cut.BOUNDARY.value * EACH


@internal()
def step(setup: Any, now: int, first: int, last: int) -> None:
    """Overwrite the previous field with the next one, for the open air in whole quads from `first` up to `last`."""
    row, plane, _ = strides(setup)
    u, other = pointer(setup.fields[now], np.float32), pointer(setup.fields[now ^ 1], np.float32)
    codes, air = np.int64(setup.codes), coefficients(setup.air)
    for start in range(first - first % row, last, row):
        i, stop, shift = _inner_row(setup, start, first, last)
        while i + LANES <= stop:
            word = codes_at(codes, i)
            if not word:
                step_fcc_vector(air, shift, 0, u, other, i, row, plane)
            elif ~word & _ALL_BOUNDARY:
                step_fcc_vector(air, shift, word, u, other, i, row, plane)
            i += LANES
        if i < stop:
            step_fcc_quad(air, shift, codes_at(codes, i), u, other, i, row, plane)


@compiled_with(inline="always")
def wall_sum(kind: Any, u: Any, i: int, row: int, plane: int) -> Any:
    """Return a boundary cell's Σ."""
    total = ZERO
    for link in range(len(_LINKS)):
        if kind.couplings[link]:
            total = fma(kind.couplings[link], u[i + _offset(link, int(np.int64(kind.odd)), row, plane)], total)
    return total


@internal(fastmath={"reassoc"})  # the sum's order is fixed at compile time
def potential(setup: Any, now: int, first: int, last: int) -> float:
    """Return Σ u⁻·(K·u − Σ) over the open air from `first` up to `last`."""
    row, plane, _ = strides(setup)
    u, before = pointer(setup.fields[now], np.float32), pointer(setup.fields[now ^ 1], np.float32)
    codes, total = pointer(setup.codes, np.uint8), 0.0
    for start in range(first - first % row, last, row):
        low, high, shift = _inner_row(setup, start, first, last)
        for i in range(low, high):
            across = _cross(u, i, row + plane, row - plane)
            pull = len(_LINKS) * np.float64(u[i]) - across - _cross(u, i, row, plane) - _cross(u, i + shift, row, plane)
            total += 0.0 if codes[i] else before[i] * pull
    return total


@internal()
def _cross(u: Any, i: int, one: int, other: int) -> Any:
    return np.float64(u[i - one]) + u[i + one] + u[i - other] + u[i + other]


@internal()
def _offset(link: int, odd: int, row: int, plane: int) -> int:
    planes, rows, points = _LINKS[link]
    return planes * plane + rows * row + (odd + points >> 1)


@internal()
def _inner_row(setup: Any, start: int, first: int, last: int) -> tuple[int, int, int]:
    """Return the part of a row that lies in a range, which is empty for an outermost row, and the row's shift.

    A cell's neighbours in the four rows beside its own are those with its own index, and with that plus the shift.
    """
    row, rows = strides(setup)[0], np.int64(setup.rows)
    x, y = divmod(start // row, rows)
    if not (0 < x < setup.planes - 1 and 0 < y < rows - 1):
        return 0, 0, 0
    return max(start, first), min(start + row, last), 1 if (x + y) & 1 else -1
