"""Designs the FIR filters between a ball's sums and a pattern's channels. A source uses the same ones in reverse.

Undoing the radial response of degree n integrates n times, so each filter is a regularised inverse: a Wiener filter
that may begin a given lead before time 0. A simulation has no lead, so that its channels keep up with its steps. An
impulse response has the time before its first arrival, which keeps the low frequencies of the higher degrees short.

Frequencies here are shares of `max_frequency`.
"""

import math
from functools import lru_cache
from typing import NamedTuple
from weakref import ref

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ringd.direction.expansion import FRONT, Harmonics
from ringd.direction.measured import Measured
from ringd.direction.patterns import Pattern, Piston
from ringd.errors import Invalid
from ringd_kernels.util.arrays import Float32Array, Float64Array
from ringd_kernels.util.cancellation import raise_if_cancelled
from ringd_kernels.util.fir import Path

from .ball_weights import BallDesign

Spectra = NDArray[np.complex128]

# A baffle gives a piston high degrees down to 0 Hz, whose near field would be up to 40 dB too loud at 1 m. So they are
# compensated for that at this many metres, which makes them fade out in the bass.
PISTON_DISTANCE = 2.0

_TOP, _SILENT_FROM = 1.25, 2.5  # where the fit's weight has fallen to a half, and to nothing
_WEIGHT_BELOW = 3e-3  # of the frequencies below a degree's range, which keeps the filter's overshoot under 5 dB
_PENALTIES = 1e-3, 1e-4, 1e-5, 1e-6  # on a filter's gain below that range; the first that reaches `_TOLERANCE` is taken
_PENALTY_ABOVE = 1e-5
_TOLERANCE = 0.025
_WORTH_A_DELAY = 0.08  # the error above which a filter gets more lead
_DELAYS = 0, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1, 2, 4  # periods of `max_frequency` that may be added to a lead
_NEGLIGIBLE = 3e-3  # the error that cutting off a filter's tail may make
_SHORTEST = 3  # periods of `max_frequency` that a filter lasts
_PERIODS = 24  # in the transforms, of the frequency from which the first degree holds
_MAX_REACH = 1 << 14  # steps
_PRESSURE_FROM = 1 / 8  # stands in for the frequency from which degree 0 holds, which is 0


class Filters(NamedTuple):
    paths: list[Path]  # from each of the pattern's harmonics to each of its channels
    lead: int  # the number of the tap at time 0


def harmonics_of(pattern: Pattern, design: BallDesign) -> Harmonics:
    return Harmonics.of(pattern, math.tau * design.max_frequency / design.sound_speed)


def design_filters(pattern: Pattern, design: BallDesign, lead: int = 0, harmonics: Harmonics | None = None) -> Filters:
    """Design a pattern's filters, from the harmonics that it needs or from fewer. They may begin some steps early.

    They get more lead if they cannot do without. An ear hears sound before the head's centre does, and a causal filter
    can foresee only about a quarter of a period.
    """
    key = ref(pattern) if isinstance(pattern, Measured) else pattern
    return _designed(key, harmonics or harmonics_of(pattern, design), design, lead)


@lru_cache(64)
def _designed(key: Pattern | ref[Measured], harmonics: Harmonics, design: BallDesign, lead: int) -> Filters:
    """Design a pattern's filters, and cache them.

    A measured pattern comes by a weak reference, since it is too large for the cache to keep.
    """
    pattern = key() if isinstance(key, ref) else key
    assert pattern
    if (reach := sum(pattern.reach) / design.dt) > _MAX_REACH:
        raise Invalid(
            f"max_frequency: at {design.max_frequency:g} Hz, the responses of a head or a directivity would last "
            f"{reach:.0f} steps, and the limit is {_MAX_REACH}; use a lower one, or a shorter SOFA file"
        )
    steps = _PERIODS * design.period / design.holds_from(1) + 4 * reach
    shares = fft.rfftfreq(2 * fft.next_fast_len(math.ceil(steps / 2)), 1 / design.period)
    if pattern.flat:
        return Filters(_flat_paths(pattern, harmonics, design, shares, lead), lead)

    heard = shares[shares < _SILENT_FROM]
    targets = np.zeros((len(pattern.channels), len(harmonics.degrees), len(shares)), complex)
    targets[..., : len(heard)] = harmonics.expand(pattern, heard * design.max_frequency, design.sound_speed)
    scale = float(abs(targets[..., shares <= 1]).max())
    pressure, leads = _Inverse(design, 0, shares, scale), [lead + round(delay * design.period) for delay in _DELAYS]
    tried = [pressure.solve(targets[:, 0], each, 0) for each in leads]
    lead = leads[pressure.first_to_fit(tried, targets[:, 0], _WORTH_A_DELAY)]

    paths = []
    for degree in reversed(range(harmonics.order + 1)):
        rows, inverse = np.flatnonzero(harmonics.degrees == degree), _Inverse(design, degree, shares, scale)
        wanted = targets[:, rows]
        if isinstance(pattern, Piston) and degree > 1:
            radians = math.tau * design.max_frequency * PISTON_DISTANCE / design.sound_speed
            wanted = wanted * _near_field_compensation(degree, radians * shares)
        spectra = inverse.fit(wanted, lead)
        if harmonics.axis == FRONT and degree > 1:  # degrees 0 and 1 keep the levels ahead and behind
            targets[:, degree % 2] += targets[:, degree] - spectra[:, 0] * inverse.radial
        for channel, row in np.ndindex(spectra.shape[:2]):
            paths.append(Path(int(rows[row]), channel, inverse.taps(spectra[channel, row], lead)))
    return Filters(paths, lead)


