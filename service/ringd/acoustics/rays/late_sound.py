"""Makes the sound that the rays stand for: noise that is shaped to their energy at each frequency and time.

The spectrum is split into overlapping sub-bands whose squared windows sum to 1. Each is handled as a complex signal
at a rate of its own width. Shaped noise would fluctuate, and would interfere with the image sources, by more than a
listener can notice in T30 or C80. So a few rounds adjust the noise until its sum with the images has the traced energy.
The images are never changed, and no noise appears where the rays brought no energy.

Each sample of a sub-band is a plane wave, and `late_directions.py` says where it comes from. All receivers hear the
same waves, each with the phase of its own place.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from ringd.direction.aimed import Aimed
from ringd.direction.spectra import phasors
from ringd_kernels.boxes.synthesis import MAX_CREST, ROUNDS, SMOOTHING
from ringd_kernels.util.arrays import Float32Array, Float64Array

from .echogram import CELLS, QUARTERS, RAY_DIRECTIONS, energy_to_come, rebin
from .late_directions import Draws, draw, steer
from .spectrogram import Spectrogram

Complex64Array = NDArray[np.complex64]

_THIRD = 0.26  # a sub-band's centre is this much above the last, within the limits below
_MIN_SPACING, _MAX_SPACING = 40.0, 1000.0  # hertz; narrower would smear time, and wider would blur the air's loss
_SMOOTHING = np.hanning(2 * SMOOTHING + 1)[1:-1].astype(np.float32)
_COLOUR_STEPS = 6  # between two centres, at which a head's response to a diffuse field is matched
_TINY = np.float32(1e-30)


@dataclass(frozen=True, eq=False)
class _SubBand:
    centre: float
    bins: slice
    window: Float32Array
    size: int  # samples in a period
    samples: slice  # its place among those of all the sub-bands

    def extract(self, spectrum: Complex64Array) -> Complex64Array:
        signal: Complex64Array = fft.ifft(spectrum[self.bins] * self.window, self.size, norm="ortho", overwrite_x=True)
        return signal

    def add(self, signal: Complex64Array, spectrum: Complex64Array) -> None:
        spectrum[..., self.bins] += fft.fft(signal, norm="ortho")[..., : len(self.window)] * self.window


@dataclass(frozen=True, eq=False)
class LateField:
    """The late sound at one place, for any receiver there. Its arrays have the samples of all the sub-bands in turn."""

    waves: Complex64Array  # the plane waves, with the rays' energy
    correction: Complex64Array  # what equalising adds to their pressure
    directions: NDArray[np.intp] | None  # of the waves, among `RAY_DIRECTIONS`, if the rays have directions
    shares: Float32Array | None  # of the energy, by sub-band, frame and cell
    frames: NDArray[np.intp] | None  # of the waves, counted through all the sub-bands


class LateSound:
    """Makes the late sound as spectra whose bins are 1/period apart. Below `top` hertz, it does not depend on `top`."""

    def __init__(self, period: float, top: float, seed: int) -> None:
        self._period, self._seed = period, seed
        self._bands = list(sub_bands(period, top))
        self._centres = np.array([band.centre for band in self._bands])
        self.count = self._bands[-1].bins.stop  # of the bins in a spectrum

    def field(self, sound: Spectrogram, offset: Float64Array, images: Complex64Array) -> LateField:
        """Make the sound that adds the rays' energy to the spectrum of the `images`, at an offset from the source."""
        leads = self._draws.vectors @ (offset / sound.sound_speed).astype(np.float32)  # seconds
        waves, targets = phasors(self._draws.turns + leads * self._centres[self._numbers]), []
        for band, to_come in zip(self._bands, energy_to_come(sound.rays(self._centres)), strict=True):
            centre, step = np.array([band.centre]), self._period / band.size
            rays = rebin(to_come, step / sound.bin_seconds, band.size).astype(np.float32)
            rays[rays <= _TINY] = 0
            waves[band.samples] *= np.sqrt(rays * band.size)
            energies = sound.amplitudes(centre)[0] ** 2 * sound.emitted(centre, np.ones(1))
            specular, power = _scatter(energies, sound.image_times / step, band.size), band.window @ band.window
            targets.append(_Target(band.extract(images), power * rays, power * specular))
        signals = shaped = self._split(self._join(waves))
        for number in range(ROUNDS):
            signals = self._split(self._join(np.concatenate(signals))) if number else signals
            signals = [target.approach(signal) for target, signal in zip(targets, signals, strict=True)]
        correction = np.concatenate(signals) - np.concatenate(shaped)
        if not sound.has_ray_directions:
            return LateField(waves, correction, None, None, None)
        shares = sound.shares(self._centres)
        frames = self._numbers * shares.shape[1] + sound.frames(self._times)
        return LateField(waves, correction, steer(self._draws, shares.reshape(-1, CELLS), frames), shares, frames)

    def spectra(self, field: LateField, receiver: Aimed, sound_speed: float) -> Complex64Array:
        """Return what each of a receiver's channels hears of a field, without its latency.

        A wave gets the gain of its own direction. The correction gets the mean gain of the directions at its time.
        """
        if receiver.is_omni:
            return self._join((field.waves + field.correction)[None])
        assert field.directions is not None and field.shares is not None and field.frames is not None
        gains = receiver.aligned(RAY_DIRECTIONS, self._centres, sound_speed)
        means = field.shares @ gains.reshape(len(gains), CELLS, QUARTERS, -1).mean(axis=2).T
        places = field.directions if receiver.pattern.flat else field.directions * len(self._bands) + self._numbers
        signals = gains.reshape(len(gains), -1).take(places, axis=1) * field.waves
        signals += means.reshape(-1, len(gains)).T.take(field.frames, axis=1) * field.correction
        spectra = self._join(signals)
        return spectra if receiver.pattern.flat else spectra * self._colouring(receiver, sound_speed)

    def _colouring(self, receiver: Aimed, sound_speed: float) -> Float32Array:
        """Return the gains that restore each channel's response to a diffuse field between the sub-bands' centres."""
        places = np.arange((len(self._bands) - 1) * _COLOUR_STEPS + 1) / _COLOUR_STEPS
        nodes = np.interp(places, np.arange(len(self._bands)), self._centres)
        gains = receiver.response(RAY_DIRECTIONS[::QUARTERS], nodes, sound_speed)
        power = np.square(np.abs(gains)).mean(axis=1) + _TINY
        below, above = (power[:, side(places).astype(int) * _COLOUR_STEPS] for side in (np.floor, np.ceil))
        blended = below + (above - below) * _window(places % 1) ** 2
        ratios, frequencies = np.sqrt(power / np.maximum(blended, power / 10)), np.arange(self.count) / self._period
        return np.array([np.interp(frequencies, nodes, row) for row in ratios], np.float32)

    def _split(self, spectrum: Complex64Array) -> list[Complex64Array]:
        return [band.extract(spectrum) for band in self._bands]

    def _join(self, signals: Complex64Array) -> Complex64Array:
        spectra = np.zeros((*signals.shape[:-1], self.count), np.complex64)
        for band in self._bands:
            band.add(signals[..., band.samples], spectra)
        return spectra

    @cached_property
    def _draws(self) -> Draws:
        return draw(self._seed, self._bands[-1].samples.stop)

    @cached_property
    def _numbers(self) -> NDArray[np.intp]:
        """The sub-band of each sample."""
        return np.repeat(np.arange(len(self._bands)), [band.size for band in self._bands])

    @cached_property
    def _times(self) -> Float64Array:
        return np.concatenate([np.arange(band.size) * (self._period / band.size) for band in self._bands])


