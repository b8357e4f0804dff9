"""The pulse that the wave solver plays in place of an impulse.

It is short and nearly flat over the band. Its spectrum is known exactly, so it can be divided out of a recording.

Its crest is a Kaiser window, which leaves the grid's inaccurate upper range unexcited. A shallow trough follows,
made by two zeros at 0 Hz, and takes back the air that the crest pumped in. Without it, a closed room's mean pressure
would ramp until float32 had no digits left for the sound.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

SILENT_FROM = 2.5  # above this multiple of `max_frequency`, the crest's spectrum stays at least 70 dB down
_BETA = 9.5
_SLOWEST_RECOVERY = 75.0  # nepers per second, for a corner at 12 Hz
_RECOVERY_NEPERS = 30  # once the trough has decayed this far, it is lost in rounding


@dataclass(frozen=True, eq=False)
class Pulse:
    dt: float
    crest: NDArray[np.float64]  # sums to 1
    pole: float  # the trough is the filter ((1 − 1/z) / (1 − pole/z))²

    @classmethod
    def design(cls, dt: float, max_frequency: float, steps: int) -> "Pulse":
        """Design a pulse for a grid's band that has died away within `steps`."""
        width = math.hypot(_BETA, math.pi) / (math.pi * SILENT_FROM * max_frequency * dt)
        recovery = max(min(_SLOWEST_RECOVERY, max_frequency) * dt, _RECOVERY_NEPERS / steps)
        return cls(dt, _crest(math.ceil(width) + 1), math.exp(-recovery))

    def values(self) -> NDArray[np.float32]:
        """Return the source's signal, with one value for each step."""
        pole = self.pole
        n = np.arange(1, math.ceil(_RECOVERY_NEPERS / -math.log(pole)) + 2)
        trough = np.r_[1, (1 - pole) * pole ** (n - 2.0) * ((n - 1) * (1 - pole) - 2 * pole)]
        length = len(self.crest) + len(trough)
        size = fft.next_fast_len(length, real=True)
        return np.fft.irfft(np.fft.rfft(self.crest, size) * np.fft.rfft(trough, size), size)[:length].astype(np.float32)

    def crest_spectrum(self, frequencies: ArrayLike) -> NDArray[np.complex128]:
        return np.asarray(np.polyval(self.crest[::-1], self._delay(frequencies)), np.complex128)

    def spectrum(self, frequencies: ArrayLike) -> NDArray[np.complex128]:
        delay = self._delay(frequencies)
        return self.crest_spectrum(frequencies) * ((1 - delay) / (1 - self.pole * delay)) ** 2

    def _delay(self, frequencies: ArrayLike) -> NDArray[np.complex128]:
        return np.asarray(np.exp(-2j * np.pi * self.dt * np.asarray(frequencies)), np.complex128)


@lru_cache(maxsize=64)
def _crest(steps: int) -> NDArray[np.float64]:
    window = np.kaiser(steps, _BETA)
    return np.asarray(window / window.sum())
