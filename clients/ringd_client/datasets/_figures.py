"""Measures T30 and the direct-to-reverberant ratio from the samples of many rooms at once."""

import math

import numpy as np
from numpy.typing import NDArray

_OCTAVES = 500, 1000
_SKIRT = 2.0  # the filter of an octave is 26 dB down at this ratio to its centre, and is cut off there
_RINGING_SECONDS = 0.05
_TOP, _BOTTOM = 10**-0.5, 10**-3.5  # of the decay curve, between which the line is fitted
_DECAYED = 10**-3.7  # the last tenth of a response has less of its energy, or it is too short for T30
_DIRECT_SECONDS = 0.0025  # on either side of the arrival


def reverberation_times(samples: NDArray[np.float32], rate: int) -> NDArray[np.float64]:
    """Return each room's T30, as the mean of 500 and 1,000 Hz over its channels. It is NaN if none is measurable."""
    if rate < 2 * _SKIRT * max(_OCTAVES):
        return np.full(len(samples), np.nan)
    size = 1 << math.ceil(math.log2(samples.shape[-1] + _RINGING_SECONDS * rate))
    spectra, frequencies, times = np.fft.rfft(samples, size), np.fft.rfftfreq(size, 1 / rate), []
    for centre in _OCTAVES:
        bins = slice(*np.searchsorted(frequencies, [centre / _SKIRT, centre * _SKIRT]))
        detuning = (frequencies[bins] / centre - centre / frequencies[bins]) * math.sqrt(2)
        steps = 1 << (len(detuning) - 1).bit_length()
        envelope = np.fft.ifft(spectra[..., bins] * (1 + detuning**8).astype(np.float32) ** -0.5, steps)
        energy = np.square(np.abs(envelope[..., : math.ceil(steps * samples.shape[-1] / size)]))
        times.append(_t30(energy) * (size / steps / rate))
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(times, axis=(0, 2)) / np.isfinite(times).sum(axis=(0, 2)))


def _t30(energy: NDArray[np.float32]) -> NDArray[np.float64]:
    """Fit a line to Schroeder's integral, and return the steps in which it falls by 60 dB."""
    remaining, steps = np.cumsum(energy[..., ::-1], axis=-1)[..., ::-1], np.arange(energy.shape[-1], dtype=np.float32)
    with np.errstate(divide="ignore", invalid="ignore"):
        curve = remaining / remaining[..., :1]
        fitted = (curve < _TOP) & (curve >= _BOTTOM)
        levels, count = np.log10(curve, out=np.zeros_like(curve), where=fitted), fitted.sum(axis=-1)
        middle = (fitted.argmax(axis=-1) + (count - 1) / 2).astype(np.float32)
        times = -6 * count * (count**2 - 1.0) / 12 / (levels * (steps - middle[..., None])).sum(axis=-1)
    return np.where((curve[..., len(steps) * 9 // 10] < _DECAYED) & (count > 2) & np.isfinite(times), times, np.nan)


def direct_ratios(samples: NDArray[np.float32], rate: int, arrivals: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return, for each room and channel, the energy until 2.5 ms after the arrival over all that follows, in dB."""
    is_direct = np.arange(samples.shape[-1]) <= ((arrivals + _DIRECT_SECONDS) * rate).astype(int)[..., None]
    energy = np.square(samples)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (energy * is_direct).sum(axis=-1) / (energy * ~is_direct).sum(axis=-1)
        return np.asarray(10 * np.log10(ratios), float)
