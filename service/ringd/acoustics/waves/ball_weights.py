"""Fits weights on a ball of cells that pick one spherical harmonic out of the sound.

A plane wave from the direction Ω makes such a sum of cells jⁿ·g(k)·Y(Ω) times the pressure at the centre, where Y has
degree n. The *radial response* g depends only on the degree and the grid, and not on the position or on nearby walls.
So one filter undoes it for good, and a move or a turn changes only the weights.

Stored samples are these sums, so g is part of the store's format.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import spherical_jn

from ringd.direction.harmonics import spherical_harmonics
from ringd_kernels.fdtd.spreading import flattening_gain
from ringd_kernels.fdtd.stencils import STENCILS
from ringd_kernels.util.arrays import Float64Array, Int64Array

from .lattice import Lattice

_RADII = 0.13, 0.075  # a ball's radius in wavelengths is near the first, plus the second for each degree
_SHELL = 0.7  # of a ball's radius; its radial response is that of a shell there
# A degree holds from so many hertz, below which a source 1 m away would make it very loud. That frequency is kept
# between two shares of `max_frequency`.
_HOLDS_FROM = (
    (0, 0, 0), (40, 1 / 50, 1 / 5), (160, 1 / 12, 0.45), (240, 1 / 6, 0.45),
    (320, 0.35, 0.55), (400, 0.45, 0.6), (480, 0.55, 0.65), (560, 0.6, 0.7),
)  # fmt: skip
_FITTED = np.array([0.02, 0.05, 0.1, 0.17, 0.25, 0.35, 0.45, 0.56, 0.67, 0.78, 0.89, 1, 1.12, 1.25])  # of max_frequency
_IMPORTANCE = np.r_[np.ones(12), 0.3, 0.05]
_FILTER_GAIN = 30  # below the range where it holds, a degree's filter has up to this much more gain
_REGULARISATION = 1e-5
_ROUNDING = 3e-7  # of a cell's pressure
# The steps of a slanted wall leave a ripple in the pressure beside it, which no plane wave has. The fit counts it as
# noise, of this many times the pressure's change over a cell, and falling by 1/e over so many cell sizes.
_RIPPLE, _RIPPLE_DEPTH = 0.1, 1.0


class Fit(NamedTuple):
    cells: Int64Array  # (cells, 3)
    weights: Float64Array  # (harmonics, cells)
    # The covariance of the harmonics' errors, as shares of their size, over all directions and the degree's range.
    covariance: Float64Array

    @property
    def error(self) -> float:
        """The largest error of any harmonic, as a share of its size."""
        return math.sqrt(max(self.covariance.diagonal().max(), 0))

    def combined(self, mix: Float64Array) -> "Fit":
        """Return the fit to some linear combinations of the harmonics."""
        return Fit(self.cells, mix @ self.weights, mix @ self.covariance @ mix.T)


@dataclass(frozen=True)
class BallDesign:
    """The size and the radial response of each degree's ball on a grid. Lengths are in cell sizes."""

    grid: str
    wavenumber: float  # radians per cell size, at `max_frequency`
    max_frequency: float
    dt: float
    sound_speed: float

    @classmethod
    def of(cls, lattice: Lattice, max_frequency: float) -> "BallDesign":
        wavenumber = math.tau * max_frequency * lattice.cell_size / lattice.sound_speed
        return cls(lattice.grid, wavenumber, max_frequency, lattice.dt, lattice.sound_speed)

    @property
    def period(self) -> float:
        """The steps in a period of `max_frequency`."""
        return 1 / (self.max_frequency * self.dt)

    @staticmethod
    def count(degree: int) -> int:
        """Return how many cells a degree's ball has: one for each polynomial of up to three degrees more."""
        return math.comb(degree + 6, 3)

    def stride(self, degree: int) -> int:
        """Return the spacing of a degree's cells. On a fine grid they lie apart, or rounding would swamp the sum."""
        wanted = (_RADII[0] + _RADII[1] * degree) * math.tau / self.wavenumber
        return max(round(wanted / self._packed_radius(degree)), 1)

    def radius(self, degree: int) -> float:
        """Return the radius of a degree's ball in open air."""
        return self.stride(degree) * self._packed_radius(degree)

    def holds_from(self, degree: int) -> float:
        """Return the share of `max_frequency` from which a degree is meant to be accurate."""
        hertz, least, most = _HOLDS_FROM[degree]
        return min(max(hertz / self.max_frequency, least), most)

    def radial(self, degree: int, shares: ArrayLike) -> Float64Array:
        """Return a degree's radial response g, at frequencies that are given as shares of `max_frequency`."""
        if not degree:
            return np.ones(np.shape(shares))
        return np.asarray(spherical_jn(degree, _SHELL * self.radius(degree) * self.wavenumber * np.asarray(shares)))

    def fit(self, degree: int, cells: Int64Array, centre: Float64Array, clearances: Float64Array) -> Fit:
        """Fit a degree's harmonics to plane waves from all directions and of the whole band, by least squares.

        `clearances` are the cells' distances from the nearest step of a slanted wall.
        """
        distances = np.linalg.norm(cells - centre, axis=1)
        harmonics = spherical_harmonics(degree, (cells - centre) / np.maximum(distances, 1e-9)[:, None])[degree**2 :]
        wavenumbers, wanted, importance, holding = _targets(self, degree)
        squares = np.square(cells[:, None] - cells).sum(axis=2)
        coherence = np.sinc(np.sqrt(np.arange(squares.max() + 1))[:, None] * wavenumbers / math.pi)
        matched = spherical_jn(degree, distances[:, None] * wavenumbers) * wanted

        size = (importance @ wanted**2) / (2 * degree + 1)
        penalty = _REGULARISATION * size * self.count(degree) / (2 * degree + 1) + _ROUNDING**2 * importance.sum()
        ripple = (_RIPPLE * np.exp(-clearances / _RIPPLE_DEPTH)) ** 2
        gram = (coherence @ importance)[squares] + np.diag(penalty + ripple * (importance @ wavenumbers**2))
        solved = np.linalg.solve(gram, np.vstack([harmonics * (matched @ importance), np.ones(len(cells))]).T).T
        free, even = solved[:-1], solved[-1]
        weights = free + np.outer((degree == 0) - free.sum(axis=1), even / even.sum())

        made = weights @ ((coherence @ holding)[squares] + np.diag(ripple * (holding @ wavenumbers**2))) @ weights.T
        shared = weights @ (harmonics * (matched @ holding)).T
        wrong = (made - shared - shared.T) * (2 * degree + 1) / (holding @ wanted**2)
        return Fit(cells, weights, wrong + np.eye(len(weights)))

    def _packed_radius(self, degree: int) -> float:
        return float((self.count(degree) * STENCILS[self.grid].volume * 3 / (4 * math.pi)) ** (1 / 3))


@lru_cache(256)
def _targets(design: BallDesign, degree: int) -> tuple[Float64Array, ...]:
    """Return the fitted wavenumbers, the response wanted at each, and its weights in the fit and in the error."""
    wavenumbers, lowest = design.wavenumber * _FITTED, design.holds_from(degree)
    wanted = design.radial(degree, _FITTED) * (flattening_gain(wavenumbers) if design.grid == "fcc" else 1)
    importance = _IMPORTANCE / (wanted**2 + (design.radial(degree, lowest) / _FILTER_GAIN) ** 2)
    return wavenumbers, wanted, importance, importance * ((lowest <= _FITTED) & (_FITTED <= 1))
