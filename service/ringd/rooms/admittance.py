"""Passive admittances that absorb what a table says.

All walls of a scene share one bank of branches, which depends only on how high the simulation reaches. A wall is a
constant admittance plus a weight on each branch. None is negative, so every wall is passive whatever the table.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq, nnls

from ringd.geometry.walls import Table
from ringd_kernels.fdtd.limits import MAX_BRANCHES
from ringd_kernels.fdtd.scene import Boundary, Branch
from ringd_kernels.util.arrays import Float64Array

# A wall of real admittance absorbs most, 0.951, at this admittance. Below it each absorption has one root.
_BEST_ADMITTANCE = 0.638
MAX_ABSORPTION = 0.95

_SHELF = 30.0  # Hz, below which the first branch holds its admittance
_OCTAVES = 62.5 * 2.0 ** np.arange(MAX_BRANCHES - 1)  # the resonances of the others
_QUALITY = 1.25  # sharper resonances ripple between the octaves, and broader ones cannot follow a steep table
_POINTS = 6  # an octave, at which a fit is compared with its table
_ROUNDS = 12

_nodes, _weights = np.polynomial.legendre.leggauss(32)
_COSINES = (_nodes + 1) / 2  # of the angles of incidence
_SHARES = 4 * _weights * _COSINES**2


def random_incidence_absorption(admittance: float) -> float:
    """Paris's formula, for a real admittance."""
    y = admittance
    if y > 1e4:  # where its terms cancel
        return 8 / (3 * y)
    return 8 * y * (1 + y / (1 + y) - 2 * y * math.log1p(1 / y)) if y > 1e-30 else 0.0


def admittance_for(absorption: float) -> float:
    if absorption < 1e-9:
        return absorption / 8
    target = min(absorption, MAX_ABSORPTION)
    return float(brentq(lambda y: random_incidence_absorption(y) - target, target / 9, _BEST_ADMITTANCE, xtol=1e-20))


def bank(max_frequency: float) -> tuple[Branch, ...]:
    """A shelf for the lowest frequencies, and a resonance at each octave up to the first at or past `max_frequency`."""
    resonances = 2 * math.pi * _OCTAVES[: np.searchsorted(_OCTAVES, max_frequency) + 1]
    shelf = Branch(1 / (2 * math.pi * _SHELF), 1.0, 0.0)
    return shelf, *(Branch(_QUALITY / omega, 1.0, _QUALITY * omega) for omega in resonances.tolist())


def admittance_of(wall: Boundary, branches: tuple[Branch, ...], frequencies: ArrayLike) -> NDArray[np.complex128]:
    return np.asarray(_basis(branches[: len(wall.weights)], frequencies) @ [wall.admittance, *wall.weights])


def absorption_of(wall: Boundary, branches: tuple[Branch, ...], frequencies: ArrayLike) -> Float64Array:
    """At random incidence."""
    if not wall.weights:
        return np.full(np.shape(frequencies), random_incidence_absorption(wall.admittance))
    return _absorption(admittance_of(wall, branches, frequencies))[0]


def interpolate(table: Table, frequencies: ArrayLike) -> Float64Array:
    """In log f, held beyond the table's ends, and no more than a wall can absorb."""
    known, absorption = np.transpose(table)
    return np.asarray(np.interp(np.log(frequencies), np.log(known), np.minimum(absorption, MAX_ABSORPTION)))


@lru_cache(maxsize=1024)
def fit(table: Table, max_frequency: float) -> Boundary:
    """The wall over `bank(max_frequency)` that absorbs most nearly what `table` says, by Gauss and Newton's method."""
    top = min(max(max_frequency, _OCTAVES[0]), 1.5 * _OCTAVES[-1])
    points = np.arange(-2 * _POINTS, _POINTS * math.log2(2 * top / _OCTAVES[0]))
    frequencies = _OCTAVES[0] * 2 ** (points / _POINTS)
    wanted = interpolate(table, frequencies)
    if not np.ptp(wanted):
        return Boundary(admittance_for(wanted[0]))

    # A miss matters more where little is absorbed, and at the table's own frequencies; less at the band's fringes.
    stress = np.where(points % _POINTS, 1.0, 1.5) / np.sqrt(wanted + 0.02)
    stress *= np.select([frequencies > 1.01 * top, frequencies < 40], [0.1, 0.3], 1.0)
    basis = _basis(bank(max_frequency), frequencies)

    def solve(matrix: Float64Array, values: Float64Array) -> Float64Array:
        return np.asarray(nnls(matrix * stress[:, None], values * stress, maxiter=1000)[0])

    weights = solve(basis.real, np.array([admittance_for(absorption) for absorption in wanted]))
    for _ in range(_ROUNDS):
        absorbed, gradient = _absorption(basis @ weights)
        slopes = (gradient.conj()[:, None] * basis).real
        # Half steps, since whole ones overshoot where the absorption is near its peak.
        weights = (weights + solve(slopes, wanted - absorbed + slopes @ weights)) / 2
    return Boundary(float(weights[0]), weights=tuple(weights[1:].tolist()))


def _basis(branches: tuple[Branch, ...], frequencies: ArrayLike) -> NDArray[np.complex128]:
    """For each frequency: 1, and then the admittance of each branch."""
    s = 2j * math.pi * np.asarray(frequencies)[:, None]
    mass, resistance, stiffness = np.transpose([Branch(0, 1, 0), *branches])
    return np.asarray(1 / (mass * s + resistance + stiffness / s))


def _absorption(admittance: NDArray[np.complex128]) -> tuple[Float64Array, NDArray[np.complex128]]:
    """1 − |R|² averaged over a diffuse field, and its gradient in the complex plane."""
    y = admittance[:, None]
    squares = np.abs(_COSINES + y) ** 2
    return (y.real / squares) @ _SHARES, ((1 - 2 * y.real * (_COSINES + y) / squares) / squares) @ _SHARES
