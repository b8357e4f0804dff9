"""Turns the wave solver's recordings of a pulse into impulse responses, transfer functions and maps of levels."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from ringd_client.models import EstimateSpec, Receiver, ResponseSpec
from ringd_kernels.util.arrays import Float64Array

from .air_absorption import absorb, attenuation
from .bands import Band, Method, bands_below
from .iso3382 import SAMPLES_PER_PERIOD, BandDecay, decays_of
from .lattice import Lattice, max_frequency
from .lowpass import GENTLE
from .pulse import SILENT_FROM, Pulse
from .reverberation import Enclosure
from .spectra import decibels

_HIGHPASS_HERTZ, _HIGHPASS_ORDER = 10.0, 3  # 0.1 dB down at 20 Hz; order 2 only cancels a closed room's ramp
_HIGHPASS_SHARE = 0.05  # of `max_frequency`, at most; a higher corner undershoots by more than the direct sound
_HIGHPASS_PERIODS = 2.4  # periods of the corner frequency that the filter takes to settle


class ImpulseResponse:
    """A `RoomResponse` from the wave solver."""

    def __init__(
        self,
        spec: ResponseSpec,
        lattice: Lattice,
        recording: NDArray[np.float32],
        rows: Sequence[int],
        enclosure: Enclosure | None = None,
    ) -> None:
        """`recording` has a row for each of the spec's receivers, and `rows` selects the ones to analyse."""
        self.names = [spec.receivers[row].name for row in rows]
        self.channels = [len(spec.receivers[row].channel_names) for row in rows]
        self.duration, self.enclosure = spec.duration, enclosure
        self.bandwidth = max_frequency(spec)
        self.dt = lattice.dt
        self.pulse = pulse_of(spec, lattice)
        self.air_decay = partial(air_decay, spec, lattice)
        places = [_position(spec.receivers[row], lattice) for row in rows]
        # The time of the direct path to each receiver, in seconds. No sound arrives earlier.
        self.arrivals = [math.dist(spec.source_position, place) / lattice.sound_speed for place in places]
        self._gains = [
            partial(_interpolation_gain, lattice, [*enumerate(spec.source_position), *enumerate(place)])
            for place in places
        ]
        self._lattice, self._paths = lattice, [np.subtract(place, spec.source_position) for place in places]
        self._steps = count_steps(spec, lattice)
        self._recording, self._rows, self._has_air = recording, rows, bool(spec.air)

    @property
    def wave(self) -> "ImpulseResponse":
        return self

    def recorded(self, number: int) -> Float64Array:
        """Return a receiver's raw pressure at each step. Values that are not finite become zero."""
        return np.nan_to_num(self._recording[self._rows[number], : self._steps], posinf=0, neginf=0).astype(float)

    def samples(self, rate: float) -> Iterator[Float64Array]:
        return chain.from_iterable(map(self.sampler(rate), range(len(self.names))))

    def top(self, rate: float) -> float:
        """Return the frequency at which samples of a rate end, so that nothing aliases into the band."""
        return min(self.bandwidth, rate / (1 + GENTLE.stop))

    def sampler(self, rate: float) -> Callable[[int], Float64Array]:
        """Return the function that gives a receiver's impulse response at `rate`, with a row for each channel."""
        from scipy.signal import ZoomFFT  # imported late, because it takes a second

        top = self.top(rate)
        count = count_samples(self.duration, rate)
        size = fft.next_fast_len(count + math.ceil(3 * GENTLE.reach * rate / top))
        frequencies = np.arange(int(min(GENTLE.stop * top, 0.5 / self.dt) * size / rate) + 1) * (rate / size)
        transform = ZoomFFT(self._steps, len(frequencies) * rate / size, len(frequencies), fs=1 / self.dt)
        flatten = 1 / self.pulse.crest_spectrum(frequencies)
        flatten[1:] *= 2  # for the negative frequencies
        fade = np.sin(np.pi / 2 * np.minimum(np.arange(self._steps)[::-1] * self.dt * top, 1)) ** 2  # over a period

        def sample(number: int) -> Float64Array:
            arrival = self.arrivals[number]
            pressure = self._without_drift(self._with_air_loss(number), arrival)
            spectrum = transform(pressure * fade) / self._gains[number](frequencies)
            lowpass = GENTLE.response(frequencies / top, arrival * top)
            return np.asarray(fft.ifft(spectrum * flatten * lowpass, size)[None, :count].real)

        return sample

    def transfer(self, frequencies: Float64Array) -> Iterator[NDArray[np.complex128]]:
        """Yield each receiver's transfer function at evenly spaced frequencies. A map's levels use the same DFT."""
        from scipy.signal import ZoomFFT

        transform = ZoomFFT(self._steps, frequencies[[0, -1]], len(frequencies), fs=1 / self.dt, endpoint=True)
        played = self.pulse.spectrum(frequencies)
        for number, gain in enumerate(self._gains):
            yield transform(self._with_air_loss(number)) / (played * gain(frequencies))

    def bands(self, width: str) -> dict[Band, Method]:
        return dict.fromkeys(bands_below(self.bandwidth, width), "wave")

    def decays(self, bands: Sequence[Band]) -> Iterator[list[BandDecay]]:
        rate = SAMPLES_PER_PERIOD * self.bandwidth
        sample = self.sampler(rate)
        for number, arrival in enumerate(self.arrivals):
            yield decays_of(sample(number), rate, bands, arrival)

    def phase_lag(self, number: int, frequencies: Float64Array) -> Float64Array:
        """Return the radians by which the grid's dispersion delays a receiver's direct sound, to second order."""
        return self._lattice.phase_lag(self._paths[number], frequencies)

    def _with_air_loss(self, number: int) -> Float64Array:
        pressure = self.recorded(number)
        return absorb(pressure, self.dt, self.air_decay) if self._has_air else pressure

    def _without_drift(self, pressure: Float64Array, arrival: float) -> Float64Array:
        """Undo the pulse's trough, and apply a high-pass filter that removes a closed room's mean pressure."""
        from scipy import signal

        corner = min(_HIGHPASS_HERTZ, _HIGHPASS_SHARE * self.bandwidth)
        if self.duration < arrival + _HIGHPASS_PERIODS / corner:
            # The recording would cut off the filter's tail and spoil the low frequencies. So the filter is skipped if
            # the pressure does not drift, as in open air.
            pole = self.pulse.pole
            bare: Float64Array = signal.sosfilt([[1, -pole, 0, 1, -1, 0]] * 2, pressure)
            flat_gain = np.linalg.norm(bare) / np.linalg.norm(self.pulse.crest)
            if abs(bare.sum()) <= 1.5 * flat_gain:
                return bare
        zeros, poles, gain = signal.butter(_HIGHPASS_ORDER, corner, "highpass", output="zpk", fs=1 / self.dt)
        zeros[:2] = self.pulse.pole
        filtered: Float64Array = signal.sosfilt(signal.zpk2sos(zeros, poles, gain), pressure)
        return filtered


