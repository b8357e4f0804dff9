"""Turns the wave solver's recordings of a pulse into impulse responses, transfer functions and maps of levels."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from ringd.direction.aimed import NO_SOFAS, Sofas, aim_source
from ringd_client.models import EstimateSpec, Receiver, ResponseSpec
from ringd_kernels.boxes.waves import STEADY_SUM
from ringd_kernels.util.arrays import Float64Array
from ringd_kernels.util.intmath import spans

from ..air_absorption import absorb, attenuation
from ..bands import Band, Method, bands_below
from ..lowpass import GENTLE
from ..measures.iso3382 import SAMPLES_PER_PERIOD, BandDecay, decays_of
from ..measures.reverberation import Enclosure
from ..measures.spectra import decibels
from ..threads import count_threads, in_order
from . import highpass
from .ball_filters import design_filters
from .channels import Channels
from .lattice import Lattice, max_frequency
from .pulse import SILENT_FROM, Pulse

Sampler = Callable[[slice], Float64Array]  # gives a row for each of those channels of a receiver
Channel = Callable[[], Float64Array]  # makes one channel's samples; any thread may call it

ANALYSED = slice(4)  # no figure needs Ambisonics above the first order

_WORKING_BYTES = 20  # for each step of each harmonic: its row in two precisions, and a channel


class ImpulseResponse:
    """A `RoomResponse` from the wave solver."""

    def __init__(
        self,
        spec: ResponseSpec,
        lattice: Lattice,
        recording: NDArray[np.float32],
        rows: Sequence[int],
        enclosure: Enclosure | None = None,
        sofas: Sofas = NO_SOFAS,
    ) -> None:
        """`recording` has the rows of all the spec's receivers, and `rows` numbers the receivers to analyse."""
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
        self._decoding = Channels(spec, lattice, sofas)
        source = aim_source(spec.emitter, sofas)
        self._source_delay = 0 if source.is_omni else design_filters(source.pattern, self._decoding.design).lead
        self._interpolated = [
            [*_interpolated(spec), *(() if spec.receivers[row].is_directional else enumerate(place))]
            for row, place in zip(rows, places, strict=True)
        ]
        self._lattice, self._paths = lattice, [np.subtract(place, spec.source_position) for place in places]
        self._steps = count_steps(spec, lattice)
        self._recording, self._rows, self._has_air = recording, rows, bool(spec.air)

    @property
    def wave(self) -> "ImpulseResponse":
        return self

    @property
    def working_bytes(self) -> int:
        """The memory that decoding the largest directional receiver takes."""
        harmonics = filter(None, (self._decoding.harmonics[row] for row in self._rows))
        return _WORKING_BYTES * self._steps * max((len(each.degrees) for each in harmonics), default=0)

    def recorded(self, number: int) -> Float64Array:
        """Return what a receiver's first channel heard of the pulse at each step."""
        return self._decoders(number)[0]()

    def samples(self, rate: float) -> Iterator[Float64Array]:
        samplers = zip(map(self.channel_sampler(rate), range(len(self.names))), self.channels, strict=True)
        jobs = (partial(sample, channel) for sample, count in samplers for channel in spans(count, 1))
        threads = count_threads(self.duration * max(rate, 1 / self.dt))
        return chain.from_iterable((job() for job in jobs) if self._decoding.are_rows else in_order(jobs, threads))

    def top(self, rate: float) -> float:
        """Return the frequency at which samples of a rate end, so that nothing aliases into the band."""
        return min(self.bandwidth, rate / (1 + GENTLE.stop))

    def sampler(self, rate: float) -> Callable[[int], Float64Array]:
        """Return the function that gives a receiver's impulse response at `rate`, in the channels that figures need."""
        sampler = self.channel_sampler(rate)
        return lambda number: sampler(number)(ANALYSED)

    def channel_sampler(self, rate: float) -> Callable[[int], Sampler]:
        """Return `sampler`, such that `sampler(receiver)(channels)` gives those channels' samples at `rate`."""
        from scipy.signal import ZoomFFT, sosfilt  # imported late, because it takes a second

        top = self.top(rate)
        count = count_samples(self.duration, rate)
        size = fft.next_fast_len(count + math.ceil(3 * GENTLE.reach * rate / top))
        frequencies = np.arange(int(min(GENTLE.stop * top, 0.5 / self.dt) * size / rate) + 1) * (rate / size)
        transform = ZoomFFT(self._steps, len(frequencies) * rate / size, len(frequencies), fs=1 / self.dt)
        flatten = 1 / self.pulse.crest_spectrum(frequencies)
        flatten[1:] *= 2  # for the negative frequencies
        fade = self._fade(top)

        def sample(
            decoders: list[Channel], drift: Float64Array, gain: NDArray[np.complex128], channels: slice
        ) -> Float64Array:
            heard = np.array([decode() for decode in decoders[channels]])
            spectra = transform(sosfilt(drift, self._with_air_loss(heard)) * fade) * gain
            if 2 * len(frequencies) > size:  # the filter's skirt folds back
                return np.asarray(fft.ifft(spectra, size)[:, :count].real)
            spectra[:, 1:] /= 2
            return np.asarray(fft.irfft(spectra, size)[:, :count])

        def prepare(number: int) -> Sampler:
            arrival, drift = self.arrivals[number], self._drift_filter(number)
            gain = flatten * GENTLE.response(frequencies / top, arrival * top) / self._gain(number, frequencies)
            return partial(sample, self._decoders(number), drift, gain)

        return prepare

    def transfer(self, frequencies: Float64Array) -> Iterator[NDArray[np.complex128]]:
        """Yield each receiver's transfer function at evenly spaced frequencies. A map's levels use the same DFT."""
        from scipy.signal import ZoomFFT

        transform = ZoomFFT(self._steps, frequencies[[0, -1]], len(frequencies), fs=1 / self.dt, endpoint=True)
        played = self.pulse.spectrum(frequencies)
        for number in range(len(self.names)):
            yield transform(self._with_air_loss(self.recorded(number))) / (played * self._gain(number, frequencies))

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

    def _raw(self, rows: slice) -> Float64Array:
        """Return some rows of the recording. Values that are not finite become zero."""
        return np.nan_to_num(self._recording[rows, : self._steps], posinf=0, neginf=0).astype(float)

    def _decoders(self, number: int) -> list[Channel]:
        """Return functions that give what each of a receiver's channels heard of the pulse."""
        receiver = self._rows[number]
        rows = self._raw(self._decoding.rows_of(receiver))
        if not self._decoding.harmonics[receiver]:
            return [rows.ravel]
        rows *= self._fade(self.bandwidth)  # the filters would make a thump of a sudden end
        return self._decoding.response_decoders(receiver, rows, self.arrivals[number])

    def _fade(self, frequency: float) -> Float64Array:
        """Return a gain for each step that falls to 0 over the last period of a frequency."""
        return np.asarray(np.sin(np.pi / 2 * np.minimum(np.arange(self._steps)[::-1] * self.dt * frequency, 1)) ** 2)

    def _gain(self, number: int, frequencies: Float64Array) -> NDArray[np.complex128]:
        """Return what the grid's own source and receiver do to the sound."""
        delay = np.exp(-1j * math.tau * self._source_delay * self.dt * frequencies)
        return np.asarray(_interpolation_gain(self._lattice, self._interpolated[number], frequencies) * delay)

    def _with_air_loss(self, pressure: Float64Array) -> Float64Array:
        return absorb(pressure, self.dt, self.air_decay) if self._has_air else pressure

    def _drift_filter(self, number: int) -> Float64Array:
        """Return the sections that undo the pulse's trough, and remove a closed room's mean pressure by a high-pass."""
        from scipy import signal

        corner = highpass.corner(self.bandwidth)
        if self.duration < self.arrivals[number] + highpass.SETTLING_PERIODS / corner:
            # The recording would cut off the filter's tail and spoil the low frequencies. So the filter is skipped if
            # the pressure does not drift, as in open air.
            undo = np.array([[1, -self.pulse.pole, 0, 1, -1, 0]] * 2)
            first = self._decoding.rows_of(self._rows[number]).start
            bare = signal.sosfilt(undo, self._with_air_loss(self._raw(slice(first, first + 1))[0]))
            flat_gain = np.linalg.norm(bare) / np.linalg.norm(self.pulse.crest)
            if abs(bare.sum()) <= STEADY_SUM * flat_gain:
                return undo
        zeros, poles, gain = signal.butter(highpass.ORDER, corner, "highpass", output="zpk", fs=1 / self.dt)
        zeros[:2] = self.pulse.pole
        return np.asarray(signal.zpk2sos(zeros, poles, gain))


def count_samples(duration: float, rate: float) -> int:
    return max(round(duration * rate), 1)


def map_levels(spec: ResponseSpec, lattice: Lattice, number: int, sums: NDArray[np.complex64]) -> NDArray[np.float32]:
    """Convert the sums of a map's DFT monitor to levels in dB. The level is −∞ where no sound came."""
    map = spec.tone_maps[number]
    gain = _interpolation_gain(
        lattice, [*_interpolated(spec), ("xyz".index(map.axis), map.position)], np.array(map.frequencies)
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


def _interpolated(spec: ResponseSpec) -> list[tuple[int, float]]:
    """Return the source's coordinates by axis, unless it has a ball, whose weights keep the level flat."""
    return [] if spec.emitter and spec.emitter.is_directional else list(enumerate(spec.source_position))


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
