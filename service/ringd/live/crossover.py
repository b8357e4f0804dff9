"""How a live room's sound is split between its two solvers, and how far each filter looks ahead.

The crossover itself acts on what the receivers hear, and adds no delay. Streams low-pass the wave band, and every
geometric response has that filter's complement. The kernel's signals get only a gentler filter, which is flat through
the crossover. So whatever a sudden start or a new wall leaves in the grid above the crossover is never heard.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from ringd.acoustics.lowpass import FLAT_SHARE
from ringd.acoustics.waves import highpass
from ringd_kernels.util.arrays import Float32Array, Float64Array
from ringd_kernels.util.resampling import resample

SIGNAL_LOOK_AHEAD = 0.005  # seconds, for resampling a source's signal to the high band's rate

_LOWEST_RATE = 12_000
_BLOCKS_A_SECOND = 93.75  # which makes a block a power of two at every rate
# Each low-pass filter is a windowed sinc. Its edge is the multiple of `max_frequency` at which it is half closed.
_EDGE, _EDGE_LOBES = 1.135, 16  # the crossover, which closes from 0.94 to 1.33
_SOURCE_EDGE, _SOURCE_LOBES = 1.5, 14  # the filter of the kernel's signals, which closes from 1.2 to 1.8
_LOOK_AHEAD = 0.045  # seconds, at most. A low crossover gets shorter filters, which close more slowly.
_UNHEARD_WEIGHT = 0.003  # the weight of an error above the crossover, relative to one below it
_SHORTEST = 0.8  # of the Nyquist frequency, above which the grid's waves barely move, so walls barely damp them
_HIGHPASS_PERIODS = 7  # of the high-pass filter's corner, in which its ringing decays by 190 dB


@dataclass(frozen=True)
class Crossover:
    """The filters between the kernel and the high band, and the high band's sample rate and block sizes."""

    max_frequency: float
    bandwidth: float
    dt: float  # seconds a step

    @cached_property
    def rate(self) -> int:
        """The high band's samples a second."""
        return _LOWEST_RATE << max(math.ceil(math.log2(self.bandwidth / FLAT_SHARE / _LOWEST_RATE)), 0)

    @cached_property
    def block(self) -> int:
        """The samples that are convolved at once."""
        return round(self.rate / _BLOCKS_A_SECOND)

    @property
    def hop(self) -> int:
        """The samples between two frames of the late sound. An image source's filter may ring that much early."""
        return self.block // 2

    @property
    def edge(self) -> float:
        """The frequency at which each band has half the amplitude."""
        return min(_EDGE * self.max_frequency, FLAT_SHARE / self.dt, self.rate / 2)

    @property
    def lobes(self) -> int:
        return _lobes(self.edge, _EDGE_LOBES)

    @cached_property
    def lead(self) -> int:
        """The samples of a geometric response that come before the emission."""
        return len(self.amplitude_complement) // 2 + self.hop

    @cached_property
    def look_ahead(self) -> int:
        """The number of samples before a command's step that the command can still change."""
        return self.lead + math.ceil(SIGNAL_LOOK_AHEAD * self.rate)

    @cached_property
    def amplitude_complement(self) -> Float32Array:
        """The high-pass filter for image sources, which are in phase with the waves. Its middle tap is at time 0."""
        half, impulse = math.ceil(self.lobes / (2 * self.edge) * self.rate), np.ones(1, np.float32)
        taps = -resample(impulse, 0, 1, -half, half + 1, self.lobes, cutoff=2 * self.edge / self.rate)
        taps[half] += 1
        return taps

    @cached_property
    def power_complement(self) -> Float32Array:
        """The high-pass filter for the late sound, which is unrelated to the waves and so adds to them in power."""
        half = len(self.amplitude_complement) // 2
        low = 1 - np.abs(fft.rfft(self.amplitude_complement.astype(float), 16 * half))
        taps = np.roll(fft.irfft(np.sqrt(np.maximum(1 - low**2 - 1e-3, 0) / (1 - 1e-3))), half)[: 2 * half + 1]
        return np.asarray(taps * np.kaiser(len(taps), 3), np.float32)

    def reaches_kernel(self, frequency: float) -> bool:
        """Return whether the kernel plays a tone. If it does not, the wave band has no share in it."""
        return frequency < min(_SOURCE_EDGE * self.max_frequency, 0.5 / self.dt)

    def for_kernel(self, values: Float32Array, rate: float, start: float) -> tuple[int, Float32Array]:
        """Filter values that begin `start` steps from now. Return the first step from now, and a value for each step.

        The result rings on after the values end, so those of successive pieces must be added up.
        """
        from scipy import signal  # imported late, because it takes a second

        if not len(values):
            return 0, values
        edge, ratio = min(_SOURCE_EDGE * self.max_frequency, 0.5 / self.dt, rate / 2), 1 / (rate * self.dt)
        lobes = _lobes(edge, _SOURCE_LOBES)
        ringing = math.ceil(lobes / (2 * edge * self.dt))
        first, stop = math.floor(start) - ringing, math.ceil(start + len(values) * ratio) + ringing
        filtered = resample(values, 0, ratio, first, stop, lobes, shift=-start / ratio, cutoff=2 * edge / rate)
        low = np.pad(filtered.astype(np.float64), (0, self._highpass_steps + 2 * ringing))
        if first < 0:
            missed, low = np.split(low, [-first])
            recent = min(ringing, math.ceil(_EDGE_LOBES / (2 * self.edge * self.dt)))  # a slow signal rings for longer
            low[: 2 * recent] += self._stand_in(missed[-recent:], 2 * recent)
        return max(first, 0), np.asarray(signal.sosfilt(self._highpass, low), np.float32)

    def _stand_in(self, missed: Float64Array, steps: int) -> Float64Array:
        """Return values for the next `steps` that make up, below the crossover, for the `missed` ones.

        A signal that starts at once has missed its filter's early ringing, which holds up to half of the low band.
        Weighted least squares moves the error above the crossover, where streams remove it. It keeps the error out of
        the shortest waves too, which would stay in the field for seconds as a checkerboard.
        """
        from scipy import linalg

        band = 2 * self.edge * self.dt
        correlation = band * np.sinc(band * np.arange(len(missed) + steps))
        correlation -= _SHORTEST * np.sinc(_SHORTEST * np.arange(len(correlation)))
        correlation[0] += 1 + _UNHEARD_WEIGHT
        wanted = np.correlate(correlation[1:], missed[::-1], "valid")
        return np.asarray(linalg.solve_toeplitz(correlation[:steps], wanted, check_finite=False))

    @property
    def _highpass_steps(self) -> int:
        return math.ceil(_HIGHPASS_PERIODS / highpass.corner(self.max_frequency) / self.dt)

    @cached_property
    def _highpass(self) -> Float64Array:
        """The filter that keeps a signal's mean from pumping up a closed room."""
        from scipy import signal

        corner = highpass.corner(self.max_frequency)
        return np.asarray(signal.butter(highpass.ORDER, corner, "highpass", output="sos", fs=1 / self.dt))


def _lobes(edge: float, most: int) -> int:
    return min(max(int(2 * edge * _LOOK_AHEAD), 1), most)
