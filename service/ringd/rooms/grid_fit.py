"""Finds a cell size that puts a room's main walls where they are drawn, for `fit_grid`.

A mode's frequency has two errors. One comes from rounding the room's dimensions to whole cells. The other is the
scheme's own, which only ever lowers it. The search takes the largest cell that keeps their sum in tolerance.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ringd.geometry.model import cell_size
from ringd_client.models import SimulationSpec
from ringd_kernels.util.arrays import Float64Array

from .dimensions import Dimension, Dimensions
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
_PRINCIPAL_BUDGET, _OTHER_BUDGET = (8, 1 << 24), (1.5, 1 << 19)

# Each candidate is 0.1% smaller than the last. Products round alike on every machine, which powers need not.
_SHRINKAGES = np.cumprod([1.0] + [0.999] * 6000)


def fitted_cell_size(spec: SimulationSpec, dimensions: Dimensions, sides: Float64Array) -> float:
    """Return the largest cell size that fits the dimensions, or the one that fits best within the budget.

    `sides` are those of the box that the grid must cover. The result is never larger than the spec's own cell size.
    """
    sizes = _widest_cell(spec, sides) * _SHRINKAGES
    cells = np.ceil(sides / sizes[:, None]).clip(1).prod(axis=1)
    principal, others = _misfits(spec, dimensions, sizes)
    first = int(np.argmin(np.where(_affordable(cells, cells[0], _PRINCIPAL_BUDGET), principal, np.inf)))
    allowed = (principal <= principal[first]) & _affordable(cells, cells[first], _OTHER_BUDGET)
    best = int(np.argmin(np.where(allowed, others, np.inf)))

    # That size only just fits. The same counts of cells fit more closely when the errors are balanced.
    counts = [(each.length, round(each.length / sizes[best])) for each in dimensions.principal.values()]
    exact = [length / count for length, count in counts if count] or [sizes[best]]
    balanced = min((min(exact) + max(exact)) / 2, sizes[0])
    as_good = (_misfits(spec, dimensions, np.array([balanced]))[:, 0] <= (principal[best], others[best])).all()
    return float(balanced if as_good else sizes[best])


def cells_across(dimension: Dimension, anchor: float, sizes: Float64Array) -> Float64Array:
    """Count the cells between two walls, for each cell size, on a grid that has a face of its cells at `anchor`."""
    axis, low, high, _ = dimension
    first, last = (np.floor((wall - anchor) / sizes + 0.5 - SHIFT[axis]) for wall in (low, high))
    return np.asarray(last - first)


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


def _widest_cell(spec: SimulationSpec, sides: Float64Array) -> float:
    """Return the spec's cell size, or a smaller one if a thin room needs that on the FCC grid and can afford it."""
    size = cell_size(spec)
    widest = min(size, float(sides.min()) / SCHEMES[spec.grid].min_points)
    if spec.grid == "cubic" or not widest:
        return size
    before, after = np.prod(sides / [[size], [widest]], axis=1)
    return widest if _affordable(after, before, _PRINCIPAL_BUDGET) else size


def _affordable(cells: Float64Array, before: float, budget: tuple[float, int]) -> NDArray[np.bool_]:
    factor, anyway = budget
    return cells <= max(factor * before, anyway)


def _misfits(spec: SimulationSpec, dimensions: Dimensions, sizes: Float64Array) -> Float64Array:
    """Return how far each cell size is out of tolerance, in two rows: for the principal dimensions and the others."""
    wavelength, scheme = _top_wavelength(spec), SCHEMES[spec.grid]
    dispersion = (scheme.dispersion - spec.courant**2) * (2 * math.pi * sizes / wavelength) ** 2 / 24
    slowing = dispersion + _edge_error(spec, dimensions) * sizes**2
    misfits, principal = np.zeros((2, len(sizes))), dimensions.principal
    for dimension in dimensions.main:
        anchor = principal[dimension.axis]
        stretch = cells_across(dimension, anchor.low, sizes) * sizes / dimension.length - 1
        excess = np.maximum(-stretch, stretch + slowing) - _TOLERANCE
        is_first = dimension == anchor and _resonates(spec, dimension.length)
        misfits[0 if is_first else 1] += dimension.share * excess.clip(0)
    if math.isfinite(dimensions.turned_width):
        error = scheme.staircase * sizes / dimensions.turned_width + dispersion
        misfits[0] += (error - (scheme.turned_error - _MARGIN)).clip(0)
    return misfits
