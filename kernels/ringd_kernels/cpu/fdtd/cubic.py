"""Updates the cells of the cubic grid and measures their energy, as `cuda/fdtd/cubic.cuh` does."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ringd_kernels.fdtd.structs import LINK_MASKS, RULE, Cut
from ringd_kernels.util.jit import compiled_with, internal

from .native import array_at, pointer
from .simd import LANES, step_cubic_vector
from .stencil import EACH, ZERO, codes_at, coefficients, next_pressure, strides

_RULE = RULE.dtype
_BOUNDARY, _SILENT = Cut.BOUNDARY.value, Cut.ALL.value | Cut.BOUNDARY.value
_ALL_BOUNDARY, _ALL_SILENT = _BOUNDARY * EACH, _SILENT * EACH


@internal()
def _neighbours(u: Any, i: int, row: int, plane: int, cuts: int) -> Any:
    return (
        ZERO if cuts & Cut.WEST else u[i - 1],
        ZERO if cuts & Cut.EAST else u[i + 1],
        ZERO if cuts & Cut.SOUTH else u[i - row],
        ZERO if cuts & Cut.NORTH else u[i + row],
        ZERO if cuts & Cut.BELOW else u[i - plane],
        ZERO if cuts & Cut.ABOVE else u[i + plane],
    )


@internal()
def link_sum(u: Any, i: int, row: int, plane: int, cuts: int) -> Any:
    west, east, south, north, below, above = _neighbours(u, i, row, plane, cuts)
    return (west + east) + (south + north) + (below + above)


@internal()
def step(setup: Any, now: int, first: int, last: int) -> None:
    """Overwrite the previous field with the next one, for whole quads of cells from `first` up to `last`.

    Boundary cells are left unchanged.
    """
    row, plane, _ = strides(setup)
    u, other = pointer(setup.fields[now], np.float32), pointer(setup.fields[now ^ 1], np.float32)
    address, rules = np.int64(setup.codes), array_at(setup.rules, LINK_MASKS, _RULE)
    codes, air = pointer(address, np.uint8), coefficients(setup.air)
    # A vector reads one cell before its first and one quad past its last. The field is padded only at its end.
    start = first or min(4, last)
    stop = start + (last - start) // LANES * LANES
    for i in range(first, start):
        _step_cell(rules, codes[i], u, other, i, row, plane)
    i = start
    while i < stop:
        while i < stop and not codes_at(address, i):  # a loop of its own keeps its addresses in registers
            step_cubic_vector(air, 0, 0, u, other, i, row, plane)
            i += LANES
        if i == stop:
            break
        word = codes_at(address, i)
        if not word & ~((word & _ALL_BOUNDARY) // _BOUNDARY * _SILENT):  # only boundary cells and open air
            if ~word & _ALL_BOUNDARY:
                step_cubic_vector(air, 0, word, u, other, i, row, plane)
        else:  # step the cells with the third cell's code as a vector, and the others one by one
            usual = np.int64(codes[i + 2]) & Cut.ALL
            odd = word ^ usual * EACH
            step_cubic_vector(coefficients(rules[usual]), usual, odd, u, other, i, row, plane)
            while odd:
                lane = trailing_zeros(odd) // 8
                _step_cell(rules, codes[i + lane], u, other, i + lane, row, plane)
                odd &= ~(0xFF << 8 * lane)
        i += LANES
    for i in range(stop, last):
        _step_cell(rules, codes[i], u, other, i, row, plane)


@compiled_with(inline="always")
def _step_cell(rules: Any, code: Any, u: Any, other: Any, i: int, row: int, plane: int) -> None:
    if code < Cut.BOUNDARY:
        other[i] = next_pressure(coefficients(rules[code]), u[i], link_sum(u, i, row, plane, code), other[i])


@internal(fastmath={"reassoc"})  # the sum's order is fixed at compile time
def potential(setup: Any, now: int, first: int, last: int) -> float:
    """Return Σ u⁻·(K·u − Σ) over the cells from `first` up to `last`."""
    row, plane, cells = strides(setup)
    u, before = pointer(setup.fields[now], np.float32), pointer(setup.fields[now ^ 1], np.float32)
    codes, rules = pointer(setup.codes, np.uint8), array_at(setup.rules, LINK_MASKS, _RULE)
    total = 0.0
    for i in range(max(first, plane), min(last, cells - plane)):  # open air, without a branch
        share = np.float64(before[i]) * _pull(6, u[i], _neighbours(u, i, row, plane, 0))
        total += 0.0 if codes[i] else share
    for start in range(first, last, LANES):
        if codes_at(setup.codes, start) not in (0, _ALL_SILENT):
            for i in range(start, min(start + LANES, last)):
                if codes[i]:
                    pull = _pull(rules[codes[i] & Cut.ALL].degree, u[i], _neighbours(u, i, row, plane, codes[i]))
                    total += np.float64(before[i]) * pull
    return total


@internal()
def _pull(degree: Any, centre: Any, around: Any) -> Any:
    west, east, south, north, below, above = around
    return np.float64(degree) * centre - west - east - south - north - below - above
