"""Tunes the branches that a room's walls share, and weighs them for each physical wall.

A porous layer is a damped spring with a few resonances, which no fixed set of ten branches can follow for every
thickness and gap. So branches are tuned to the room's walls. They are added one at a time, until every wall fits or the
kernels have room for no more. A wall is then a constant plus a weight on each branch, and no weight is negative.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares, nnls

from ringd.geometry.impedance import Complexes, SurfaceImpedance, diffuse_absorption
from ringd_kernels.fdtd.scene import Branch
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled

from .admittance import basis_of
from .sampling import Sampling, spread

FAIR = 0.04  # the error in reflection beyond which a frequency gains weight, at the expense of the others
_ROUNDS = 6  # of such reweighting
_CLOSE = 0.02  # the weighted error at which a wall needs no further branch
_WORTH_A_BRANCH = 0.98  # a branch must leave less than this share of the squared error
_CANDIDATES = 64  # resonances in equal ratios, and as many again in equal steps
_QUALITIES = 0.02, 200.0  # the range of a branch's quality factor


def weigh(impedance: SurfaceImpedance, branches: tuple[Branch, ...], sampling: Sampling) -> list[float]:
    """Return the constant admittance, and then the weights on `branches`, that reflect most like an impedance."""
    target = _Target(impedance, sampling)
    basis = basis_of(branches, target.warped)
    for _ in range(4 * _ROUNDS):
        if not target.reweigh(basis):
            break
    return list(map(float, target.solve(basis)[0]))


def tune(
    impedances: Sequence[SurfaceImpedance], fixed: tuple[Branch, ...], most: int, sampling: Sampling, *, eagerly: bool
) -> tuple[Branch, ...]:
    """Add to the `fixed` branches while that helps, up to `most` in all.

    The frequencies that fit worst gain weight at the end, or `eagerly` on the way.
    """
    targets = [_Target(each, sampling) for each in impedances]
    tuner, tunings = _Tuner(targets, fixed, sampling.top), np.empty((0, 2))
    errors = tuner.errors(tunings)
    while len(fixed) + len(tunings) < most and np.abs(errors).max() > _CLOSE:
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
        frequencies = sampling.frequencies
        self.warped, importance = sampling.warped(frequencies), sampling.importance(impedance, frequencies)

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
        self._rows[:2] *= np.maximum(errors / max(FAIR, errors.max() / 1.5), 1)
        return bool(errors.max() > FAIR)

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
        resonances = np.log(spread(self._warped[0], 4 * top, _CANDIDATES))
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