class _Target:
    """The energy that one sub-band should have at each of its samples."""

    def __init__(self, images: Complex64Array, rays: Float32Array, specular: Float32Array) -> None:
        self._images = images
        self._energy = _smooth(rays + specular)
        self._least = self._energy / 100 + _TINY
        self._limit = MAX_CREST * np.sqrt(np.convolve(rays, np.array([0.25, 0.5, 0.25], np.float32), "same"))

    def approach(self, noise: Complex64Array) -> Complex64Array:
        total = self._images + noise
        total *= np.sqrt(self._energy / np.maximum(_smooth(np.abs(total) ** 2), self._least))
        total -= self._images
        total *= self._limit / (np.maximum(np.abs(total), self._limit) + _TINY)
        return total


def sub_bands(period: float, top: float) -> Iterator[_SubBand]:
    centres = [0.0, 30.0]
    while len(centres) < 4 or centres[-4] < top:  # each round carries an influence on to the next sub-band
        centres.append(centres[-1] + min(max(_THIRD * centres[-1], _MIN_SPACING), _MAX_SPACING))
    edges, first = [round(centre * period) for centre in centres], 0
    for centre, start, middle, stop in zip(centres[1:], edges, edges[1:], edges[2:], strict=False):
        window = _window(np.interp(np.arange(start, stop), [start, middle, stop], [0, 1, 0]))
        size = fft.next_fast_len(max(stop - start, len(_SMOOTHING)))
        yield _SubBand(centre, slice(start, stop), window, size, slice(first, first + size))
        first += size


def _window(nearness: Float64Array) -> Float32Array:
    """Return a sub-band's gain, from a nearness of 0 at its neighbour's centre to 1 at its own."""
    return np.asarray(np.sin(np.pi / 2 * np.sin(np.pi / 2 * nearness) ** 2), np.float32)


def _scatter(energies: Float64Array, places: Float64Array, size: int) -> Float32Array:
    """Share each energy between the two samples on either side of its place."""
    before, beyond = places.astype(int), places % 1
    shares = np.bincount(before % size, energies * (1 - beyond), size)
    shares += np.bincount((before + 1) % size, energies * beyond, size)
    return shares.astype(np.float32)


def _smooth(energies: Float32Array) -> Float32Array:
    return np.asarray(np.convolve(energies, _SMOOTHING, "same"), np.float32)
