"""The speech transmission index for a male talker, by the indirect method of IEC 60268-16:2020."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ringd_kernels.util.arrays import Float64Array

from ..bands import OCTAVES

BANDS = OCTAVES[1:8]  # 125 Hz to 8 kHz
MODULATIONS = 0.63, 0.8, 1.0, 1.25, 1.6, 2.0, 2.5, 3.15, 4.0, 5.0, 6.3, 8.0, 10.0, 12.5  # hertz

_SPECTRUM = np.array([-2.5, 0.5, 0, -6, -12, -18, -24])  # dB over the A-weighted level of the speech
_THRESHOLD = np.array([46, 27, 12, 6.5, 7.5, 8, 12])  # dB, of speech reception
_ALPHA = np.array([0.085, 0.127, 0.230, 0.233, 0.309, 0.224, 0.173])  # the weight of each band
_BETA = np.array([0.085, 0.078, 0.065, 0.011, 0.047, 0.095])  # the redundancy of each pair of neighbours
_RANGE = 15  # dB; the effective signal-to-noise ratio counts from −15 to +15


@dataclass(frozen=True, eq=False)
class Transmission:
    """What a room does to speech on its way to one receiver."""

    gains: Float64Array  # the energy of each band, in units of the free field at 1 m
    modulation: Float64Array  # the modulation transfer function, by band and modulation frequency

    def index(self, speech: float | None = None, noise: Sequence[float] | None = None) -> float:
        """Return the STI for `speech` in dB(A) at 1 m and `noise` in dB by band. Otherwise only the room counts."""
        modulation = self.modulation if speech is None else self.modulation * self._audible(speech, noise)[:, None]
        with np.errstate(divide="ignore"):
            ratios = 10 * np.log10(modulation / np.maximum(1 - modulation, 1e-9))
        by_band = (ratios.clip(-_RANGE, _RANGE).mean(axis=1) + _RANGE) / (2 * _RANGE)
        return float(np.clip(_ALPHA @ by_band - _BETA @ np.sqrt(by_band[:-1] * by_band[1:]), 0, 1))

    def _audible(self, speech: float, noise: Sequence[float] | None) -> Float64Array:
        """Return the share of the modulation that survives noise, masking by the band below, and the threshold."""
        signal = self.gains * _intensity(speech + _SPECTRUM)
        total = signal + (_intensity(np.array(noise)) if noise else 0)
        masking = np.r_[0, (total * _masking_factor(total))[:-1]]
        return np.asarray(signal / (total + masking + _intensity(_THRESHOLD)))


def _masking_factor(intensities: Float64Array) -> Float64Array:
    """Return the share of each band's intensity that masks the band above it."""
    level = 10 * np.log10(np.maximum(intensities, 1e-30))
    ranges = [level < 63, level < 67, level < 100]
    return _intensity(np.select(ranges, [0.5 * level - 65, 1.8 * level - 146.9, 0.5 * level - 59.8], -10))


def _intensity(levels: Float64Array) -> Float64Array:
    return np.asarray(10 ** (levels / 10))
