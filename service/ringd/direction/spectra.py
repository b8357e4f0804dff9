"""Tables of measured spectra that can be read at any frequency.

Each spectrum is held without its delay. That keeps it smooth over frequency, and in phase with its neighbours.
"""

import math
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ringd_kernels.util.arrays import Float64Array

Values = NDArray[np.complex64]

_PADDING = 8  # bins in the table for each bin of an impulse response's own spectrum
_FEWEST_SAMPLES = 32
_CHUNK_BINS = 1 << 20  # transformed at once
_ONSET = 0.3  # of the peak. It is above a sinc's side lobes.
_UPSAMPLING = 4
_LEAD = 4  # samples by which an onset may precede the first sample, since an impulse is a sinc between the samples
_NEGLIGIBLE = 1e-7  # of the energy
_FADE = 0.1  # of the Nyquist frequency
_LONGEST_RINGING = 0.01  # seconds


class Spectra(Protocol):
    values: Values  # (directions, channels, bins)
    delays: Float64Array  # (directions, channels), in seconds
    reach: tuple[float, float]

    def at(self, rows: NDArray[np.integer], frequencies: Float64Array) -> Values:
        """Return the spectra of some directions without their delays, with shape (rows, channels, frequencies)."""


class FirSpectra:
    """The spectra of impulse responses. Above the Nyquist frequency they fade to silence, unless they are `held`."""

    def __init__(
        self, responses: NDArray[np.floating], rate: float, starts: Float64Array, *, held: bool = False
    ) -> None:
        """Take responses of shape (directions, channels, samples), and the time of each one's first sample."""
        directions, channels, samples = responses.shape
        size = _fft_size(samples)
        self._held, self._nyquist, self._last = held, rate / 2, size // 2
        self.values = np.empty((directions, channels, size // 2 + 4), np.complex64)
        self.delays = np.empty((directions, channels))
        self.reach = _reach(responses, rate, starts)

        bins = np.arange(-1, size // 2 + 3)  # with those that a cubic needs beyond each end
        step = max(_CHUNK_BINS // (channels * size), 1)
        for rows in (slice(first, first + step) for first in range(0, directions, step)):
            onsets = _onsets(responses[rows])
            self.values[rows] = fft.fft(responses[rows], size)[..., bins] * delay(-onsets, bins / size)
            self.delays[rows] = starts[rows] + onsets / rate

    @classmethod
    def of_dft(cls, spectra: Values, spacing: float) -> Self:
        """Take spectra at 0 Hz and at the multiples of `spacing`."""
        samples = 2 * spectra.shape[-1] - 1  # an odd count keeps the phase of the last bin
        responses, rate = fft.irfft(spectra, samples), samples * spacing
        # The responses are periodic. Cut out the period that has their peak a quarter of the way in.
        peak = int(np.einsum("dcs,dcs->s", responses, responses).argmax())
        first = (peak if peak < samples * 3 / 4 else peak - samples) - samples // 4
        return cls(np.roll(responses, -first, axis=-1), rate, np.full(spectra.shape[:2], first / rate), held=True)

    def at(self, rows: NDArray[np.integer], frequencies: Float64Array) -> Values:
        positions = np.minimum(frequencies / self._nyquist, 1) * self._last
        bins = positions.astype(np.intp)
        t = positions - bins
        cubic = np.array([-t * (t - 1) * (t - 2), 3 * (t * t - 1) * (t - 2), -3 * t * (t + 1) * (t - 2), t**3 - t]) / 6
        if not self._held:
            cubic *= (1 + np.cos(np.pi * np.clip((frequencies / self._nyquist - 1) / _FADE, 0, 1))) / 2
        table = self.values[rows, :, : bins.max(initial=0) + 4]
        result = np.zeros((*table.shape[:2], len(bins)), np.complex64)
        for offset, weights in enumerate(cubic.astype(np.float32)):
            result += table.take(bins + offset, axis=-1) * weights
        return result


class BandSpectra:
    """Spectra at a few rising frequencies, such as third octaves. Beyond both ends they keep their level."""

    def __init__(self, spectra: Values, frequencies: Float64Array) -> None:
        self.values, self._frequencies = spectra, frequencies
        self.delays = np.zeros(spectra.shape[:2])
        ringing = min(1 / float(np.diff(frequencies).min(initial=math.inf)), _LONGEST_RINGING)
        self.reach = ringing, ringing

    def at(self, rows: NDArray[np.integer], frequencies: Float64Array) -> Values:
        positions = np.interp(frequencies, self._frequencies, np.arange(len(self._frequencies)))
        bins = positions.astype(np.intp)
        t = (positions - bins).astype(np.float32)
        table = self.values[rows]
        below, above = table.take(bins, axis=-1), table.take(bins + 1, axis=-1, mode="clip")
        return with_magnitudes(below * (1 - t) + above * t, abs(below) * (1 - t) + abs(above) * t)


def tabulate(spectra: Values, frequencies: Float64Array) -> Spectra:
    """Return the table for spectra of shape (directions, channels, frequencies), at rising frequencies."""
    if frequencies[0] > 0:  # A real filter has a real gain at 0 Hz.
        lowest = spectra[..., :1]
        spectra = np.concatenate([np.copysign(abs(lowest), lowest.real), spectra], axis=-1)
        frequencies = np.append(0, frequencies)
    steps = np.diff(frequencies)
    if len(steps) >= _FEWEST_SAMPLES // 2 and np.allclose(steps, steps.mean(), rtol=1e-3):
        return FirSpectra.of_dft(spectra, steps.mean())
    return BandSpectra(spectra, frequencies)


def delay(times: Float64Array, frequencies: Float64Array) -> Values:
    """Return exp(-2πj f t), with shape (*times.shape, frequencies)."""
    return phasors(np.multiply.outer(-times, frequencies))


def phasors(turns: Float64Array) -> Values:
    """Return exp(2πj turns)."""
    angles = np.multiply(turns - np.rint(turns), 2 * np.pi, dtype=np.float32)  # whose sine is faster than a double's
    result = np.empty(angles.shape, np.complex64)
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result


def with_magnitudes(values: Values, magnitudes: NDArray[np.floating]) -> Values:
    """Give complex values other magnitudes, in place. A zero has no phase, and becomes real."""
    present = abs(values)
    zero = present < 1e-20
    values[zero], present[zero] = 1, 1
    values *= np.divide(magnitudes, present, out=present)
    return values


def table_bytes(samples: int) -> int:
    """Return the size of one impulse response's spectrum in a table."""
    return np.complex64().itemsize * (_fft_size(samples) // 2 + 4)


def _reach(responses: NDArray[np.floating], rate: float, starts: Float64Array) -> tuple[float, float]:
    """Return the seconds before and after time 0 that hold all but a negligible part of the responses' energy."""
    energy = np.cumsum(np.einsum("dcs,dcs->s", responses, responses, dtype=np.float64))
    first, last = np.searchsorted(energy, energy[-1] * np.array([_NEGLIGIBLE, 1 - _NEGLIGIBLE]))
    earliest, latest = starts.min() + (first - _LEAD) / rate, starts.max() + (last + _LEAD) / rate
    return max(float(-earliest), 0), max(float(latest), 0)


def _fft_size(samples: int) -> int:
    return _PADDING * int(fft.next_fast_len(max(samples, _FEWEST_SAMPLES)))


def _onsets(responses: NDArray[np.floating]) -> Float64Array:
    """Return when each response first reaches a share of its peak, in samples and their fractions."""
    padded = np.pad(responses, [(0, 0), (0, 0), (_LEAD, _FEWEST_SAMPLES)])
    size = fft.next_fast_len(padded.shape[-1], real=True)
    levels = abs(fft.irfft(fft.rfft(padded, size), _UPSAMPLING * size))
    threshold = _ONSET * levels.max(axis=-1, keepdims=True)
    first = np.maximum((levels >= threshold).argmax(axis=-1, keepdims=True), 1)
    before, after = (np.take_along_axis(levels, index, axis=-1) for index in (first - 1, first))
    fraction = np.divide(after - threshold, after - before, out=np.zeros_like(after), where=after > before)
    onsets: Float64Array = (first - np.clip(fraction, 0, 1))[..., 0] / _UPSAMPLING - _LEAD
    return onsets
