"""Makes a room's late sound, as `acoustics/late_sound.py` does for one receiver. Arrays have a row for each."""

from itertools import groupby
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISeedSequence
from numpy.typing import NDArray
from scipy import fft

from ringd_kernels.boxes.synthesis import MAX_CREST, ROUNDS, SMOOTHING, SynthesisPlan
from ringd_kernels.raytracing.directions import from_square
from ringd_kernels.raytracing.request import BIN_SECONDS
from ringd_kernels.util import jit
from ringd_kernels.util.arrays import Float32Array, Float64Array

from .rays import f32, phasor

Complex64Array = NDArray[np.complex64]

_STEPS = np.array([[0xC13FA9A9], [0x91E10DA5]], np.uint32)  # of the directions' low-discrepancy sequence
_HANN = tuple(np.hanning(2 * SMOOTHING + 1)[1:-1].astype(f32))
_PAD = SMOOTHING - 1
_TINY = f32(1e-30)


class _Words(ISeedSequence):
    """Seeds a generator with what a `SeedSequence` has already made."""

    def __init__(self, words: NDArray[np.uint64]) -> None:
        self._words = words

    def generate_state(self, n_words: int, dtype: Any = None) -> NDArray[np.uint64]:
        return self._words.copy()


class LateSounds:
    """Holds what all the rooms of a plan share."""

    def __init__(self, plan: SynthesisPlan) -> None:
        self._plan, self._bands = plan, plan.sub_bands
        self._runs, first = list[tuple[slice, int]](), 0  # of sub-bands of one size, which are transformed together
        for size, run in groupby(plan.sub_bands["size"].tolist()):
            self._runs.append((slice(first, first := first + size * len(list(run))), size))
        self._sequence = _STEPS * np.arange(first, dtype=np.uint32)
        self._centres = plan.sub_bands["centre"][plan.band_of_sample]

    def spectra(
        self,
        seed: NDArray[np.uint64],
        offsets: Float64Array,
        rays: Float64Array,
        images: tuple[Float64Array, Float32Array, Complex64Array],
    ) -> Complex64Array:
        """Make the sound that adds the `rays` to the `images`, at some offsets from the source."""
        plan, (times, energies, early), count = self._plan, images, len(self._centres)
        bits = np.random.PCG64(_Words(seed)).random_raw(2 + count)  # type: ignore[arg-type]
        points = (np.add(self._sequence, bits[:1].view(np.uint32)[:, None]) >> 16).astype(f32)
        leads = (offsets / plan.sound_speed).astype(f32) @ from_square(*(points + 0.5) / 2**15 - 1).T.astype(f32)
        turns = leads * self._centres + bits[2:].view(np.uint32)[1::2].astype(f32) * f32(2**-32)
        waves, aims = np.empty(turns.shape, np.complex64), np.empty((len(turns), 2, count), f32)
        work = np.empty((2, int(self._bands["size"].max()) + 2 * _PAD), f32)
        _shape(self._bands, plan.period, rays, times, energies, turns, waves.view(f32), aims, work)
        image_signals, signals = self._split(early), waves.copy()
        for number in range(ROUNDS):
            signals = self._split(self._join(signals))
            if not number:
                waves -= signals
            _approach(self._bands, image_signals.view(f32), aims, signals.view(f32), work[0])
        return self._join(signals + waves)

    def _split(self, spectra: Complex64Array) -> Complex64Array:
        signals = np.zeros((len(spectra), len(self._centres)), np.complex64)
        _exchange(self._bands, self._plan.windows, np.ascontiguousarray(spectra).view(f32), signals.view(f32), False)
        return self._transform(signals, fft.ifft)

    def _join(self, signals: Complex64Array) -> Complex64Array:
        spectra = np.zeros((len(signals), len(self._plan.tones)), np.complex64)
        _exchange(self._bands, self._plan.windows, spectra.view(f32), self._transform(signals, fft.fft).view(f32), True)
        return spectra

    def _transform(self, signals: Complex64Array, transform: Any) -> Complex64Array:
        for span, size in self._runs:
            run = signals[:, span].reshape(len(signals), -1, size)
            run[...] = transform(run, norm="ortho", overwrite_x=True)
        return signals


