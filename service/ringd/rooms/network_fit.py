"""Fits a passive network to one wall with a deep cavity behind it, such as a suspended ceiling.

Wherever the cavity is a whole number of half wavelengths deep, the wall's admittance has a sharp notch. A sum of
branches can only make peaks, but a chain makes a notch with each of its tanks. So the network is one chain, for the
flow through the layer and into the cavity, in parallel with a few plain branches, for the air within the layer.

Each resonator is fitted by the logarithms of its height, resonance and quality. So none is ever negative.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from ringd.geometry.impedance import Complexes, SurfaceImpedance, reflection
from ringd_kernels.fdtd.scene import Branch, Chain, Network
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled

from .sampling import Sampling, spread

_FINE = 8192  # frequencies that resolve the sharpest notches
_ARC = 0.2  # a frequency is added to the fit each time that the complex reflection has moved this far
_MAX_ARCS = 320  # the most frequencies that are added in that way
_CLOSE = 0.035  # the error in reflection at which the fit ends
_PATIENCE = 4  # resonators that may be added in a row without lowering the worst error
_HEIGHTS, _QUALITIES = (1e-5, 1e4), (0.005, 2000.0)  # sharper ones would lose their loss to rounding in the kernels
_STIFFNESS = 0.003  # a penalty on moving a resonator, which holds it still where it has no effect


class _Parts(NamedTuple):
    """The resonators of a network, as rows of three logarithms: the chain's head, its tanks, and then the branches."""

    rows: Float64Array
    tanks: int


def fit_network(impedance: SurfaceImpedance, most: int, sampling: Sampling) -> Network:
    """Start with a tank for each resonance, and add resonators until the wall fits or has `most` of them."""
    problem = _Problem(impedance, sampling)
    parts = best = problem.polish(_first_guess(impedance, most, sampling))
    while problem.worst(best) > _CLOSE and len(parts.rows) < min(most, len(best.rows) + _PATIENCE):
        problem.reweigh(parts)
        parts = problem.polish(problem.with_one_more(parts))
        best = min(best, parts, key=problem.worst)
    for _ in range(_PATIENCE if problem.worst(best) > _CLOSE else 0):
        problem.reweigh(parts)
        parts = problem.polish(parts)
        best = min(best, parts, key=problem.worst)
    rows = (np.exp(best.rows) * (1, 2 * math.pi, 1)).tolist()
    head, *others = (Branch(q / (omega * height), 1 / height, q * omega / height) for height, omega, q in rows)
    return Chain(head, tuple(others[: best.tanks])), *map(Chain, others[best.tanks :])


def _first_guess(impedance: SurfaceImpedance, most: int, sampling: Sampling) -> _Parts:
    """Give a tank to each peak of the wall's resistance, and to the next one beyond the band."""
    from scipy.signal import find_peaks, peak_widths  # imported late, because it takes a second

    fine, top = np.linspace(sampling.frequencies[0], sampling.top, _FINE), sampling.top
    wall, warped = impedance.at(fine), sampling.warped(fine)
    peaks, found = find_peaks(np.log(wall.real + 1), prominence=0.05)
    peaks = np.sort(peaks[np.argsort(-found["prominences"], kind="stable")[: most - 4]])
    widths, half_heights = peak_widths(wall.real, peaks)[:2]
    heights, qualities = 2 * (wall.real[peaks] - half_heights), fine[peaks] / (widths * (fine[1] - fine[0]))
    tanks = np.column_stack([heights, warped[peaks], qualities])
    beyond = np.add(tanks[-1], (0, warped[peaks[0]], 0)) if len(peaks) else np.array([10, 0, 20])
    beyond[1] = max(beyond[1], 1.03 * warped[-1])

    lowest = np.abs(wall[: peaks[0] if len(peaks) else None]).argmin()
    resistance, spring = abs(wall[lowest]), max(-wall[0].imag, 1e-3) * fine[0]
    head = 1 / resistance, 2 * fine[lowest], spring / (2 * fine[lowest] * resistance)
    return _Parts(np.log(np.vstack([head, tanks, beyond, (0.1, 2 * top, 1)])), len(tanks) + 1)


class _Points(NamedTuple):
    """The frequencies at which a network is compared with its wall."""

    warped: Float64Array
    wanted: Complexes  # the reflection
    scale: Float64Array  # as `Sampling.line` gives them
    mass: Complexes
    weights: Float64Array

    def terms(self, rows: Float64Array) -> Complexes:
        """Return each branch's admittance, or each tank's impedance, by frequency."""
        height, resonance, quality = np.exp(rows.T)
        ratio = self.warped[:, None] / resonance
        return np.asarray(height / (1 + 1j * quality * (ratio - 1 / ratio)))

    def evaluate(self, parts: _Parts) -> tuple[Complexes, Complexes, Complexes]:
        """Return the admittance of the network, that of its chain, and the terms."""
        terms = self.terms(parts.rows)
        chain = 1 / (1 / terms[:, 0] + terms[:, 1 : 1 + parts.tanks].sum(axis=1))
        return chain + terms[:, 1 + parts.tanks :].sum(axis=1), chain, terms

    def errors(self, parts: _Parts) -> Complexes:
        """Return the weighted errors in the reflection."""
        return self.weights * (reflection((1 / self.evaluate(parts)[0] - self.mass) / self.scale) - self.wanted)

    def sensitivity(self, admittance: Complexes) -> Complexes:
        """Return the derivative of the `errors` with respect to the admittance, as a column."""
        return np.asarray(-2 * self.weights * self.scale / (1 + (self.scale - self.mass) * admittance) ** 2)[:, None]

    def slopes(self, parts: _Parts) -> Float64Array:
        """Return the derivatives of the `errors` with respect to each logarithm."""
        admittance, chain, terms = self.evaluate(parts)
        height, resonance, quality = np.exp(parts.rows.T)
        by_height = self.sensitivity(admittance) * terms
        by_height[:, 0] *= (chain / terms[:, 0]) ** 2
        by_height[:, 1 : 1 + parts.tanks] *= -(chain**2)[:, None]
        shape, ratio = terms / height, self.warped[:, None] / resonance
        slopes = by_height, by_height * 1j * quality * shape * (ratio + 1 / ratio), by_height * (shape - 1)
        return _as_real(np.stack(slopes, axis=2).reshape(len(terms), -1))


