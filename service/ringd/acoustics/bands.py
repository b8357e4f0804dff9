"""Octave and third-octave bands, with the base-ten frequencies of IEC 61260."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ringd_kernels.util.arrays import Float64Array

Method = Literal["wave", "geometric", "both"]  # the solver that gives a band

FILTER_ORDER = 4  # of the Butterworth prototype of the filters that figures are measured through

_HALF_OCTAVE = 10**0.15
_ROUNDING = 1.015  # a rounded band edge, such as 1400 Hz for 1413 Hz, counts as the edge
_NODES = 13
_DECADE = 100, 125, 160, 200, 250, 315, 400, 500, 630, 800


@dataclass(frozen=True)
class Band:
    nominal: int  # hertz
    fraction: int = 1  # of an octave: 1 or 3

    @property
    def centre(self) -> float:
        return float(1000 * 10 ** (round(10 * math.log10(self.nominal / 1000)) / 10))

    @property
    def lower(self) -> float:
        return float(self.centre / _HALF_OCTAVE ** (1 / self.fraction))

    @property
    def upper(self) -> float:
        return float(self.centre * _HALF_OCTAVE ** (1 / self.fraction))

    @property
    def width(self) -> float:
        return self.upper - self.lower

    @property
    def nodes(self) -> tuple[Float64Array, Float64Array]:
        """Frequencies and their weights, for a mean of what the band's filter hears."""
        frequencies = self.centre * (self.upper / self.lower) ** np.linspace(-1, 1, _NODES)
        weights = self.power_gain(frequencies, FILTER_ORDER) * frequencies
        return frequencies, weights / weights.sum()

    def is_below(self, frequency: float) -> bool:
        return self.upper <= _ROUNDING * frequency

    def is_above(self, frequency: float) -> bool:
        return frequency <= _ROUNDING * self.lower

    def power_gain(self, frequencies: Float64Array, order: int) -> Float64Array:
        """Return the squared magnitude of the band's Butterworth filter, whose prototype has that order."""
        with np.errstate(divide="ignore"):
            detuning = (frequencies - self.centre**2 / frequencies) / self.width
        return np.asarray(1 / (1 + detuning ** (2 * order)))


_NOMINALS = [value * scale // 10 for scale in (1, 10, 100, 1000) for value in _DECADE]

THIRDS = tuple(Band(nominal, 3) for nominal in _NOMINALS if 50 <= nominal <= 20_000)
OCTAVES = tuple(Band(third.nominal) for third in THIRDS[1::3])
BY_WIDTH = {"octave": OCTAVES, "third": THIRDS}


def bands_around(frequencies: Sequence[float] | Float64Array) -> tuple[Band, ...]:
    """Return all the thirds if any of these rising frequencies are less than an octave apart, and else the octaves."""
    return THIRDS if (np.diff(np.log2(frequencies)) < 0.7).any() else OCTAVES


def bands_below(frequency: float, width: str = "octave") -> list[Band]:
    """List the bands that lie wholly below a frequency."""
    return [band for band in BY_WIDTH[width] if band.is_below(frequency)]