@jit.loop
def _exchange(bands: Any, windows: Float32Array, spectra: Float32Array, signals: Float32Array, joining: bool) -> None:
    """Add each sub-band's bins of the spectra to the signals, through its window, or else the other way round."""
    for row in range(len(spectra)):
        for band in bands:
            bins, own, window = (
                spectra[row, 2 * band.first_bin :],
                signals[row, 2 * band.first :],
                windows[band.first :],
            )
            source, target = (own, bins) if joining else (bins, own)
            for i in range(band.width):
                target[2 * i] += source[2 * i] * window[i]
                target[2 * i + 1] += source[2 * i + 1] * window[i]


@jit.loop
def _shape(
    bands: Any,
    period: float,
    rays: Float64Array,
    times: Float64Array,
    energies: Float32Array,
    turns: Float32Array,
    waves: Float32Array,
    aims: Float32Array,
    work: Float32Array,
) -> None:
    """Give the plane waves the rays' energy. `aims` gets the energy that equalising aims for, and its limit."""
    for row in range(len(rays)):
        for number, band in enumerate(bands):
            size, first, late, whole = np.int64(band.size), np.int64(band.first), work[0], work[1]
            _rebin(rays[row, number], period / size / BIN_SECONDS, late[: size + 2 * _PAD])
            whole[: size + 2 * _PAD] = 0
            for image in range(times.shape[1]):
                place = times[row, image] / period * size
                whole[_PAD + int(place) % size] += energies[row, image, number] * (1 - place % 1)
                whole[_PAD + int(place + 1) % size] += energies[row, image, number] * (place % 1)
            own, phases, wanted, limit = (
                waves[row, 2 * first :],
                turns[row, first:],
                aims[row, 0, first:],
                aims[row, 1, first:],
            )
            for i in range(size):
                (cosine, sine), amplitude = phasor(phases[i]), np.sqrt(late[_PAD + i] * f32(size))
                own[2 * i], own[2 * i + 1] = cosine * amplitude, sine * amplitude
            for i in range(size):
                whole[_PAD + i] += late[_PAD + i]
                near = late[_PAD + i - 1] + late[_PAD + i] + late[_PAD + i] + late[_PAD + i + 1]
                limit[i] = f32(MAX_CREST / 2) * np.sqrt(near * band.power)
            for i in range(size):
                wanted[i] = _smoothed(whole, i) * band.power


@jit.internal(_nrt=False)
def _rebin(energies: Float64Array, step: float, padded: Float32Array) -> None:
    """Share a histogram's energy among samples that are `step` bins apart."""
    padded[:] = 0
    for i in range(min(len(padded) - 2 * _PAD, int(len(energies) / step) + 2)):
        start, stop, total = max((i - 0.5) * step, 0.0), min((i + 0.5) * step, len(energies)), 0.0
        for time_bin in range(int(start), int(np.ceil(stop))):
            total += energies[time_bin] * (min(stop, time_bin + 1) - max(start, time_bin))
        padded[_PAD + i] = total if total > _TINY else 0


@jit.internal(forceinline=True)
def _smoothed(padded: Float32Array, i: int) -> Any:
    total = f32(0)
    for tap in range(len(_HANN)):
        total += padded[i + tap] * _HANN[tap]
    return total


@jit.loop
def _approach(
    bands: Any, images: Float32Array, aims: Float32Array, signals: Float32Array, powers: Float32Array
) -> None:
    """Adjust the noise, so that its sum with the images comes nearer to the traced energy."""
    for row in range(len(signals)):
        for band in bands:
            size, first = np.int64(band.size), np.int64(band.first)
            early, noise = images[row, 2 * first :], signals[row, 2 * first :]
            wanted, limit = aims[row, 0, first:], aims[row, 1, first:]
            powers[: size + 2 * _PAD] = 0
            for i in range(size):
                real, imag = early[2 * i] + noise[2 * i], early[2 * i + 1] + noise[2 * i + 1]
                powers[_PAD + i] = real * real + imag * imag
            for i in range(size):
                gain = np.sqrt(wanted[i] / max(_smoothed(powers, i), wanted[i] * f32(0.01) + _TINY))
                real = (early[2 * i] + noise[2 * i]) * gain - early[2 * i]
                imag = (early[2 * i + 1] + noise[2 * i + 1]) * gain - early[2 * i + 1]
                gain = limit[i] / (max(np.sqrt(real * real + imag * imag), limit[i]) + _TINY)
                noise[2 * i], noise[2 * i + 1] = real * gain, imag * gain
