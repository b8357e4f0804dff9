"""The filter that ends a response's band, without delay and without sound before the emission.

A filter without delay rings before its peak. For a receiver near the source that would be before sample 0, and
cutting it off would change the level by decibels. So the filter is designed for the time that there is: the same
gain, and only as much phase as moves the early ringing behind the peak. With half a period to spare, the peak
stays where it was.

Frequencies here are in units of the band's top, and times in its periods.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

STOP = 1.3  # nothing passes from here up
REACH = 12  # how long it rings

_FLAT = 0.97  # which leaves the top itself 0.2 dB down
_AMPLE_LEAD = 6
_LEADS_A_PERIOD = 8
_RATE, _SIZE = 8, 512
_ROUNDS = 300


def lowpass(frequencies: NDArray[np.float64], lead: float) -> NDArray[np.complex128]:
    """The response of a filter that is silent until `lead` before its peak."""
    if lead >= _AMPLE_LEAD:
        return _gain(frequencies).astype(np.complex128)
    known, response = _design(int(lead * _LEADS_A_PERIOD) / _LEADS_A_PERIOD)
    return np.asarray(np.interp(frequencies, known, response, right=0), np.complex128)


def _gain(frequencies: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.asarray(0.5 + 0.5 * np.cos(np.pi * np.clip((frequencies - _FLAT) / (STOP - _FLAT), 0, 1)), np.float64)


@cache
def _design(lead: float) -> tuple[NDArray[np.floating], NDArray[np.complex128]]:
    """By alternating projections: onto what is silent early enough, and onto what has the gain."""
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
