"""The low-pass filter at the top of an impulse response's band. It adds no delay, and no sound before the emission.

A filter without delay rings before its peak. For a receiver near the source that would be before sample 0, and
cutting it off would change the level by decibels. So the filter is designed for the lead time that is available.
It keeps the same gain, and has just enough phase to move the early ringing behind the peak. A lead of half a period
is enough for the peak to stay in place.

Frequencies here are multiples of the band's top frequency, and times are periods of it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

FLAT_SHARE = 0.45  # the share of a sample rate up to which a band can be flat; `STEEP` then ends at half the rate

_LEADS_PER_PERIOD = 8
_RATE = 8
_ROUNDS = 300


@dataclass(frozen=True)
class Lowpass:
    flat: float  # the end of the pass band
    stop: float  # nothing passes from here up
    reach: int  # the length of the filter's ringing; half of it is ample lead
    size: int  # of the transforms that design it

    def response(self, frequencies: NDArray[np.float64], lead: float) -> NDArray[np.complex128]:
        """Return the frequency response of a filter that is silent until `lead` before its peak."""
        if lead >= self.reach / 2:
            return self.gain(frequencies).astype(np.complex128)
        known, response = _design(self, int(lead * _LEADS_PER_PERIOD) / _LEADS_PER_PERIOD)
        return np.asarray(np.interp(frequencies, known, response, right=0), np.complex128)

    def designed_lead(self, leads: NDArray[np.float64]) -> NDArray[np.float64]:
        """Round leads down to those that have a filter of their own."""
        return np.asarray(np.floor(np.minimum(leads, self.reach / 2) * _LEADS_PER_PERIOD) / _LEADS_PER_PERIOD)

    def gain(self, frequencies: NDArray[np.floating]) -> NDArray[np.float64]:
        closed = np.clip((frequencies - self.flat) / (self.stop - self.flat), 0, 1)
        return np.asarray(0.5 + 0.5 * np.cos(np.pi * closed), np.float64)


GENTLE = Lowpass(flat=0.97, stop=1.3, reach=12, size=512)  # for waves; the top frequency is 0.2 dB down
STEEP = Lowpass(flat=0.99, stop=10 / 9, reach=24, size=1024)  # for rays


@cache
def _design(lowpass: Lowpass, lead: float) -> tuple[NDArray[np.floating], NDArray[np.complex128]]:
    """Design the filter by alternating projections, which in turn enforce its early silence and its gain."""
    size = lowpass.size
    frequencies, times = np.fft.rfftfreq(size, 1 / _RATE), np.fft.fftfreq(size, _RATE / size)
    gain, allowed = lowpass.gain(frequencies), (-lead <= times) & (times < lowpass.reach)
    response = gain.astype(np.complex128)
    for _ in range(_ROUNDS):
        response = np.fft.rfft(np.fft.irfft(response) * allowed)
        magnitude = np.where(frequencies <= 1, gain, np.minimum(np.abs(response), gain))
        response = magnitude * np.exp(1j * np.angle(response))
    early, late = np.split(np.fft.irfft(response), 2)
    fine = np.fft.rfftfreq(16 * size, 1 / _RATE)
    return fine[fine <= lowpass.stop], np.fft.rfft(np.r_[early, np.zeros(15 * size), late])[fine <= lowpass.stop]