def _near_field_compensation(degree: int, radians: Float64Array) -> Spectra:
    """Return the inverse of a degree's rise near its source, at these values of kr. It is a Bessel high-pass filter."""
    bessel = [math.comb(degree, m) * math.perm(degree + m, m) / 2**m for m in range(degree + 1)]
    return np.asarray((1j * radians) ** degree / np.polyval(bessel, 1j * radians))


def _flat_paths(
    pattern: Pattern, harmonics: Harmonics, design: BallDesign, shares: Float64Array, lead: int
) -> list[Path]:
    """Return the filters of a pattern that is the same at all frequencies. Those of one degree share their taps."""
    by_degree = [np.r_[np.zeros(lead), 1].astype(np.float32)]
    for degree in range(1, harmonics.order + 1):
        inverse = _Inverse(design, degree, shares, 1)
        by_degree.append(inverse.taps(inverse.fit(np.ones(len(shares), complex), lead), lead))
    gains = harmonics.expand(pattern, np.zeros(1), design.sound_speed)[..., 0].round(9)
    paths = []
    for channel, row in np.argwhere(gains).tolist():
        taps, gain = by_degree[harmonics.degrees[row]], float(gains[channel, row])
        paths.append(Path(row, channel, taps if gain == 1 else gain * taps))
    return paths


class _Inverse:
    """Designs filters that turn one degree's radial response into given spectra, by spectral factorisation."""

    def __init__(self, design: BallDesign, degree: int, shares: Float64Array, scale: float) -> None:
        """Errors are judged against `scale`, the size of the pattern."""
        self.radial = 1j**degree * design.radial(degree, shares)
        self._size, self._scale, self._period = 2 * (len(shares) - 1), scale, design.period
        lowest = design.holds_from(degree) or _PRESSURE_FROM
        self._radians = math.tau * lowest / design.period  # a step
        self._weakest = float(design.radial(degree, lowest))
        self._holding = (shares >= design.holds_from(degree)) & (shares <= 1)
        rising = (shares / lowest) ** 8
        self._weight = ((rising + _WEIGHT_BELOW) / (rising + 1) if degree else 1) / (1 + (shares / _TOP) ** 24)
        # Above the band, a ball's sums are no longer the radial response. This is roughly how large they get.
        beyond = design.radial(degree, 1) ** 2 * (shares**2 / (1 + (shares / _SILENT_FROM) ** 2)) ** degree
        self._power = self._weight * abs(self.radial) ** 2 + _PENALTY_ABOVE * beyond
        self._penalties = _PENALTIES if degree else (0,)

    def fit(self, targets: Spectra, lead: int) -> Spectra:
        """Return the spectra of the gentlest filters that are accurate."""
        tried = [self.solve(targets, lead, penalty) for penalty in self._penalties]
        return tried[self.first_to_fit(tried, targets, _TOLERANCE)]

    def solve(self, targets: Spectra, lead: int, penalty: float) -> Spectra:
        raise_if_cancelled()
        factor = _minimum_phase(self._power + penalty * self._weakest**2)
        whitened = fft.irfft(self._weight * self.radial.conj() / factor.conj() * targets)
        whitened[..., self._size // 2 : self._size - lead] = 0
        return np.asarray(fft.rfft(whitened) / factor)

    def first_to_fit(self, tried: list[Spectra], targets: Spectra, tolerance: float) -> int:
        """Return the number of the first filters that are within the tolerance, or else about as good as any."""
        errors = np.array([abs(spectra * self.radial - targets)[..., self._holding].max() for spectra in tried])
        return int(np.argmax(errors <= max(tolerance * self._scale, 1.1 * errors.min())))

    def taps(self, spectrum: Spectra, lead: int) -> Float32Array:
        """Return a filter's taps, faded out after the last that matters."""
        taps = np.roll(fft.irfft(spectrum), lead)[: self._size // 2]
        matter = np.flatnonzero(abs(taps) * self._weakest / self._radians > _NEGLIGIBLE * self._scale)
        end = int(matter.max(initial=lead + math.ceil(_SHORTEST * self._period))) + 1
        fade = math.ceil(max((end - lead) / 3, math.pi / self._radians))
        window = np.cos(np.pi / 2 * (np.arange(end + fade) - end).clip(0) / fade) ** 2
        return np.asarray(taps[: end + fade] * window[: len(taps)], np.float32)


def _minimum_phase(power: Float64Array) -> Spectra:
    """Return the causal spectrum with this power whose inverse is causal too."""
    cepstrum = fft.irfft(np.log(power) / 2)
    half = len(cepstrum) // 2
    cepstrum[1:half] *= 2
    cepstrum[half + 1 :] = 0
    return np.asarray(np.exp(fft.rfft(cepstrum)))
