"""The update of a range of cells, and their energy: `cuda/fdtd/stencil.cuh` and `energy.cuh` for the CPU.

The operations and their order are the card's, so the two backends differ only where values are tiny.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ringd_kernels.fdtd.structs import LINK_MASKS, RULE, Cut
from ringd_kernels.util.jit import compiled, compiled_with

from .native import array_at, fma, pointer
from .simd import NEGLIGIBLE, OCTET, step_octet

_NEGLIGIBLE = np.float32(NEGLIGIBLE)
_ZERO = np.float32(0)
_RULE = RULE.dtype
_EACH = 0x0101010101010101  # code of an octet
_LISTED, _SILENT = Cut.LISTED.value, Cut.ALL.value | Cut.LISTED.value
_ALL_LISTED, _ALL_SILENT = _LISTED * _EACH, _SILENT * _EACH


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
    """Cells in a row, in a plane and in the grid."""
    row = 4 * np.int64(setup.quads)
    return row, row * setup.rows, row * setup.rows * setup.planes


@compiled
def step(setup: Any, now: int, first: int, last: int) -> None:
    """Overwrite the field before with the next one, for whole quads of cells from `first` up to `last`.

    Listed cells are left as they are.
    """
    row, plane, _ = strides(setup)
    u, other = pointer(setup.fields[now], np.float32), pointer(setup.fields[now ^ 1], np.float32)
    address, rules = np.int64(setup.codes), array_at(setup.rules, LINK_MASKS, _RULE)
    codes, air = pointer(address, np.uint8), _coefficients(setup.air)
    # An octet reads a cell before its first and a quad past its last; the field has room after it, but not before.
    start = first or min(4, last)
    stop = start + (last - start) // OCTET * OCTET
    for i in range(first, start):
        _step_cell(rules, codes[i], u, other, i, row, plane)
    i = start
    while i < stop:
        while i < stop and not _octet_at(address, i):  # a loop of its own keeps its addresses in registers
            step_octet(air, 0, 0, u, other, i, row, plane)
            i += OCTET
        if i == stop:
            break
        octet = _octet_at(address, i)
        if not octet & ~((octet & _ALL_LISTED) // _LISTED * _SILENT):  # listed cells, and perhaps open air
            if ~octet & _ALL_LISTED:
                step_octet(air, 0, octet, u, other, i, row, plane)
        else:  # those like one of the first quad's inner cells at once, and the others singly
            usual = np.int64(codes[i + 2]) & Cut.ALL
            odd = octet ^ usual * _EACH
            step_octet(_coefficients(rules[usual]), usual, odd, u, other, i, row, plane)
            while odd:
                lane = trailing_zeros(odd) // 8
                _step_cell(rules, codes[i + lane], u, other, i + lane, row, plane)
                odd &= ~(0xFF << 8 * lane)
        i += OCTET
    for i in range(stop, last):
        _step_cell(rules, codes[i], u, other, i, row, plane)


@compiled_with(inline="always")
def _step_cell(rules: Any, code: Any, u: Any, other: Any, i: int, row: int, plane: int) -> None:
    if code < Cut.LISTED:
        west, east, south, north, below, above = neighbours(u, i, row, plane, code)
        around = (west + east) + (south + north) + (below + above)
        other[i] = next_pressure(_coefficients(rules[code]), u[i], around, other[i])


@compiled
def _coefficients(rule: Any) -> Any:
    return rule.centre, rule.links, rule.older


@compiled_with(fastmath={"reassoc"})  # the sums' order is fixed at compile time
def measure(setup: Any, now: int, first: int, last: int) -> tuple[float, float]:
    """The energy and Σp² of the cells from `first` up to `last`."""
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
    for octet in range(first, last, OCTET):
        if _octet_at(setup.codes, octet) not in (0, _ALL_SILENT):
            for i in range(octet, min(octet + OCTET, last)):
                if codes[i]:
                    pull = _pull(rules[codes[i] & Cut.ALL].degree, u[i], neighbours(u, i, row, plane, codes[i]))
                    potential += np.float64(before[i]) * pull
    return (kinetic / setup.courant_squared + potential) / 2, squares


@compiled
def _pull(degree: Any, centre: Any, around: Any) -> Any:
    west, east, south, north, below, above = around
    return np.float64(degree) * centre - west - east - south - north - below - above


@compiled
def _octet_at(codes: Any, cell: int) -> Any:
    """Eight cells' codes as one word. There is room to read past the last."""
    return pointer(np.int64(codes) + cell, np.int64)[0]
