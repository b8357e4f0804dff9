"""Finds a cell size that puts a room's main walls where they are drawn, for `fit_grid`.

A mode's frequency has two errors. One comes from rounding the room's dimensions to whole cells. The other is the
scheme's own, which only ever lowers it. The search takes the largest cell that keeps their sum in tolerance.
"""

import math
from operator import le
from typing import NamedTuple

import numpy as np

from ringd.geometry.model import cell_size
from ringd_client.models import SimulationSpec
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.jit import internal, loop

from .dimensions import Dimensions
from .voxelizer import SHIFT


class Scheme(NamedTuple):
    """What fitting needs to know of a grid."""

    min_points: int  # along each axis
    dispersion: float  # where sound is slowest, it is too slow by (this − λ²)·(kh)²/24
    edges: float  # sound along a duct of m × n points is too slow by this over m·n, for want of links along its edges
    staircase: float  # cells by which staircase walls may seem to widen a turned room, as measured on its modes
    turned_error: float  # the share by which a turned room's modes are promised to be off, at most


SCHEMES = {"cubic": Scheme(1, 1.0, 0.0, 0.8, 0.01), "fcc": Scheme(4, 4 / 3, 0.55, 1.0, 0.02)}

_MARGIN = 0.002  # of a mode's frequency, below what is promised
_TOLERANCE = 0.008  # for an aligned room, which is promised 1%
_TOP_MODE, _FROM_MAX_FREQUENCY = 70.0, 120.0  # hertz; with a lower `max_frequency`, the top mode falls in proportion

# A grid may grow by a factor, or to a number of cells if that is more. The first pair is for the principal dimensions
# that carry a mode below the top one, and for a turned room. The second is for all other walls.
_BUDGETS = (8.0, 1 << 24), (1.5, 1 << 19)

_CANDIDATES, _SHRINKAGE = 6001, 0.999  # each is 0.1% smaller than the last


class _Errors(NamedTuple):
    """What a cell size is judged by."""

    # A row for each main dimension: its two walls from the grid's anchor, the voxeliser's shift, its length, its share,
    # and whether it is a principal one that resonates.
    dimensions: Float64Array
    dispersion: float  # the share by which sound is too slow, per square metre of a cell's face
    edges: float  # the same, for want of links along the room's edges
    staircase: float  # the share by which a turned room seems wider, per metre of a cell; else zero
    turned_tolerance: float


def fitted_cell_size(spec: SimulationSpec, dimensions: Dimensions, sides: tuple[float, float, float]) -> float:
    """Return the largest cell size that fits the dimensions, or the one that fits best within the budget.

    `sides` are those of the box that the grid must cover. The result is never larger than the spec's own cell size.
    """
    widest, errors = _widest_cell(spec, sides), _errors_of(spec, dimensions)
    best = _search(errors, sides, widest)

    # That size only just fits. The same counts of cells fit more closely when the errors are balanced.
    counts = [(each.length, round(each.length / best)) for each in dimensions.principal.values()]
    exact = [length / count for length, count in counts if count] or [best]
    balanced = min((min(exact) + max(exact)) / 2, widest)
    return balanced if all(map(le, _misfits(errors, balanced), _misfits(errors, best))) else best


@internal()
def cells_across(low: float, high: float, shift: float, size: float) -> float:
    """Count the cells between two walls, which are measured from a face of the grid's cells."""
    return np.floor(high / size + 0.5 - shift) - np.floor(low / size + 0.5 - shift)  # type: ignore[no-any-return]


@loop
def _search(errors: _Errors, sides: tuple[float, float, float], widest: float) -> float:
    """Find the best fit of the principal dimensions. Then find that of the others which is no worse for those."""
    best, principal = widest, np.inf
    for stage in range(2):
        (factor, anyway), shrinkage, least = _BUDGETS[stage], 1.0, np.inf
        most_cells = max(factor * _count_cells(sides, best), anyway)
        for _ in range(_CANDIDATES):
            size = widest * shrinkage
            if least == 0 or _count_cells(sides, size) > most_cells:
                break
            misfits = _misfits(errors, size)
            if misfits[0] <= principal and misfits[stage] < least:
                best, least = size, misfits[stage]
            shrinkage *= _SHRINKAGE
        principal = least
    return best


@internal()
def _count_cells(sides: tuple[float, float, float], size: float) -> float:
    cells = 1.0
    for side in sides:
        cells *= max(np.ceil(side / size), 1.0)
    return cells


@loop
def _misfits(errors: _Errors, size: float) -> tuple[float, float]:
    """Return how far a cell size is out of tolerance: for the principal dimensions, and for the others."""
    slowing, principal, others = (errors.dispersion + errors.edges) * size * size, 0.0, 0.0
    for row in errors.dimensions:
        stretch = cells_across(row[0], row[1], row[2], size) * size / row[3] - 1
        excess = row[4] * max(max(-stretch, stretch + slowing) - _TOLERANCE, 0.0)
        principal, others = principal + excess * row[5], others + excess * (1 - row[5])
    if errors.staircase:
        principal += max((errors.staircase + errors.dispersion * size) * size - errors.turned_tolerance, 0.0)
    return principal, others


def _errors_of(spec: SimulationSpec, dimensions: Dimensions) -> _Errors:
    scheme, principal, rows = SCHEMES[spec.grid], dimensions.principal, []
    for each in dimensions.main:
        anchor = principal[each.axis]
        is_first = each == anchor and _resonates(spec, each.length)
        rows.append(
            (each.low - anchor.low, each.high - anchor.low, SHIFT[each.axis], each.length, each.share, is_first)
        )
    dispersion = (scheme.dispersion - spec.courant**2) * (2 * math.pi / _top_wavelength(spec)) ** 2 / 24
    table, staircase = np.array(rows, float).reshape(-1, 6), scheme.staircase / dimensions.turned_width
    return _Errors(table, dispersion, float(_edge_error(spec, dimensions)), staircase, scheme.turned_error - _MARGIN)


def _edge_error(spec: SimulationSpec, dimensions: Dimensions) -> float:
    """Return the most that an aligned room's edges lower a mode below the top one, per square metre of a cell's face.

    The edges along an axis count twice for each other axis along which the mode varies, since it is loudest there.
    """
    lengths = {axis: dimension.length for axis, dimension in dimensions.principal.items()}
    resonant = [axis for axis, length in lengths.items() if _resonates(spec, length)]
    weights = [(1 + (axis in resonant)) / lengths.get(axis, math.inf) for axis in range(3)]
    return SCHEMES[spec.grid].edges * max((weights[axis - 1] * weights[axis - 2] for axis in resonant), default=0)


def _top_wavelength(spec: SimulationSpec) -> float:
    assert spec.max_frequency
    return spec.sound_speed / (_TOP_MODE * min(spec.max_frequency / _FROM_MAX_FREQUENCY, 1))


def _resonates(spec: SimulationSpec, length: float) -> bool:
    return length > (1 - 2 * _TOLERANCE) * _top_wavelength(spec) / 2


def _widest_cell(spec: SimulationSpec, sides: tuple[float, float, float]) -> float:
    """Return the spec's cell size, or a smaller one if a thin room needs that on the FCC grid and can afford it."""
    size, (factor, anyway) = cell_size(spec), _BUDGETS[0]
    widest = min(size, min(sides) / SCHEMES[spec.grid].min_points)
    if spec.grid == "cubic" or not widest:
        return size
    before, after = (math.prod(side / each for side in sides) for each in (size, widest))
    return widest if after <= max(factor * before, anyway) else size