def count_samples(duration: float, rate: float) -> int:
    return max(round(duration * rate), 1)


def map_levels(spec: ResponseSpec, lattice: Lattice, number: int, sums: NDArray[np.complex64]) -> NDArray[np.float32]:
    """Convert the sums of a map's DFT monitor to levels in dB. The level is −∞ where no sound came."""
    map = spec.maps[number]
    gain = _interpolation_gain(
        lattice, [*enumerate(spec.source_position), ("xyz".index(map.axis), map.position)], np.array(map.frequencies)
    )
    played = (gain * np.abs(pulse_of(spec, lattice).spectrum(map.frequencies))).astype(np.float32)
    return decibels(np.abs(sums) / played[:, None, None]).astype(np.float32, copy=False)


def count_steps(spec: ResponseSpec | EstimateSpec, lattice: Lattice) -> int:
    assert spec.duration
    return max(math.ceil(round(spec.duration / lattice.dt, 6)), 1)


def pulse_of(spec: ResponseSpec | EstimateSpec, lattice: Lattice) -> Pulse:
    return Pulse.design(lattice.dt, max_frequency(spec), count_steps(spec, lattice))


def air_decay(spec: ResponseSpec | EstimateSpec, lattice: Lattice, frequencies: ArrayLike) -> Float64Array:
    """Return the air's loss in nepers per second. Above the range that the pulse excites, it is held constant."""
    excited = np.minimum(frequencies, SILENT_FROM * max_frequency(spec))
    return attenuation(spec.air, excited) * lattice.sound_speed if spec.air else np.zeros(excited.shape)


def _interpolation_gain(
    lattice: Lattice, coordinates: Sequence[tuple[int, float]], frequencies: Float64Array
) -> Float64Array:
    """Return the gain of interpolating between cells, averaged over the directions of the sound.

    `coordinates` has an axis and a position in metres for each interpolation.
    """
    if lattice.grid == "fcc":  # whose weights keep the level flat
        return np.ones(frequencies.shape)
    variance = 0.0
    for axis, metres in coordinates:
        share = min(max((metres - lattice.origin[axis]) / lattice.cell_size - 0.5, 0), lattice.shape[axis] - 1) % 1
        variance += share * (1 - share)
    radians = np.minimum(
        math.tau * frequencies * lattice.cell_size / lattice.sound_speed, 1
    )  # the phase from one cell to the next
    return np.asarray(np.exp(-variance * radians**2 / 6))


def _position(receiver: Receiver, lattice: Lattice) -> Sequence[float]:
    if receiver.cell:
        return [lattice.centre(axis, index) for axis, index in enumerate(receiver.cell)]
    assert receiver.position
    return receiver.position
