"""Fits passive admittances to surface impedances, in phase as well as in size.

A porous layer is a damped spring with a few resonances, which no fixed set of ten branches can follow for every
thickness and gap. So branches are tuned to the room's walls. They are added one at a time, until every wall fits or the
kernels have room for no more. A wall is then a constant plus a weight on each branch, and no weight is negative.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares, nnls

from ringd.geometry.impedance import Complexes, SurfaceImpedance, diffuse_absorption, reflection
from ringd_kernels.fdtd.limits import MAX_BRANCHES
from ringd_kernels.fdtd.scene import Boundary, Branch
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled

from .admittance import admittance_of, basis_of

LOWEST = 63.0  # Hz, from which a fit is judged
_BOTTOM = 20.0  # Hz, from which it is fitted
_POINTS = 64  # frequencies in equal ratios, and as many again in equal steps
_CLOSE = 0.02  # the weighted error at which a wall needs no further branch
_FAIR = 0.04  # the error in reflection beyond which a frequency gains weight, at the expense of the others
_ROUNDS = 6  # of such reweighting
_WORTH_A_BRANCH = 0.98  # a branch must leave less than this share of the squared error
_TUNED_FOR = 12  # walls at most
_QUALITIES = 0.02, 200.0  # the range of a branch's
_LEAST_LOSS = 1e-5  # admittance, which outweighs any gain from rounding the kernel's coefficients


@dataclass(frozen=True)
class Sampling:
    """How the grid changes a wall.

    The scheme applies a wall to the pressure half a cell in front of it, and so leaves out the mass of that much air.
    At 10 points a wavelength that would move a reflection by 0.15, so the mass is fitted as a part of the wall.
    """

    max_frequency: float
    dt: float
    courant: float

    @property
    def top(self) -> float:
        """The highest frequency that is fitted, which stays clear of the highest that travels along an axis."""
        return min(self.max_frequency, math.asin(0.9 * self.courant) / (math.pi * self.dt))

    def warped(self, frequencies: ArrayLike) -> Float64Array:
        """Return the frequencies at which a branch has the admittance that the trapezoid rule gives it at these."""
        return np.asarray(np.tan(math.pi * self.dt * np.asarray(frequencies)) / (math.pi * self.dt))

    def line(self, frequencies: ArrayLike) -> tuple[Float64Array, Complexes]:
        """Return a and b, such that a boundary of impedance a·Z + b reflects as a wall of impedance Z does."""
        half_step = math.pi * self.dt * np.asarray(frequencies)
        sine = np.sin(half_step) / self.courant  # of the phase across half a cell
        return np.cos(half_step) * np.sqrt(1 - sine**2), np.cos(half_step) * 1j * sine

    def impedance_of(self, wall: Boundary, branches: tuple[Branch, ...], frequencies: ArrayLike) -> Complexes:
        """Return the impedance that a wave meets at a boundary, in the plane of the wall."""
        frequencies = np.minimum(frequencies, self.top)
        scale, mass = self.line(frequencies)
        return np.asarray((1 / admittance_of(wall, branches, self.warped(frequencies)) - mass) / scale)


class Misfit(NamedTuple):
    error: float  # in the complex reflection coefficient
    frequency: float


def fit(impedance: SurfaceImpedance, branches: tuple[Branch, ...], sampling: Sampling) -> Boundary:
    """Find the weights on `branches` that reflect most like an impedance."""
    target = _Target(impedance, sampling)
    basis = basis_of(branches, target.warped)
    for _ in range(4 * _ROUNDS):
        if not target.reweigh(basis):
            break
    constant, *weights = target.solve(basis)[0].tolist()
    return Boundary(max(constant, _LEAST_LOSS), weights=tuple(weights))


def misfit(impedance: SurfaceImpedance, wall: Boundary, branches: tuple[Branch, ...], sampling: Sampling) -> Misfit:
    """Find where a fitted wall is furthest from its impedance, among the frequencies at which that is known."""
    low, high = np.minimum(np.clip([LOWEST, sampling.top], *impedance.span), sampling.top)
    frequencies = _spread(low, high, 4 * _POINTS)
    actual, wanted = sampling.impedance_of(wall, branches, frequencies), impedance.at(frequencies)
    errors = np.abs(reflection(actual) - reflection(wanted))
    return Misfit(float(errors.max()), float(frequencies[errors.argmax()]))


@lru_cache(maxsize=256)
def tuned_bank(
    impedances: tuple[SurfaceImpedance, ...], fixed: tuple[Branch, ...], sampling: Sampling
) -> tuple[Branch, ...]:
    """Return the `fixed` branches, followed by those that the impedances need besides."""
    chosen = impedances[:: math.ceil(len(impedances) / _TUNED_FOR)]

    def worst(branches: tuple[Branch, ...]) -> float:
        return max(misfit(each, fit(each, branches, sampling), branches, sampling).error for each in chosen)

    first = _tune(chosen, fixed, sampling, eagerly=False)
    # A hard fit has many local minima, and a second way in often finds a better one.
    return first if worst(first) <= _FAIR else min(first, _tune(chosen, fixed, sampling, eagerly=True), key=worst)


def _tune(
    impedances: Sequence[SurfaceImpedance], fixed: tuple[Branch, ...], sampling: Sampling, *, eagerly: bool
) -> tuple[Branch, ...]:
    """Add branches while they help. The frequencies that fit worst gain weight at the end, or `eagerly` on the way."""
    targets = [_Target(each, sampling) for each in impedances]
    tuner, tunings = _Tuner(targets, fixed, sampling.top), np.empty((0, 2))
    errors = tuner.errors(tunings)
    while len(fixed) + len(tunings) < MAX_BRANCHES and np.abs(errors).max() > _CLOSE:
        raise_if_cancelled()
        if eagerly and len(tunings) > 2 and tuner.reweigh(tunings):
            errors = tuner.errors(tunings)
        more = tuner.polish(np.vstack([tunings, tuner.best_addition(tunings)]))
        before, errors = errors, tuner.errors(more)
        if errors @ errors > _WORTH_A_BRANCH * (before @ before):
            break
        tunings = more
    for _ in range(_ROUNDS):
        if not (len(tunings) and tuner.reweigh(tunings)):
            break
        tunings = tuner.polish(tunings)
    return fixed + _branches(tunings)


class _Target:
    """One wall's fit as a linear problem. Its rows are errors in the reflection, and in the absorption."""

    def __init__(self, impedance: SurfaceImpedance, sampling: Sampling) -> None:
        top = sampling.top
        frequencies = _spread(min(_BOTTOM, top / 4), top, _POINTS)
        known = np.minimum(np.clip(frequencies, *impedance.span), top)
        self.warped = sampling.warped(frequencies)
        importance = np.where(frequencies < min(LOWEST, top / 2), 0.5, 1.0)
        # Beyond a table's ends, the fit only has to stay plausible.
        importance /= 1 + 100 * np.abs(np.log(frequencies / known))

        wall, (scale, mass) = impedance.at(frequencies), sampling.line(frequencies)
        admittance = 1 / (scale * wall + mass)
        per_admittance = 1 / (scale * (admittance * wall) ** 2)  # the change in the wall's, for one in the boundary's
        absorbed, gradient = diffuse_absorption(1 / wall)
        turning = 2 * importance * np.abs(per_admittance / (1 + 1 / wall) ** 2)
        # Where little is absorbed, an error that is slight in the reflection still changes a room's decay.
        absorbing = importance * gradient.conj() * per_admittance / (4 * np.sqrt(absorbed + 0.02))
        self._rows = np.array([turning, -1j * turning, absorbing])
        self._admittance, self._turning = admittance, turning

    def reweigh(self, basis: Complexes) -> bool:
        """Give more weight to the frequencies that fit worst, as Lawson's method does. Return whether any did."""
        errors = self._turning * np.abs(basis @ self.solve(basis)[0] - self._admittance)
        self._rows[:2] *= np.maximum(errors / max(_FAIR, errors.max() / 1.5), 1)
        return bool(errors.max() > _FAIR)

    def matrix(self, admittances: Complexes) -> Float64Array:
        """Turn columns of admittances by frequency into columns of the problem."""
        return np.asarray((self._rows[:, :, None] * admittances).real.reshape(self._rows.size, -1))

    def solve(self, basis: Complexes) -> tuple[Float64Array, Float64Array, Float64Array]:
        """Return the best weights, the errors that they leave, and orthonormal columns that span the ones in use."""
        matrix, values = self.matrix(basis), self.matrix(self._admittance[:, None])[:, 0]
        norms = np.linalg.norm(matrix, axis=0)
        weights = nnls(matrix / norms, values, maxiter=1000)[0] / norms
        return weights, matrix @ weights - values, np.linalg.qr(matrix[:, weights > 0])[0]


