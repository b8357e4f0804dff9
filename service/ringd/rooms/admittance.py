"""Fits passive, frequency-dependent admittances to tables of absorption coefficients.

All tables of a scene share one bank of branches, which depends only on the highest simulated frequency. A wall is a
constant admittance plus a weight on each branch. No weight is negative, so every wall is passive whatever the table.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq

from ringd.geometry.impedance import diffuse_absorption
from ringd.geometry.walls import Table
from ringd_kernels.fdtd.scene import Boundary, Branch
from ringd_kernels.util.arrays import Float64Array

from .table_fit import fit_weights

# A wall of real admittance absorbs most, 0.951, at this admittance. Below it each absorption has one root.
_BEST_ADMITTANCE = 0.638
MAX_ABSORPTION = 0.95

_SHELF = 30.0  # Hz, below which the first branch holds its admittance
_OCTAVES = 62.5 * 2.0 ** np.arange(9)  # the resonances of the others
_QUALITY = 1.25  # sharper resonances ripple between the octaves, and broader ones cannot follow a steep table
_POINTS = 6  # frequencies per octave at which a fit is compared with its table


def random_incidence_absorption(admittance: float) -> float:
    """Return the absorption coefficient of a real admittance, by Paris's formula."""
    y = admittance
    if y > 1e4:  # the formula's terms cancel here, so use its limit
        return 8 / (3 * y)
    return 8 * y * (1 + y / (1 + y) - 2 * y * math.log1p(1 / y)) if y > 1e-30 else 0.0


@lru_cache(maxsize=1024)
def admittance_for(absorption: float) -> float:
    """Invert `random_incidence_absorption`. The coefficient is clamped to `MAX_ABSORPTION`."""
    if absorption < 1e-9:
        return absorption / 8
    target = min(absorption, MAX_ABSORPTION)
    return float(brentq(lambda y: random_incidence_absorption(y) - target, target / 9, _BEST_ADMITTANCE, xtol=1e-20))


def bank(max_frequency: float) -> tuple[Branch, ...]:
    """Return the branches that a scene's tables share.

    The first is a shelf for the lowest frequencies. The others resonate at each octave, up to the first octave at or
    above `max_frequency`.
    """
    resonances = 2 * math.pi * _OCTAVES[: np.searchsorted(_OCTAVES, max_frequency) + 1]
    shelf = Branch(1 / (2 * math.pi * _SHELF), 1.0, 0.0)
    return shelf, *(Branch(_QUALITY / omega, 1.0, _QUALITY * omega) for omega in resonances.tolist())


def admittance_of(wall: Boundary, branches: tuple[Branch, ...], frequencies: ArrayLike) -> NDArray[np.complex128]:
    return np.asarray(basis_of(branches[: len(wall.weights)], frequencies) @ [wall.admittance, *wall.weights])


def absorption_of(wall: Boundary, branches: tuple[Branch, ...], frequencies: ArrayLike) -> Float64Array:
    """Return a wall's random-incidence absorption coefficient at each frequency."""
    if not wall.weights:
        return np.full(np.shape(frequencies), random_incidence_absorption(wall.admittance))
    return diffuse_absorption(admittance_of(wall, branches, frequencies))[0]


@lru_cache(maxsize=1024)
def fit(table: Table, max_frequency: float) -> Boundary:
    """Fit weights on `bank(max_frequency)` to a table of absorption coefficients."""
    return fit_tables([table], max_frequency)[0]


def fit_tables(tables: Sequence[Table], max_frequency: float) -> list[Boundary]:
    """Do what `fit` does for each of many tables, but faster."""
    top = min(max(max_frequency, _OCTAVES[0]), 1.5 * _OCTAVES[-1])
    points = np.arange(-2 * _POINTS, _POINTS * math.log2(2 * top / _OCTAVES[0]))
    frequencies = _OCTAVES[0] * 2 ** (points / _POINTS)
    wanted = interpolate(tables, frequencies)

    # An error matters more where little is absorbed, and at the octaves' centres. It matters less near the
    # ends of the simulated range.
    importance = np.where(points % _POINTS, 1.0, 1.5) / np.sqrt(wanted + 0.02)
    importance *= np.select([frequencies > 1.01 * top, frequencies < 40], [0.1, 0.3], 1.0)
    guesses = np.interp(wanted, *_paris_curve())
    weights = fit_weights(basis_of(bank(max_frequency), frequencies), wanted, guesses, importance)
    return [
        Boundary(row[0], weights=tuple(row[1:])) if span else Boundary(admittance_for(first))
        for row, span, first in zip(weights.tolist(), np.ptp(wanted, axis=1), wanted[:, 0].tolist(), strict=True)
    ]


def interpolate(tables: Sequence[Table], frequencies: Float64Array) -> Float64Array:
    """Interpolate each table over log frequency. It is constant beyond its ends, and clamped to `MAX_ABSORPTION`."""
    alike: defaultdict[tuple[float, ...], dict[int, tuple[float, ...]]] = defaultdict(dict)
    for number, table in enumerate(tables):
        bands, values = zip(*table, strict=True)
        alike[bands][number] = values
    found = np.empty((len(tables), len(frequencies)))
    for bands, rows in alike.items():
        places = np.interp(np.log(frequencies), np.log(bands), np.arange(len(bands)))
        given = np.minimum(list(rows.values()), MAX_ABSORPTION)
        below, above = given[:, np.floor(places).astype(int)], given[:, np.ceil(places).astype(int)]
        found[list(rows)] = below + (above - below) * (places % 1)
    return found


@cache
def _paris_curve() -> tuple[Float64Array, Float64Array]:
    """Return some absorption coefficients, and the real admittance of each."""
    admittances = admittance_for(MAX_ABSORPTION) * np.linspace(0, 1, 10_000) ** 2
    return np.array([random_incidence_absorption(each) for each in admittances.tolist()]), admittances


def basis_of(branches: tuple[Branch, ...], frequencies: ArrayLike) -> NDArray[np.complex128]:
    """Return a row for each frequency, holding 1 and then the admittance of each branch."""
    s = 2j * math.pi * np.asarray(frequencies)[:, None]
    mass, resistance, stiffness = np.transpose([Branch(0, 1, 0), *branches])
    return np.asarray(1 / (mass * s + resistance + stiffness / s))
