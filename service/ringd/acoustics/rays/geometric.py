"""Turns the echograms of image sources and rays into impulse responses and decays."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ringd.direction.aimed import OMNI, Aimed
from ringd.direction.spectra import delay
from ringd_client.models import Air
from ringd_kernels.boxes.synthesis import COINCIDENT, FADE_SECONDS
from ringd_kernels.util.arrays import Float32Array, Float64Array
from ringd_kernels.util.intmath import spans

from ..bands import OCTAVES, Band, Method, bands_below
from ..lowpass import FLAT_SHARE, STEEP
from ..measures.iso3382 import BandDecay
from ..measures.reverberation import Enclosure
from ..measures.spectra import transfer_functions
from ..threads import count_threads, each_channel
from ..waves.impulse_response import count_samples
from .echogram import Echogram
from .image_spectrum import image_spectrum
from .late_sound import Complex64Array, LateField, LateSound
from .spectrogram import Spectrogram
from .traced_decays import traced_decays

_RINGING_SECONDS = 0.25  # added to the period of the spectra, so that no filter's ringing wraps round into the samples
_PERIOD_UNIT_HZ = 25  # the period is a multiple of 40 ms, which is a whole number of samples at every usual rate
_CHANNELS_AT_ONCE = 4  # on one thread, whose FFTs then fill a vector register
_BYTES_PER_SAMPLE, _BYTES_PER_IMAGE = 200, 600  # of working memory


@dataclass(frozen=True, eq=False)
class Listener:
    """A receiver, and what the geometric solver gave at its place."""

    name: str
    offset: Float64Array  # metres from the source
    echogram: Echogram
    aimed: Aimed = OMNI

    def channel_groups(self) -> list[slice]:
        """Split its channels into those that are made together."""
        return list(spans(self.aimed.channels, _CHANNELS_AT_ONCE))


class GeometricResponse:
    """A `RoomResponse` from image sources and rays. Its decays come from the energy, and not from the samples."""

    wave = None

    def __init__(
        self,
        listeners: Sequence[Listener],
        duration: float,
        bandwidth: float,
        sound_speed: float,
        air: Air | None,
        seed: int,
        enclosure: Enclosure | None = None,
        source: Aimed = OMNI,
        reach: float = 0.0,
    ) -> None:
        """`reach` is the seconds for which the request's measured patterns ring, whichever receivers are given."""
        self.listeners, self.source, self.seed, self.reach = listeners, source, seed, reach
        self.names = [listener.name for listener in listeners]
        self.channels = [listener.aimed.channels for listener in listeners]
        self.arrivals = [math.hypot(*listener.offset) / sound_speed for listener in listeners]
        self.duration, self.bandwidth, self.enclosure = duration, bandwidth, enclosure
        self.full_rate = _PERIOD_UNIT_HZ * math.ceil(bandwidth / FLAT_SHARE / _PERIOD_UNIT_HZ)
        self._sound_speed, self._air = sound_speed, air

    @property
    def working_bytes(self) -> int:
        """The memory that making samples of the whole bandwidth takes, beside the samples themselves."""
        samples = (self.duration + self.reach) * self.full_rate
        images = max((len(listener.echogram.times) for listener in self.listeners), default=0)
        each = _BYTES_PER_SAMPLE * samples + _BYTES_PER_IMAGE * images
        return round(each * min(count_threads(samples), sum(self.channels)))

    def samples(self, rate: float, *, first_only: bool = False) -> Iterator[Float32Array]:
        synthesis = Synthesis(self, rate)

        def render(field: Field, channels: slice) -> Float32Array:
            return synthesis.render(synthesis.parts(field, field.listener.aimed.only(channels)))

        def prepare(number: int) -> list[Callable[[], Float32Array]]:
            field = synthesis.field(number)
            groups = [slice(1)] if first_only else field.listener.channel_groups()
            return [partial(render, field, channels) for channels in groups]

        return each_channel(prepare, len(self.names), self.duration * rate)

    def transfer(self, frequencies: Float64Array) -> Iterator[NDArray[np.complex128]]:
        return transfer_functions(self.samples(self.full_rate, first_only=True), self.full_rate, frequencies)

    def bands(self, width: str) -> dict[Band, Method]:
        return dict.fromkeys(reported_bands(self.bandwidth, width), "geometric")

    def decays(self, bands: Sequence[Band]) -> Iterator[list[BandDecay]]:
        return (self.decays_at(number, bands) for number in range(len(self.names)))

    def decays_at(self, number: int, bands: Sequence[Band]) -> list[BandDecay]:
        return traced_decays(self.spectrogram(number), self.listeners[number].aimed, bands, self.arrivals[number])

    def spectrogram(self, number: int) -> Spectrogram:
        return Spectrogram(self.listeners[number].echogram, self.duration, self._sound_speed, self._air, self.source)


def reported_bands(bandwidth: float, width: str) -> list[Band]:
    """List the bands that a `geometric` or `hybrid` response has figures for. They end with the 8 kHz octave."""
    return bands_below(min(bandwidth, OCTAVES[-1].lower), width)


