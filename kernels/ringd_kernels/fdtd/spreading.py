"""Spreads a position over the nearest cells of the FCC grid.

Trilinear weights would span two cell sizes there, and lose over 2 dB at the top of the band. These weights are instead
the least-squares fit to plane waves from all directions and of all frequencies in the band.
"""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from ringd_kernels.util.arrays import Float64Array

from .grid import Triple

SPREAD_CELLS = 14
_CANDIDATES = 28  # of which the nearest that no wall hides are taken
_POINTS_PER_WAVELENGTH = 7.7  # at the top of the band
_WAVENUMBERS = math.tau / _POINTS_PER_WAVELENGTH * np.linspace(0.1, 1, 10)  # radians per point
_REGULARISATION = 1e-4
_NEARBY = np.array(list(itertools.product(range(-2, 4), repeat=3)))


def flattening_gain(wavenumbers: ArrayLike) -> Float64Array:
    """Return the gain that a source and a receiver each need, since the grid is loud towards the top of its band."""
    return np.asarray(np.exp(-0.11 * np.square(wavenumbers)))


def nearest_cells(position: Float64Array, shape: Triple) -> list[Triple]:
    """Return the cells around a position, nearest first. The position is in points, from the point (0, 0, 0)."""
    points = np.floor(position).astype(int) + _NEARBY
    cells = points[(points.sum(axis=1) % 2 == 0) & ((points >= 0) & (points < shape)).all(axis=1)]
    nearest = np.argsort(np.square(cells - position).sum(axis=1), kind="stable")[:_CANDIDATES]
    return [(x, y, z) for x, y, z in cells[nearest].tolist()]


def weights_of(position: Float64Array, cells: list[Triple]) -> list[float]:
    """Return weights on some cells that sum to 1, and that best give the pressure at a position.

    A position beyond the last cells before a wall is moved back to them. The pressure hardly changes there, and
    extrapolating it would be up to 3.5 dB too loud.
    """
    offsets = cells - position.clip(np.min(cells, axis=0), np.max(cells, axis=0))
    between = _coherence(np.linalg.norm(offsets[:, None] - offsets, axis=2)).mean(axis=-1)
    wanted = (_coherence(np.linalg.norm(offsets, axis=1)) * flattening_gain(_WAVENUMBERS)).mean(axis=-1)
    gram = between + _REGULARISATION * np.eye(len(cells))
    free, even = np.linalg.solve(gram, np.column_stack([wanted, np.ones(len(cells))])).T
    weights: list[float] = (free + even * (1 - free.sum()) / even.sum()).tolist()
    return weights


def _coherence(distances: Float64Array) -> Float64Array:
    """Return the coherence of a diffuse field over each distance, at each wavenumber."""
    return np.sinc(distances[..., None] * _WAVENUMBERS / math.pi)