class _Problem:
    """Judges a network at many frequencies, and adjusts it at a few of them."""

    def __init__(self, impedance: SurfaceImpedance, sampling: Sampling) -> None:
        low, top = sampling.frequencies[0], sampling.top
        fine = np.linspace(low, top, _FINE)
        arcs = np.cumsum(np.abs(np.diff(reflection(impedance.at(fine)))))
        along = np.interp(np.linspace(0, arcs[-1], min(int(arcs[-1] / _ARC), _MAX_ARCS)), arcs, fine[1:])
        chosen = np.union1d(sampling.frequencies, along)
        frequencies = np.union1d(chosen, fine[::4])
        wanted, importance = reflection(impedance.at(frequencies)), sampling.importance(impedance, frequencies)
        self._judged = _Points(sampling.warped(frequencies), wanted, *sampling.line(frequencies), importance)
        self._emphasis = np.isin(frequencies, chosen).astype(float)
        self._bounds = np.log(np.transpose([_HEIGHTS, (low / 20, 50 * top), _QUALITIES]))
        resonances = spread(low, 2 * top, 48)
        self._candidates = np.log([(1, at, quality) for at in resonances for quality in (0.3, 1.5, 6, 24)])

    @property
    def _fitted(self) -> _Points:
        points = self._judged._replace(weights=self._judged.weights * self._emphasis)
        return _Points._make(column[self._emphasis > 0] for column in points)

    def worst(self, parts: _Parts) -> float:
        return float(np.abs(self._judged.errors(parts)).max())

    def reweigh(self, parts: _Parts) -> None:
        """Give more weight to the frequencies that fit worst, as Lawson's method does. Fit at the very worst too."""
        from scipy.signal import find_peaks

        errors = np.abs(self._judged.errors(parts))
        bar = max(_CLOSE, errors.max() / 1.5)
        peaks = find_peaks(errors, height=bar, distance=8)[0]
        self._emphasis[peaks] = np.maximum(self._emphasis[peaks], 1)
        self._emphasis *= np.maximum(errors / bar, 1)

    def polish(self, parts: _Parts) -> _Parts:
        """Adjust all the resonators together."""
        points, start, count = self._fitted, parts.rows.clip(*self._bounds).ravel(), len(parts.rows)

        def errors(x: Float64Array) -> Float64Array:
            raise_if_cancelled()
            return np.append(_as_real(points.errors(_Parts(x.reshape(-1, 3), parts.tanks))), _STIFFNESS * (x - start))

        def slopes(x: Float64Array) -> Float64Array:
            return np.vstack([points.slopes(_Parts(x.reshape(-1, 3), parts.tanks)), _STIFFNESS * np.eye(len(x))])

        bounds, steps = np.tile(self._bounds, count), np.tile([1, 0.1, 1], count)
        found = least_squares(errors, start, slopes, bounds, x_scale=steps, ftol=0.01, max_nfev=25)
        return _Parts(found.x.reshape(-1, 3), parts.tanks)

    def with_one_more(self, parts: _Parts) -> _Parts:
        """Add the tank or the branch that would remove most of the squared error, with the others adjusted to it."""
        points = self._fitted
        admittance, chain, _ = points.evaluate(parts)
        branches = points.sensitivity(admittance) * points.terms(self._candidates)
        columns = _as_real(np.hstack([-(chain**2)[:, None] * branches, branches]))
        span = np.linalg.qr(points.slopes(parts))[0]
        beyond = columns - span @ (span.T @ columns)
        pulls = np.maximum(-_as_real(points.errors(parts)) @ beyond, 1e-9)
        heights = pulls / (np.square(beyond).sum(axis=0) + 0.01 * np.square(columns).sum(axis=0) + 1e-30)
        best = int((pulls * heights).argmax())
        is_branch, candidate = divmod(best, len(self._candidates))
        row = np.add(self._candidates[candidate], (math.log(heights[best]), 0, 0))
        return _Parts(np.insert(parts.rows, 1 + parts.tanks, row, axis=0), parts.tanks + 1 - is_branch)


def _as_real(values: Complexes) -> Float64Array:
    return np.concatenate([values.real, values.imag])
