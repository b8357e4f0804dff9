"""The reverberation times that Sabine's and Eyring's formulas predict for a diffuse field."""

import math
from dataclasses import dataclass

import numpy as np

from ringd_client.models import Air
from ringd_kernels.util.arrays import Float64Array

from ..air_absorption import attenuation


@dataclass(frozen=True, eq=False)
class Enclosure:
    """A room as the two formulas see it. Each gives seconds, or None where nothing absorbs."""

    volume: float  # m³
    areas: Float64Array  # m², for each surface
    frequencies: Float64Array  # rising band centres; the nearest holds beyond the ends
    absorption: Float64Array  # (surfaces, frequencies), at random incidence
    sound_speed: float
    air: Air | None

    def sabine(self, frequency: float) -> float | None:
        return self._time(self._mean_absorption(frequency), frequency)

    def eyring(self, frequency: float) -> float | None:
        mean = self._mean_absorption(frequency)
        return self._time(-math.log1p(-mean) if mean < 1 else math.inf, frequency)

    def _mean_absorption(self, frequency: float) -> float:
        by_band = self.areas @ np.minimum(self.absorption, 1) / (self.areas.sum() or 1)
        return float(np.interp(math.log(frequency), np.log(self.frequencies), by_band).round(12))

    def _time(self, loss: float, frequency: float) -> float | None:
        """Return the time for 60 dB when each reflection multiplies the energy by exp(−loss)."""
        in_air = 2 * float(attenuation(self.air, frequency)) if self.air else 0  # of the energy, per metre
        area = loss * float(self.areas.sum()) + 4 * in_air * self.volume
        return 24 * math.log(10) * self.volume / (self.sound_speed * area) if area and self.volume else None
