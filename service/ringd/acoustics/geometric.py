"""Turns the echograms of image sources and rays into impulse responses and decays."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ringd_client.models import Air
from ringd_kernels.util.arrays import Float32Array, Float64Array

from .air_absorption import attenuation
from .bands import OCTAVES, Band, Method, bands_below
from .echogram import Echogram
from .image_spectrum import image_spectrum
from .impulse_response import count_samples
from .iso3382 import BandDecay
from .late_sound import Complex64Array, LateSound
from .lowpass import STEEP
from .reverberation import Enclosure
from .spectra import transfer_functions
from .spectrogram import Spectrogram
from .threads import count_threads, each_receiver

_FLAT_SHARE = 0.45  # of the sample rate; the low-pass filter then ends at half of it
_RINGING_SECONDS = 0.25  # added to the period of the spectra, so that no filter's ringing wraps round into the samples
_PERIODS_A_SECOND = 25  # the period is a multiple of 40 ms, which is a whole number of samples at every usual rate
_FADE_SECONDS = 0.001
_BYTES_A_SAMPLE, _BYTES_AN_IMAGE = 100, 300  # of working memory


class GeometricResponse:
    """A `RoomResponse` from image sources and rays. Its decays come from the energy, and not from the samples."""

    wave = None

    def __init__(
        self,
        names: Sequence[str],
        rows: Sequence[int],
        echograms: Sequence[Echogram],
        distances: Sequence[float],
        duration: float,
        bandwidth: float,
        sound_speed: float,
        air: Air | None,
        seed: int,
        enclosure: Enclosure | None = None,
    ) -> None:
        """The first four have an item for each receiver. Their `rows` in the request seed their noise."""
        self.names, self.duration, self.bandwidth, self.enclosure = list(names), duration, bandwidth, enclosure
        self.arrivals = [distance / sound_speed for distance in distances]
        self.rows, self.seed = rows, seed
        self.full_rate = _PERIODS_A_SECOND * math.ceil(bandwidth / _FLAT_SHARE / _PERIODS_A_SECOND)
        self._echograms, self._sound_speed, self._air = echograms, sound_speed, air

    @property
    def working_bytes(self) -> int:
        """The memory that making samples of the whole bandwidth takes, beside the samples themselves."""
        samples = self.duration * self.full_rate
        images = max((len(echogram.times) for echogram in self._echograms), default=0)
        each = _BYTES_A_SAMPLE * samples + _BYTES_AN_IMAGE * images
        return round(each * min(count_threads(samples), len(self.names)))

    def samples(self, rate: float) -> Iterator[Float32Array]:
        synthesis = Synthesis(self, rate)
        return each_receiver(lambda n: synthesis.render(synthesis.parts(n)), len(self.names), self.duration * rate)

    def transfer(self, frequencies: Float64Array) -> Iterator[NDArray[np.complex128]]:
        return transfer_functions(self.samples(self.full_rate), self.full_rate, frequencies)

    def bands(self, width: str) -> dict[Band, Method]:
        return dict.fromkeys(reported_bands(self.bandwidth, width), "geometric")

    def decays(self, bands: Sequence[Band]) -> Iterator[list[BandDecay]]:
        return (self.decays_at(number, bands) for number in range(len(self.names)))

    def decays_at(self, number: int, bands: Sequence[Band]) -> list[BandDecay]:
        return self.spectrogram(number).decays(bands, self.arrivals[number])

    def spectrogram(self, number: int) -> Spectrogram:
        return Spectrogram(self._echograms[number], self.duration, self._air_decay)

    def _air_decay(self, frequencies: Float64Array) -> Float64Array:
        return attenuation(self._air, frequencies) * self._sound_speed if self._air else np.zeros(len(frequencies))


def reported_bands(bandwidth: float, width: str) -> list[Band]:
    """List the bands that a `geometric` or `hybrid` response has figures for. They end with the 8 kHz octave."""
    return bands_below(min(bandwidth, OCTAVES[-1].lower), width)


@dataclass(frozen=True, eq=False)
class Parts:
    """The spectra that add up to one receiver's impulse response. A crossover filters each in its own way."""

    direct: Complex64Array
    reflections: Complex64Array
    late: Complex64Array
    late_from: float  # seconds; the late sound is silent until then


class Synthesis:
    """Makes the samples of a response at one rate. The spectra behind them are the same at every rate."""

    def __init__(self, response: GeometricResponse, rate: float) -> None:
        self._response, self._rate = response, rate
        self._top = min(response.bandwidth, _FLAT_SHARE * rate)
        steps = fft.next_fast_len(math.ceil((response.duration + _RINGING_SECONDS) * _PERIODS_A_SECOND), real=True)
        self._period = steps / _PERIODS_A_SECOND
        self.frequencies = np.arange(int(STEEP.stop * self._top * self._period) + 1) / self._period
        self._late = LateSound(self._period, STEEP.stop * self._top)
        self._count = count_samples(response.duration, rate)
        self._inverse = _inverse_transform(len(self.frequencies), steps * rate / _PERIODS_A_SECOND, self._count)

    def lowpass(self, number: int) -> Complex64Array:
        """Return the filter that ends a receiver's band."""
        lead = self._response.arrivals[number] * self._top
        return STEEP.response(self.frequencies / self._top, lead).astype(np.complex64)

    def parts(self, number: int) -> Parts:
        response = self._response
        sound, arrival = response.spectrogram(number), response.arrivals[number]
        is_direct = sound.image_times <= arrival * (1 + 1e-5)
        direct, reflections = (
            image_spectrum(sound, np.flatnonzero(chosen), self._period, self._late.count)
            for chosen in (is_direct, ~is_direct)
        )
        if (first_ray := sound.first_ray) < math.inf:
            noise = self._late.white_noise(response.seed, response.rows[number])
            late = self._late.shape(noise, sound, direct + reflections)
        else:
            late = np.zeros_like(direct)
        lowpass = self.lowpass(number)
        direct, reflections, late = (part[: len(lowpass)] * lowpass for part in (direct, reflections, late))
        return Parts(direct, reflections, late, max(first_ray, arrival))

    def render(self, parts: Parts) -> Float32Array:
        samples = self._inverse(parts.direct + parts.reflections)
        if parts.late_from < self._response.duration:
            late = self._inverse(parts.late)
            early = min(math.ceil((parts.late_from + _FADE_SECONDS) * self._rate), self._count)
            risen = np.clip((np.arange(early) / self._rate - parts.late_from) / _FADE_SECONDS, 0, 1)
            late[:early] *= np.sin(np.pi / 2 * risen)
            samples += late
        return samples


def _inverse_transform(bins: int, size: float, count: int) -> Callable[[Complex64Array], Float32Array]:
    """Return the function that gives the first `count` samples of a spectrum whose period is `size` samples."""
    if size % 1 == 0 and size >= count:
        return lambda spectrum: fft.irfft(spectrum, int(size))[:count]

    from scipy.signal import ZoomFFT  # imported late, because it takes a second

    transform = ZoomFFT(bins, [0, count], count, fs=size)
    return lambda spectrum: ((2 * transform(spectrum.conj()).real - spectrum[0].real) / size).astype(np.float32)
