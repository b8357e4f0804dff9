"""The update of a range of cells, and their energy: `cuda/fdtd/stencil.cuh` and `energy.cuh` for the CPU.

The operations and their order are the card's, so the two backends differ only where values are tiny.
"""

from typing import Any

import numpy as np

from ...jit import compiled, compiled_with
from ...protocol import LINK_MASKS, RULE, Cut
from .native import array_at, fma, pointer

STRIP = 2048  # cells: few enough that the pass over walls finds them in the first-level cache
# Arithmetic on subnormals is many times slower, so a decaying field is flushed well before it reaches them.
_NEGLIGIBLE = np.float32(2.0**-110)
_ZERO = np.float32(0)
_RULE = RULE.dtype
_ALL_LISTED = Cut.LISTED * 0x01010101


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
    row, plane, cells = strides(setup)
    u, other = pointer(setup.fields[now], np.float32), pointer(setup.fields[now ^ 1], np.float32)
    codes, quad_codes = pointer(setup.codes, np.uint8), pointer(setup.codes, np.uint32)
    rules = array_at(setup.rules, LINK_MASKS, _RULE)
    air = setup.air.centre, setup.air.links, setup.air.older
    for start in range(first, last, STRIP):
        stop = min(start + STRIP, last)
        for i in range(max(start, plane), min(stop, cells - plane)):  # open air, without a branch
            around = (u[i - 1] + u[i + 1]) + (u[i - row] + u[i + row]) + (u[i - plane] + u[i + plane])
            older = other[i]
            fresh = next_pressure(air, u[i], around, older)
            other[i] = older if codes[i] else fresh
        for quad in range(start // 4, stop // 4):
            if quad_codes[quad] and ~quad_codes[quad] & _ALL_LISTED:
                for i in range(4 * quad, 4 * quad + 4):
                    if 0 < codes[i] < Cut.LISTED:
                        west, east, south, north, below, above = neighbours(u, i, row, plane, codes[i])
                        around = (west + east) + (south + north) + (below + above)
                        rule = rules[codes[i]]
                        other[i] = next_pressure((rule.centre, rule.links, rule.older), u[i], around, other[i])


@compiled_with(fastmath={"reassoc"})  # the sums' order is fixed at compile time
def measure(setup: Any, now: int, first: int, last: int) -> tuple[float, float]:
    """The energy and Σp² of the cells from `first` up to `last`."""
    row, plane, _ = strides(setup)
    u, before = pointer(setup.fields[now], np.float32), pointer(setup.fields[now ^ 1], np.float32)
    codes = pointer(setup.codes, np.uint8)
    rules = array_at(setup.rules, LINK_MASKS, _RULE)
    kinetic = potential = squares = 0.0
    for i in range(first, last):
        squares += np.float64(u[i]) ** 2
    if setup.track_energy:
        for i in range(first, last):
            pull = np.float64(rules[codes[i] & Cut.ALL].degree) * np.float64(u[i])
            for neighbour in neighbours(u, i, row, plane, codes[i]):
                pull -= np.float64(neighbour)
            kinetic += (np.float64(u[i]) - np.float64(before[i])) ** 2
            potential += np.float64(before[i]) * pull
    return (kinetic / setup.courant_squared + potential) / 2, squares
