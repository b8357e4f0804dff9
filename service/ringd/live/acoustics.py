"""What stays the same for all of a live room's geometric responses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ringd.acoustics.lowpass import STEEP
from ringd.acoustics.rays.echogram import Echogram
from ringd.acoustics.rays.spectrogram import Spectrogram
from ringd.direction.patterns import Pattern
from ringd_client.models import SimulationSpec
from ringd_kernels.util.arrays import Float32Array, Float64Array

from .crossover import Crossover

MAX_SECONDS = 6.0  # of a response


@dataclass(frozen=True, eq=False)
class Acoustics:
    """The spec, the crossover and the receivers' patterns, which no command changes."""

    spec: SimulationSpec  # with every default chosen
    crossover: Crossover
    receivers: Sequence[Pattern]
    volume: float  # m³ of the room's air
    seconds: float  # a first guess at how long the room rings

    def spectrogram(self, echogram: Echogram, seconds: float) -> Spectrogram:
        return Spectrogram(echogram, seconds, self.spec.sound_speed, self.spec.air or None)

    def frequencies(self, size: int) -> Float64Array:
        """Return the frequencies of a real FFT of `size` samples, in hertz."""
        return np.asarray(np.fft.rfftfreq(size, 1 / self.crossover.rate), np.float64)

    def lowpass(self, frequencies: Float64Array) -> Float32Array:
        """Return the gains of the low-pass filter at `bandwidth`."""
        return STEEP.gain(frequencies / self.crossover.bandwidth).astype(np.float32)