@dataclass(frozen=True, eq=False)
class Field:
    """The sound at a receiver's place. It is the same for every pattern there, however that is turned."""

    listener: Listener
    sound: Spectrogram
    arrival: float
    lowpass: Complex64Array  # the filter that ends the band
    images: list[NDArray[np.intp]]  # the direct sound, and the reflections
    pressure: list[Complex64Array]  # the spectrum of each of those two
    late: LateField | None


@dataclass(frozen=True, eq=False)
class Parts:
    """The spectra that add up to an impulse response, by channel. A crossover filters each in its own way."""

    direct: Complex64Array
    reflections: Complex64Array
    late: Complex64Array
    late_from: float  # seconds; the late sound is silent until then


class Spacing(NamedTuple):
    """The frequency grid on which a response is built, before it is transformed into samples."""

    top: float  # hertz, up to which the band is flat
    period: float  # seconds
    size: float  # samples in a period

    @classmethod
    def of(cls, seconds: float, bandwidth: float, rate: float) -> "Spacing":
        steps = fft.next_fast_len(math.ceil((seconds + _RINGING_SECONDS) * _PERIOD_UNIT_HZ), real=True)
        return cls(min(bandwidth, FLAT_SHARE * rate), steps / _PERIOD_UNIT_HZ, steps * rate / _PERIOD_UNIT_HZ)

    @property
    def frequencies(self) -> Float64Array:
        return np.arange(int(STEEP.stop * self.top * self.period) + 1) / self.period


class Synthesis:
    """Makes the samples of a response at one rate. The spectra behind them are the same at every rate."""

    def __init__(self, response: GeometricResponse, rate: float) -> None:
        self._response, self._rate = response, rate
        spacing = Spacing.of(response.duration + response.reach, response.bandwidth, rate)
        self._top, self._period, self.frequencies = spacing.top, spacing.period, spacing.frequencies
        self._late = LateSound(self._period, STEEP.stop * self._top, response.seed)
        self._count = count_samples(response.duration, rate)
        self._inverse = _inverse_transform(len(self.frequencies), spacing.size, self._count)

    def field(self, number: int) -> Field:
        """Work out the sound at a receiver's place. This is most of the work for one channel."""
        response = self._response
        listener, sound, arrival = response.listeners[number], response.spectrogram(number), response.arrivals[number]
        is_direct = sound.image_times <= arrival * COINCIDENT
        images = [np.flatnonzero(is_direct), np.flatnonzero(~is_direct)]
        pressure = self._image_spectra(sound, images, OMNI)
        has_rays = sound.first_ray < math.inf
        late = self._late.field(sound, listener.offset, pressure[0][0] + pressure[1][0]) if has_rays else None
        lowpass = STEEP.response(self.frequencies / self._top, arrival * self._top).astype(np.complex64)
        return Field(listener, sound, arrival, lowpass, images, pressure, late)

    def parts(self, field: Field, receiver: Aimed) -> Parts:
        """Return what a receiver hears of a field."""
        sound, latency = field.sound, field.sound.source.latency + receiver.latency
        direct, reflections = field.pressure if receiver.is_omni else self._image_spectra(sound, field.images, receiver)
        late = self._late.spectra(field.late, receiver, sound.sound_speed) if field.late else np.zeros_like(direct)
        shaping = field.lowpass * delay(np.array(latency), self.frequencies) if latency else field.lowpass
        direct, reflections, late = (part[:, : len(shaping)] * shaping for part in (direct, reflections, late))
        return Parts(direct, reflections, late, max(sound.first_ray, field.arrival) + latency)

    def render(self, parts: Parts) -> Float32Array:
        """Return a row of samples for each channel."""
        samples = self._inverse(parts.direct + parts.reflections)
        if parts.late_from < self._response.duration:
            late = self._inverse(parts.late)
            early = min(math.ceil((parts.late_from + FADE_SECONDS) * self._rate), self._count)
            risen = np.clip((np.arange(early) / self._rate - parts.late_from) / FADE_SECONDS, 0, 1)
            late[:, :early] *= np.sin(np.pi / 2 * risen)
            samples += late
        return samples

    def _image_spectra(
        self, sound: Spectrogram, images: Sequence[NDArray[np.intp]], receiver: Aimed
    ) -> list[Complex64Array]:
        return [image_spectrum(sound, some, receiver, self._period, self._late.count) for some in images]


def _inverse_transform(bins: int, size: float, count: int) -> Callable[[Complex64Array], Float32Array]:
    """Return the function that gives the first `count` samples of spectra whose period is `size` samples."""
    if size % 1 == 0 and size >= count:
        return lambda spectra: fft.irfft(spectra, int(size))[:, :count]

    from scipy.signal import ZoomFFT  # imported late, because it takes a second

    transform = ZoomFFT(bins, [0, count], count, fs=size)
    return lambda spectra: ((2 * transform(spectra.conj()).real - spectra[:, :1].real) / size).astype(np.float32)