class _Tuner:
    """Tunes branches by variable projection. A *tuning* is the logarithms of a branch's resonance and its quality."""

    def __init__(self, targets: Sequence[_Target], fixed: tuple[Branch, ...], top: float) -> None:
        self._targets, self._fixed, self._warped = targets, fixed, targets[0].warped
        self._bounds = np.log([(self._warped[0] / 2, _QUALITIES[0]), (16 * top, _QUALITIES[1])])
        resonances = np.log(_spread(self._warped[0], 4 * top, _POINTS))
        self._candidates = np.stack(np.meshgrid(resonances, np.log([0.1, 0.5, 2, 8])), axis=-1).reshape(-1, 2)

    def errors(self, tunings: Float64Array) -> Float64Array:
        basis = self._basis(tunings)
        return np.concatenate([target.solve(basis)[1] for target in self._targets])

    def reweigh(self, tunings: Float64Array) -> bool:
        basis = self._basis(tunings)
        return sum(target.reweigh(basis) for target in self._targets) > 0

    def best_addition(self, tunings: Float64Array) -> Float64Array:
        """Return the candidate that would remove most of the squared error."""
        basis, candidates = self._basis(tunings), basis_of(_branches(self._candidates), self._warped)[:, 1:]
        gains = np.zeros(len(self._candidates))
        for target in self._targets:
            _, errors, used = target.solve(basis)
            columns = target.matrix(candidates)
            columns -= used @ (used.T @ columns)
            gains += np.minimum(errors @ columns, 0) ** 2 / (np.square(columns).sum(axis=0) + 1e-30)
        return np.asarray(self._candidates[gains.argmax()])

    def polish(self, tunings: Float64Array) -> Float64Array:
        """Retune all the branches together."""
        bounds = np.tile(self._bounds, len(tunings))
        start = tunings.ravel().clip(*bounds)
        found = least_squares(self.errors, start, self._slopes, bounds, ftol=0.01, max_nfev=20)
        return np.asarray(found.x.reshape(-1, 2))

    def _slopes(self, tunings: Float64Array) -> Float64Array:
        """Return the derivatives of `errors`, as Kaufman approximates them."""
        resonance, quality = np.exp(tunings.reshape(-1, 2).T)
        basis, ratio, own = self._basis(tunings), self._warped[:, None] / resonance, slice(1 + len(self._fixed), None)
        factor = 1j * quality * basis[:, own] ** 2
        changes = np.stack([factor * (ratio + 1 / ratio), factor * (1 / ratio - ratio)], axis=2)
        slopes = []
        for target in self._targets:
            weights, _, used = target.solve(basis)
            columns = target.matrix((changes * weights[own, None]).reshape(len(changes), -1))
            slopes.append(columns - used @ (used.T @ columns))
        return np.vstack(slopes)

    def _basis(self, tunings: Float64Array) -> Complexes:
        return basis_of(self._fixed + _branches(tunings), self._warped)


def _branches(tunings: Float64Array) -> tuple[Branch, ...]:
    pairs = (np.exp(tunings.reshape(-1, 2)) * (2 * math.pi, 1)).tolist()
    return tuple(Branch(quality / omega, 1.0, quality * omega) for omega, quality in pairs)


def _spread(low: float, high: float, count: int) -> Float64Array:
    """Return frequencies in equal ratios and in equal steps, since the resonances of a gap are evenly spaced."""
    return np.sort(np.concatenate([np.geomspace(low, high, count), np.linspace(low, high, count)]))
