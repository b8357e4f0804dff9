"""Measures T30 and the direct-to-reverberant ratio from the samples of many rooms at once."""

import math

import numpy as np
from numpy.typing import NDArray

_OCTAVES = 500, 1000
_SKIRT = 2.0  # the filter of an octave is 26 dB down at this ratio to its centre, and is cut off there
_PADDING_SECONDS = 0.05  # of silence, into which the filter rings: half after the response, and half before it
_RINGING_PERIODS = 5  # of an octave's centre, after which the filtered direct sound has died away
_TOP, _BOTTOM = 10**-0.5, 10**-3.5  # the line is fitted between these shares of the energy
_DIRECT_ONLY = 10**-2.5  # a fit that starts below this share spans too little of the decay
_LEAST_FALL = 5  # dB; a line that falls less has been fitted to the pause between two echoes
_DECAYED = 10**-3.7  # a response is too short for T30 if its last tenth has this share of its energy
_DIRECT_SECONDS = 0.0025  # the direct sound ends this long after its arrival


def reverberation_times(
    samples: NDArray[np.float32], rate: int, arrivals: NDArray[np.float64], top: float = math.inf
) -> NDArray[np.float64]:
    """Return each room's T30, as the mean of 500 and 1,000 Hz over its channels.

    `arrivals` has the time of each channel's direct sound. The result is NaN if either octave cannot be measured in
    some channel, or lies above the samples' `top` frequency.
    """
    if rate < 2 * _SKIRT * max(_OCTAVES) or top < math.sqrt(2) * max(_OCTAVES):
        return np.full(len(samples), np.nan)
    size = 1 << math.ceil(math.log2(samples.shape[-1] + _PADDING_SECONDS * rate))
    spectra, frequencies, times = np.fft.rfft(samples, size), np.fft.rfftfreq(size, 1 / rate), []
    for centre in _OCTAVES:
        energy = _envelope(spectra, frequencies, centre)
        step = size / rate / energy.shape[-1]  # seconds
        length = math.ceil(samples.shape[-1] / rate / step)
        energy[..., 0] += energy[..., -int(_PADDING_SECONDS / 2 / step) :].sum(axis=-1)  # what rang before sample 0
        times.append(step * _t30(energy[..., :length], (arrivals + _RINGING_PERIODS / centre) / step))
    return np.asarray(np.mean(times, axis=0).mean(axis=-1))


def _envelope(spectra: NDArray[np.inexact], frequencies: NDArray[np.floating], centre: float) -> NDArray[np.float32]:
    """Return an octave's energy over time, at a low rate. The filter has a Butterworth magnitude and no delay."""
    bins = slice(*np.searchsorted(frequencies, [centre / _SKIRT, centre * _SKIRT]))
    detuning = (frequencies[bins] / centre - centre / frequencies[bins]) * math.sqrt(2)
    gains = (1 + detuning**8).astype(np.float32) ** -0.5
    return np.asarray(np.square(np.abs(np.fft.ifft(spectra[..., bins] * gains, 1 << (len(gains) - 1).bit_length()))))


def _t30(energy: NDArray[np.float32], starts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Fit a line to Schroeder's integral, and return the steps in which it falls by 60 dB.

    The fit begins no earlier than at `starts`. Near the source it would otherwise take in the filter's own decay.
    """
    remaining, steps = np.cumsum(energy[..., ::-1], axis=-1)[..., ::-1], np.arange(energy.shape[-1], dtype=np.float32)
    with np.errstate(divide="ignore", invalid="ignore"):
        curve = remaining / remaining[..., :1]
        fitted = (curve < _TOP) & (curve >= _BOTTOM) & (steps >= starts[..., None])
        levels, count = np.log10(curve, out=np.zeros_like(curve), where=fitted), fitted.sum(axis=-1)
        middle = (fitted.argmax(axis=-1) + (count - 1) / 2).astype(np.float32)
        slopes = (levels * (steps - middle[..., None])).sum(axis=-1) / (count * (count**2 - 1.0) / 12)  # least squares
        times = -6 / slopes
    has_decay = ((curve > _DIRECT_ONLY) & fitted).any(axis=-1) & (count > 2) & (-10 * slopes * count > _LEAST_FALL)
    return np.where(has_decay & (curve[..., len(steps) * 9 // 10] < _DECAYED), times, np.nan)


def direct_ratios(samples: NDArray[np.float32], rate: int, arrivals: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return, for each room and channel, the energy until 2.5 ms after the arrival over all that follows, in dB."""
    is_direct = np.arange(samples.shape[-1]) <= ((arrivals + _DIRECT_SECONDS) * rate).astype(int)[..., None]
    energy = np.square(samples)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (energy * is_direct).sum(axis=-1) / (energy * ~is_direct).sum(axis=-1)
        return np.asarray(10 * np.log10(ratios), float)
