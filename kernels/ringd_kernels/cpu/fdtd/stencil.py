"""Updates a range of cells and measures their energy, as `cuda/fdtd/stencil.cuh` and `energy.cuh` do.

The operations and their order are the same as on the GPU, so the two backends differ only where values are tiny.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ringd_kernels.fdtd.structs import LINK_MASKS, RULE, Cut
from ringd_kernels.util.jit import compiled, compiled_with

from .native import array_at, fma, pointer
from .simd import LANES, NEGLIGIBLE, step_vector

_NEGLIGIBLE = np.float32(NEGLIGIBLE)
_ZERO = np.float32(0)
_RULE = RULE.dtype
_EACH = 0x0101010101010101  # repeats one code in each byte of a word
_BOUNDARY, _SILENT = Cut.BOUNDARY.value, Cut.ALL.value | Cut.BOUNDARY.value
_ALL_BOUNDARY, _ALL_SILENT = _BOUNDARY * _EACH, _SILENT * _EACH


@compiled
def next_pressure(rule: Any, centre: Any, around: Any, older: Any) -> Any:
    value = fma(rule[0], centre, fma(rule[1], around, rule[2] * older))
    return _ZERO if abs(value) < _NEGLIGIBLE else value


@compiled
def neighbours(u: Any, i: int, row: int, plane: int, cuts: int) -> Any:
    return (
        _ZERO if cuts & Cut.WEST else u[i - 1],
        _ZERO if cuts & Cut.EAST else u[i + 1],
        _ZERO if cuts & Cut.SOUTH else u[i - row],
        _ZERO if cuts & Cut.NORTH else u[i + row],
        _ZERO if cuts & Cut.BELOW else u[i - plane],
        _ZERO if cuts & Cut.ABOVE else u[i + plane],
    )


@compiled
def strides(setup: Any) -> tuple[Any, Any, Any]:
    """Return the cells in a row, in a plane and in the grid."""
    row = 4 * np.int64(setup.quads)
    return row, row * setup.rows, row * setup.rows * setup.planes


@compiled
def step(setup: Any, now: int, first: int, last: int) -> None:
    """Overwrite the previous field with the next one, for whole quads of cells from `first` up to `last`.

    Boundary cells are left unchanged.
    """
    row, plane, _ = strides(setup)
    u, other = pointer(setup.fields[now], np.float32), pointer(setup.fields[now ^ 1], np.float32)
    address, rules = np.int64(setup.codes), array_at(setup.rules, LINK_MASKS, _RULE)
    codes, air = pointer(address, np.uint8), _coefficients(setup.air)
    # A vector reads one cell before its first and one quad past its last. The field is padded only at its end.
    start = first or min(4, last)
    stop = start + (last - start) // LANES * LANES
    for i in range(first, start):
        _step_cell(rules, codes[i], u, other, i, row, plane)
    i = start
    while i < stop:
        while i < stop and not _codes_at(address, i):  # a loop of its own keeps its addresses in registers
            step_vector(air, 0, 0, u, other, i, row, plane)
            i += LANES
        if i == stop:
            break
        word = _codes_at(address, i)
        if not word & ~((word & _ALL_BOUNDARY) // _BOUNDARY * _SILENT):  # only boundary cells and open air
            if ~word & _ALL_BOUNDARY:
                step_vector(air, 0, word, u, other, i, row, plane)
        else:  # step the cells with the third cell's code as a vector, and the others one by one
            usual = np.int64(codes[i + 2]) & Cut.ALL
            odd = word ^ usual * _EACH
            step_vector(_coefficients(rules[usual]), usual, odd, u, other, i, row, plane)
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
        west, east, south, north, below, above = neighbours(u, i, row, plane, code)
        around = (west + east) + (south + north) + (below + above)
        other[i] = next_pressure(_coefficients(rules[code]), u[i], around, other[i])


@compiled
def _coefficients(rule: Any) -> Any:
    return rule.centre, rule.links, rule.older


@compiled_with(fastmath={"reassoc"})  # the sums' order is fixed at compile time
def measure(setup: Any, now: int, first: int, last: int) -> tuple[float, float]:
    """Return the energy and Σp² of the cells from `first` up to `last`."""
    row, plane, cells = strides(setup)
    u, before = pointer(setup.fields[now], np.float32), pointer(setup.fields[now ^ 1], np.float32)
    codes, rules = pointer(setup.codes, np.uint8), array_at(setup.rules, LINK_MASKS, _RULE)
    kinetic = potential = squares = 0.0
    for i in range(first, last):
        squares += np.float64(u[i]) ** 2
    if not setup.track_energy:
        return np.nan, squares
    for i in range(first, last):
        kinetic += (np.float64(u[i]) - np.float64(before[i])) ** 2
    for i in range(max(first, plane), min(last, cells - plane)):  # open air, without a branch
        share = np.float64(before[i]) * _pull(6, u[i], neighbours(u, i, row, plane, 0))
        potential += 0.0 if codes[i] else share
    for start in range(first, last, LANES):
        if _codes_at(setup.codes, start) not in (0, _ALL_SILENT):
            for i in range(start, min(start + LANES, last)):
                if codes[i]:
                    pull = _pull(rules[codes[i] & Cut.ALL].degree, u[i], neighbours(u, i, row, plane, codes[i]))
                    potential += np.float64(before[i]) * pull
    return (kinetic / setup.courant_squared + potential) / 2, squares


@compiled
def _pull(degree: Any, centre: Any, around: Any) -> Any:
    west, east, south, north, below, above = around
    return np.float64(degree) * centre - west - east - south - north - below - above


@compiled
def _codes_at(codes: Any, cell: int) -> Any:
    """Return eight cells' codes as one word. The array is padded, so this may read past the last cell."""
    return pointer(np.int64(codes) + cell, np.int64)[0]
