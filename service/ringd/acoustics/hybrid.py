"""Joins the wave solver's band to the geometric solver's.

The wave solver's samples already end in a low-pass filter, which is flat up to the crossover and closed at 1.3 times
it. They are used as they are, and the geometric sound gets that filter's complement. Both solvers give the direct
sound and the early reflections the same phase, so those add in amplitude. Their late sounds are unrelated, and add in
power.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ringd_kernels.util.arrays import Float32Array, Float64Array

from .bands import Band, Method
from .lowpass import GENTLE
from .measures.iso3382 import SAMPLES_PER_PERIOD, BandDecay, decays_of
from .measures.spectra import transfer_functions
from .rays.geometric import Field, GeometricResponse, Parts, Synthesis, reported_bands
from .threads import each_channel, each_receiver
from .waves.impulse_response import ANALYSED, ImpulseResponse, Sampler


class HybridResponse:
    """A `RoomResponse` with waves up to the crossover, and image sources and rays above it."""

    def __init__(self, wave: ImpulseResponse, geometric: GeometricResponse, crossover: float) -> None:
        """Both parts have the same receivers and duration, and the wave part ends at the crossover."""
        self.wave, self.geometric, self.crossover = wave, geometric, crossover
        self.names, self.channels, self.arrivals = geometric.names, geometric.channels, geometric.arrivals
        self.duration, self.bandwidth, self.enclosure = geometric.duration, geometric.bandwidth, geometric.enclosure

    def samples(self, rate: float, *, first_only: bool = False) -> Iterator[Float32Array]:
        sampler = self._sampler(rate)

        def prepare(number: int) -> list[Callable[[], Float32Array]]:
            sample = sampler(number)
            groups = [slice(1)] if first_only else self.geometric.listeners[number].channel_groups()
            return [partial(sample, channels) for channels in groups]

        return each_channel(prepare, len(self.names), self.duration * max(rate, 1 / self.wave.dt))

    def transfer(self, frequencies: Float64Array) -> Iterator[NDArray[np.complex128]]:
        rate = self.geometric.full_rate
        return transfer_functions(self.samples(rate, first_only=True), rate, frequencies)

    def bands(self, width: str) -> dict[Band, Method]:
        return {band: self._method(band) for band in reported_bands(self.bandwidth, width)}

    def decays(self, bands: Sequence[Band]) -> Iterator[list[BandDecay]]:
        below, across, above = (
            [band for band in bands if self._method(band) == method] for method in ("wave", "both", "geometric")
        )
        wave_rate = SAMPLES_PER_PERIOD * self.wave.bandwidth
        joint_rate = 100 * math.ceil(SAMPLES_PER_PERIOD * max((band.upper for band in across), default=1) / 100)
        wave, joint = self.wave.sampler(wave_rate), self._sampler(joint_rate)

        def decays_at(number: int) -> list[BandDecay]:
            arrival = self.arrivals[number]
            found = decays_of(wave(number), wave_rate, below, arrival) if below else []
            found += decays_of(joint(number)(ANALYSED).astype(float), joint_rate, across, arrival) if across else []
            found += self.geometric.decays_at(number, above)
            by_band = dict(zip(below + across + above, found, strict=True))
            return [by_band[band] for band in bands]

        return each_receiver(decays_at, len(self.names), self.duration / self.wave.dt)

    def _method(self, band: Band) -> Method:
        return "wave" if band.is_below(self.crossover) else "geometric" if band.is_above(self.crossover) else "both"

    def _sampler(self, rate: float) -> Callable[[int], Callable[[slice], Float32Array]]:
        """Return `sampler`, such that `sampler(receiver)(channels)` gives those channels' samples at `rate`."""
        wave, synthesis = self.wave.channel_sampler(rate), Synthesis(self.geometric, rate)

        def sample(number: int, field: Field, low: Sampler, channels: slice) -> Float32Array:
            parts = synthesis.parts(field, field.listener.aimed.only(channels))
            self._complement(parts, field, synthesis.frequencies, number, self.wave.top(rate))
            samples = synthesis.render(parts)
            samples += low(channels)
            return samples

        return lambda number: partial(sample, number, synthesis.field(number), wave(number))

    def _complement(self, parts: Parts, field: Field, frequencies: Float64Array, number: int, top: float) -> None:
        """Take out of a receiver's geometric sound what the wave solver gives when its band ends at `top`."""
        frequencies, held, taper = overlap(frequencies, top)
        low = slice(len(frequencies))
        taken = GENTLE.response(frequencies / top, self.wave.arrivals[number] * top)
        gain = np.minimum(np.abs(taken), 1)

        # Near the source both low-pass filters have some phase. The direct sounds still add up to the wider filter's.
        whole = field.lowpass[low]
        share = taken * whole.conj() / np.maximum(np.abs(whole), 0.5) ** 2
        # Far from it, the grid delays the wave solver's direct sound. The other follows that lag through the overlap.
        lag = self.wave.phase_lag(number, held) * taper

        parts.direct[:, low] *= (1 - share) * np.exp(-1j * lag)
        parts.reflections[:, low] *= 1 - gain
        parts.late[:, low] *= np.sqrt(1 - gain**2)


def overlap(frequencies: Float64Array, top: float) -> tuple[Float64Array, Float64Array, Float64Array]:
    """Return the frequencies that a crossover changes, and for each the frequency and the share of its phase lag."""
    stop = GENTLE.stop * top
    changed = frequencies[frequencies < 3 * stop]
    return changed, np.minimum(changed, stop), np.sin(np.pi / 2 * np.interp(changed, [stop, 3 * stop], [1, 0])) ** 2
