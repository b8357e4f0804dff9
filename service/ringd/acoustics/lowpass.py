"""The low-pass filter at the top of an impulse response's band. It adds no delay, and no sound before the emission.

A filter without delay rings before its peak. For a receiver near the source that would be before sample 0, and
cutting it off would change the level by decibels. So the filter is designed for the lead time that is available.
It keeps the same gain, and has just enough phase to move the early ringing behind the peak. A lead of half a period
is enough for the peak to stay in place.

Frequencies here are multiples of the band's top frequency, and times are periods of it.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

STOP = 1.3  # nothing passes from here up
REACH = 12  # the length of the filter's ringing

_FLAT = 0.97  # the end of the pass band; the top frequency is then 0.2 dB down
_AMPLE_LEAD = 6
_LEADS_PER_PERIOD = 8
_RATE, _SIZE = 8, 512
_ROUNDS = 300


def lowpass(frequencies: NDArray[np.float64], lead: float) -> NDArray[np.complex128]:
    """Return the frequency response of a filter that is silent until `lead` before its peak."""
    if lead >= _AMPLE_LEAD:
        return _gain(frequencies).astype(np.complex128)
    known, response = _design(int(lead * _LEADS_PER_PERIOD) / _LEADS_PER_PERIOD)
    return np.asarray(np.interp(frequencies, known, response, right=0), np.complex128)


def _gain(frequencies: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.asarray(0.5 + 0.5 * np.cos(np.pi * np.clip((frequencies - _FLAT) / (STOP - _FLAT), 0, 1)), np.float64)


@cache
def _design(lead: float) -> tuple[NDArray[np.floating], NDArray[np.complex128]]:
    """Design the filter by alternating projections, which in turn enforce its early silence and its gain."""
    frequencies, times = np.fft.rfftfreq(_SIZE, 1 / _RATE), np.fft.fftfreq(_SIZE, _RATE / _SIZE)
    gain, allowed = _gain(frequencies), (-lead <= times) & (times < REACH)
    response = gain.astype(np.complex128)
    for _ in range(_ROUNDS):
        response = np.fft.rfft(np.fft.irfft(response) * allowed)
        magnitude = np.where(frequencies <= 1, gain, np.minimum(np.abs(response), gain))
        response = magnitude * np.exp(1j * np.angle(response))
    early, late = np.split(np.fft.irfft(response), 2)
    fine = np.fft.rfftfreq(16 * _SIZE, 1 / _RATE)
    return fine[fine <= STOP], np.fft.rfft(np.r_[early, np.zeros(15 * _SIZE), late])[fine <= STOP]
