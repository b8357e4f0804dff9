"""Spreads a position over the nearest cells of the FCC grid.

Trilinear weights would span two cell sizes there, and lose over 2 dB at the top of the band. These weights are instead
the least-squares fit to plane waves from all directions and of all frequencies in the band.
"""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from ringd_kernels.util.arrays import Float64Array, Int64Array

SPREAD_CELLS = 14
_CANDIDATES = 28  # of which the nearest that no wall hides are taken
_POINTS_PER_WAVELENGTH = 7.7  # at the top of the band
_WAVENUMBERS = math.tau / _POINTS_PER_WAVELENGTH * np.linspace(0.1, 1, 10)  # radians per point
_REGULARISATION = 1e-4
_AROUND = np.arange(-2, 4)
_NEARBY = np.array(list(itertools.product(_AROUND, repeat=3)))
_BY_PARITY = np.array([np.flatnonzero(_NEARBY.sum(axis=1) % 2 == odd) for odd in (0, 1)])  # those that are cells


def flattening_gain(wavenumbers: ArrayLike) -> Float64Array:
    """Return the gain that a source and a receiver each need, since the grid is loud towards the top of its band."""
    return np.asarray(np.exp(-0.11 * np.square(wavenumbers)))


def nearest_cells(positions: Float64Array, shapes: ArrayLike) -> tuple[Int64Array, Int64Array]:
    """Return the cells around each of some positions, nearest first, and how many of those lie within its grid.

    The positions are in points, from the point (0, 0, 0).
    """
    corners = np.floor(positions).astype(np.int64)
    along = corners[:, :, None] + _AROUND
    is_inside = (along >= 0) & (along < np.asarray(shapes)[..., None])
    x, y, z = np.where(is_inside, np.square(along - positions[:, :, None]), np.inf).swapaxes(0, 1)
    squares = (x[:, :, None, None] + y[:, None, :, None] + z[:, None, None]).reshape(len(positions), -1)
    cells = _BY_PARITY[corners.sum(axis=1) % 2]
    squares = np.take_along_axis(squares, cells, axis=1)
    nearest = np.take_along_axis(cells, np.argsort(squares, axis=1, kind="stable")[:, :_CANDIDATES], axis=1)
    return corners[:, None] + _NEARBY[nearest], np.isfinite(squares).sum(axis=1)


def weights_of(positions: Float64Array, cells: Int64Array) -> Float64Array:
    """Return, for each position, weights on its cells that sum to 1 and that best give the pressure there.

    A position beyond the last cells before a wall is moved back to them. The pressure hardly changes there, and
    extrapolating it would be up to 3.5 dB too loud.
    """
    offsets = cells - positions.clip(cells.min(axis=1), cells.max(axis=1))[:, None]
    between = _BETWEEN_CELLS[sum(np.square(along[:, :, None] - along[:, None]) for along in np.moveaxis(cells, 2, 0))]
    wanted = (_coherence(np.linalg.norm(offsets, axis=2)) * flattening_gain(_WAVENUMBERS)).mean(axis=-1)
    gram = between + _REGULARISATION * np.eye(cells.shape[1])
    free, even = np.moveaxis(np.linalg.solve(gram, np.stack([wanted, np.ones_like(wanted)], axis=2)), 2, 0)
    return np.asarray(free + even * ((1 - free.sum(axis=1)) / even.sum(axis=1))[:, None])


def _coherence(distances: Float64Array) -> Float64Array:
    """Return the coherence of a diffuse field over each distance, at each wavenumber."""
    return np.sinc(distances[..., None] * _WAVENUMBERS / math.pi)


_BETWEEN_CELLS = _coherence(np.sqrt(np.arange(3 * len(_AROUND) ** 2))).mean(axis=-1)  # by their squared distance
